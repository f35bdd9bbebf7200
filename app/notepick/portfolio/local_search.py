"""Local search: improve an order on its true objective, by moving one note or whole loan at a time."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from notepick.numeric import Floats, Ints, compiled
from notepick.portfolio.constraints import Constraints
from notepick.risk.factors import Moments, Position

SHARPE, MEAN_VARIANCE, CAPPED_VOLATILITY = range(3)

# Work is counted in moves tried, not in time, so that the answer is the same on every machine.
MAX_WORK = 10_000_000
RESTART_WORK = 200_000
WORK_OF_A_RESTART = 1500


class Objective(NamedTuple):
    """The Sharpe ratio; the mean traded against the variance; or the mean, with the volatility capped."""

    kind: int
    of_mean: float = 1.0
    of_variance: float = 0.0
    max_volatility: float = 0.0


class Problem(NamedTuple):
    """An order to be added to what is `held`. It must invest at least `least` units."""

    moments: Moments
    constraints: Constraints
    held: Position
    least: int

    def take(self, rows: Ints) -> "Problem":
        return self._replace(moments=self.moments.take(rows), constraints=self.constraints.take(rows))

    def account(self, units: Floats | Ints) -> Position:
        return self.held.plus(self.moments, units)

    def evaluate(self, objective: Objective, units: Floats | Ints) -> float:
        """Evaluate the objective on the whole account. Higher is better."""
        account = self.account(units)
        return _value(objective, account.mean, account.variance, account.amount)

    def improve(self, objective: Objective, start: Ints, restarts: bool) -> Ints:
        """Climb from `start` until no single move helps.

        In a small problem limits can block every single move, so with `restarts` a few notes are replaced at
        random and the climb is repeated. A large problem spends its allowance on the first climb.
        """
        moments, constraints, random = self.moments, self.constraints, np.random.default_rng(0)
        variances, work = moments.variances(), 0
        best, trial, highest = start, start.copy(), self.evaluate(objective, start)
        by_ratio = np.argsort(-moments.mean / np.sqrt(variances))
        while True:
            if (invested := int(trial.sum())) >= self.least:
                account = self.account(trial)
                state = (account.mean, account.variance, account.amount)
                bounds = (self.least - invested, constraints.total - invested)
                arrays = (variances, moments.covariances(trial, account), constraints.slack(trial), trial)
                work += _climb(objective, moments, constraints, *arrays, *state, *bounds)
                if trial.sum() < constraints.total:  # the moves may have made room for another lot
                    trial = constraints.fill(trial, by_ratio)
                if (value := self.evaluate(objective, trial)) > highest:
                    best, highest = trial, value
            work += WORK_OF_A_RESTART
            if not restarts or work > RESTART_WORK:
                return best
            trial, sold = best.copy(), random.permutation(np.flatnonzero(best))[: random.integers(2, 6)]
            trial[sold] -= constraints.lots[sold]
            trial = constraints.fill(trial, random.permutation(len(best)))


@register_jitable
def _value(objective: Objective, mean: float, variance: float, amount: float) -> float:
    if objective.kind == SHARPE:
        return mean * mean / variance
    if objective.kind == MEAN_VARIANCE:
        return objective.of_mean * mean - objective.of_variance * variance
    return mean if variance <= (objective.max_volatility * amount) ** 2 else -variance / amount**2


@register_jitable
def _systematic_covariance(moments: Moments, i: int, j: int) -> float:
    shared = moments.cluster_covariance[moments.cluster[i], moments.cluster[j]]
    return float(
        moments.loading[i] * moments.loading[j] * (shared + moments.model_risk[i] * moments.model_risk[j])
    )


@compiled
def _climb(
    objective: Objective,
    moments: Moments,
    constraints: Constraints,
    variances: Floats,
    covariances: Floats,
    slack: Ints,
    units: Ints,
    mean: float,
    variance: float,
    amount: float,
    least_change: int,
    most_change: int,
) -> int:
    """Move a lot of each held loan to its best other loan until no move helps. Returns the work done.

    `covariances` are each loan's with the account, whose `mean`, `variance` and `amount` follow. All the
    moves together may change the amount invested by `least_change` to `most_change`.
    """
    caps, lots, groups, count = constraints.caps, constraints.lots, constraints.groups, len(units)
    work = seller = unmoved = change = 0
    while unmoved < count and work < MAX_WORK:
        buyer, sold = seller, lots[seller]
        if units[seller] > 0:
            now = _value(objective, mean, variance, amount)
            highest, rest_mean = now + 1e-11 * abs(now), mean - sold * moments.mean[seller]
            rest_variance = variance + sold * (sold * variances[seller] - 2 * covariances[seller])
            for field in range(groups.shape[1]):
                slack[groups[seller, field]] += sold
            for loan in range(count):
                lot = lots[loan]
                with_rest = covariances[loan] - sold * _systematic_covariance(moments, seller, loan)
                new_variance = rest_variance + lot * (lot * variances[loan] + 2 * with_rest)
                value = _value(
                    objective, rest_mean + lot * moments.mean[loan], new_variance, amount + lot - sold
                )
                if value > highest and loan != seller and units[loan] < caps[loan]:
                    fits = least_change <= change + lot - sold <= most_change
                    for field in range(groups.shape[1]):
                        fits &= slack[groups[loan, field]] >= lot
                    if fits:
                        buyer, highest, variance = loan, value, new_variance
            for field in range(groups.shape[1]):
                slack[groups[buyer, field]] -= lots[buyer]
            work += count
        if buyer != seller:
            for moved, step in ((seller, -sold), (buyer, lots[buyer])):
                for loan in range(count):
                    covariances[loan] += step * _systematic_covariance(moments, moved, loan)
                covariances[moved] += step * moments.specific_variance[moved]
                units[moved] += step
                mean, amount, change = mean + step * moments.mean[moved], amount + step, change + step
            work += 2 * count
        seller, unmoved = (seller + 1) % count, unmoved + 1 if buyer == seller else 0
    return work
