"""Tables to cells. A column is cast whole where it can be, or else each distinct cell is parsed."""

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
from notepick.ingest.schema import ColumnMapping, parsers_of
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
_TO_FLOAT = pc.CastOptions.unsafe(pa.float64())
_TOTALS = r"(?i)^\s*(grand total|totals?|sum|average):?\s*$"


class Table(NamedTuple):
    """Consecutive rows of a file."""

    header: tuple[str, ...]  # all of the file's names
    batch: pa.RecordBatch  # the `wanted_columns`; each is text, float64 or whole numbers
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
    batch = pa.record_batch(list(map(_contiguous, exact)), names=[column.name for column in exact])
    return Table(tuple(frame.columns), batch, {})


def text_batch(rows: Sequence[Sequence[str | None]], names: Sequence[str]) -> pa.RecordBatch:
    """Turn rows of text, each with a cell for every name, into columns."""
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return pa.record_batch([pa.array(column, pa.string()) for column in columns], names=list(names))


def _contiguous(column: pd.Series) -> pa.Array:
    array = pa.array(column)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


class TableParser:
    """Parses one file's tables. The first settles how the file writes numbers and dates."""

    def __init__(self, first: Table, mapping: ColumnMapping, text_chars: int) -> None:
        self.mapping, self.notation = mapping, _infer_notation(first.batch, mapping)
        self.parsers = parsers_of(mapping.schema, self.notation)
        self.clean_texts = partial(clean_texts, longest=text_chars)
        self.worded: set[str] = set()  # a cast that fails is slow, so it is not tried again

    def parse(self, table: Table) -> Cells:
        mapping, columns = self.mapping, table.batch.columns
        worded, numbers = set(self.worded), np.empty((len(mapping.columns), len(table.batch)))
        for cell, (field, column) in enumerate(zip(mapping.fields, mapping.columns, strict=True)):
            numbers[cell] = self._numbers(columns[column], field)
        remarks = _remarks(table, numbers[: mapping.numeric_cells]) & table.has_remarks
        kept, before = np.flatnonzero(~remarks), remarks.cumsum()
        if remarks.any():
            numbers, dropped = numbers.take(kept, axis=1), table.batch.filter(remarks)
            # Their words say nothing of the rows to come.
            cells = zip(mapping.fields, mapping.columns, strict=True)
            self.worded -= {f.name for f, c in cells if dropped[c].null_count < len(dropped)} - worded

        def text(column: int) -> list[str | None]:
            texts: list[str | None] = _map_distinct(columns[column], self.clean_texts, object)[kept].tolist()
            return texts

        def raw(row: int, column: int) -> object:
            return columns[column][kept[row]].as_py()

        broken = {row - int(before[row]): cause for row, cause in table.broken.items()}
        return Cells(mapping, self.notation, numbers, text, raw, broken, positional=True)

    def _numbers(self, column: pa.Array, field: Field) -> Floats:
        plain_text = self.notation.decimal_mark == "." and field.name not in self.worded
        if field.numeric and (plain_text or not _is_text(column)):
            try:
                return np.asarray(pc.call_function("cast", [column], _TO_FLOAT))
            except pa.ArrowInvalid:
                self.worded.add(field.name)
        return _map_distinct(column, partial(parse_all, self.parsers[field.name]), float)


def _remarks(table: Table, numbers: Floats) -> Bools:
    """Mark blank rows, footers, dividers, totals, and the header again where files were joined."""
    first = table.batch[0].cast(pa.large_string()).fill_null("")
    remarks = np.array(pc.match_substring_regex(first, _TOTALS), dtype=bool)
    numberless, name = np.flatnonzero(~np.isfinite(numbers).any(axis=0)), normalise(table.header[0])
    remarks[numberless] |= np.array(
        [is_remark(cell) or normalise(cell) == name for cell in first.take(numberless).to_pylist()],
        dtype=bool,
    )
    remarks[list(table.broken)] = False
    return remarks


def _is_text(column: pa.Array) -> bool:
    return not pa.types.is_primitive(column.type)


def _map_distinct(column: pa.Array, function: Callable[[list[Any]], list[Any]], dtype: type) -> NDArray[Any]:
    encoded = column.dictionary_encode(null_encoding="encode")
    results: NDArray[Any] = np.array(function(encoded.dictionary.to_pylist()), dtype)
    return results.take(np.asarray(encoded.indices))


def _infer_notation(batch: pa.RecordBatch, mapping: ColumnMapping) -> Notation:
    """Complete what the platform does not state. Only sums need the mark, so they are asked first."""
    telling: dict[str, list[pa.Array]] = defaultdict(list)
    for column, field in zip(mapping.columns, mapping.fields, strict=True):
        kind = "month" if field.kind == "month" else field.unit
        if kind in _TELLING_ROWS and _is_text(batch[column]):
            telling[kind].append(batch[column][: _TELLING_ROWS[kind]])

    def cells(*kinds: str) -> list[str]:
        columns = [column for kind in kinds for column in telling[kind]]
        distinct = pa.chunked_array(columns).unique().drop_null().to_pylist() if columns else []
        return [cell[:100] for cell in distinct]

    mark, day_first, currency = mapping.schema.platform.notation
    mark = mark or infer_decimal_mark(cells("money")) or infer_decimal_mark(cells("percent", "fraction"))
    return Notation(mark, infer_day_first(cells("month")) if day_first is None else day_first, currency)
