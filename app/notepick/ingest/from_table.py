"""Tables to rows. A column is cast whole where it can be; otherwise each distinct cell is parsed once."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from notepick.ingest.arrow import from_strings, take, to_bools, to_numpy
from notepick.ingest.rows import Rows, clean_ids, clean_text, validate
from notepick.ingest.table import Table, is_remark
from notepick.memo import Memo
from notepick.numeric import Bools, Floats
from notepick.platforms.cells import infer_style
from notepick.platforms.fields import Field
from notepick.platforms.forms import Form, Plan, parsers
from notepick.schemas.score import RowError

_TO_FLOAT = pc.CastOptions(pa.float64())
_STYLE_ROWS = 500
_LARGEST_FRACTION = 1.5
_SUMMARY = r"(?i)^\s*(grand total|totals?|sum|average):?\s*$"


class TableReader:
    """Reads one file's tables. The first settles how the file writes numbers and dates."""

    def __init__(self, first: Table, form: Form, text_chars: int) -> None:
        self.plan: Plan = form.plans[first.names]
        columns = list(
            zip(self.plan.fields, (first.columns[place] for place in self.plan.sources), strict=True)
        )
        dates = _distinct([column for field, column in columns if field.kind == "month"])
        shares = [column[:_STYLE_ROWS] for field, column in columns if field.unit in ("percent", "fraction")]
        self.style = infer_style(_distinct(shares), dates)
        if self.style.decimal_mark is None:  # whole rates: only the sums of money can tell
            sums = [column[:_STYLE_ROWS] for field, column in columns if field.unit == "dollars"]
            self.style = infer_style(_distinct(shares + sums), dates)
        self.parsers = parsers(self.plan.fields, self.style)
        self.texts = Memo(lambda cell: clean_text(cell, text_chars), 200_000, 100)  # a repeat is one object
        self.worded: set[str] = set()
        self.fractions: list[int] | None = None

    def read(self, table: Table) -> Rows:
        plan = self.plan
        table = _without_notes(table, plan)
        cells = np.empty((len(plan.fields), len(table.columns[0])))
        for cell, (field, place) in enumerate(zip(plan.fields, plan.sources, strict=True)):
            cells[cell] = self._numbers(table.columns[place], field)
        if self.fractions is None:
            self.fractions = self._saved_as_fractions(table, cells)
        cells[self.fractions] = np.round(np.minimum(cells[self.fractions], 1e200) * 100, 10)

        def raw(row: int, place: int) -> object:
            return table.columns[place][row].as_py()

        rows = validate(plan, cells.T, raw, self.style, _empty(table.columns[-1]))
        rows.errors.update((row, RowError(field=None, message=fault)) for row, fault in table.faults.items())
        ids = pa.nulls(cells.shape[1], pa.string()) if plan.id is None else table.columns[plan.id]
        rows.ids = ids.to_pylist()
        if not to_bools(pc.ascii_is_decimal(ids), null=True).all():
            rows.ids = clean_ids(rows, rows.ids)
        for name, place in plan.texts.items():
            rows.texts[name] = _each_distinct(table.columns[place], self.texts, object).tolist()
        for cell in self.fractions:
            name = plan.names[plan.sources[cell]]
            rows.warnings.append(f"{name} was read as a spreadsheet's fractions, so that 0.5 is 50%.")
        return rows

    def _numbers(self, column: Any, field: Field) -> Floats:
        if column.null_count == len(column):
            return np.full(len(column), np.nan)
        if field.plain and self.style.decimal_mark == "." and field.name not in self.worded:
            try:
                return to_numpy(pc.call_function("cast", [column], _TO_FLOAT), np.nan)
            except pa.ArrowInvalid:
                self.worded.add(field.name)  # a failing cast is slow, so it is not tried again
        return _each_distinct(column, self.parsers[field.name], np.float64)

    def _saved_as_fractions(self, table: Table, cells: Floats) -> list[int]:
        """The percent columns in which a spreadsheet stored 83.7% as 0.837.

        One small value proves nothing, so either the rates are fractions too, or there are many of them.
        """
        small = {}
        for cell, field in enumerate(self.plan.fields):
            if field.unit == "percent" and len(positive := cells[cell][cells[cell] > 0]):
                column = table.columns[self.plan.sources[cell]]
                if (
                    np.mean(positive <= _LARGEST_FRACTION) >= 0.9
                    and not pc.any(pc.match_substring(column, "%")).as_py()
                ):
                    small[cell] = len(np.unique(positive))
        rates_too = self.plan.rate_cell in small
        return [cell for cell, n in small.items() if cell != self.plan.rate_cell and (rates_too or n >= 5)]


def _each_distinct(column: Any, read: Memo, dtype: type) -> NDArray[Any]:
    encoded = column.dictionary_encode(null_encoding="encode")
    distinct: NDArray[Any] = np.array(list(map(read.__getitem__, encoded.dictionary.to_pylist())), dtype)
    return distinct.take(to_numpy(encoded.indices))


def _distinct(columns: list[Any]) -> list[str]:
    cells = pa.concat_arrays(columns).drop_null().unique().to_pylist() if columns else []
    return [cell for cell in cells if len(cell) < 100]


def _empty(column: Any) -> Bools:
    empty: Bools = to_numpy(pc.binary_length(pc.utf8_trim_whitespace(column))) == 0
    return empty


def _without_notes(table: Table, plan: Plan) -> Table:
    """Drop blank rows, footers, dividers, totals, and the header again where files were joined."""
    first, *others = table.columns
    probe = plan.sources[0] if plan.sources else 0
    dropped = to_bools(pc.equal(table.columns[probe], from_strings([table.names[probe]])[0]), null=False)
    blank = np.flatnonzero(_empty(table.columns[probe]) | (probe == 0))
    for column in others:
        if len(blank):
            blank = blank[_empty(take(column, blank))]
    for row in blank.tolist():
        dropped[row] = row not in table.faults and is_remark(first[row].as_py() or "")
    dropped |= to_bools(pc.match_substring_regex(first, _SUMMARY), null=False)
    if not dropped.any():
        return table
    kept, before = np.flatnonzero(~dropped), np.cumsum(dropped)
    faults = {row - int(before[row]): fault for row, fault in table.faults.items()}
    return Table(table.names, [take(column, kept) for column in table.columns], faults)
