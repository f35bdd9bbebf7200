"""History files to one `History`, with an account of what was left out."""

import math
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter
from pathlib import Path

import numpy as np

from notepick.errors import InputError
from notepick.ingest.duplicates import repeated
from notepick.ingest.formats import read_stream
from notepick.ingest.limits import UNLIMITED
from notepick.ingest.pile import Pile
from notepick.ingest.reading import ahead, opened, read_rows
from notepick.ingest.rows import Rows
from notepick.ingest.timing import Endings, endings, status_month
from notepick.loans.history import RUNNING, History
from notepick.loans.months import month_name
from notepick.numeric import Bools, Floats, Ints
from notepick.platforms.platform import CHARGED_OFF, STANDINGS, Payments, Platform
from notepick.platforms.registry import known, named
from notepick.progress import Progress
from notepick.schemas.validation import Source


@dataclass
class _Account:
    """What became of one file's rows."""

    name: str
    left_out: Counter[str] = field(default_factory=Counter)
    unreadable: int = 0
    first_error: str = ""

    def leave_out(self, reason: str, rows: Bools, kept: Bools) -> None:
        self.left_out[reason] += int(np.sum(rows & kept))
        kept &= ~rows

    def refusal(self) -> InputError:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in (+self.left_out).most_common(3))
        advice = self.first_error or "A history gives each loan's amount, term, rate, issue date and status."
        return InputError(f"{self.name} has too few loans to learn from ({reasons or 'no rows'}). {advice}")


@dataclass
class _File:
    account: _Account
    as_of: int
    issued: Ints
    endings: Endings
    kept: Bools
    outcomes_known: Ints  # how many of each loan's payment facts the file gives


def read_history(
    paths: Iterable[str | Path],
    platform: str | None = None,
    as_of: int | None = None,
    progress: Progress | None = None,
) -> History:
    """Each loan of these files once. `as_of` states the month of the statuses, otherwise inferred."""
    found, pile, files = named(platform), Pile(), []
    for path in map(Path, paths):
        account, start = _Account(path.name), len(pile.ids)
        found, payments = _read_file(path, found, pile, account, progress or (lambda *_: None))
        _forget_uncollected(found, pile.numbers[start:])
        files.append(_dated(found, account, pile.numbers[start:], payments, as_of))
    if found is None or not files:
        raise InputError("Give at least one history file.")

    owner = np.repeat(np.arange(len(files)), [len(file.kept) for file in files])
    issued, kept = np.concatenate([f.issued for f in files]), np.concatenate([f.kept for f in files])
    ends = Endings(*map(np.concatenate, zip(*(file.endings for file in files), strict=True)))
    months = np.array([file.as_of for file in files])[owner]
    # Of a loan's rows, the one with the later status is kept, and then the fuller one.
    merit = 10_000 * months + 1000 * (ends.status != RUNNING)
    merit += np.concatenate([file.outcomes_known for file in files])
    twice = _repeated(found, pile, issued, merit, owner, kept)
    sources = []
    for place, file in enumerate(files):
        file.account.leave_out("the same loan as another row", twice & (owner == place), kept)
        used, left_out = int(np.sum(kept[owner == place])), dict(+file.account.left_out)
        sources.append(
            Source(name=file.account.name, as_of=month_name(file.as_of), used=used, left_out=left_out)
        )
    if not kept.any():
        raise files[0].account.refusal()
    loans = pile.loans(found.layout, kept)
    loans[found.roles["listed"]][:] = issued[kept]
    outcomes = {name: part[kept] for name, part in ends._asdict().items()}
    return History(loans, issued[kept], months[kept], **outcomes, sources=tuple(sources))


def _read_file(
    path: Path, asked: Platform | None, pile: Pile, account: _Account, progress: Progress
) -> tuple[Platform, Payments]:
    step, pieces = f"Reading {path.name}", []
    with opened(path) as stream:
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        with closing(ahead(read_stream(stream, known, UNLIMITED))) as parts:
            for platform, rows in read_rows(parts, asked, attrgetter("history_form"), UNLIMITED):
                payments = platform.payments(rows.columns)
                kept = _usable(rows, payments, account)
                pile.add(rows, len(platform.layout.index), kept)
                pieces.append([part[kept] for part in payments])
                progress(step, min(stream.tell(), size), size)
    progress(step, size, size)
    payments = Payments(*map(np.concatenate, zip(*pieces, strict=True)))
    if len(payments.issued) <= account.unreadable:  # what is left would be no fair sample
        raise account.refusal()
    return platform, payments


def _usable(rows: Rows, payments: Payments, account: _Account) -> Bools:
    kept = np.ones(len(rows.ids), dtype=bool)
    account.unreadable += len(rows.errors)
    for row, error in sorted(rows.errors.items()):
        kept[row] = False
        account.left_out[f"unusable {error.field[:40]}" if error.field else "cut off or misaligned"] += 1
        account.first_error = account.first_error or error.message
    for standing in range(CHARGED_OFF + 1, len(STANDINGS)):
        account.leave_out(STANDINGS[standing], payments.standing == standing, kept)
    account.leave_out("no issue date", np.isnan(payments.issued), kept)
    return kept


def _forget_uncollected(platform: Platform, numbers: Floats) -> None:
    """A column that is empty throughout a file says nothing, whatever an empty cell means in a listing."""
    for column in platform.fields:
        if column.kept and not math.isnan(column.empty) and len(numbers) >= 100:
            values = numbers[:, platform.layout.index[column.name]]
            if all(np.all(np.isnan(part) | (part == column.empty)) for part in (values[:1000], values)):
                values[:] = np.nan


def _dated(
    platform: Platform, account: _Account, numbers: Floats, payments: Payments, stated: int | None
) -> _File:
    layout = platform.layout
    rate = numbers[:, layout.index[layout.roles["rate"]]] * layout.rate_unit
    term = numbers[:, layout.index[layout.roles["term"]]].astype(np.int64)
    as_of = status_month(payments, rate, term) if stated is None else stated
    ends, issued = endings(payments, rate, term, as_of), payments.issued.astype(np.int64)
    kept = np.ones(len(issued), dtype=bool)
    account.leave_out("issued after the status month", issued > as_of, kept)
    # Of a vintage that is still running, the loans that have finished are its early defaults and payoffs.
    young = kept & (issued + term > as_of + 6)
    if young.sum() >= 30 and np.mean(ends.status[young] == RUNNING) < 0.01:
        account.leave_out("term not ended, in a file of finished loans only", issued + term > as_of, kept)
    return _File(account, as_of, issued, ends, kept, np.sum([~np.isnan(part) for part in payments], axis=0))


def _repeated(platform: Platform, pile: Pile, issued: Ints, merit: Ints, owner: Ints, kept: Bools) -> Bools:
    facts = np.empty((len(kept), 0))
    if owner[-1] > 0:
        names = (
            platform.roles["rate"],
            platform.roles["amount"],
            platform.roles["term"],
            *platform.fingerprint,
        )
        places = [platform.layout.index[name] for name in names]
        facts = np.column_stack([issued, pile.numbers[:, places]])
        facts[:, 1] *= 100 * platform.layout.rate_unit  # facts are compared to two decimals
        merit = merit + np.count_nonzero(pile.numbers == pile.numbers, axis=1)
    twice = np.zeros(len(kept), dtype=bool)
    twice[kept] = repeated(list(compress(pile.ids, kept.tolist())), facts[kept], owner[kept], merit[kept])
    return twice
