"""What LendingClub's and Prosper's definitions cannot say."""

from collections.abc import Sequence

import numpy as np

from notepick.loans.columns import NEVER
from notepick.platforms.building import Quirks
from notepick.platforms.fields import Field, total
from notepick.platforms.platform import PAID, STANDINGS, Columns, Notes, Payments

_ZEROS_END = 2009 * 12


def _derive_lendingclub(loans: Columns) -> None:
    loans.fill_missing("grade", np.floor(loans["sub_grade"] / 5))
    loans.fill_missing("fico_range_low", loans["fico_range_high"] - 4)
    loans.fill_missing("annual_inc", 12 * loans["Monthly Income"])

    years = loans["emp_length"]  # negative where the borrower stated none
    loans.update("employment_stated", years >= 0, where=~np.isnan(years))
    loans["emp_length"] = np.where(years < 0, np.nan, np.minimum(years, 10))

    # In an issued loan's row, funded_amnt is the final size, and says nothing of what was on offer.
    unfunded = np.maximum(loans["loan_amnt"] - loans["funded_amnt"], 0)
    loans.update("available", unfunded, where=np.isnan(loans["issue_d"]))

    early = loans["list_d"] < _ZEROS_END  # the first loans wrote 0 for never
    for name in ("mths_since_last_delinq", "mths_since_last_record"):
        loans.update(name, NEVER, where=early & (loans[name] == 0))


def _derive_prosper(loans: Columns) -> None:
    loans.fill_missing("available", np.maximum(loans["listing_amount"] - loans["amount_funded"], 0))
    loans.update("available", 0, where=loans["biddable"] == 0)

    first_loan = loans["prior_prosper_loans"] == 0  # the API then leaves the record out
    for name in loans.index:
        if name.startswith("prior_prosper_loans_"):
            loans.update(name, 0, where=first_loan)


def _prosper_payments(loans: Columns, payments: Payments) -> Payments:
    """prosperLoanData.csv gives losses, not recoveries, and some repaid loans' totals are incomplete."""
    recovered = loans["LP_GrossPrincipalLoss"] - loans["LP_NetPrincipalLoss"]
    recovered += np.nansum([loans["LP_NonPrincipalRecoverypayments"], loans["LP_CollectionFees"]], axis=0)
    incomplete = (payments.standing == PAID) & (loans["LP_CustomerPayments"] < 0.99 * payments.funded)
    return payments._replace(
        paid=np.where(incomplete, np.nan, payments.paid),
        interest=np.where(incomplete, np.nan, payments.interest),
        recovered=np.where(
            np.isnan(recovered), payments.recovered, np.maximum(recovered, 0) / payments.funded
        ),
    )


_SUB_GRADES = 35


def _lendingclub_notes(notes: Columns) -> Notes:
    either = notes["either_grade"]  # the detailed response puts the sub-grade under `grade`
    notes["sub_grade"] = np.where(either < _SUB_GRADES, either, notes["sub_grade"])
    notes["grade"] = np.where(either >= _SUB_GRADES, either - _SUB_GRADES, np.floor(notes["sub_grade"] / 5))
    notes["term"] = np.fmax(notes["term"], notes["loanLength"])
    return Notes(
        notes["loanStatus"], notes["noteAmount"], notes["principalPending"], notes["paymentsReceived"]
    )


def _prosper_notes(notes: Columns) -> Notes:
    bought, outstanding = notes["note_ownership_amount"], notes["principal_balance_pro_rata_share"]
    return Notes(notes["note_status"], bought, outstanding, np.full(len(notes), np.nan))


def _status(name: str, **labels: Sequence[str]) -> Field:
    synonyms = {label: standing for standing, spellings in labels.items() for label in spellings}
    return Field(name=name, label="status", kind="category", choices=STANDINGS, synonyms=synonyms, kept=False)


_LENDINGCLUB_HOLDINGS = {
    "notes_envelope": "myNotes",
    "note_id_names": ("loanId",),
    "note_fields": (
        total("noteAmount", "price of the note"),
        total("principalPending", "principal outstanding"),
        total("paymentsReceived", "payments received"),
        _status(
            "loanStatus",
            current=("Issued", "Issuing", "In Review", "In Funding", "Not Yet Issued"),
            late=("In Grace Period", "Late (16-30 days)", "Late (31-120 days)"),
            defaulted=("Charged Off", "Default"),
            repaid=("Fully Paid",),
        ),
        Field(name="loanLength", label="term", unit="months", low=1, high=120, format="term", kept=False),
        Field(
            name="either_grade",
            api="grade",
            label="grade",
            kind="rank",
            kept=False,
            choices=(*(grade + step for grade in "ABCDEFG" for step in "12345"), *"ABCDEFG"),
        ),
    ),
    "notes": _lendingclub_notes,
}
_PROSPER_HOLDINGS = {
    "notes_envelope": "result",
    "note_id_names": ("listing_number",),
    "note_fields": (
        total("note_ownership_amount", "price of the note"),
        total("principal_balance_pro_rata_share", "principal outstanding"),
        _status("note_status", current="015", defaulted="23", repaid="4", cancelled="6"),
    ),
    "notes": _prosper_notes,
}

QUIRKS = {
    "lendingclub": Quirks(_derive_lendingclub, holdings=_LENDINGCLUB_HOLDINGS),
    "prosper": Quirks(_derive_prosper, _prosper_payments, _PROSPER_HOLDINGS),
    "bondora": Quirks(),
}
