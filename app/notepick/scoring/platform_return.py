"""The level of default that a platform's own record of returns implies."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from notepick.loans.cashflows import Fee, Outcomes, expected_flows
from notepick.loans.returns import annual_irr
from notepick.numeric import Bools, Floats
from notepick.scoring.hazards import HazardCurves, chances_by_month

_STEPS = 8  # the same for every loan, so that none depends on the others
_HIGHEST = 0.95


MAX_DEPARTURE = 0.15
"""In log-odds, and worth about a point of return. An old model cannot know today's typical borrower."""


class Anchor(NamedTuple):
    """For the loans in `rows`, the log-odds of a typical loan: by the model, and by the platform's record."""

    rows: Bools
    usual: Floats
    level: Floats

    def applied(self, log_odds: Floats) -> Floats:
        """Move log-odds to the record's level, keeping a bounded part of their departure from the usual."""
        departure, moved = log_odds[self.rows] - self.usual, log_odds.copy()
        moved[self.rows] = self.level + departure / (1 + abs(departure) / MAX_DEPARTURE)
        return moved


class Contracts(NamedTuple):
    annual_rate: Floats
    fee: Fee
    recovery_rate: float


def log_odds_for_return(target: Floats, curves: HazardCurves, contracts: Contracts, usual: Floats) -> Floats:
    """Solve for the log-odds of default at which each loan is expected to return `target`, by secants.

    A record so good that it implies under half the `usual` chance of default is not believed beyond that.
    """

    def shortfall(probability: Floats) -> Floats:
        default, payoff, _ = chances_by_month(*curves, probability, 1.0, 1.0)
        rate, fee, recovery_rate = contracts
        outcomes = Outcomes(rate, curves.term, default, payoff, fee, recovery_rate)
        return np.asarray(annual_irr(expected_flows(outcomes)) - target)

    lowest = np.clip(expit(usual) / 2, 0.001, 0.4)
    previous, current = lowest, 2 * lowest
    previous_error = shortfall(previous)
    for _ in range(_STEPS):
        error = shortfall(current)
        change = error - previous_error
        step = np.divide(
            error * (current - previous), change, out=np.zeros(len(error)), where=abs(change) > 1e-12
        )
        previous, previous_error, current = current, error, np.clip(current - step, lowest, _HIGHEST)
    return np.asarray(logit(current))
