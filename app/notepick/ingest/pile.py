"""Loans gathered from a stream. Millions of them are never held twice."""

from itertools import compress

import numpy as np

from notepick.ingest.rows import Rows
from notepick.loans.columns import Layout, Loans
from notepick.numeric import Bools, Floats, compiled

_GROWTH = 1.1


class Pile:
    """The numbers grow in place, so no view of `numbers` may be kept across `add` or `loans`."""

    def __init__(self) -> None:
        self._room = np.empty((0, 0))
        self.ids: list[str | None] = []
        self._texts: dict[str, list[str | None]] = {}

    @property
    def numbers(self) -> Floats:
        return self._room[: len(self.ids)]

    def add(self, rows: Rows, columns: int, kept: Bools) -> None:
        start, keep = len(self.ids), kept.tolist()
        for name in rows.texts.keys() - self._texts.keys():
            self._texts[name] = [None] * start
        for name, cells in self._texts.items():
            cells.extend(compress(rows.texts.get(name) or [None] * len(keep), keep))
        self.ids.extend(compress(rows.ids, keep))
        if len(self.ids) >= len(self._room):
            self._room.resize((int(len(self.ids) * _GROWTH), columns), refcheck=False)
        _copy_kept(rows.values, kept, self._room[start:])

    def loans(self, layout: Layout, kept: Bools) -> Loans:
        """The last use of the pile."""
        if not kept.all():
            _copy_kept(self._room, kept, self._room)
        self._room.resize((int(kept.sum()), self._room.shape[1]), refcheck=False)
        keep = kept.tolist()
        texts = {name: list(compress(cells, keep)) for name, cells in sorted(self._texts.items())}
        return Loans(layout, list(compress(self.ids, keep)), self._room, texts)


@compiled
def _copy_kept(source: Floats, kept: Bools, target: Floats) -> None:
    """The target may be the source, or narrower than it."""
    for place, row in enumerate(np.flatnonzero(kept)):
        for column in range(target.shape[1]):
            target[place, column] = source[row, column]
