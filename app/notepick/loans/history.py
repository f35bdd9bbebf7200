"""Issued loans with what became of them, and what of that was known at a given month."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from notepick.loans.cashflows import RECOVERY_DELAY, Fee, dated_payments
from notepick.loans.columns import Loans
from notepick.numeric import Bools, Floats, Ints
from notepick.schemas.validation import Source

RUNNING, REPAID, DEFAULTED = 0, 1, 2

CHARGE_OFF_LAG = 5
"""Months from a loan's last payment until its charge-off shows."""

RECOVERY_SETTLES = 24
"""Months after a last payment from which a history's recovery total is taken as final."""


class Observed(NamedTuple):
    """Each loan's life inside its window: the ages at which a default would have shown by now."""

    window: Ints  # months, at most the term; equal to it when the outcome is certain to be known
    months: Ints  # months at risk, counting the one in which the loan ended
    defaulted: Bools
    prepaid: Bools  # repaid before the term's last month


@dataclass(slots=True)
class History:
    """Ages are months since issue; the first instalment is due at age 1. Money is per dollar funded."""

    loans: Loans
    issued: Ints  # month number
    as_of: Ints  # the month number at which each status was recorded
    status: Ints  # RUNNING (late loans too), REPAID or DEFAULTED
    end_age: Ints  # of the payoff, or of the first instalment never paid; 1..term. 0 while running
    last_payment_age: Ints  # may pass the term; 0 if nothing was paid, and while running
    received: Floats  # all that the borrower paid before any charge-off, gross of fees; NaN if unknown
    recovered: Floats  # after a charge-off, net of collection fees; NaN if unknown
    sources: tuple[Source, ...] = ()
    days_late: Floats | None = None  # at `as_of`; NaN for every loan of a file that marks none as late

    def __len__(self) -> int:
        return len(self.loans)

    @property
    def _lag(self) -> int:
        """A platform that calls defaults late needs longer. A quicker one's statuses can still trail."""
        return max(CHARGE_OFF_LAG, self.loans.layout.charge_off_lag)

    def take(self, rows: Ints | Bools) -> "History":
        arrays = {f.name: a[rows] for f in fields(self) if isinstance(a := getattr(self, f.name), np.ndarray)}
        return History(loans=self.loans.take(rows), sources=self.sources, **arrays)

    def known_at(self, month: int) -> "History":
        """The history as it stood when `month` began, with every later fact erased."""
        past, last = self.take(self.issued < month), month - 1
        # A payoff without a date has the term as its `end_age`, and must not show before then.
        payoff_age = np.maximum(past.last_payment_age, past.end_age)
        charge_off_age = past.last_payment_age + self._lag
        shown = past.issued + np.where(past.status == DEFAULTED, charge_off_age, payoff_age)
        # A file's totals date from its own status month, so they may hold recoveries that came later.
        current = past.as_of <= last
        ended = (past.status != RUNNING) & (current | (shown <= last))
        return replace(
            past,
            as_of=np.minimum(past.as_of, last),
            status=np.where(ended, past.status, RUNNING),
            end_age=np.where(ended, past.end_age, 0),
            last_payment_age=np.where(ended, past.last_payment_age, 0),
            received=np.where(ended, past.received, np.nan),
            recovered=np.where(ended & current, past.recovered, np.nan),
            sources=(),
            days_late=None if past.days_late is None else np.where(current, past.days_late, np.nan),
        )

    def realised_flows(self, fee: Fee) -> Floats:
        """Date the recorded totals of finished loans, as net cash [loan, month].

        The cap on the fee for an early payoff has not always applied, so no past loan is given it.
        """
        last_age, fee = np.maximum(self.last_payment_age, 1), fee._replace(capped_months=0.0)
        flows = dated_payments(self.loans.annual_rate, self.loans.term_months, self.received, last_age, fee)
        lost = np.flatnonzero(self.status == DEFAULTED)
        flows[lost, np.maximum(self.end_age, last_age)[lost] - 1 + RECOVERY_DELAY] += self.recovered[lost]
        return flows

    def observed(self) -> Observed:
        """Censor every loan `CHARGE_OFF_LAG` months before its status date, whatever its status.

        Repayments show at once and charge-offs late, so the last months would otherwise look safe.
        """
        term = self.loans.term_months
        window = np.clip(self.as_of - self.issued - self._lag, 0, term)
        ended = (self.status != RUNNING) & (self.end_age <= window)
        return Observed(
            window=window,
            months=np.where(ended, self.end_age, window),
            defaulted=ended & (self.status == DEFAULTED),
            prepaid=ended & (self.status == REPAID) & (self.end_age < term),
        )
