"""DataFrames to cells. A column is cast whole where it can be, or else each distinct cell is parsed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from notepick.errors import InputError, Message
from notepick.ingest.parsing import infer_day_first, infer_decimal_mark, parse_all
from notepick.ingest.schema import ColumnMapping
from notepick.ingest.validation import Cells, clean_texts
from notepick.numeric import Bools, Floats
from notepick.platforms.fields import Field, normalise
from notepick.platforms.platform import Notation

Known = Callable[[str], bool]
"""Whether a column's name means anything to the caller. It finds the header, and spares the other columns."""

HEADER_WITHIN = 50
"""Rows in which the header is looked for."""

_SURELY_A_HEADER = 8  # known names in a row
_TELLING_ROWS = {"percent": 500, "fraction": 500, "money": 500, "month": None}  # that show the notation
_TOTALS = r"(?i)^\s*(grand total|totals?|sum|average):?\s*$"


class Table(NamedTuple):
    """Consecutive rows of a file."""

    header: tuple[str, ...]  # all of the file's names
    frame: pd.DataFrame  # the `wanted_columns`; each is text, float64 or whole numbers
    broken: dict[int, Message]  # the rows that could not be split into cells, and why
    has_remarks: bool = True  # whether blank rows, footers and the like are to be dropped


def find_header(rows: Sequence[Sequence[str]], known: Known) -> tuple[int, int]:
    """Find the header, which title rows may stand above. Returns its count of known names, and its row."""
    counts = []
    for row in rows[:HEADER_WITHIN] or [[]]:
        counts.append(sum(map(known, row)))
        if counts[-1] >= _SURELY_A_HEADER:
            break
    return max(counts), counts.index(max(counts))


def wanted_columns(header: Sequence[str], known: Known) -> list[int]:
    """Choose the known columns, and the first and last, which give away footers and shifted rows."""
    if not (columns := [column for column, name in enumerate(header) if known(name)]):
        raise InputError(
            "This file has no header row with a column name that Notepick knows, such as loan_amnt or "
            "listing_amount. Give the platform's own download. For another lender, describe its file with "
            "`notepick platforms init`.",
            "unrecognised_platform",
        )
    return sorted({0, filled_width(header) - 1, *columns})


def filled_width(row: Sequence[str]) -> int:
    """Count a row's cells, less the empty ones at its end."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1].strip()), 0)


def is_remark(cell: str) -> bool:
    """Whether a row's only cell is a title, a divider or a footer, and not the start of a cut-off loan."""
    words = cell.split()
    return not any(map(str.isalnum, cell)) or (len(words) > 1 and not words[0][0].isdigit())


def table_of(frame: pd.DataFrame, known: Known) -> Table:
    """Prepare a caller's or a Parquet file's DataFrame. A named index, such as the id, is a column."""
    indexed = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(indexed) if indexed else frame).reset_index(drop=True).rename(columns=str)
    for _, column in list(frame.items()):
        if column.dtype == object and any(isinstance(cell, dict) for cell in column.dropna()[:1]):
            nested = pd.DataFrame([cell if isinstance(cell, dict) else {} for cell in column])
            frame = pd.concat([frame, nested.rename(columns=str)], axis=1)
    chosen = [frame.iloc[:, column] for column in wanted_columns(list(frame.columns), known)]
    # As text, a float32's 10.65 stays 10.65.
    exact = [c if c.dtype == np.float64 or c.dtype.kind in "iu" else c.astype("str") for c in chosen]
    return Table(tuple(frame.columns), pd.concat(exact, axis=1), {})


class TableParser:
    """Parses one file's tables. The first settles how the file writes numbers and dates."""

    def __init__(self, first: Table, mapping: ColumnMapping, text_chars: int) -> None:
        self.mapping, self.notation = mapping, _infer_notation(first.frame, mapping)
        self.parsers = mapping.schema.parsers(self.notation)
        self.clean_texts = partial(clean_texts, longest=text_chars)
        self.worded: set[str] = set()  # a cast that fails is slow, so it is not tried again

    def parse(self, table: Table) -> Cells:
        mapping, columns = self.mapping, [column.array for _, column in table.frame.items()]
        worded, numbers = set(self.worded), np.empty((len(mapping.columns), len(table.frame)))
        for cell, (field, column) in enumerate(zip(mapping.fields, mapping.columns, strict=True)):
            numbers[cell] = self._numbers(columns[column], field)
        remarks = _remarks(table, numbers[: mapping.numeric_cells]) & table.has_remarks
        kept, before = np.flatnonzero(~remarks), remarks.cumsum()
        if remarks.any():  # whose words say nothing of the rows to come
            numbers, self.worded = numbers.take(kept, axis=1), worded

        def text(column: int) -> list[str | None]:
            texts: list[str | None] = _map_distinct(columns[column], self.clean_texts, object)[kept].tolist()
            return texts

        def raw(row: int, column: int) -> object:
            cell = columns[column][kept[row]]
            return None if pd.isna(cell) else cell.item() if isinstance(cell, np.generic) else cell

        broken = {row - int(before[row]): cause for row, cause in table.broken.items()}
        return Cells(mapping, self.notation, numbers, text, raw, broken, positional=True)

    def _numbers(self, column: Any, field: Field) -> Floats:
        plain_text = self.notation.decimal_mark == "." and field.name not in self.worded
        if field.numeric and (plain_text or column.dtype != "str"):
            try:
                return np.asarray(pa.array(column).cast(pa.float64(), safe=False))
            except pa.ArrowInvalid:
                self.worded.add(field.name)
        return _map_distinct(column, partial(parse_all, self.parsers[field.name]), float)


def _remarks(table: Table, numbers: Floats) -> Bools:
    """Mark blank rows, footers, dividers, totals, and the header again where files were joined."""
    first = pa.array(table.frame.iloc[:, 0].astype("str").array).fill_null("")
    remarks = np.array(pc.match_substring_regex(first, _TOTALS), dtype=bool)
    numberless, name = np.flatnonzero(~np.isfinite(numbers).any(axis=0)), normalise(table.header[0])
    remarks[numberless] |= np.array(
        [is_remark(cell) or normalise(cell) == name for cell in first.take(numberless).to_pylist()],
        dtype=bool,
    )
    remarks[list(table.broken)] = False
    return remarks


def _map_distinct(column: Any, function: Callable[[list[Any]], list[Any]], dtype: type) -> NDArray[Any]:
    codes, distinct = column.factorize()  # the code of an empty cell is -1
    return np.asarray(np.array(function([*distinct.to_numpy(object).tolist(), None]), dtype)[codes])


def _infer_notation(frame: pd.DataFrame, mapping: ColumnMapping) -> Notation:
    """Complete what the platform does not state. Only sums need the mark, so they are asked first."""
    cells: dict[str, list[str]] = defaultdict(list)
    for column, field in zip(mapping.columns, mapping.fields, strict=True):
        if (kind := "month" if field.kind == "month" else field.unit) in _TELLING_ROWS:
            distinct = frame.iloc[:, column].array[: _TELLING_ROWS[kind]].unique()
            cells[kind] += [cell[:100] for cell in distinct.to_numpy(object) if isinstance(cell, str)]
    mark, day_first, currency = mapping.schema.platform.notation
    mark = (
        mark or infer_decimal_mark(cells["money"]) or infer_decimal_mark(cells["percent"] + cells["fraction"])
    )
    return Notation(mark, infer_day_first(cells["month"]) if day_first is None else day_first, currency)
