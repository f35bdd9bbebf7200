"""Made-up loans in the platforms' real spellings and framing. No value comes from a real loan.

The names are written out here, not taken from the field tables, so that the two check each other.
"""

import csv
import io
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np

from notepick.loans.months import month_name, parse_month

LAG = 5  # months from a last payment to the charge-off
PURPOSES = {  # code: (share, effect on the log hazard, Prosper's category)
    "debt_consolidation": (0.45, 0.0, 1), "credit_card": (0.2, -0.2, 13), "home_improvement": (0.08, 0.0, 2),
    "major_purchase": (0.05, -0.1, 14), "small_business": (0.06, 0.7, 3), "car": (0.04, -0.2, 6),
    "medical": (0.03, 0.2, 15), "other": (0.09, 0.15, 7),
}  # fmt: skip
STATES = {"CA": 900, "NY": 100, "TX": 750, "FL": 330, "IL": 600, "NJ": 70, "GA": 300, "OH": 430, "WA": 980,
          "MA": 10, "NV": 890, "CO": 800}  # fmt: skip
JOBS = ["Teacher", "Nurse (RN)", "Analyst", "Truck Driver", "Engineer", "Retail Management", "Clerical",
        "Construction", "Accountant", "Food Service", "Sales Manager", "Technician", "Attorney"]  # fmt: skip
RISKY = ["I am behind on bills and need help urgently.", "Please help, the bills are overdue."]
SAFE = ["I have a stable job and want a lower rate.", "My savings are steady and the rate is lower."]
PLAIN = ["This will pay off my cards.", "One monthly payment is simpler.", "The kitchen needs new cabinets.",
         "Thanks for considering this loan.", "I plan to finish early.", "My budget has room for it.",
         "We are replacing the roof, gutters & windows.", 'The shop calls it a "minor" repair.']  # fmt: skip
LATER_BUREAU = {  # collected from August 2012. LoanStats' name: (the API's, the mean)
    "acc_open_past_24mths": ("accOpenPast24Mths", 4), "bc_open_to_buy": ("bcOpenToBuy", 9000),
    "percent_bc_gt_75": ("percentBcGt75", 45), "bc_util": ("bcUtil", 60), "mort_acc": ("mortAcc", 2),
    "mths_since_recent_inq": ("mthsSinceRecentInq", 7), "mths_since_recent_bc": ("mthsSinceRecentBc", 24),
    "mths_since_recent_revol_delinq": ("mthsSinceRecentRevolDelinq", 35),
    "mths_since_recent_bc_dlq": ("mthsSinceRecentBcDlq", 39),
    "mths_since_last_major_derog": ("mthsSinceLastMajorDerog", 44),
    "total_bal_ex_mort": ("totalBalExMort", 48000), "total_bc_limit": ("totalBcLimit", 21000),
    "total_il_high_credit_limit": ("totalIlHighCreditLimit", 40000), "num_rev_accts": ("numRevAccts", 14),
    "num_accts_ever_120_pd": ("numAcctsEver120Ppd", 0.4), "num_sats": ("numSats", 11),
    "num_tl_op_past_12m": ("numTlOpPast12m", 2), "mo_sin_rcnt_tl": ("moSinRcntTl", 8),
    "tot_hi_cred_lim": ("totHiCredLim", 170000), "tot_cur_bal": ("totCurBal", 140000),
    "avg_cur_bal": ("avgCurBal", 13000), "num_bc_tl": ("numBcTl", 8), "num_actv_bc_tl": ("numActvBcTl", 4),
    "num_bc_sats": ("numBcSats", 5), "pct_tl_nvr_dlq": ("pctTlNvrDlq", 90), "num_il_tl": ("numIlTl", 8),
    "num_tl_90g_dpd_24m": ("numTl90gDpd24m", 0.1), "num_tl_30dpd": ("numTl30dpd", 0.01),
    "num_tl_120dpd_2m": ("numTl120dpd2m", 0.001), "mo_sin_old_il_acct": ("moSinOldIlAcct", 125),
    "num_actv_rev_tl": ("numActvRevTl", 6), "mo_sin_old_rev_tl_op": ("moSinOldRevTlOp", 180),
    "mo_sin_rcnt_rev_tl_op": ("moSinRcntRevTlOp", 13), "total_rev_hi_lim": ("totalRevHiLim", 32000),
    "num_rev_tl_bal_gt_0": ("numRevTlBalGt0", 6), "num_op_rev_tl": ("numOpRevTl", 8),
    "tot_coll_amt": ("totCollAmt", 0.2),
}  # fmt: skip
SHARED = {  # LoanStats' name: the API's, where both hold the same value
    "id": "id", "loan_amnt": "loanAmount", "grade": "grade", "sub_grade": "subGrade", "purpose": "purpose",
    "emp_title": "empTitle", "home_ownership": "homeOwnership", "annual_inc": "annualInc", "desc": "desc",
    "zip_code": "addrZip", "addr_state": "addrState", "dti": "dti", "delinq_2yrs": "delinq2Yrs",
    "fico_range_low": "ficoRangeLow", "fico_range_high": "ficoRangeHigh", "inq_last_6mths": "inqLast6Mths",
    "mths_since_last_delinq": "mthsSinceLastDelinq", "mths_since_last_record": "mthsSinceLastRecord",
    "open_acc": "openAcc", "pub_rec": "pubRec", "revol_bal": "revolBal", "total_acc": "totalAcc",
    "acc_now_delinq": "accNowDelinq", "delinq_amnt": "delinqAmnt", "tax_liens": "taxLiens",
    "pub_rec_bankruptcies": "pubRecBankruptcies", "chargeoff_within_12_mths": "chargeoffWithin12Mths",
    "collections_12_mths_ex_med": "collections12MthsExMed",
}  # fmt: skip
RATINGS = ["AA", "A", "B", "C", "D", "E", "HR"]


def history_csv(n, seed=0, platform="lendingclub", first="2008-01", last="2012-12", as_of="2016-06") -> bytes:
    """The platform's history download: loans issued from `first` to `last`, with statuses as of `as_of`."""
    rows = history_rows(n, seed, platform, first, last, as_of)
    if platform == "prosper":
        return to_csv(rows)
    total = sum(row["funded_amnt"] for row in rows)
    footer = f"\n\nTotal amount funded in policy code 1: {total}\nTotal amount funded in policy code 2: 0\n"
    return b"Notes offered by Prospectus\n" + to_csv(rows) + footer.encode()


def history_rows(n, seed=0, platform="lendingclub", first="2008-01", last="2012-12", as_of="2016-06"):
    make = _prosper_row if platform == "prosper" else _loan_stats_row
    return [make(loan, parse_month(as_of)) for loan in issued_loans(n, seed, platform, first, last, as_of)]


def listings(n, seed=0, platform="lendingclub", month="2013-06") -> dict:
    """One response of the platform's listings API."""
    terms = (24, 36, 48, 60) if platform == "prosper" else (36, 36, 36, 60)
    loans = _each(_borrowers(n, np.random.default_rng([seed, 1]), month, month, terms, 50_000_000))
    if platform == "prosper":
        return {"result": [prosper_listing(loan) for loan in loans], "result_count": n, "total_count": n}
    return {"asOfDate": f"{month}-15T14:00:05.000-07:00", "loans": [api_listing(loan) for loan in loans]}


def notes(n, seed=0, platform="lendingclub") -> dict:
    """One response of the platform's owned-notes API: $25 of each loan, some of it paid back."""
    loans = issued_loans(n, seed, platform, "2012-01", "2013-05", "2013-06")
    if platform == "prosper":
        return {"result": [_prosper_note(loan) for loan in loans], "result_count": n, "total_count": n}
    return {"myNotes": [_lendingclub_note(loan) for loan in loans]}


def with_fields(model, **changes):
    return model.model_copy(update=changes)


def to_csv(rows, delimiter=",") -> bytes:
    out = io.StringIO()
    writer = csv.DictWriter(out, rows[0], delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue().encode()


def issued_loans(n, seed=0, platform="lendingclub", first="2008-01", last="2012-12", as_of="2016-06"):
    """The truth behind `history_csv`: each loan's facts, its `state`, and the instalments that it `paid`."""
    rng = np.random.default_rng(seed)
    terms = (12, 36, 36, 36) if platform == "prosper" else (36, 36, 36, 60)
    loans = _borrowers(n, rng, first, last, terms, 1_000_000 * (1 + seed % 40))
    age = parse_month(as_of) - loans["issued"]
    paid, stopped, repaid = np.zeros(n, int), np.zeros(n, bool), np.zeros(n, bool)
    for month in range(1, max(terms) + 1):
        live = ~stopped & ~repaid & (month <= age)
        hazard = 0.0046 * np.exp(loans["risk"]) * min(month / 8, 1) * np.exp(-max(month - 18, 0) / 40)
        stopped |= live & (rng.random(n) < hazard)
        paid += live & ~stopped
        repaid |= live & ~stopped & ((rng.random(n) < 0.008 + 0.0007 * month) | (month == loans["term"]))
    rate, silence = loans["rate"] / 1200, age - paid
    regular = loans["amount"] * rate / (1 - (1 + rate) ** -loans["term"])
    balance = np.maximum(regular * (1 - (1 + rate) ** (paid - loans["term"])) / rate, 0)
    state = np.select(
        [repaid, stopped & (silence >= LAG), stopped], ["repaid", "charged off", "late"], "current"
    )
    recovered = balance * rng.exponential(0.1, n).clip(0, 1) * np.clip((silence - LAG) / 12, 0, 1)
    return _each(loans | {
        "state": state, "paid": paid, "balance": np.where(repaid, 0, balance).round(2),
        "interest": (paid * regular - loans["amount"] + balance).round(2),
        "recovered": np.where(state == "charged off", recovered, 0).round(2),
    })  # fmt: skip


def _borrowers(n, rng, first, last, terms, first_id):
    def pick(choices, shares=None):
        return np.array(list(choices))[rng.choice(len(choices), n, p=shares)]

    def unless(none, values):
        return np.where(none, None, values)

    fico = (660 + 5 * rng.gamma(2, 4.5, n).astype(int)).clip(660, 845)
    term, dti, inquiries = pick(terms), rng.uniform(1, 32, n).round(2), rng.poisson(0.9, n)
    step = (13 - (fico - 700) / 6 + 5 * (term == 60) + rng.normal(0, 4, n)).astype(int).clip(0, 34)
    income = np.exp(rng.normal(11, 0.5, n)).round(-2)
    purpose = pick(PURPOSES, [share for share, _, _ in PURPOSES.values()])
    tone, state = pick((-1, 0, 1, 9), (0.15, 0.3, 0.12, 0.43)), pick(STATES)
    unstated, records, accounts = rng.random(n) < 0.04, rng.random(n) < 0.08, 2 + rng.poisson(8, n)
    issued = rng.integers(parse_month(first), parse_month(last) + 1, n)
    risk = 0.045 * (step - 12) - 0.005 * (fico - 700) + 0.02 * (dti - 16) + 0.17 * (inquiries - 1)
    risk += [PURPOSES[code][1] for code in purpose] + 0.5 * tone * (tone < 9) - 0.35 * (np.log(income) - 11)
    later = {name: rng.poisson(mean * rng.gamma(5, 0.2, n)) for name, (_, mean) in LATER_BUREAU.items()}
    for name in ("percent_bc_gt_75", "pct_tl_nvr_dlq"):
        later[name] = later[name].clip(0, 100)
    for name in ("mths_since_recent_revol_delinq", "mths_since_recent_bc_dlq", "mths_since_last_major_derog"):
        later[name] = unless(rng.random(n) < 0.7, later[name])
    return later | {
        "id": first_id + np.arange(n), "issued": issued, "term": term, "step": step, "risk": risk, "dti": dti,
        "rate": (6.03 + 0.55 * step).round(2), "fico": fico, "inquiries": inquiries, "income": income,
        "amount": (income * rng.uniform(0.03, 0.35, n) // 25 * 25).clip(1000, 35000).astype(int),
        "purpose": purpose, "address": state, "zip": [STATES[code] for code in state] + rng.integers(0, 9, n),
        "home": pick(("RENT", "MORTGAGE", "OWN"), (0.45, 0.45, 0.1)), "job": unless(unstated, pick(JOBS)),
        "years": unless(unstated, rng.integers(0, 14, n).clip(0, 10)), "credit_age": rng.integers(40, 330, n),
        "text": np.array([_description(rng, one) for one in tone], dtype=object), "open": accounts,
        "total": accounts + rng.poisson(12, n), "delinquencies": rng.poisson(0.2, n), "records": records * 1,
        "since_delinquency": unless(rng.random(n) < 0.55, rng.integers(1, 80, n)),
        "since_record": unless(~records, rng.integers(10, 119, n)), "pledged": rng.uniform(0, 0.9, n),
        "revolving": (income * rng.uniform(0, 0.45, n)).astype(int),
        "utilisation": (55 - (fico - 700) / 3 + rng.normal(0, 20, n)).clip(2, 105).round(1),
    }  # fmt: skip


def _description(rng, tone):
    if tone == 9:
        return None
    first = {1: RISKY, -1: SAFE, 0: PLAIN}[tone]
    return f"{first[rng.integers(len(first))]} {PLAIN[rng.integers(len(PLAIN))]}"


def _each(columns):
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [SimpleNamespace(**dict(zip(columns, row, strict=True))) for row in rows]


def _day(month, day=1):
    return date(month // 12, month % 12 + 1, day)


def _instalment(loan):
    rate = loan.rate / 1200
    return round(loan.amount * rate / (1 - (1 + rate) ** -loan.term) + 0.005, 2)


def _lendingclub_facts(loan):
    grade = "ABCDEFG"[loan.step // 5]
    text = loan.text and f"  Borrower added on {_day(loan.issued, 3):%m/%d/%y} > {loan.text}<br>"
    return {
        "id": loan.id, "loan_amnt": loan.amount, "grade": grade, "sub_grade": f"{grade}{loan.step % 5 + 1}",
        "emp_title": loan.job, "home_ownership": loan.home, "annual_inc": loan.income, "desc": text,
        "purpose": loan.purpose, "zip_code": f"{loan.zip:03d}xx", "addr_state": loan.address, "dti": loan.dti,
        "delinq_2yrs": loan.delinquencies, "fico_range_low": loan.fico, "fico_range_high": loan.fico + 4,
        "inq_last_6mths": loan.inquiries, "mths_since_last_delinq": loan.since_delinquency,
        "mths_since_last_record": loan.since_record, "open_acc": loan.open, "pub_rec": loan.records,
        "revol_bal": loan.revolving, "total_acc": loan.total, "acc_now_delinq": 0, "delinq_amnt": 0,
        "tax_liens": 0, "pub_rec_bankruptcies": loan.records, "chargeoff_within_12_mths": 0,
        "collections_12_mths_ex_med": 0,
    }  # fmt: skip


def _loan_stats_row(loan, as_of):
    statuses = {"repaid": "Fully Paid", "charged off": "Charged Off", "late": "Late (31-120 days)"}
    years = {None: "n/a", 0: "< 1 year", 1: "1 year", 10: "10+ years"}.get(loan.years, f"{loan.years} years")
    principal, collected = round(loan.amount - loan.balance, 2), loan.issued >= parse_month("2012-08")
    return _lendingclub_facts(loan) | {
        "funded_amnt": loan.amount, "funded_amnt_inv": loan.amount, "term": f" {loan.term} months",
        "int_rate": f"{loan.rate:6.2f}%", "installment": _instalment(loan), "emp_length": years,
        "verification_status": "Verified", "issue_d": f"{_day(loan.issued):%b-%Y}",
        "loan_status": statuses.get(loan.state, "Current"), "title": loan.purpose.replace("_", " "),
        "earliest_cr_line": f"{_day(loan.issued - loan.credit_age):%b-%Y}",
        "revol_util": f"{loan.utilisation}%",
        "initial_list_status": "f", "out_prncp": 0 if loan.state == "charged off" else loan.balance,
        "total_pymnt": round(principal + loan.interest + loan.recovered, 2), "total_rec_prncp": principal,
        "total_rec_int": loan.interest, "total_rec_late_fee": 0, "recoveries": loan.recovered,
        "collection_recovery_fee": round(0.18 * loan.recovered, 2),
        "last_pymnt_d": f"{_day(loan.issued + loan.paid):%b-%Y}" if loan.paid else None,
        "last_credit_pull_d": f"{_day(as_of):%b-%Y}", "application_type": "Individual",
        "last_fico_range_high": 540 if loan.state == "charged off" else loan.fico + 4,
    } | {name: getattr(loan, name) if collected else None for name in LATER_BUREAU}  # fmt: skip


def api_listing(loan):
    """A loan as LendingClub's API gave it in 2015, with all 85 keys."""
    listed, facts = f"{month_name(loan.issued)}-15T14:00:00.000-07:00", _lendingclub_facts(loan)
    opened = _day(loan.issued - loan.credit_age, 1 + loan.id % 28) - timedelta(days=1)
    return {api: facts[name] for name, api in SHARED.items()} | {
        "memberId": loan.id + 3_000_000, "loanAmount": float(loan.amount), "term": loan.term,
        "fundedAmount": loan.amount * loan.pledged // 25 * 25, "intRate": loan.rate,
        "expDefaultRate": round(1 + 0.3 * loan.step, 2), "serviceFeeRate": 0.8,
        "installment": _instalment(loan),
        "empLength": None if loan.years is None else 12 * loan.years, "isIncV": "NOT_VERIFIED",
        "acceptD": listed,
        "expD": listed.replace("-15T", "-28T"), "listD": listed, "creditPullD": listed, "reviewStatusD": None,
        "reviewStatus": "NOT_APPROVED", "investorCount": None, "ilsExpD": listed, "initialListStatus": "F",
        "earliestCrLine": f"{opened}T16:00:00.000-08:00", "revolUtil": loan.utilisation,
    } | {api: getattr(loan, name) for name, (api, _) in LATER_BUREAU.items()}  # fmt: skip


def _lendingclub_note(loan):
    row, day = _loan_stats_row(loan, loan.issued), f"{_day(loan.issued, 20)}T09:00:00.000-07:00"
    return {
        "loanId": loan.id, "noteId": loan.id + 7_000_000, "orderId": 4_000_000 + loan.issued,
        "interestRate": loan.rate, "loanLength": loan.term, "loanStatus": row["loan_status"],
        "grade": row["grade"], "subGrade": row["sub_grade"], "loanAmount": loan.amount, "noteAmount": 25,
        "paymentsReceived": round(25 * row["total_pymnt"] / loan.amount, 2), "issueDate": day,
        "orderDate": day,
        "loanStatusDate": day,
    }  # fmt: skip


def prosper_listing(loan):
    band, funded = loan.fico // 20 * 20, loan.amount * loan.pledged // 25 * 25
    bureau = {
        "fico_score": f"{band}-{band + 19}", "g980s_inquiries_in_the_last_6_months": float(loan.inquiries),
        "g218b_number_of_delinquent_accounts": float(loan.delinquencies), "at57s_amount_delinquent": 0.0,
        "g093s_number_of_public_records": float(loan.records), "at01s_credit_lines": float(loan.total),
        "at02s_open_accounts": float(loan.open), "at03s_current_credit_lines": float(loan.open),
        "re101s_revolving_balance": float(loan.revolving),
        "at20s_oldest_trade_open_date": float(loan.credit_age),
        "bc34s_bankcard_utilization": float(round(loan.utilisation)),
        "g095s_months_since_most_recent_public_record": float(loan.since_record or -4),
    }  # fmt: skip
    employment = {"occupation": loan.job, "months_employed": 12.0 * loan.years} if loan.job else {}
    return employment | {
        "credit_bureau_values_transunion_indexed": bureau, "listing_number": loan.id, "biddable": True,
        "listing_start_date": f"{_day(loan.issued, 15)} 17:00:00 +0000", "listing_status": 2,
        "employment_status_description": "Employed" if loan.job else "Other", "invested": False,
        "has_mortgage": loan.home == "MORTGAGE", "co_borrower_application": False, "listing_term": loan.term,
        "borrower_rate": round(loan.rate / 100, 4), "lender_yield": round(loan.rate / 100 - 0.01, 4),
        "listing_monthly_payment": _instalment(loan), "prosper_rating": RATINGS[loan.step // 5],
        "prosper_score": 10 - loan.step // 4, "listing_category_id": PURPOSES[loan.purpose][2],
        "stated_monthly_income": round(loan.income / 12, 2), "income_verifiable": True,
        "dti_wprosper_loan": round(loan.dti / 100, 4), "borrower_state": loan.address,
        "prior_prosper_loans": 0,
        "prior_prosper_loans_active": 0, "listing_amount": float(loan.amount), "amount_funded": funded,
        "amount_remaining": loan.amount - funded, "percent_funded": round(funded / loan.amount, 4),
    }  # fmt: skip


def _prosper_row(loan, as_of):
    statuses = {"repaid": "Completed", "charged off": "Chargedoff", "late": "Past Due (31-60 days)"}
    live, lost = prosper_listing(loan), loan.balance if loan.state == "charged off" else 0
    closed = loan.issued + loan.paid + (LAG if loan.state == "charged off" else 0)
    return {
        "ListingNumber": loan.id, "ListingCreationDate": f"{_day(loan.issued, 2)} 09:30:00.250000000",
        "Term": loan.term, "LoanStatus": statuses.get(loan.state, "Current"),
        "ClosedDate": f"{_day(closed, 20)} 00:00:00" if loan.state in ("repaid", "charged off") else None,
        "BorrowerRate": f"{loan.rate / 100:.6f}"[1:], "ProsperRating (Alpha)": live["prosper_rating"],
        "LenderYield": live["lender_yield"],
        "ProsperScore": live["prosper_score"], "ListingCategory (numeric)": live["listing_category_id"],
        "BorrowerState": loan.address, "Occupation": loan.job, "IsBorrowerHomeowner": live["has_mortgage"],
        "EmploymentStatus": "Full-time" if loan.job else "Other",
        "EmploymentStatusDuration": live.get("months_employed"),
        "CreditScoreRangeLower": loan.fico // 20 * 20,
        "CreditScoreRangeUpper": loan.fico // 20 * 20 + 19, "CurrentCreditLines": loan.open,
        "FirstRecordedCreditLine": f"{_day(loan.issued - loan.credit_age, 9)} 00:00:00",
        "OpenCreditLines": loan.open, "TotalCreditLinespast7years": loan.total, "AmountDelinquent": ".000000",
        "InquiriesLast6Months": loan.inquiries, "CurrentDelinquencies": loan.delinquencies,
        "PublicRecordsLast10Years": loan.records, "RevolvingCreditBalance": loan.revolving,
        "BankcardUtilization": round(loan.utilisation) / 100, "DebtToIncomeRatio": live["dti_wprosper_loan"],
        "IncomeVerifiable": True, "StatedMonthlyIncome": live["stated_monthly_income"],
        "TotalProsperLoans": None,
        "LoanMonthsSinceOrigination": as_of - loan.issued, "LoanOriginalAmount": loan.amount,
        "LoanOriginationDate": f"{_day(loan.issued, 20)} 00:00:00", "MonthlyLoanPayment": _instalment(loan),
        "LP_CustomerPayments": round(loan.amount - loan.balance + loan.interest, 2),
        "LP_CollectionFees": -round(0.18 * loan.recovered, 2), "LP_GrossPrincipalLoss": lost,
        "LP_NetPrincipalLoss": round(lost - loan.recovered, 2), "LP_NonPrincipalRecoverypayments": 0,
    }  # fmt: skip


def _prosper_note(loan):
    return {
        "loan_note_id": f"{loan.id + 7_000_000}-1", "listing_number": loan.id, "note_ownership_amount": 25.0,
        "principal_balance_pro_rata_share": round(25 * loan.balance / loan.amount, 6), "term": loan.term,
        "prosper_rating": RATINGS[loan.step // 5], "borrower_rate": round(loan.rate / 100, 4),
        "amount_borrowed": loan.amount, "note_status": {"repaid": 4, "charged off": 2}.get(loan.state, 1),
    }  # fmt: skip
