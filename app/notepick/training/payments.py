"""What a history shows of payoffs and recoveries, and what is assumed where it cannot."""

from dataclasses import replace

import numpy as np

from notepick.loans.cashflows import scheduled_balance
from notepick.loans.history import DEFAULTED, RECOVERY_SETTLES, REPAID, History
from notepick.training.sample import recency_weights

ASSUMED_RECOVERY = 0.05
"""Below the 8% or so that LendingClub's investors recovered, so as not to flatter."""

ASSUMED_PREPAYMENT = 0.025
"""A month. It closes 57% of repaid 36-month loans over two months early, as Prosper's own export shows."""

_MIN_CHARGE_OFFS = 50


def recovery_rate(history: History) -> tuple[float, list[str]]:
    """Divide net recoveries by the unpaid balance, over charge-offs old enough for collection to have ended.

    Where the later half of them recovered less than the earlier half, half of that fall is carried forward.
    """
    age = history.as_of - history.issued - history.last_payment_age
    rows = np.flatnonzero(
        (history.status == DEFAULTED) & (age >= RECOVERY_SETTLES) & ~np.isnan(history.recovered)
    )
    if len(rows) < _MIN_CHARGE_OFFS:
        return ASSUMED_RECOVERY, [
            f"The history has too few settled recoveries to learn from, so {ASSUMED_RECOVERY:.0%} of the "
            "unpaid balance is assumed."
        ]
    rows = rows[np.argsort(history.issued[rows], kind="stable")]
    loans, recovered = history.loans, history.recovered[rows]
    unpaid = scheduled_balance(loans.annual_rate[rows], loans.term_months[rows], history.end_age[rows] - 1)
    weights = recency_weights(history.issued[rows], rows >= 0)
    earlier, later = (
        recovered[half].sum() / unpaid[half].sum() for half in np.array_split(np.arange(len(rows)), 2)
    )
    trend = np.sqrt(max(later, 0) / earlier) if max(later, 0) < earlier else 1.0
    return float(np.clip(trend * (weights @ recovered) / (weights @ unpaid), 0, 1)), []


def with_payoff_months(history: History, rng: np.random.Generator) -> tuple[History, list[str]]:
    """Draw a month for each payoff that has none. Leaving them at the term would overstate interest."""
    repaid = history.status == REPAID
    undated = repaid & (history.last_payment_age == 0)
    if not undated.any():
        return history, []
    age, term = np.maximum(history.as_of - history.issued, 1), history.loans.term_months
    drawn = rng.geometric(ASSUMED_PREPAYMENT, len(history))
    # A loan repaid before its term ended was prepaid by its age. The remainder is the draw, given that.
    drawn = np.where(age < term, (drawn - 1) % age + 1, np.minimum(drawn, term))
    note = (
        f"The history does not date {undated.sum() / repaid.sum():.0%} of its payoffs. For those, "
        f"{ASSUMED_PREPAYMENT:.1%} of loans are assumed to be paid off early each month."
    )
    dated = replace(history, end_age=np.where(undated, drawn, history.end_age))
    return dated, [note] if undated.sum() > repaid.sum() / 100 else []
