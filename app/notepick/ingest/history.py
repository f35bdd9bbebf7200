"""History files to one `History`, with a count of the rows that were left out, by reason."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations, compress
from pathlib import Path

import numpy as np
import pandas as pd

from notepick.errors import InputError
from notepick.ingest.outcomes import Outcomes, date_outcomes, status_month
from notepick.ingest.reading import stream_rows
from notepick.ingest.schema import Platforms
from notepick.ingest.validation import Rows
from notepick.loans.columns import Loans
from notepick.loans.history import RUNNING, History
from notepick.loans.months import month_name
from notepick.numeric import Bools
from notepick.platforms import PLATFORMS
from notepick.platforms.platform import CHARGED_OFF, STANDINGS, Payments, Platform
from notepick.progress import Progress
from notepick.schemas.validation import Source


@dataclass
class _File:
    """One file's usable loans, in the chunks that they were read in, and what became of its other rows."""

    name: str
    chunks: list[Loans] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    errors: int = 0
    first_error: str = ""
    as_of: int = 0

    def refusal(self) -> InputError:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in (+self.left_out).most_common(3))
        advice = self.first_error or "A history gives each loan's amount, term, rate, issue date and status."
        return InputError(f"{self.name} has too few loans to learn from ({reasons or 'no rows'}). {advice}")


def read_history(
    sources: Iterable[str | Path | pd.DataFrame],
    platform: str | Platform | None = None,
    as_of: int | None = None,
    progress: Progress | None = None,
    platforms: Platforms = PLATFORMS,
) -> History:
    """Read each loan of these files once. `as_of` states the month of the statuses, otherwise inferred."""
    files: list[_File] = []
    tables = []
    for source in sources:
        file = _File("DataFrame" if isinstance(source, pd.DataFrame) else Path(source).name)
        platform, table = _read_file(file, stream_rows(source, "history", platform, platforms, progress))
        tables.append(_with_outcomes(file, table, as_of).assign(file=len(files)))
        files.append(file)
    if not isinstance(platform, Platform) or not files:
        raise InputError("Give at least one history file.")

    table = pd.concat(tables, ignore_index=True)
    table.loc[_duplicates(table[table.reason == ""]), "reason"] = "the same loan as another row"
    kept = (table.reason == "").to_numpy()
    for (index, reason), count in table.loc[~kept, ["file", "reason"]].value_counts().items():
        files[index].left_out[reason] += count
    if not kept.any():
        raise files[0].refusal()
    used = np.bincount(table.file[kept], minlength=len(files)).tolist()
    reports = [
        Source(name=file.name, as_of=month_name(file.as_of), used=count, left_out=dict(+file.left_out))
        for file, count in zip(files, used, strict=True)
    ]
    columns = {name: table[name].to_numpy()[kept] for name in ("issued", "as_of", *Outcomes._fields)}
    loans = _gather(files, kept)
    loans[platform.roles["listed"]][:] = columns["issued"]
    return History(loans, **columns, sources=tuple(reports))


def _read_file(file: _File, parts: Iterable[Rows]) -> tuple[Platform, pd.DataFrame]:
    """Keep the file's usable loans, and return a table of their payments and of what tells them apart."""
    tables = []
    for rows in parts:
        platform, loans = rows.platform, rows.loans()
        payments, usable = platform.payments(rows.columns), np.ones(len(loans), dtype=bool)
        for row, error in sorted(rows.errors.items()):
            usable[row], file.first_error = False, file.first_error or error.message
            file.left_out[f"unusable {error.field[:40]}" if error.field else "cut off or misaligned"] += 1
        file.errors += len(rows.errors)
        excluded = {name: payments.standing == n for n, name in enumerate(STANDINGS) if n > CHARGED_OFF}
        for reason, found in (excluded | {"no issue date": np.isnan(payments.issued)}).items():
            file.left_out[reason] += int(np.sum(found & usable))
            usable &= ~found
        facts = {f"fact_{name}": loans[name] for name in (*platform.required, *platform.fingerprint)}
        filled = np.isfinite(loans.numbers).sum(axis=1) + 1000 * np.isfinite(payments).sum(axis=0)
        table = pd.DataFrame(facts | payments._asdict()).assign(id=pd.array(loans.ids, "str"), filled=filled)
        tables.append(table.assign(rate=loans.annual_rate, term=loans.role("term"))[usable])
        file.chunks.append(loans if usable.all() else loans.take(usable))
    table = pd.concat(tables, ignore_index=True)
    if len(table) <= file.errors:  # what is left would be no fair sample
        raise file.refusal()
    # A column that is empty throughout a file says nothing, whatever an empty cell means in a listing.
    for declared in platform.fields:
        if declared.kept and not math.isnan(declared.empty) and len(table) >= 100:
            columns = [chunk[declared.name] for chunk in file.chunks]
            if all(np.all(np.isnan(column) | (column == declared.empty)) for column in columns):
                for column in columns:
                    column[:] = np.nan
    return platform, table


def _with_outcomes(file: _File, table: pd.DataFrame, stated: int | None) -> pd.DataFrame:
    """Add each loan's outcome, and the `reason` for leaving it out, if any."""
    payments = Payments(*(table[name].to_numpy() for name in Payments._fields))
    rate, term, issued = table.rate.to_numpy(), table.term.to_numpy(int), table.issued.to_numpy(int)
    file.as_of = as_of = status_month(payments, rate, term) if stated is None else stated
    outcomes = date_outcomes(payments, rate, term, as_of)
    table = table.assign(**outcomes._asdict(), issued=issued, as_of=as_of, reason="")
    # Of a vintage that is still running, the loans that have finished are its early defaults and payoffs.
    young = (issued <= as_of) & (issued + term > as_of + 6)
    if young.sum() >= 30 and np.mean(outcomes.status[young] == RUNNING) < 0.01:
        table.loc[issued + term > as_of, "reason"] = "term not ended, in a file of finished loans only"
    table.loc[issued > as_of, "reason"] = "issued after the status month"
    return table


def _duplicates(table: pd.DataFrame) -> pd.Index:
    """Find each loan's other copies. The row with the later status is kept, and then the fuller one.

    An id settles it. Without one, a loan is known by its listing's facts, and only across files.
    """
    merit = 100_000 * table.as_of + 10_000 * (table.status != RUNNING) + table.filled
    ids = table.id[merit.sort_values(ascending=False, kind="stable").index].dropna()
    dropped = ids.index[ids.duplicated()]
    facts = table.filter(regex="^(fact_|issued$)").round(4)
    for one, other in combinations(table.file.unique(), 2) if len(ids) < len(table) else ():
        left, right = (facts[(table.file == file) & ~table.index.isin(dropped)] for file in (one, other))
        shared = list(facts.columns[left.notna().any() & right.notna().any()])
        if len(shared) >= 6:  # issue month, amount, term and rate fit many loans
            pairs = pd.merge(*(_numbered(side[shared]) for side in (left, right)), on=[*shared, "copy"])
            first, second = pairs.row_x.to_numpy(), pairs.row_y.to_numpy()
            unnamed = table.id[first].isna().to_numpy() | table.id[second].isna().to_numpy()
            worse = np.where(merit[second].to_numpy() > merit[first].to_numpy(), first, second)
            dropped = dropped.union(worse[unnamed])
    return dropped


def _numbered(facts: pd.DataFrame) -> pd.DataFrame:
    """Number the copies of equal rows, so that a merge pairs them one to one."""
    return facts.assign(copy=facts.groupby(list(facts), dropna=False).cumcount(), row=facts.index)


def _gather(files: list[_File], kept: Bools) -> Loans:
    """Join the kept loans. Each chunk is freed once copied, so that millions are never held twice."""
    chunks = [chunk for file in files for chunk in file.chunks]
    layout, keep = chunks[0].layout, kept.tolist()
    ids = list(compress((id_ for chunk in chunks for id_ in chunk.ids), keep))
    texts = {
        name: list(compress((cell for c in chunks for cell in c.texts.get(name) or [None] * len(c)), keep))
        for name in sorted({name for chunk in chunks for name in chunk.texts})
    }
    numbers, unread, unwritten = np.empty((len(ids), len(layout.index))), kept, len(ids)
    for chunk in reversed(chunks):
        unread, wanted = np.split(unread, [len(unread) - len(chunk)])
        numbers[unwritten - wanted.sum() : unwritten] = chunk.numbers[wanted]
        unwritten, chunk.numbers = unwritten - wanted.sum(), numbers[:0]
    return Loans(layout, ids, numbers, texts)
