"""The constraints on an order: the budget, each loan's cap, and each group's limit.

Amounts are whole numbers of units: notes, or cents where loans are sold whole.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from notepick.numeric import Floats, Ints, compiled

SEARCH_NODES = 200  # bounds the integer solver's work; unlike a time limit, it gives one answer every time


class Constraints(NamedTuple):
    """All in units. A loan is in one group for each limited field."""

    total: int
    caps: Ints  # [loan]
    lots: Ints  # [loan]: the step in which it is bought. That is 1, or for a whole loan its cap
    groups: Ints  # [loan, limited field], indices into `limits`
    limits: Ints  # [group]

    def take(self, rows: Ints) -> "Constraints":
        return Constraints(self.total, self.caps[rows], self.lots[rows], self.groups[rows], self.limits)

    def slack(self, units: Ints) -> Ints:
        """Count the units that each group can still take."""
        held = np.flatnonzero(units)
        weights = units[held].repeat(self.groups.shape[1])
        return self.limits - np.bincount(self.groups[held].ravel(), weights, len(self.limits)).astype(
            np.int64
        )

    def fill(self, start: Ints, order: Ints) -> Ints:
        """Add to `start` all that fits of each loan in turn."""
        return _fill(self, start.copy(), self.slack(start), self.total - int(start.sum()), order)

    def pack(self, start: Ints, priority: Floats, shortfall: int = 0) -> Ints:
        """Add as many units to `start` as fit, to within `shortfall`, and prefer loans of higher priority."""
        order = np.argsort(-priority, kind="stable")
        units = self.fill(start, order)
        enough = units.sum() + shortfall
        if self.groups.shape[1] < 2 or self.lots.max() > 1 or enough >= self.total or enough >= self._most():
            return units

        # With limits on several fields, one greedy pick can shut out two others. Loans in all the same groups
        # are alike to the limits, so a small integer programme over those cells finds what really fits.
        slack, wanted = self.slack(start), self.total - int(start.sum())
        order = order[((self.caps > start) & (slack[self.groups] > 0).all(axis=1))[order]]
        if len(order) == 0:
            return units
        cell = np.zeros(len(order), dtype=np.int64)
        for groups in self.groups[order].T:
            _, best, cell = np.unique(cell * len(slack) + groups, return_index=True, return_inverse=True)
        cells, spare = self.groups[order[best]], (self.caps - start)[order]
        members = sparse.csc_array(
            (np.ones(cells.size), cells.ravel(), np.arange(len(cells) + 1) * cells.shape[1]),
            (len(slack), len(cells)),
        )
        result = milp(
            -1 + best / len(order) / wanted / 2,  # all the preferences together weigh less than one note
            integrality=1,
            bounds=Bounds(0, np.bincount(cell, spare)),
            constraints=[
                LinearConstraint(members, ub=slack),
                LinearConstraint(np.ones(len(cells)), ub=wanted),
            ],
            options={"node_limit": SEARCH_NODES, "mip_rel_gap": max(shortfall, 0.1) / wanted},
        )
        if result.x is None or result.x.round().sum() <= units.sum() - start.sum():
            return units
        by_cell = Constraints(
            wanted, spare, self.lots[order], cell[:, None].copy(), result.x.round().astype(np.int64)
        )
        units = start.copy()
        units[order] += by_cell.fill(np.zeros_like(order), np.arange(len(order)))
        return units

    def _most(self) -> int:
        """Bound what fits by each field's limits alone. A greedy pick often reaches that bound."""
        caps = self.caps * (self.limits[self.groups] > 0).all(axis=1)
        offered = (np.bincount(groups, caps, len(self.limits)) for groups in self.groups.T)
        return min(int(np.minimum(self.limits, by_group).sum()) for by_group in offered)


@compiled
def _fill(constraints: Constraints, units: Ints, slack: Ints, wanted: int, order: Ints) -> Ints:
    for loan in order:
        if wanted == 0:
            break
        more = min(constraints.caps[loan] - units[loan], wanted)
        for group in constraints.groups[loan]:
            more = min(more, slack[group])
        more -= more % constraints.lots[loan]
        for group in constraints.groups[loan]:
            slack[group] -= more
        units[loan] += more
        wanted -= more
    return units
