"""The best whole notes: solve with notes split, round, then improve on the true objective."""

from dataclasses import dataclass

import numpy as np

from notepick.errors import InputError
from notepick.numeric import Floats, Ints
from notepick.portfolio.moments import Moments, mean_and_volatility, variances
from notepick.portfolio.relaxed import SCALE, relaxed_weights
from notepick.portfolio.room import Room, fill, pack
from notepick.portfolio.swaps import CAPPED, SHARPE, TRADE_OFF, Goal, improve, worth

BOLDEST = 1e-5  # the least caution. It breaks ties in return, and keeps the programme strictly convex
FRONTIER_POINTS = 16
BISECTIONS = 12


@dataclass(frozen=True)
class Optimiser:
    """Every answer holds `room.total` notes: the most that fit. The Sharpe ratio is blind to size, and left
    to itself would buy a few of the best loans and keep the rest of the budget."""

    moments: Moments
    room: Room
    greedy: Ints  # by each loan's own ratio

    @classmethod
    def of(cls, moments: Moments, room: Room) -> "Optimiser":
        """Every loan's mean is above zero, and there is room for a note."""
        # No answer depends on the means' scale, but the solver's tolerances do.
        moments = moments._replace(mean=moments.mean * (0.1 / moments.mean.max()))
        greedy = pack(room, np.zeros_like(room.caps), _own_ratios(moments))
        return cls(moments, room._replace(total=int(greedy.sum())), greedy)

    def weights(self, caution: float | None = None) -> Floats:
        return relaxed_weights(self.moments, self.room, self.greedy, caution)

    def max_sharpe(self) -> Ints:
        one_each = self.room._replace(caps=np.minimum(self.room.caps, 1))
        spread = fill(one_each, np.zeros_like(self.greedy), np.argsort(-_own_ratios(self.moments)))
        return self._best(Goal(SHARPE), self._rounded(self.weights()), spread)

    def max_return(self, max_volatility: float | None = None) -> Ints:
        boldest = self._efficient(BOLDEST)
        if max_volatility is None or self._volatility(boldest) <= max_volatility:
            return boldest
        within = self._efficient(1.0)
        if (lowest := self._volatility(within)) > max_volatility:
            raise InputError(
                f"max_volatility {max_volatility:g} cannot be met: the steadiest portfolio of these listings "
                f"has {np.ceil(lowest * 1e5) / 1e5:g}. Raise it, or spread a larger budget over more loans."
            )
        too_bold, cautious = BOLDEST, 1.0
        for _ in range(BISECTIONS):
            notes = self._efficient(caution := (too_bold + cautious) / 2)
            if self._volatility(notes) <= max_volatility:
                within, cautious = notes, caution
            else:
                too_bold = caution
        cap = (max_volatility * self.room.total) ** 2 * (1 - 1e-12)
        return improve(Goal(CAPPED, 1.0, cap), self.moments, self.room, within)

    def frontier(self) -> list[Ints]:
        """By rising volatility, each with a higher mean than the last."""
        cautions, found = [BOLDEST, 1.0], [self._efficient(BOLDEST), self._efficient(1.0)]
        while len(found) < FRONTIER_POINTS:
            points = np.array([mean_and_volatility(self.moments, notes) for notes in found])
            gaps = np.abs(np.diff(points, axis=0)) @ (1 / (np.ptp(points, axis=0) + 1e-12))
            # Whole notes leave some gaps that no caution fills, so one counts less each time it is split.
            widest = int(np.argmax(gaps * np.diff(cautions) ** 0.2))
            cautions.insert(widest + 1, (cautions[widest] + cautions[widest + 1]) / 2)
            found.insert(widest + 1, self._efficient(cautions[widest + 1]))
        kept: list[Ints] = []
        for notes in sorted(found, key=self._volatility):
            if not kept or self.moments.mean @ notes > self.moments.mean @ kept[-1]:
                kept.append(notes)
        return kept

    def _efficient(self, caution: float) -> Ints:
        goal = Goal(TRADE_OFF, 1 - caution, caution / 2 * SCALE / self.room.total)
        return self._best(goal, self._rounded(self.weights(caution)))

    def _rounded(self, weights: Floats) -> Ints:
        exact = weights * self.room.total
        down = exact.astype(np.int64)
        return pack(self.room._replace(caps=np.minimum(down + 1, self.room.caps)), down, exact - down)

    def _best(self, goal: Goal, *starts: Ints) -> Ints:
        full = [notes for notes in (*starts, self.greedy) if notes.sum() == self.room.total]
        start = max(full, key=lambda notes: worth(goal, self.moments, notes))
        return improve(goal, self.moments, self.room, start)

    def _volatility(self, notes: Ints) -> float:
        return mean_and_volatility(self.moments, notes)[1]


def _own_ratios(moments: Moments) -> Floats:
    return moments.mean / np.sqrt(variances(moments))
