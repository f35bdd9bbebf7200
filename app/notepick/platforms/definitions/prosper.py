"""Prosper. Columns bear the listings API's names; rates and ratios are fractions.

A feature is something that both a live listing and prosperLoanData.csv have. Aliases are that file's names.
"""

from typing import Any

import numpy as np

from notepick.loans.cashflows import Fee
from notepick.loans.history import CHARGE_OFF_LAG
from notepick.numeric import Floats
from notepick.platforms.fields import STATES, Field, count, dollars, flag, month, months, percent, total
from notepick.platforms.platform import (
    CHARGED_OFF,
    PAID,
    STANDINGS,
    Columns,
    Notes,
    OrderFormat,
    Payments,
    Platform,
)

BIDS_PER_ORDER = 100
CATEGORIES = (  # in the order of their ids, from 1
    "debt_consolidation", "home_improvement", "business", "personal_loan", "student_use", "auto", "other",
    "baby_and_adoption", "boat", "cosmetic_procedure", "engagement_ring", "green_loans", "household_expenses",
    "large_purchases", "medical_dental", "motorcycle", "rv", "taxes", "vacation", "wedding_loans",
    "category_21",
)  # fmt: skip
_LATE_DAYS = ("1-15", "16-30", "31-60", "61-90", "91-120", ">120")
STATUSES = {
    **{f"Past Due ({days} days)": "late" for days in _LATE_DAYS},
    **{"Completed": "repaid", "FinalPaymentInProgress": "repaid", "Chargedoff": "defaulted"},
}
NOTE_STATUSES = dict.fromkeys("015", "current") | dict.fromkeys("23", "defaulted")
NOTE_STATUSES |= {"4": "repaid", "6": "cancelled"}


def _prior(name: str, label: str, alias: str, **more: Any) -> Field:
    """The borrower's record with Prosper, which is empty on a first loan."""
    settings: dict[str, Any] = {"unit": "count", "high": 2000, "empty": 0, "feature": True, **more}
    return Field(name=f"prior_prosper_loans{name}", label=label, aliases=(alias,), **settings)


# fmt: off
FIELDS = (
    Field(name="listing_amount", label="loan amount", aliases=("LoanOriginalAmount", "amount_borrowed"),
          unit="dollars", low=25, high=1e6, feature=True),
    Field(name="listing_term", label="term", aliases=("Term",), unit="months", low=1, high=120,
          format="term", feature=True, timing=True),
    Field(name="borrower_rate", label="interest rate", unit="fraction", low=0.01, high=0.5, feature=True,
          timing=True),
    Field(name="prosper_rating", label="Prosper rating", aliases=("ProsperRating (Alpha)",), kind="rank",
          choices=("AA", "A", "B", "C", "D", "E", "HR"), feature=True, timing=True),
    Field(name="prosper_score", label="Prosper score", unit="points", low=1, high=11, codes=True,
          feature=True),
    Field(name="listing_category_id", label="purpose", aliases=("ListingCategory (numeric)",),
          kind="category", choices=CATEGORIES,
          synonyms={"0": None} | {str(n): name for n, name in enumerate(CATEGORIES, 1)}, feature=True),
    Field(name="stated_monthly_income", label="monthly income", unit="dollars", high=1e8, feature=True),
    flag("income_verifiable", "income documented", feature=True),
    Field(name="dti_wprosper_loan", label="debt-to-income ratio, with this loan",
          aliases=("DebtToIncomeRatio",), unit="fraction", high=10.01, feature=True, timing=True),
    total("combined_stated_monthly_income", "joint monthly income"),
    Field(name="combined_dti_wprosper_loan", label="joint debt-to-income ratio", unit="fraction", high=10.01,
          kept=False),
    flag("co_borrower_application", "joint application"),
    Field(name="months_employed", label="length of employment", aliases=("EmploymentStatusDuration",),
          unit="months", high=1200, codes=True, feature=True, timing=True),
    # "Employed" replaced "Full-time" in 2010. Retirement would stand for age, so it counts as "other".
    Field(name="employment_status_description", label="employment status", aliases=("EmploymentStatus",),
          kind="category", choices=("Employed", "Self-employed", "Not employed", "Other"), feature=True,
          synonyms={"Full-time": "Employed", "Part-time": "Employed", "Retired": "Other",
                    "Not available": None}),
    Field(name="occupation", label="occupation", kind="text", feature=True),
    Field(name="borrower_state", label="state", kind="category", choices=STATES),
    # Owning a home is not having a mortgage, so this only groups loans for risk.
    flag("has_mortgage", "mortgage", aliases=("IsBorrowerHomeowner",)),
    month("listing_start_date", "listing date", kept=True),
    month("listing_creation_date", "date of application"),
    month("loan_origination_date", "issue date"),
    flag("biddable", "open to bids", kept=False),
    total("amount_remaining", "amount still on offer", fills="available"),
    total("amount_funded", "amount funded so far"),
    Field(name="available", label="amount still on offer", unit="dollars", derived_from="amount_remaining"),
    _prior("", "earlier Prosper loans", "TotalProsperLoans"),
    _prior("_cycles_billed", "earlier Prosper payments due", "TotalProsperPaymentsBilled"),
    _prior("_ontime_payments", "earlier Prosper payments on time", "OnTimeProsperPayments"),
    _prior("_late_cycles", "earlier Prosper payments late", "ProsperPaymentsLessThanOneMonthLate"),
    _prior("_late_payments_one_month_plus", "earlier Prosper payments a month late",
           "ProsperPaymentsOneMonthPlusLate"),
    _prior("_principal_borrowed", "amount borrowed before", "ProsperPrincipalBorrowed", unit="dollars",
           high=1e7),
    _prior("_principal_outstanding", "amount still owed to Prosper", "ProsperPrincipalOutstanding",
           unit="dollars", high=1e7),

    count("fico_score", "credit score", "", "CreditScoreRangeLower", unit="points", low=300, high=900,
          format="score_band"),
    count("g980s_inquiries_in_the_last_6_months", "inquiries in 6 months", "", "InquiriesLast6Months"),
    count("g218b_number_of_delinquent_accounts", "accounts now delinquent", "", "CurrentDelinquencies"),
    count("g093s_number_of_public_records", "public records", "", "PublicRecordsLast10Years"),
    count("at01s_credit_lines", "total accounts", "", "TotalCreditLinespast7years"),
    count("at02s_open_accounts", "open accounts", "", "OpenCreditLines"),
    count("at03s_current_credit_lines", "accounts in good standing", "", "CurrentCreditLines"),
    dollars("at57s_amount_delinquent", "amount delinquent", "", "AmountDelinquent"),
    dollars("re101s_revolving_balance", "revolving balance", "", "RevolvingCreditBalance"),
    percent("bc34s_bankcard_utilization", "bank card utilisation"),
    percent("BankcardUtilization", "bank card utilisation", unit="fraction", high=20, kept=False,
            fills="bc34s_bankcard_utilization"),
    months("at20s_oldest_trade_open_date", "age of the credit history", high=1200),
    month("FirstRecordedCreditLine", "first credit line", low=1920 * 12, format="credit_date",
          bureau=True, fills="at20s_oldest_trade_open_date"),
)

HISTORY_FIELDS = (
    Field(name="LoanStatus", label="status", kind="category", choices=STANDINGS, synonyms=STATUSES,
          kept=False, required=True),
    month("ClosedDate", "date of payoff or charge-off"),
    Field(name="LoanMonthsSinceOrigination", label="age at the status date", unit="months", high=600,
          kept=False),
    total("LP_CustomerPayments", "total paid before any charge-off", low=-1e4),
    total("LP_GrossPrincipalLoss", "principal charged off", low=-1e4),
    total("LP_NetPrincipalLoss", "principal not recovered", low=-1e4),
    total("LP_NonPrincipalRecoverypayments", "other recoveries"),
    total("LP_CollectionFees", "collection fees, negative", low=-1e6),
)

NOTE_FIELDS = (
    total("note_ownership_amount", "price of the note"),
    total("principal_balance_pro_rata_share", "principal outstanding"),
    Field(name="note_status", label="status", kind="category", choices=STANDINGS, synonyms=NOTE_STATUSES,
          kept=False),
)
# fmt: on


def _derive(loans: Columns, response_month: Floats | float) -> None:
    for name in ("stated_monthly_income", "dti_wprosper_loan"):
        loans.update(name, loans[f"combined_{name}"], where=loans[f"combined_{name}"] > 0)
    loans.fill_missing("bc34s_bankcard_utilization", (loans["BankcardUtilization"] * 100).round(8))

    loans.fill_missing("listing_start_date", loans["listing_creation_date"])
    loans.fill_missing("listing_start_date", loans["loan_origination_date"])
    credit_age = loans["listing_start_date"] - loans["FirstRecordedCreditLine"]
    loans.fill_missing("at20s_oldest_trade_open_date", np.where(credit_age >= 0, credit_age, np.nan))

    loans["available"] = loans["amount_remaining"]
    loans.fill_missing("available", np.maximum(loans["listing_amount"] - loans["amount_funded"], 0))
    loans.update("available", 0, where=loans["biddable"] == 0)

    first_loan = loans["prior_prosper_loans"] == 0  # the API then leaves the record out
    for field in FIELDS:
        if field.name.startswith("prior_prosper_loans_"):
            loans.update(field.name, 0, where=first_loan)


def _payments(loans: Columns) -> Payments:
    issued, standing, closed = loans["loan_origination_date"], loans["LoanStatus"], loans["ClosedDate"]
    paid = np.maximum(loans["LP_CustomerPayments"], 0) / loans["listing_amount"]
    paid[(standing == PAID) & (paid < 0.99)] = np.nan  # some repaid loans' totals are incomplete
    recovered = loans["LP_GrossPrincipalLoss"] - loans["LP_NetPrincipalLoss"]
    recovered += np.nan_to_num(loans["LP_NonPrincipalRecoverypayments"]) + np.nan_to_num(
        loans["LP_CollectionFees"]
    )
    return Payments(
        issued=issued,
        standing=standing,
        paid=paid,
        interest=paid - 1,
        recovered=np.maximum(recovered, 0) / loans["listing_amount"],
        last_paid=np.where(standing == CHARGED_OFF, closed - CHARGE_OFF_LAG, closed),
        seen=np.fmax(closed, issued + loans["LoanMonthsSinceOrigination"]),
    )


def _notes(notes: Columns) -> Notes:
    bought, outstanding = notes["note_ownership_amount"], notes["principal_balance_pro_rata_share"]
    return Notes(notes["note_status"], bought, outstanding, np.full(len(notes), np.nan))


PLATFORM = Platform(
    name="prosper",
    title="Prosper",
    fee=Fee(of_balance=0.01),
    id_names=("listing_number",),
    fields=FIELDS,
    derive=_derive,
    envelope="result",
    envelope_keys=frozenset({"result_count", "total_count"}),
    envelope_total="total_count",
    nested=("credit_bureau_values_transunion_indexed",),
    roles={
        "amount": "listing_amount",
        "term": "listing_term",
        "rate": "borrower_rate",
        "grade": "prosper_rating",
        "sub_grade": "prosper_rating",
        "income": "stated_monthly_income",
        "purpose": "listing_category_id",
        "state": "borrower_state",
        "home": "has_mortgage",
        "listed": "listing_start_date",
        "available": "available",
    },
    ratios=(
        ("listing_amount", "stated_monthly_income"),
        ("re101s_revolving_balance", "stated_monthly_income"),
        ("at02s_open_accounts", "at01s_credit_lines"),
    ),
    history_fields=HISTORY_FIELDS,
    payments=_payments,
    fingerprint=("stated_monthly_income", "fico_score", "borrower_state", "re101s_revolving_balance"),
    notes_envelope="result",
    note_id_names=("listing_number",),
    note_fields=NOTE_FIELDS,
    notes=_notes,
    order=OrderFormat("bid_requests", "listing_id", "bid_amount", BIDS_PER_ORDER),
    max_loan_share=0.1,
)
