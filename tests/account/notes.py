"""Made-up holdings, with their amortisation worked out here so that it checks the product's."""

import json

from notepick.account.responses import report_account
from notepick.ingest import read_holdings
from notepick.loans.months import month_name, parse_month
from notepick.schemas.account import AccountOptions
from tests import madeup

NOW = parse_month("2014-06")


def day(months_ago):
    return f"{month_name(NOW - months_ago)}-10T00:00:00.000-07:00"


def amortise(amount, rate, term, paid):
    """The instalment, and the balance after so many of them."""
    instalment, balance = amount * rate / 1200 / (1 - (1 + rate / 1200) ** -term), amount
    for _ in range(paid):
        balance += balance * rate / 1200 - instalment
    return instalment, max(balance, 0)


def note(number, age, status="Current", paid=None, amount=100, rate=14.0, term=36, grade="C2", **changes):
    """A row of LendingClub's detailed notes, `age` months old, with `paid` instalments made."""
    paid = age if paid is None else paid
    instalment, balance = amortise(amount, rate, term, paid)
    repaid = status == "Fully Paid"
    return {
        "loanId": 5000 + number, "noteId": 9000 + number, "interestRate": rate, "loanLength": term,
        "loanStatus": status, "grade": grade, "loanAmount": 12_000, "noteAmount": amount,
        "paymentsReceived": paid * instalment + repaid * balance,
        "principalPending": 0 if repaid else balance, "issueDate": day(age), "orderDate": day(age),
        "loanStatusDate": day(age - paid), "lastPaymentDate": day(age - paid) if paid else None,
    } | changes  # fmt: skip


def prosper_note(loan, as_of):
    """A row of Prosper's notes, for $25 of one of `madeup.issued_loans`."""
    share, rate, age = 25 / loan.amount, loan.rate / 100, parse_month(as_of) - loan.issued
    interest = share * loan.interest
    return {
        "loan_note_id": f"{loan.id + 7_000_000}-1", "listing_number": loan.id, "note_ownership_amount": 25.0,
        "note_status": {"repaid": 4, "charged off": 2}.get(loan.state, 1), "is_sold": False,
        "prosper_rating": madeup.RATINGS[loan.step // 5], "borrower_rate": round(rate, 4), "term": loan.term,
        "amount_borrowed": loan.amount, "origination_date": f"{month_name(loan.issued)}-12",
        "age_in_months": age,
        "days_past_due": 30 * (age - loan.paid) - 18 if loan.state in ("late", "charged off") else 0,
        "principal_balance_pro_rata_share": round(share * loan.balance, 4),
        "principal_paid_pro_rata_share": round(25 - share * loan.balance, 4),
        "interest_paid_pro_rata_share": round(interest, 4),
        "service_fees_paid_pro_rata_share": -round(interest * 0.01 / rate, 4),
        "debt_sale_proceeds_received_pro_rata_share": round(share * loan.recovered, 4),
    }  # fmt: skip


def holdings(notes, as_of=NOW):
    return read_holdings(json.dumps({"myNotes": notes}).encode(), as_of=as_of)


def account(scorer, notes, **options):
    return report_account(scorer, holdings(notes), AccountOptions(**{"paths": 200} | options), "id")
