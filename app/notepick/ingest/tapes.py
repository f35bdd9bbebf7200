"""Read a tape as text, for what has to be known before its definition is complete."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from notepick.errors import InputError
from notepick.ingest.documents import Records
from notepick.ingest.files import read_parts
from notepick.ingest.limits import UNLIMITED
from notepick.ingest.parsing import ABSENT, BLANKS
from notepick.ingest.tables import Known
from notepick.platforms import PLATFORMS
from notepick.platforms.fields import label_key, name_key

Tape: TypeAlias = str | Path | pd.DataFrame

FEWEST_WITH_LABEL = 10
"""A rarer label teaches nothing, and could identify someone."""

MOST_LABELS, LONGEST_LABEL = 100, 60
SAMPLE_ROWS = 40_000


def sample_tape(tape: Tape) -> pd.DataFrame:
    """Read every column of up to `SAMPLE_ROWS` rows, spread evenly over the file. Empty cells are missing."""
    parts: list[pd.DataFrame] = []
    step = 1
    for part in _text_frames(tape, lambda name: any(map(str.isalpha, name))):
        parts.append(part.iloc[::step])
        while sum(map(len, parts)) > SAMPLE_ROWS:
            parts, step = [pd.concat(parts).iloc[::2]], 2 * step
    sample = pd.concat(parts, ignore_index=True).apply(_without_blanks)
    return sample[sample.notna().sum(axis=1) > 1].reset_index(drop=True)  # less titles and footers


def common_labels(tapes: Iterable[Tape], columns: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """Find the labels of these columns, each given with its spellings, the commonest first."""
    column_of = {name_key(spelling): name for name, spellings in columns.items() for spelling in spellings}
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for tape in tapes:
        for part in _text_frames(tape, lambda name: any(map(str.isalpha, name))):
            for spelling in part:
                if name := spelling if spelling in columns else column_of.get(name_key(spelling)):
                    labels = _without_blanks(part[spelling]).str.removesuffix(".0")
                    counts[name].update(labels.value_counts().head(10 * MOST_LABELS).to_dict())
    return {name: _distinct(found) for name, found in counts.items()}


def _distinct(counts: Counter[str]) -> list[str]:
    """Merge the spellings of each label into its commonest, and keep the common labels."""
    spellings: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for label, count in counts.most_common():
        if label.isprintable() and len(label) <= LONGEST_LABEL and label_key(label):
            merged[spellings.setdefault(label_key(label), label)] += count
    return [label for label, count in merged.most_common(MOST_LABELS) if count >= FEWEST_WITH_LABEL]


def _without_blanks(column: pd.Series) -> pd.Series:
    stripped = column.astype("str").str.strip()
    return stripped.mask(stripped.str.lower().isin(BLANKS))


def _text_frames(tape: Tape, known: Known) -> Iterator[pd.DataFrame]:
    if isinstance(tape, pd.DataFrame):
        yield _as_text(tape)
        return
    try:
        with open(tape, "rb") as file:
            for part in read_parts(file, known, PLATFORMS, UNLIMITED):
                if isinstance(part, Records):
                    rows = ([None if cell is ABSENT else cell for cell in row] for row in part.rows)
                    yield _as_text(pd.DataFrame(rows, columns=part.names, dtype=object))
                else:
                    yield _as_text(part.batch.to_pandas(integer_object_nulls=True))
    except OSError as error:
        raise InputError(f"{tape}: {error.strerror or error}.", code="file_unreadable") from error


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns=lambda name: str(name).strip())
    return frame.loc[:, ~frame.columns.duplicated() & (frame.columns != "")].astype("str")
