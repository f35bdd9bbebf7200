"""The one validator: whatever the format, parsed cells become values, row errors and warnings here."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from notepick.ingest.parsing import ABSENT, BLANKS, parse_cell, rate_in_unit, shown
from notepick.ingest.schema import ColumnMapping
from notepick.loans.columns import Loans
from notepick.loans.months import month_name
from notepick.numeric import Floats
from notepick.platforms.platform import Columns, Notation, Platform
from notepick.schemas.score import RowError

_LARGEST_FRACTION = 1.5
VALUES_THAT_SHOW_A_UNIT = 5
_NOT_TEXT = {type(None), list, dict, bool}
_WHOLE_ID = re.compile(r"([0-9]+|[0-9]{1,3}([,.\s][0-9]{3})+)([.,]0{1,2})?")
_ROUNDED_ID = re.compile(r"[0-9][.,][0-9]*[eE]\+[0-9]+")


class Cells(NamedTuple):
    """Consecutive rows of a table or of JSON, parsed but not yet validated."""

    mapping: ColumnMapping
    notation: Notation
    numbers: Floats  # [cell, row]
    texts: dict[str, list[str | None]]  # by field, the id included
    raw: Callable[[int, int], object]  # a value as it was given, by row and column
    broken: Mapping[int, str]  # the rows that could not be split into values, and why
    positional: bool  # whether a value is known by its position alone, and so can be shifted


@dataclass(slots=True)
class Rows:
    """Consecutive validated rows, those with an error included."""

    platform: Platform
    spelling: Mapping[str, str]
    columns: Columns
    texts: dict[str, list[str | None]]
    ids: list[str | None] = field(default_factory=list)
    errors: dict[int, RowError] = field(default_factory=dict)
    row_warnings: dict[int, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def loans(self) -> Loans:
        """Gather every row's kept columns, whether or not the row has an error."""
        layout = self.platform.layout
        texts = {name: cells for name, cells in self.texts.items() if name in layout.by_name}
        numbers = np.ascontiguousarray(self.columns.values[: len(layout.index)].T)
        return Loans(layout, self.ids, numbers, texts)


def fields_in_other_unit(cells: Cells) -> set[str]:
    """Find the percent fields given as fractions, as a spreadsheet stores 83.7% as 0.837, and the reverse.

    One odd value proves nothing, so either the rates are in the other unit too, or there are many of them.
    """
    mapping, shares = cells.mapping, cells.numbers.take(cells.mapping.shares, axis=0)
    positive = (shares > 0) & (shares < np.inf)
    odd = (positive & ((shares <= _LARGEST_FRACTION) == mapping.in_percent)).sum(axis=1)
    suspects = {}
    for share in np.flatnonzero(odd >= np.maximum(0.9 * positive.sum(axis=1), 1)):
        cell, rows = mapping.shares[share], np.flatnonzero(positive[share])
        if not any("%" in str(cells.raw(row, mapping.columns[cell])) for row in rows[:100]):
            suspects[mapping.fields[cell]] = len(np.unique(shares[share, rows]))
    rate = next((f for f in suspects if f.name == mapping.schema.platform.roles["rate"]), None)
    return {
        suspect.name
        for suspect, distinct in suspects.items()
        if suspect is not rate
        and (distinct >= VALUES_THAT_SHOW_A_UNIT or (rate and rate.unit == suspect.unit))
    }


def convert_units(cells: Cells, in_other_unit: set[str]) -> list[str]:
    """Convert these fields, and each interest rate that needs it, in place. Returns the warnings."""
    mapping, warnings = cells.mapping, []
    for name in sorted(in_other_unit & mapping.cells_of.keys()):
        for cell in mapping.cells_of[name]:
            values, to_percent = cells.numbers[cell], mapping.fields[cell].unit == "percent"
            given = (values > 0) & (values < 1e100)
            values[given] = np.round(values[given] * (100 if to_percent else 0.01), 10)
        reading = "a spreadsheet's fractions, so that 0.5" if to_percent else "percentages, so that 50"
        warnings.append(f"{mapping.spelling[name]} was read as {reading} is 50%.")
    for cell in mapping.cells_of.get(mapping.schema.platform.roles["rate"], ()):
        declared, values = mapping.fields[cell], cells.numbers[cell]
        for row in np.nonzero((values < declared.low) | (values > declared.high))[0]:
            values[row] = rate_in_unit(declared, float(values[row]))
    return warnings


def validate(cells: Cells, response_month: Floats | float) -> Rows:
    """Check each cell against its field. A bad one is its row's error, or is unknown with a warning."""
    mapping, numbers, schema = cells.mapping, cells.numbers, cells.mapping.schema
    whole, empty = np.floor(numbers) == numbers, np.isnan(numbers)
    valid = (numbers >= mapping.low) & (numbers <= mapping.high) & (whole | mapping.continuous)
    known = np.where(valid, numbers, np.nan)
    faulty = ~(valid | empty | (numbers == ABSENT))
    if faulty.any():
        faulty &= ~(mapping.codes & whole & (numbers > -10) & (numbers <= 0))

    meaningful = mapping.meaningful
    stated = empty[meaningful] & (mapping.unaccompanied | ~empty[mapping.companions])
    values = np.full((len(schema.fields), numbers.shape[1]), np.nan)
    values[mapping.targets] = known
    for name, spellings in mapping.repeated.items():
        values[schema.index[name]] = highest = np.fmax.reduce(known[spellings])
        faulty[spellings[-1]] |= np.fmin.reduce(known[spellings]) < highest
    targets = mapping.targets[meaningful]
    values[targets] = np.where(stated & np.isnan(values[targets]), mapping.empty[meaningful], values[targets])

    texts = dict(cells.texts)
    ids = texts.pop(schema.id.name, None) or [None] * numbers.shape[1]
    rows = Rows(schema.platform, mapping.spelling, Columns(schema.index, values), texts)
    for row in np.flatnonzero(faulty.any(axis=0) | np.isnan(values[mapping.required]).any(axis=0)).tolist():
        _report(rows, cells, row, sorted(np.flatnonzero(faulty[:, row]), key=mapping.columns.__getitem__))
    rows.errors.update((row, RowError(field=None, message=cause)) for row, cause in cells.broken.items())
    rows.ids = [
        id_ if id_ is None or id_.isdigit() else _clean_id(rows, row, id_) for row, id_ in enumerate(ids)
    ]
    if schema.platform.derive:
        schema.platform.derive(rows.columns, response_month)
    return rows


def _report(rows: Rows, cells: Cells, row: int, faulty: Sequence[int]) -> None:
    mapping = cells.mapping
    errors: list[RowError] = []
    warnings: list[RowError] = []
    for cell in faulty:
        message, fatal = _describe(cells, row, cell)
        found = errors if fatal or mapping.fields[cell].name in mapping.schema.required else warnings
        found.append(RowError(field=mapping.names[mapping.columns[cell]], message=message))
    for name in mapping.schema.required:
        if np.isnan(rows.columns[name][row]):
            errors.append(RowError(field=rows.spelling[name], message=f"{rows.spelling[name]} is missing."))
    if cells.positional and _looks_shifted(cells, row, faulty):
        first = (errors + warnings)[0]
        cause = "The row's values seem to sit under the wrong names. Were cells deleted?"
        errors = [RowError(field=first.field, message=f"{first.message} {cause}")]
    if errors:
        rows.errors[row] = errors[0]
    else:
        rows.row_warnings[row] = [f"{warning.message} It was taken as unknown." for warning in warnings]


def _describe(cells: Cells, row: int, cell: int) -> tuple[str, bool]:
    """Say what is wrong with a cell, and whether that alone makes its row an error."""
    declared, column = cells.mapping.fields[cell], cells.mapping.columns[cell]
    value = cells.numbers[cell, row]
    name, given, low, high = cells.mapping.names[column], cells.raw(row, column), declared.low, declared.high
    if np.isinf(value):
        try:
            parse_cell(declared, cells.notation, given)
        except ValueError as error:
            return f"{name}: {shown(given)} {error}.", True
        return f"{name}: {shown(given)} is not a value for the {declared.label}.", True
    if not (value < low or value > high or (declared.whole and value % 1 > 0)) or value == ABSENT:
        return f"{name} gives the {declared.label} a second time, with another value. Keep one.", True
    if declared.refusal:
        return f"{name}: {shown(given)} {declared.refusal}.", True
    if declared.choices:
        return f"{name}: {shown(given)} is not a known {declared.label}.", False
    if declared.kind == "month":
        return f"{name}: {shown(given)} is outside {month_name(int(low))} to {month_name(int(high))}.", False
    whole = "a whole number " if declared.whole else ""
    return f"{name}: {shown(given)} is not {whole}within {low:,.10g} to {high:,.10g}.", False


def _looks_shifted(cells: Cells, row: int, faulty: Sequence[int]) -> bool:
    """The row ends empty, and several values do not fit their columns, or one fits the next column."""
    mapping = cells.mapping
    if not faulty or str(cells.raw(row, len(mapping.names) - 1) or "").strip():
        return False
    declared, next_column = mapping.fields[faulty[0]], mapping.columns[faulty[0]] + 1
    if len(faulty) > 1:
        return True
    if not declared.bureau or declared.unit == "points" or next_column not in mapping.columns:
        return False
    beside, value = mapping.fields[mapping.columns.index(next_column)], cells.numbers[faulty[0], row]
    return beside.numeric and beside.unit != declared.unit and beside.low <= value <= beside.high


def clean_texts(cells: Sequence[object], longest: int) -> list[str | None]:
    """Turn cells into text of at most `longest` characters; None where they hold none."""
    texts = [None if cell is ABSENT or type(cell) in _NOT_TEXT else str(cell)[:longest] for cell in cells]
    return [text if text and text.strip().lower() not in BLANKS else None for text in texts]


def _clean_id(rows: Rows, row: int, text: str) -> str | None:
    """An id as the platform knows it, whatever a spreadsheet added: 1,077,501 and 1077501.0 are 1077501."""
    if _ROUNDED_ID.fullmatch(text := text[:200].strip()):
        warning = f"The id {text} was rounded by a spreadsheet, so the row is treated as having none."
        rows.row_warnings.setdefault(row, []).append(warning)
        return None
    return re.sub(r"\D", "", match[1]) if (match := _WHOLE_ID.fullmatch(text)) else text
