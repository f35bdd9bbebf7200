"""How many whole notes fit: in each loan, and in each group of loans that shares a limit."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from notepick.numeric import Floats, Ints, compiled

NOTE = 25
"""Dollars."""

SEARCH_NODES = (
    200  # bounds the integer solver's work; unlike a time limit, it gives the same answer each time
)


class Room(NamedTuple):
    """All in notes. A loan is in one group for each limited field."""

    total: int
    caps: Ints  # [loan]
    groups: Ints  # [loan, limited field], indices into `limits`
    limits: Ints  # [group]

    def take(self, rows: Ints) -> "Room":
        return Room(self.total, self.caps[rows], self.groups[rows], self.limits)


@compiled
def slack(room: Room, notes: Ints) -> Ints:
    """What each group can still take."""
    left = room.limits.copy()
    for loan in range(len(notes)):
        for field in range(room.groups.shape[1]):
            left[room.groups[loan, field]] -= notes[loan]
    return left


@compiled
def fill(room: Room, start: Ints, order: Ints) -> Ints:
    """Add to `start` all that fits of each loan in turn."""
    notes, left, wanted = start.copy(), slack(room, start), room.total - start.sum()
    for loan in order:
        if wanted == 0:
            break
        more = min(room.caps[loan] - notes[loan], wanted)
        for group in room.groups[loan]:
            more = min(more, left[group])
        for group in room.groups[loan]:
            left[group] -= more
        notes[loan] += more
        wanted -= more
    return notes


def pack(room: Room, start: Ints, merit: Floats) -> Ints:
    """Add as many notes to `start` as there is room for, and prefer loans of higher merit."""
    order = np.argsort(-merit, kind="stable")
    notes = fill(room, start, order)
    fields = room.groups.shape[1]
    if fields < 2 or notes.sum() == min(room.total, room.caps.sum()):
        return notes

    # With limits on several fields, one greedy pick can shut out two others. Loans in all the same groups
    # are alike to the limits, so a small integer programme over those cells finds what really fits.
    order = order[room.caps[order] > start[order]]
    cells, best, cell = np.unique(room.groups[order], axis=0, return_index=True, return_inverse=True)
    members = sparse.csc_array(
        (np.ones(cells.size), cells.ravel(), np.arange(len(cells) + 1) * fields),
        (len(room.limits), len(cells)),
    )
    wanted = room.total - start.sum()
    result = milp(
        -1 + best / len(order) / wanted / 2,  # all the preferences together weigh less than one note
        integrality=1,
        bounds=Bounds(0, np.bincount(cell, (room.caps - start)[order])),
        constraints=[
            LinearConstraint(members, ub=slack(room, start)),
            LinearConstraint(np.ones(len(cells)), ub=wanted),
        ],
        options={"node_limit": SEARCH_NODES, "mip_rel_gap": 0.1 / wanted},
    )
    if result.x is None or result.x.round().sum() <= notes.sum() - start.sum():
        return notes
    by_cell = Room(
        wanted, (room.caps - start)[order], cell[:, None].copy(), result.x.round().astype(np.int64)
    )
    notes = start.copy()
    notes[order] += fill(by_cell, np.zeros_like(order), np.arange(len(order)))
    return notes
