"""What LendingClub's and Prosper's definitions cannot say."""

import numpy as np

from notepick.loans.columns import NEVER
from notepick.platforms.building import Quirks
from notepick.platforms.platform import PAID, Columns, Payments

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
    closed = np.where(np.isnan(loans["biddable"]), loans["listing_status"] == 1, loans["biddable"] == 0)
    loans.update("available", 0, where=closed)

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


QUIRKS = {
    "lendingclub": Quirks(_derive_lendingclub),
    "prosper": Quirks(_derive_prosper, _prosper_payments),
    "bondora": Quirks(),
}
