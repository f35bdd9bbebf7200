"""The one validator: whatever the format, parsed cells become values, row errors and warnings here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from notepick.errors import Message
from notepick.ingest.parsing import ABSENT, BLANKS, parse_cell, rate_in_unit, shown
from notepick.ingest.schema import ColumnMapping
from notepick.loans.columns import Loans
from notepick.loans.months import month_name
from notepick.numeric import Bools, Floats
from notepick.platforms.fields import Field, label_key, normalise
from notepick.platforms.platform import Columns, Notation, Platform
from notepick.schemas.score import RowError

_LARGEST_FRACTION = 1.5
VALUES_THAT_SHOW_A_UNIT = 5
_FATAL = ("unreadable_value", "conflicting_values", "unsupported_loan")
_NOT_ISSUED = ("infunding", "inreview")  # the statuses of a loan that is still listed
_NOT_TEXT = {type(None), list, dict}


class Cells(NamedTuple):
    """Consecutive rows of a table or of JSON, parsed but not yet validated."""

    mapping: ColumnMapping
    notation: Notation
    numbers: Floats  # [cell, row]
    text: Callable[[int], list[str | None]]  # a column as text
    raw: Callable[[int, int], object]  # a value as it was given, by row and column
    broken: Mapping[int, Message]  # the rows that could not be split into values, and why
    positional: bool  # whether a value is known by its position alone, and so can be shifted


@dataclass(slots=True)
class Rows:
    """Consecutive validated rows, those with an error included."""

    platform: Platform
    spelling: Mapping[str, str]
    columns: Columns
    texts: dict[str, list[str | None]]
    ids: list[str | None]
    issued: Bools  # the rows of a file of listings that carry a loan's status or payments
    errors: dict[int, RowError] = field(default_factory=dict)
    row_warnings: dict[int, list[Message]] = field(default_factory=dict)
    warnings: list[Message] = field(default_factory=list)

    def loans(self) -> Loans:
        """Gather every row's kept columns, whether or not the row has an error."""
        layout = self.platform.layout
        numbers = np.ascontiguousarray(self.columns.values[: len(layout.index)].T)
        return Loans(layout, self.ids, numbers, self.texts)


def fields_in_other_unit(cells: Cells) -> set[str]:
    """Find the percent fields given as fractions, as a spreadsheet stores 83.7% as 0.837, and the reverse.

    One odd value proves nothing, so either the rates are in the other unit too, or there are many of them.
    """
    mapping, shares = cells.mapping, cells.numbers.take(cells.mapping.shares, axis=0)
    positive = (shares > 0) & (shares < np.inf)
    odd = positive & ((shares <= _LARGEST_FRACTION) == mapping.in_percent)
    if not np.count_nonzero(odd):
        return set()
    suspects = {}
    for share in np.flatnonzero(odd.sum(axis=1) >= np.maximum(0.9 * positive.sum(axis=1), 1)):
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


def convert_units(cells: Cells, in_other_unit: set[str]) -> list[Message]:
    """Convert these fields, and each interest rate that needs it, in place. Returns the warnings."""
    mapping, warnings = cells.mapping, []
    for name in sorted(in_other_unit & mapping.cells_of.keys()):
        for cell in mapping.cells_of[name]:
            values, to_percent = cells.numbers[cell], mapping.fields[cell].unit == "percent"
            given = (values > 0) & (values < 1e100)
            values[given] = np.round(values[given] * (100 if to_percent else 0.01), 10)
        reading = "fractions, so that 0.5" if to_percent else "percentages, so that 50"
        subject = _subject(mapping, mapping.cells_of[name][0])
        warnings.append(Message("unit_converted", f"The values for {subject} were read as {reading} is 50%."))
    for cell in mapping.cells_of.get(mapping.schema.platform.roles["rate"], ()):
        declared, values = mapping.fields[cell], cells.numbers[cell]
        for row in np.nonzero((values < declared.low) | (values > declared.high))[0]:
            values[row] = rate_in_unit(declared, float(values[row]))
    return warnings


def validate(cells: Cells, response_month: Floats | float) -> Rows:
    """Check each cell against its field. A bad one is its row's error, or is unknown with a warning."""
    mapping, numbers, schema = cells.mapping, cells.numbers, cells.mapping.schema
    invalid = (numbers < mapping.low) | (numbers > mapping.high)
    invalid |= (np.floor(numbers) < numbers) & mapping.whole
    known, faulty = np.where(invalid, np.nan, numbers), invalid & (numbers != ABSENT)
    if (code := schema.platform.none_on_file) is not None:
        np.copyto(known, mapping.no_record, where=(numbers == code) & ~np.isnan(mapping.no_record))
    if np.count_nonzero(faulty):
        odd = np.unravel_index(np.flatnonzero(faulty), faulty.shape)
        given = numbers[odd]
        faulty[odd] = ~(mapping.codes[odd[0]] & (np.floor(given) == given) & (given > -10) & (given <= 0))
    values = _field_values(cells, known, faulty)

    texts = mapping.texts(cells.text)
    ids = texts.pop(schema.id.name, None) or [None] * numbers.shape[1]
    rows = Rows(schema.platform, mapping.spelling, Columns(schema.index, values), texts, ids, _issued(cells))
    for row, cause in cells.broken.items():
        rows.errors[row] = RowError(field=None, message=cause, code=cause.code)
    missing = np.isnan(values.take(mapping.required, axis=0))
    for row in (faulty.any(axis=0) | missing.any(axis=0)).nonzero()[0].tolist():
        if row not in rows.errors:
            _report(rows, cells, row, sorted(np.flatnonzero(faulty[:, row]), key=mapping.columns.__getitem__))
    if schema.platform.derive:
        schema.platform.derive(rows.columns, response_month)
    return rows


def _field_values(cells: Cells, known: Floats, faulty: Bools) -> Floats:
    """Arrange the valid cells as [field, row]. Marks as `faulty` two spellings of a field that disagree."""
    mapping = cells.mapping
    values = np.empty((len(mapping.schema.fields), known.shape[1]))
    values[mapping.targets], values[mapping.lacking] = known, np.nan
    for spellings in mapping.repeated:
        given = known.take(spellings, axis=0)
        values[mapping.targets[spellings[0]]] = highest = np.fmax.reduce(given)
        faulty[spellings[-1]] |= np.fmin.reduce(given) < highest

    empty = np.isnan(cells.numbers.take(mapping.meaningful, axis=0))
    collected = mapping.unaccompanied | ~np.isnan(cells.numbers.take(mapping.companions, axis=0))
    stated = values.take(mapping.meaningful_targets, axis=0)
    values[mapping.meaningful_targets] = np.where(
        empty & collected & np.isnan(stated), mapping.meanings, stated
    )
    return values


def _issued(cells: Cells) -> Bools:
    issued = np.zeros(cells.numbers.shape[1], dtype=bool)
    for column, declared in cells.mapping.signs_of_issue:
        if not issued.all():
            texts = cells.text(column)
            undecided = set(compress(texts, (~issued).tolist()))
            telling = {text for text in undecided if text and normalise(text).strip("0")}
            if declared.choices:
                telling = {text for text in telling if label_key(text) in declared.label_codes}
                telling -= {text for text in telling if normalise(text) in _NOT_ISSUED}
            issued |= np.fromiter(map(telling.__contains__, texts), bool, len(texts))
    return issued


def _report(rows: Rows, cells: Cells, row: int, faulty: Sequence[int]) -> None:
    """Give the row its first error or, without one, its warnings."""
    mapping, schema = cells.mapping, cells.mapping.schema
    found = [(mapping.names[mapping.columns[cell]], _describe(cells, row, cell)) for cell in faulty]
    errors = [
        (name, message)
        for cell, (name, message) in zip(faulty, found, strict=True)
        if message.code in _FATAL or mapping.fields[cell].name in schema.required
    ]
    for required in schema.required:
        if np.isnan(rows.columns[required][row]):
            name, label = rows.spelling[required], schema.fields[schema.index[required]].label
            errors.append((name, Message("missing_value", f"The {label} ({name}) is missing.")))
    if cells.positional and _looks_shifted(cells, row, faulty):
        name, message = (errors + found)[0]
        cause = "The row's values seem to sit under the wrong names. Were cells deleted?"
        errors = [(name, Message("misaligned_row", f"{message} {cause}"))]
    if errors:
        name, message = errors[0]
        rows.errors[row] = RowError(field=name, message=message, code=message.code)
    else:
        rows.row_warnings[row] = [Message(text.code, f"{text} It was taken as unknown.") for _, text in found]
        for declared in (mapping.fields[cell] for cell in faulty):
            if declared.name in schema.needed_to_order:
                text = f'Its value for "{declared.label}" cannot be used, so this listing is never bought.'
                rows.row_warnings[row].append(Message("value_in_doubt", text))


def _subject(mapping: ColumnMapping, cell: int) -> str:
    return f"{mapping.fields[cell].label} ({mapping.names[mapping.columns[cell]][:60]})"


def _describe(cells: Cells, row: int, cell: int) -> Message:
    """Say what is wrong with a cell."""
    declared, given = cells.mapping.fields[cell], cells.raw(row, cells.mapping.columns[cell])
    value, low, high = cells.numbers[cell, row], declared.low, declared.high
    if np.isinf(value):
        code, fault = "unreadable_value", "is not a number"
        try:
            parse_cell(declared, cells.notation, given)
        except ValueError as error:
            fault = str(error)
    elif np.isnan(value) or value == ABSENT or (low <= value <= high and not (declared.whole and value % 1)):
        code, fault = "conflicting_values", "differs from another column's for the same field. Keep one"
    elif declared.refusal:
        code, fault = "unsupported_loan", declared.refusal
    elif declared.choices:
        code, fault = "unknown_label", "is not one that Notepick knows"
    elif low <= value <= high:
        code, fault = "impossible_value", "is not a whole number"
    else:
        code, fault = "impossible_value", f"is outside {_range(declared, cells.notation.currency)}"
    return Message(code, f"The value {shown(given)} for {_subject(cells.mapping, cell)} {fault}.")


def _range(declared: Field, currency: str) -> str:
    low, high = declared.low, declared.high
    if declared.kind == "month":
        return f"{month_name(int(low))} to {month_name(int(high))}"
    units = {
        "percent": " percent",
        "fraction": f", which is {low:,.0%} to {high:,.0%}",
        "money": f" {currency}",
        "count": "",
    }
    return f"{low:,.10g} to {high:,.10g}{units.get(declared.unit, ' ' + declared.unit)}".rstrip()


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
