"""Improve a whole-note portfolio on its true objective, by moving one note at a time."""

from typing import NamedTuple

import numpy as np

from notepick.numeric import Ints, compiled
from notepick.portfolio.moments import Moments, covariances, variances
from notepick.portfolio.paths import random_bits
from notepick.portfolio.room import Room, fill, slack

SHARPE, TRADE_OFF, CAPPED = range(3)

# Work is counted in moves tried, not in time, so that the answer is the same on every machine.
MOST_WORK = 50_000_000
SHAKING_WORK = 200_000
MOST_SHAKES = 300


class Goal(NamedTuple):
    """The Sharpe ratio; the mean traded against the variance; or the mean, with the variance capped."""

    kind: int
    of_mean: float = 1.0
    of_variance: float = 0.0  # its weight in a trade-off, or its cap


@compiled
def _value(goal: Goal, mean: float, variance: float) -> float:
    if goal.kind == SHARPE:
        return mean * mean / variance
    if goal.kind == TRADE_OFF:
        return goal.of_mean * mean - goal.of_variance * variance
    return mean if variance <= goal.of_variance else -variance


@compiled
def worth(goal: Goal, moments: Moments, notes: Ints) -> float:
    """Higher is better. The mean and the variance are those of the notes' sum."""
    held = notes.astype(np.float64)
    return _value(goal, (moments.mean * held).sum(), (covariances(moments, held) * held).sum())


@compiled
def improve(goal: Goal, moments: Moments, room: Room, start: Ints) -> Ints:
    """Iterated local search. In a small problem each note matters and limits can block every single move, so
    replace a few notes at random and climb again. A large one spends its allowance on the first climb."""
    best = start.copy()
    work = _climb(goal, moments, room, best)
    for shake in range(MOST_SHAKES):
        if work > SHAKING_WORK:
            break
        trial = best.copy()
        for loan in _shuffled(np.flatnonzero(best), 2 * shake)[: 2 + shake % 4]:
            trial[loan] -= 1
        trial = fill(room, trial, _shuffled(np.arange(len(best)), 2 * shake + 1))
        work += 20 * len(best)
        if trial.sum() == room.total:
            work += _climb(goal, moments, room, trial)
            if worth(goal, moments, trial) > worth(goal, moments, best):
                best[:] = trial
    return best


@compiled
def _shuffled(loans: Ints, seed: int) -> Ints:
    for place in range(1, len(loans)):
        other = np.int64(random_bits(np.uint64(seed * 2**32 + place)) % np.uint64(place + 1))
        loans[place], loans[other] = loans[other], loans[place]
    return loans


@compiled
def _climb(goal: Goal, moments: Moments, room: Room, notes: Ints) -> int:
    """Move each held note to its best other loan until no move helps. Changes `notes`; returns the work."""
    mean, _, loading, edge, cluster, covariance = moments
    alone, left, values = variances(moments), slack(room, notes), np.empty(len(notes))
    work, seller, unmoved, moved = 0, 0, 0, True
    while unmoved < len(notes) and work < MOST_WORK:
        if moved:
            held = notes.astype(np.float64)
            with_all = covariances(moments, held)
            total, variance = (mean * held).sum(), (with_all * held).sum()
            now, moved = _value(goal, total, variance), False
            work += 4 * len(notes)
        if notes[seller] > 0:
            rest_mean, rest_variance = total - mean[seller], variance - 2 * with_all[seller] + alone[seller]
            shared, twice, tilt = covariance[cluster[seller]], 2 * loading[seller], edge[seller]
            for loan in range(len(notes)):
                between = twice * loading[loan] * (shared[np.uint64(cluster[loan])] + tilt * edge[loan])
                new_variance = rest_variance + 2 * with_all[loan] + alone[loan] - between
                values[loan] = _value(goal, rest_mean + mean[loan], new_variance)
            for group in room.groups[seller]:
                left[group] += 1
            buyer, highest = seller, now + 1e-11 * abs(now)
            for loan in range(len(notes)):
                if values[loan] > highest and loan != seller and _fits(room, notes, left, loan):
                    buyer, highest = loan, values[loan]
            for group in room.groups[buyer]:
                left[group] -= 1
            notes[seller] -= 1
            notes[buyer] += 1
            work, moved = work + len(notes), buyer != seller
        seller, unmoved = (seller + 1) % len(notes), 0 if moved else unmoved + 1
    return work


@compiled
def _fits(room: Room, notes: Ints, left: Ints, loan: int) -> bool:
    fits = notes[loan] < room.caps[loan]
    for field in range(room.groups.shape[1]):
        fits &= left[room.groups[loan, field]] > 0
    return bool(fits)
