"""What a history teaches about payoffs and recoveries, and what stands in when it cannot."""

from dataclasses import replace

import numpy as np

from notepick.loans.cashflows import scheduled_balance
from notepick.loans.history import DEFAULTED, RECOVERY_SETTLES, REPAID, History

STAND_IN_RECOVERY = 0.05
"""Below the 8% or so that LendingClub's investors recovered, so as not to flatter."""

STAND_IN_PREPAYMENT = 0.025
"""A month. It closes 57% of repaid 36-month loans over two months early, as Prosper's own export shows."""

_FEWEST_CHARGE_OFFS = 50


def recovery_rate(history: History) -> tuple[float, list[str]]:
    """Net recoveries over the unpaid balance, of charge-offs old enough for collection to have ended."""
    age = history.as_of - history.issued - history.last_payment_age
    settled = (history.status == DEFAULTED) & (age >= RECOVERY_SETTLES) & ~np.isnan(history.recovered)
    if settled.sum() < _FEWEST_CHARGE_OFFS:
        return STAND_IN_RECOVERY, [
            f"The history has too few settled recoveries to learn from. {STAND_IN_RECOVERY:.0%} of the "
            "unpaid balance stands in."
        ]
    loans = history.loans
    unpaid = scheduled_balance(
        loans.annual_rate[settled], loans.term_months[settled], history.end_age[settled] - 1
    )
    return float(np.clip(history.recovered[settled].sum() / unpaid.sum(), 0, 1)), []


def with_payoff_months(history: History, rng: np.random.Generator) -> tuple[History, list[str]]:
    """Draw a month for each payoff that has none. Leaving them at the term would overstate interest."""
    repaid = history.status == REPAID
    undated = repaid & (history.last_payment_age == 0)
    if not undated.any():
        return history, []
    latest = np.clip(history.as_of - history.issued, 1, history.loans.term_months)
    drawn = np.minimum(rng.geometric(STAND_IN_PREPAYMENT, len(history)), latest)
    note = (
        f"The history does not date {undated.sum() / repaid.sum():.0%} of its payoffs, so it cannot teach "
        f"their prepayment. {STAND_IN_PREPAYMENT:.1%} a month stands in."
    )
    dated = replace(history, end_age=np.where(undated, drawn, history.end_age))
    return dated, [note] if undated.sum() > repaid.sum() / 100 else []
