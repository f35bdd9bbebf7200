"""Local search: improve a whole-note portfolio on its true objective, by moving one note at a time."""

from typing import NamedTuple

import numpy as np

from notepick.numeric import Floats, Ints, compiled
from notepick.portfolio.constraints import Constraints, fill, slack
from notepick.risk.factors import Moments, covariances
from notepick.risk.simulation import random_bits

SHARPE, MEAN_VARIANCE, CAPPED_VARIANCE = range(3)

# Work is counted in moves tried, not in time, so that the answer is the same on every machine.
MAX_WORK = 50_000_000
RESTART_WORK = 200_000
MAX_RESTARTS = 300


class Objective(NamedTuple):
    """The Sharpe ratio; the mean traded against the variance; or the mean, with the variance capped."""

    kind: int
    of_mean: float = 1.0
    of_variance: float = 0.0  # its weight in a trade-off, or its cap


@compiled
def _value(objective: Objective, mean: float, variance: float) -> float:
    if objective.kind == SHARPE:
        return mean * mean / variance
    if objective.kind == MEAN_VARIANCE:
        return objective.of_mean * mean - objective.of_variance * variance
    return mean if variance <= objective.of_variance else -variance


@compiled
def evaluate(objective: Objective, moments: Moments, notes: Ints) -> float:
    """Evaluate the objective on the mean and the variance of the notes' sum. Higher is better."""
    held = notes.astype(np.float64)
    return _value(objective, (moments.mean * held).sum(), (covariances(moments, held) * held).sum())


@compiled
def improve(
    objective: Objective, moments: Moments, variances: Floats, constraints: Constraints, start: Ints
) -> Ints:
    """Run iterated local search. In a small problem limits can block every single move, so
    replace a few notes at random and climb again. A large one spends its allowance on the first climb."""
    best = start.copy()
    work = _climb(objective, moments, variances, constraints, best)
    for restart in range(MAX_RESTARTS):
        if work > RESTART_WORK:
            break
        trial = best.copy()
        for loan in _shuffled(np.flatnonzero(best), 2 * restart)[: 2 + restart % 4]:
            trial[loan] -= 1
        trial = fill(constraints, trial, _shuffled(np.arange(len(best)), 2 * restart + 1))
        work += 20 * len(best)
        if trial.sum() == constraints.total:
            work += _climb(objective, moments, variances, constraints, trial)
            if evaluate(objective, moments, trial) > evaluate(objective, moments, best):
                best[:] = trial
    return best


@compiled
def _shuffled(loans: Ints, seed: int) -> Ints:
    for place in range(1, len(loans)):
        other = np.int64(random_bits(np.uint64(seed * 2**32 + place)) % np.uint64(place + 1))
        loans[place], loans[other] = loans[other], loans[place]
    return loans


@compiled
def _climb(
    objective: Objective, moments: Moments, variances: Floats, constraints: Constraints, notes: Ints
) -> int:
    """Move each held note to its best other loan until no move helps. Changes `notes`; returns the work."""
    mean, _, loading, model_risk, cluster, covariance = moments
    left, values = slack(constraints, notes), np.empty(len(notes))
    work, seller, unmoved, moved = 0, 0, 0, True
    while unmoved < len(notes) and work < MAX_WORK:
        if moved:
            held = notes.astype(np.float64)
            with_all = covariances(moments, held)
            total, variance = (mean * held).sum(), (with_all * held).sum()
            now, moved = _value(objective, total, variance), False
            work += 4 * len(notes)
        if notes[seller] > 0:
            rest_mean, rest_variance = (
                total - mean[seller],
                variance - 2 * with_all[seller] + variances[seller],
            )
            shared, twice, exposure = covariance[cluster[seller]], 2 * loading[seller], model_risk[seller]
            for loan in range(len(notes)):
                between = (
                    twice * loading[loan] * (shared[np.uint64(cluster[loan])] + exposure * model_risk[loan])
                )
                new_variance = rest_variance + 2 * with_all[loan] + variances[loan] - between
                values[loan] = _value(objective, rest_mean + mean[loan], new_variance)
            for group in constraints.groups[seller]:
                left[group] += 1
            buyer, highest = seller, now + 1e-11 * abs(now)
            for loan in range(len(notes)):
                if values[loan] > highest and loan != seller and _fits(constraints, notes, left, loan):
                    buyer, highest = loan, values[loan]
            for group in constraints.groups[buyer]:
                left[group] -= 1
            notes[seller] -= 1
            notes[buyer] += 1
            work, moved = work + len(notes), buyer != seller
        seller, unmoved = (seller + 1) % len(notes), 0 if moved else unmoved + 1
    return work


@compiled
def _fits(constraints: Constraints, notes: Ints, left: Ints, loan: int) -> bool:
    fits = notes[loan] < constraints.caps[loan]
    for field in range(constraints.groups.shape[1]):
        fits &= left[constraints.groups[loan, field]] > 0
    return bool(fits)
