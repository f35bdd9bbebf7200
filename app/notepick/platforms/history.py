"""History files to one `History`, with an account of what was left out."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain, compress
from operator import attrgetter
from pathlib import Path

import numpy as np

from notepick.errors import InputError
from notepick.files.formats import ahead, read_stream
from notepick.files.limits import UNLIMITED
from notepick.loans.columns import Loans
from notepick.loans.history import RUNNING, History
from notepick.loans.months import month_name
from notepick.numeric import Bools, Floats, Ints
from notepick.platforms.duplicates import repeated
from notepick.platforms.platform import CHARGED_OFF, STANDINGS, Payments, Platform
from notepick.platforms.reading import opened, read_rows
from notepick.platforms.registry import known, named
from notepick.platforms.rows import Rows
from notepick.platforms.timing import Endings, endings, status_month
from notepick.schemas.models import Source

Progress = Callable[[str, int, int], None]

_FINISHED_ONLY = "term not ended, in a file of finished loans only"


@dataclass
class _File:
    """One file's readable loans, in the pieces in which they were read."""

    name: str
    numbers: list[Floats] = field(default_factory=list)
    payments: list[Payments] = field(default_factory=list)
    ids: list[str | None] = field(default_factory=list)
    texts: dict[str, list[str | None]] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    unreadable: int = 0
    first_error: str = ""

    def column(self, place: int) -> Floats:
        return np.concatenate([piece[:, place] for piece in self.numbers])

    def leave_out(self, reason: str, rows: Bools, kept: Bools) -> None:
        self.left_out[reason] += int(np.sum(rows & kept))
        kept &= ~rows


def read_history(
    paths: Iterable[str | Path],
    platform: str | None = None,
    as_of: int | None = None,
    progress: Progress | None = None,
) -> History:
    """Each loan of these files once. `as_of` states the month of the statuses, which is otherwise inferred."""
    found, files = named(platform), []
    for path in paths:
        found, file = _read_file(Path(path), found, progress)
        files.append(file)
    if found is None or not files:
        raise InputError("Give at least one history file.")
    dated = [_date(file, found, as_of) for file in files]
    issued, months, kept = (np.concatenate([one[part] for one in dated]) for part in range(3))
    ends = Endings(*map(np.concatenate, zip(*(one[3] for one in dated), strict=True)))
    owner = np.repeat(np.arange(len(files)), [len(file.ids) for file in files])

    ids = [id_ for file in files for id_ in file.ids]
    twice = _repeated(files, found, ids, issued, months + (ends.status != RUNNING) / 2, ends, owner, kept)
    sources = []
    for place, file in enumerate(files):
        file.leave_out("the same loan as another row", twice & (owner == place), kept)
        used, left_out = int(np.sum(kept[owner == place])), dict(+file.left_out)
        sources.append(Source(file.name, month_name(int(dated[place][1][0])), used, left_out))
    if not kept.any():
        raise _nothing_usable(files[0])
    loans = _gather(files, found, ids, kept)
    loans[found.roles["listed"]][:] = issued[kept]
    return History(loans, issued[kept], months[kept], *(part[kept] for part in ends), sources=tuple(sources))


def _read_file(path: Path, asked: Platform | None, progress: Progress | None) -> tuple[Platform, _File]:
    file = _File(path.name)
    pool: dict[str | None, str | None] = {}  # so that a repeated job title is one object
    with opened(path) as stream:
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        parts = ahead(read_stream(stream, known, UNLIMITED))
        for platform, rows in read_rows(parts, asked, attrgetter("history_form"), UNLIMITED):
            _add(file, platform, rows, pool)
            if progress and not stream.closed:
                progress(f"Reading {path.name}", min(stream.tell(), size), size)
    if progress:
        progress(f"Reading {path.name}", size, size)
    if len(file.ids) <= file.unreadable:  # what little is left would be no fair sample
        raise _nothing_usable(file)
    # A column that is empty throughout was not collected, whatever its empty cell means in a listing.
    for column in platform.fields:
        if column.kept and column.empty == column.empty:
            place = platform.layout.index[column.name]
            pieces = [piece[:, place] for piece in file.numbers]
            if len(file.ids) >= 100 and all(np.all(np.isnan(p) | (p == column.empty)) for p in pieces):
                for piece in pieces:
                    piece[:] = np.nan
    return platform, file


def _add(file: _File, platform: Platform, rows: Rows, pool: dict[str | None, str | None]) -> None:
    payments = platform.payments(rows.values.view(rows.plan.form.record)[:, 0])
    kept = np.ones(len(rows.ids), dtype=bool)
    file.unreadable += len(rows.errors)
    for row, error in sorted(rows.errors.items()):
        kept[row] = False
        file.left_out[f"unreadable {error.field[:40]}" if error.field else "cut off or misaligned"] += 1
        file.first_error = file.first_error or error.message
    for standing in range(CHARGED_OFF + 1, len(STANDINGS)):
        file.leave_out(STANDINGS[standing], payments.standing == standing, kept)
    file.leave_out("no issue date", np.isnan(payments.issued), kept)
    keep = kept.tolist()
    for name in rows.texts.keys() - file.texts.keys():
        file.texts[name] = [None] * len(file.ids)
    for name, cells in file.texts.items():
        new = list(compress(rows.texts.get(name) or [None] * len(keep), keep))
        cells.extend(map(pool.setdefault, new, new))
    file.ids.extend(compress(rows.ids, keep))
    file.numbers.append(rows.values[kept, : len(platform.layout.index)])
    file.payments.append(Payments(*(part[kept] for part in payments)))


def _date(file: _File, platform: Platform, stated: int | None) -> tuple[Ints, Ints, Bools, Endings]:
    """Each loan's issue month, status month, whether to keep it, and how it ended."""
    layout = platform.layout
    payments = Payments(*map(np.concatenate, zip(*file.payments, strict=True)))
    file.payments.clear()
    rate = file.column(layout.index[layout.roles["rate"]]) * layout.rate_unit
    term = file.column(layout.index[layout.roles["term"]]).astype(np.int64)
    as_of = status_month(payments, rate, term) if stated is None else stated
    ends, issued = endings(payments, rate, term, as_of), payments.issued.astype(np.int64)
    kept = np.ones(len(issued), dtype=bool)
    file.leave_out("issued after the status month", issued > as_of, kept)
    # Of a vintage that is still running, the loans that have finished are its early defaults and payoffs.
    young = kept & (issued + term > as_of + 6)
    if young.sum() >= 30 and np.mean(ends.status[young] == RUNNING) < 0.01:
        file.leave_out(_FINISHED_ONLY, issued + term > as_of, kept)
    return issued, np.full(len(issued), as_of), kept, ends


def _repeated(
    files: list[_File],
    platform: Platform,
    ids: list[str | None],
    issued: Ints,
    lateness: Floats,
    ends: Endings,
    owner: Ints,
    kept: Bools,
) -> Bools:
    """The later status wins, and then the fuller row."""
    facts, fullness = np.empty((len(ids), 0)), np.zeros(len(ids))
    if len(files) > 1:
        pieces = [piece for file in files for piece in file.numbers]
        places = [platform.layout.index[name] for name in platform.fingerprint]
        facts = np.column_stack([issued, np.concatenate([piece[:, places] for piece in pieces])])
        facts[:, 1 + platform.fingerprint.index(platform.roles["rate"])] *= platform.layout.rate_unit * 100
        fullness = np.concatenate([np.sum(~np.isnan(piece), axis=1) for piece in pieces])
        fullness = fullness + (ends.last_payment_age > 0) + ~np.isnan(ends.recovered)
    twice = np.zeros(len(ids), dtype=bool)
    merit = lateness * 10_000 + fullness
    twice[kept] = repeated(list(compress(ids, kept.tolist())), facts[kept], owner[kept], merit[kept])
    return twice


def _gather(files: list[_File], platform: Platform, ids: list[str | None], kept: Bools) -> Loans:
    """Each piece is freed once it is copied, so the numbers are never held twice."""
    numbers = np.empty((int(kept.sum()), len(platform.layout.index)))
    read = written = 0
    for file in files:
        while file.numbers:
            piece = file.numbers.pop(0)
            chosen = piece[kept[read : (read := read + len(piece))]]
            numbers[written : (written := written + len(chosen))] = chosen
    keep = kept.tolist()
    texts = {
        name: list(
            compress(chain.from_iterable(f.texts.get(name) or [None] * len(f.ids) for f in files), keep)
        )
        for name in sorted({name for file in files for name in file.texts})
    }
    return Loans(platform.layout, list(compress(ids, keep)), numbers, texts)


def _nothing_usable(file: _File) -> InputError:
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in (+file.left_out).most_common(3))
    return InputError(
        f"{file.name} has too few loans to learn from ({reasons or 'it has no rows'}). {file.first_error} "
        "A history gives each loan's amount, term, rate, issue date and status.".replace("  ", " ")
    )
