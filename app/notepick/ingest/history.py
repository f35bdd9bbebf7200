"""History files to one `History`, with a count of the rows that were left out, by reason."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, takewhile
from typing import Any

import numpy as np
import pandas as pd

from notepick.errors import InputError
from notepick.ingest.joining import join_outcomes
from notepick.ingest.outcomes import Outcomes, date_outcomes, status_month
from notepick.ingest.reading import FileOrFrame, name_of, stream_rows
from notepick.ingest.schema import Platforms
from notepick.ingest.selection import check_not_rebalanced, duplicates, identifies_loans, unfairly_sampled
from notepick.loans.columns import Loans
from notepick.loans.history import DEFAULTED, REPAID, History
from notepick.loans.months import month_name
from notepick.numeric import Bools
from notepick.platforms import PLATFORMS
from notepick.platforms.platform import CHARGED_OFF, PAID, STANDINGS, Payments, Platform
from notepick.progress import Progress
from notepick.schemas.score import RowError
from notepick.schemas.validation import Source

_LARGE_CHUNK = 2**25  # bytes
_REPEATED = "the same loan as another row"
_UNFAIR = "term not ended, in a file of finished loans only"
_TOO_NEW = "issued after the status month"
_REASONS = pd.CategoricalDtype([_REPEATED, _UNFAIR, _TOO_NEW])


@dataclass
class _File:
    """One file's usable loans, in the chunks that they were read in, and what became of its other rows."""

    name: str
    chunks: list[Loans] = field(default_factory=list)
    payments: list[Payments] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    errors: int = 0
    first_error: str = ""
    notes: list[str] = field(default_factory=list)
    as_of: int = 0

    def add(self, loans: Loans, payments: Payments, errors: Mapping[int, RowError]) -> None:
        usable = np.ones(len(loans), dtype=bool)
        self.errors += len(errors)
        for row, error in sorted(errors.items()):
            usable[row], self.first_error = False, self.first_error or error.message
            self.left_out[f"unusable {error.field[:40]}" if error.field else "cut off or misaligned"] += 1
        excluded = {name: payments.standing == n for n, name in enumerate(STANDINGS) if n > CHARGED_OFF}
        for reason, found in (excluded | {"no issue date": np.isnan(payments.issued)}).items():
            self.left_out[reason] += int(np.sum(found & usable))
            usable &= ~found
        self.chunks.append(loans if usable.all() else loans.take(usable))
        self.payments.append(Payments(*(column[usable] for column in payments)))
        # Only a large array goes back to the operating system when it is freed.
        small = list(takewhile(lambda chunk: chunk.numbers.nbytes < _LARGE_CHUNK, reversed(self.chunks)))[
            ::-1
        ]
        if sum(chunk.numbers.nbytes for chunk in small) >= _LARGE_CHUNK:
            self.chunks[-len(small) :] = [Loans.joined(small)]
            self.payments[-len(small) :] = [Payments(*np.hstack(self.payments[-len(small) :]))]

    def refusal(self) -> InputError:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in (+self.left_out).most_common(3))
        advice = self.first_error or "A history gives each loan's amount, term, rate, issue date and status."
        if self.left_out[_UNFAIR]:
            advice = "Give the file with its running loans."
        message = f"{self.name} has too few loans to learn from ({reasons or 'no rows'}). {advice}"
        return InputError(message, "too_few_loans")


def read_history(
    sources: Iterable[FileOrFrame],
    platform: str | Platform | None = None,
    as_of: int | None = None,
    progress: Progress | None = None,
    platforms: Platforms = PLATFORMS,
    outcomes: Sequence[FileOrFrame] = (),
) -> History:
    """Read each loan of these files once. `as_of` states the month of the statuses, otherwise inferred.

    With `outcomes`, the sources are listings, and those files say what became of them.
    """
    files, sources = [], list(sources)
    if sources and outcomes:
        platform, loans, payments, left_out = join_outcomes(sources, outcomes, platform, platforms, progress)
        files.append(_File(" + ".join(map(name_of, [*sources, *outcomes])), left_out=left_out))
        files[0].add(loans, payments, {})
    else:
        for source in sources:
            platform, file = _read_file(source, platform, platforms, progress)
            files.append(file)
    if not isinstance(platform, Platform) or not files:
        raise InputError("Give at least one history file.", "no_history")

    # Only a loan without an id has to be recognised in another file by its facts.
    unnamed = len(files) > 1 and any(None in chunk.ids for file in files for chunk in file.chunks)
    facts = (*platform.required, *platform.fingerprint) if unnamed else ()
    tables = [_tabulate(file, platform, as_of, facts).assign(file=index) for index, file in enumerate(files)]
    table = pd.concat(tables, ignore_index=True)
    del tables
    compared = table.filter(regex="^(id|file|row_hash|issued|as_of|status|filled)$|^fact_")
    table.loc[duplicates(compared[table.reason.isna()]), "reason"] = _REPEATED
    del compared
    _check_outcomes(table.loc[table.reason != _REPEATED, ["file", "status", "rate", "term"]], files)
    kept = table.reason.isna().to_numpy()
    for (index, reason), count in table.loc[~kept, ["file", "reason"]].value_counts().items():
        files[index].left_out[reason] += count
    if not kept.any():
        raise files[0].refusal()
    used = np.bincount(table.file[kept], minlength=len(files)).tolist()
    reports = [
        Source(name=f.name, as_of=month_name(f.as_of), used=count, left_out=dict(+f.left_out), notes=f.notes)
        for f, count in zip(files, used, strict=True)
    ]
    names = ("issued", "as_of", "days_late", *Outcomes._fields)
    columns = {name: table.pop(name).to_numpy()[kept] for name in names}
    del table
    loans = _gather(files, kept)
    loans[platform.roles["listed"]][:] = columns["issued"]
    return History(loans, **columns, sources=tuple(reports))


def _read_file(
    source: FileOrFrame, asked: str | Platform | None, platforms: Platforms, progress: Progress | None
) -> tuple[Platform, _File]:
    file, given = _File(name_of(source)), set()
    for rows in stream_rows(source, "history", asked, platforms, progress):
        platform, columns = rows.platform, rows.columns
        file.add(rows.loans(), platform.payments(columns), rows.errors)
        given |= {
            name for name in platform.assumptions if name in columns.index and (columns[name] >= 0).any()
        }
        file.notes = list(dict.fromkeys([*file.notes, *map(str, rows.warnings)]))
    if any(((part.standing == CHARGED_OFF) & (part.paid >= 0)).any() for part in file.payments):
        file.notes += [sentence for name, sentence in platform.assumptions.items() if name not in given]
    return platform, file


def _tabulate(file: _File, platform: Platform, stated: int | None, facts: Sequence[str]) -> pd.DataFrame:
    """Tabulate each loan's outcome, what tells it from others, and any `reason` for leaving it out."""

    def joined(columns: Iterable[Any]) -> Any:
        return np.concatenate(list(columns))

    chunks, payments = file.chunks, Payments(*map(joined, zip(*file.payments, strict=True)))
    if len(payments.issued) <= file.errors:  # what is left would be no fair sample
        raise file.refusal()
    _forget_uncollected(chunks, platform)
    rate, term = joined(c.annual_rate for c in chunks), joined(c.term_months for c in chunks)
    file.as_of = _inferred_status_month(file, payments, rate, term) if stated is None else stated
    marks_late_loans = np.any((payments.days_late > 0) & (payments.standing < PAID))
    table = pd.DataFrame(
        {
            "id": pd.array(list(chain.from_iterable(c.ids for c in chunks)), "str"),
            "rate": rate,
            "term": term,
            "issued": payments.issued.astype(int),
            "standing": payments.standing,
            "days_late": np.nan_to_num(payments.days_late) if marks_late_loans else np.nan,
            "as_of": file.as_of,
            "filled": joined(np.isfinite(c.numbers).sum(axis=1) for c in chunks)
            + 500 * sum(map(np.isfinite, payments)),
            "row_hash": _row_hashes(file),
            **date_outcomes(payments, rate, term, file.as_of)._asdict(),
            **{f"fact_{name}": joined(c[name] for c in chunks) for name in facts},
        },
        copy=False,
    )
    file.payments.clear()
    table["reason"] = pd.Series(index=table.index, dtype=_REASONS)
    table.loc[unfair := unfairly_sampled(table, file.as_of), "reason"] = _UNFAIR
    table.loc[table.issued > file.as_of, "reason"] = _TOO_NEW
    if unfair.any():
        file.notes.append(
            "It lacks the loans that were still being paid, so the others of their age are no fair sample, "
            "and were left out. Give the whole file to learn from them."
        )
    return table


def _inferred_status_month(file: _File, payments: Payments, rate: Any, term: Any) -> int:
    try:
        month, basis = status_month(payments, rate, term)
    except InputError as error:
        raise InputError(f"{file.name}: {error}", error.code) from None
    if basis:
        file.notes.append(
            f"No date tells when its statuses were recorded. {month_name(month)} is an estimate from "
            f"{basis}; `--as-of` states the month."
        )
    return month


def _forget_uncollected(chunks: list[Loans], platform: Platform) -> None:
    """A column that is empty throughout a file says nothing, whatever an empty cell means in a listing."""
    for declared in platform.fields:
        if declared.kept and not math.isnan(declared.empty) and sum(map(len, chunks)) >= 100:
            columns = [chunk[declared.name] for chunk in chunks]
            if all(np.all(np.isnan(column) | (column == declared.empty)) for column in columns):
                for column in columns:
                    column[:] = np.nan


def _row_hashes(file: _File) -> Any:
    """Hash each row that has no id, if the file has enough columns to tell loans apart. Otherwise give 0."""
    count = sum(map(len, file.chunks))
    sample = np.vstack([loans.numbers[:: count // 5000 + 1] for loans in file.chunks])
    if all(None not in c.ids for c in file.chunks) or not identifies_loans(
        sample, file.chunks[0].layout, count
    ):
        return np.zeros(count, np.uint64)
    given, hashes = ~np.isnan(sample).all(axis=0), []
    for loans, payments in zip(file.chunks, file.payments, strict=True):
        frame = pd.DataFrame(np.column_stack([loans.numbers[:, given], *payments])).fillna(-1)
        texts = {name: [text or "" for text in loans.texts[name]] for name in sorted(loans.texts)}
        hashed = pd.util.hash_pandas_object(frame.assign(**texts), index=False).to_numpy()
        hashes.append(hashed * np.array([id_ is None for id_ in loans.ids], dtype=bool))
    return np.concatenate(hashes)


def _check_outcomes(table: pd.DataFrame, files: list[_File]) -> None:
    """Check each file, unless it holds one outcome's loans alone, and then all of them together."""
    for index, own in table.groupby("file"):
        if (own.status == REPAID).any() and (own.status == DEFAULTED).any():
            check_not_rebalanced(own, files[index].name)
    check_not_rebalanced(table, " and ".join(file.name for file in files))


def _gather(files: list[_File], kept: Bools) -> Loans:
    """Join the kept loans. Each chunk is freed once copied, so that millions are never held twice."""
    chunks = [chunk for file in files for chunk in file.chunks]
    layout, keep = chunks[0].layout, kept.tolist()
    ids = list(compress(chain.from_iterable(c.ids for c in chunks), keep))
    texts = {
        name: list(compress(chain.from_iterable(c.texts.get(name) or [None] * len(c) for c in chunks), keep))
        for name in sorted({name for chunk in chunks for name in chunk.texts})
    }
    numbers, unread, unwritten = np.empty((len(ids), len(layout.index))), kept, len(ids)
    for chunk in reversed(chunks):
        unread, wanted = np.split(unread, [len(unread) - len(chunk)])
        rows = np.flatnonzero(wanted)
        # In its default mode, `take` would write to a buffer first.
        chunk.numbers.take(rows, axis=0, out=numbers[unwritten - len(rows) : unwritten], mode="clip")
        unwritten, chunk.numbers = unwritten - len(rows), numbers[:0]
    return Loans(layout, ids, numbers, texts)
