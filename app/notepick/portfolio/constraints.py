"""The constraints on whole notes: the budget, each loan's cap, and each group's limit."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from notepick.numeric import Floats, Ints, compiled

NOTE = 25  # dollars
SEARCH_NODES = 200  # bounds the integer solver's work; unlike a time limit, it gives one answer every time


class Constraints(NamedTuple):
    """All in notes. A loan is in one group for each limited field."""

    total: int
    caps: Ints  # [loan]
    groups: Ints  # [loan, limited field], indices into `limits`
    limits: Ints  # [group]

    def take(self, rows: Ints) -> "Constraints":
        return Constraints(self.total, self.caps[rows], self.groups[rows], self.limits)


@compiled
def slack(constraints: Constraints, notes: Ints) -> Ints:
    """Count the notes that each group can still take."""
    left = constraints.limits.copy()
    for loan in range(len(notes)):
        for field in range(constraints.groups.shape[1]):
            left[constraints.groups[loan, field]] -= notes[loan]
    return left


@compiled
def fill(constraints: Constraints, start: Ints, order: Ints) -> Ints:
    """Add to `start` all that fits of each loan in turn."""
    notes, left, wanted = start.copy(), slack(constraints, start), constraints.total - start.sum()
    for loan in order:
        if wanted == 0:
            break
        more = min(constraints.caps[loan] - notes[loan], wanted)
        for group in constraints.groups[loan]:
            more = min(more, left[group])
        for group in constraints.groups[loan]:
            left[group] -= more
        notes[loan] += more
        wanted -= more
    return notes


def pack(constraints: Constraints, start: Ints, priority: Floats) -> Ints:
    """Add as many notes to `start` as the constraints allow, and prefer loans of higher priority."""
    order = np.argsort(-priority, kind="stable")
    notes = fill(constraints, start, order)
    fields = constraints.groups.shape[1]
    if fields < 2 or notes.sum() == min(constraints.total, constraints.caps.sum()):
        return notes

    # With limits on several fields, one greedy pick can shut out two others. Loans in all the same groups
    # are alike to the limits, so a small integer programme over those cells finds what really fits.
    order = order[constraints.caps[order] > start[order]]
    cells, best, cell = np.unique(constraints.groups[order], axis=0, return_index=True, return_inverse=True)
    members = sparse.csc_array(
        (np.ones(cells.size), cells.ravel(), np.arange(len(cells) + 1) * fields),
        (len(constraints.limits), len(cells)),
    )
    wanted, spare = constraints.total - start.sum(), (constraints.caps - start)[order]
    result = milp(
        -1 + best / len(order) / wanted / 2,  # all the preferences together weigh less than one note
        integrality=1,
        bounds=Bounds(0, np.bincount(cell, spare)),
        constraints=[
            LinearConstraint(members, ub=slack(constraints, start)),
            LinearConstraint(np.ones(len(cells)), ub=wanted),
        ],
        options={"node_limit": SEARCH_NODES, "mip_rel_gap": 0.1 / wanted},
    )
    if result.x is None or result.x.round().sum() <= notes.sum() - start.sum():
        return notes
    by_cell = Constraints(wanted, spare, cell[:, None].copy(), result.x.round().astype(np.int64))
    notes = start.copy()
    notes[order] += fill(by_cell, np.zeros_like(order), np.arange(len(order)))
    return notes
