"""The one validator: whatever the format, parsed cells become values, row errors and warnings here."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from notepick.loans.months import month_name
from notepick.numeric import Bools, Floats, Ints, compiled
from notepick.platforms.cells import BLANKS, Style
from notepick.platforms.fields import Field, shown
from notepick.platforms.forms import CODES, COMPANION, EMPTY, HIGH, LOW, PLACE, REQUIRED, WHOLE, Plan
from notepick.platforms.platform import Columns
from notepick.schemas.score import RowError

FINE, MISSING, UNPARSED, IMPOSSIBLE, CONFLICT = range(5)

RawCell = Callable[[int, int], object]
"""A cell as the payload gave it, by row and by place among the plan's names."""

_WHOLE_ID = re.compile(r"([0-9]+|[0-9]{1,3}([,.\s][0-9]{3})+)([.,]0{1,2})?")
_ROUNDED_ID = re.compile(r"[0-9][.,][0-9]*[eE]\+[0-9]+")


@dataclass(slots=True)
class Rows:
    """Consecutive rows of a payload, the faulty ones included."""

    plan: Plan
    values: Floats  # [row, form.index]
    ids: list[str | None]
    texts: dict[str, list[str | None]]
    errors: dict[int, RowError]
    row_warnings: dict[int, list[str]]
    warnings: list[str]

    @property
    def columns(self) -> Columns:
        """A view of `values` by field name."""
        return np.ndarray(len(self.values), self.plan.form.record, self.values)


def validate(plan: Plan, cells: Floats, raw: RawCell, style: Style, ends_empty: Bools | None = None) -> Rows:
    """Check [row, cell] numbers. Ids and texts are left for the caller to fill.

    `ends_empty` marks a table's rows whose last cell is empty, as it is after cells were deleted.
    """
    values, faults = np.empty((len(cells), len(plan.form.fields))), np.empty(cells.shape, np.uint8)
    rows = Rows(plan, values, [], {}, {}, {}, [])
    if _check(cells, plan.rules, values, faults) == 0 and plan.complete:
        return rows
    if plan.rate_cell is not None and _rescale_rates(plan.fields[plan.rate_cell], cells[:, plan.rate_cell]):
        _check(cells, plan.rules, values, faults)
    for row in np.flatnonzero(faults.any(axis=1) | (not plan.complete)).tolist():
        found = [(cell, int(faults[row, cell])) for cell in np.flatnonzero(faults[row]).tolist()]
        shifted = ends_empty is not None and ends_empty[row] and _looks_shifted(plan, cells[row], found)
        _report(rows, row, found, raw, style, shifted)
    return rows


@compiled
def _check(cells: Floats, rules: Floats, values: Floats, faults: Ints) -> int:
    """Put each good cell in its place among `values`, mark the others in `faults`, and count those."""
    found = 0
    for row in range(len(cells)):
        values[row] = np.nan
        for cell in range(len(rules)):
            value, fault, place = cells[row, cell], FINE, int(rules[cell, PLACE])
            if rules[cell, LOW] <= value <= rules[cell, HIGH]:
                if rules[cell, WHOLE] and value != np.floor(value):
                    fault = IMPOSSIBLE
                elif math.isnan(values[row, place]):
                    values[row, place] = value
                elif values[row, place] != value:
                    fault = CONFLICT
            elif math.isnan(value):
                companion = int(rules[cell, COMPANION])
                collected = companion < 0 or not math.isnan(cells[row, companion])
                if rules[cell, REQUIRED]:
                    fault = MISSING
                elif collected and math.isnan(values[row, place]):
                    values[row, place] = rules[cell, EMPTY]
            elif math.isinf(value):
                fault = UNPARSED
            elif not (rules[cell, CODES] and -10 < value <= 0 and value % 1 == 0):
                fault = IMPOSSIBLE
            faults[row, cell] = fault
            found += fault != FINE
    return found


def _rescale_rates(field: Field, rates: Floats) -> bool:
    """No loan pays under 1% or over 100%, so a rate in the other unit is never ambiguous."""
    odd = np.flatnonzero((rates < field.low) | (rates > field.high))
    rates[odd] = [field.in_unit(rate) for rate in rates[odd].tolist()]
    return len(odd) > 0


def _looks_shifted(plan: Plan, cells: Floats, found: list[tuple[int, int]]) -> bool:
    """Several values do not fit their columns; or one from the credit report fits the next column instead."""
    misfits = [cell for cell, fault in found if fault != MISSING]
    if len(misfits) != 1:
        return len(misfits) > 1
    field, source = plan.fields[misfits[0]], plan.sources[misfits[0]]
    if not field.bureau or field.unit == "points" or source + 1 not in plan.sources:
        return False
    beside = plan.fields[plan.sources.index(source + 1)]
    return beside.plain and beside.unit != field.unit and beside.low <= cells[misfits[0]] <= beside.high


def _report(
    rows: Rows, row: int, found: list[tuple[int, int]], raw: RawCell, style: Style, shifted: bool
) -> None:
    plan = rows.plan
    errors, warnings = [], []
    for cell, fault in sorted(found, key=lambda pair: plan.sources[pair[0]]):
        field, name = plan.fields[cell], plan.names[plan.sources[cell]]
        message = _message(field, name, raw(row, plan.sources[cell]), fault, style)
        if fault in (UNPARSED, CONFLICT) or field.name in plan.form.required:
            errors.append(RowError(field=name, message=message))
        else:
            warnings.append(RowError(field=name, message=message))
    if not plan.complete:
        absent = (name for name in plan.form.required if all(name != field.name for field in plan.fields))
        errors += [
            RowError(field=plan.spelling[name], message=f"{plan.spelling[name]} is missing.")
            for name in absent
        ]
    if shifted:
        first = (errors + warnings)[0]
        cause = "The row's values seem to sit under the wrong names. Were cells deleted?"
        errors = [RowError(field=first.field, message=f"{first.message} {cause}")]
    if errors:
        rows.errors[row] = errors[0]
    else:
        rows.row_warnings[row] = [f"{warning.message} It was taken as unknown." for warning in warnings]


def _message(field: Field, name: str, cell: object, fault: int, style: Style) -> str:
    if fault == MISSING:
        return f"{name} is missing."
    if fault == CONFLICT:
        return f"{name} gives the {field.label} a second time, with another value. Keep one of the two."
    if fault == IMPOSSIBLE and field.choices:
        return f"{name}: {shown(cell)} is not a known {field.label}."
    if fault == IMPOSSIBLE and field.kind == "month":
        return (
            f"{name}: {shown(cell)} is outside {month_name(int(field.low))} to {month_name(int(field.high))}."
        )
    if fault == IMPOSSIBLE:
        whole = "a whole number " if field.whole else ""
        return f"{name}: {shown(cell)} is not {whole}within {field.low:,.10g} to {field.high:,.10g}."
    try:
        if not isinstance(cell, list | dict):
            field.from_text(str(cell), style)
    except ValueError as error:
        return f"{name}: {shown(cell)} {error}."
    return f"{name}: {shown(cell)} is not a value for the {field.label}."


def clean_text(cell: object, longest: int) -> str | None:
    if cell is None or isinstance(cell, (list, dict)):
        return None
    text = str(cell)[:longest]
    return None if text.strip().lower() in BLANKS else text


def clean_ids(rows: Rows, cells: Sequence[object]) -> list[str | None]:
    """Ids as the platform knows them, whatever a spreadsheet added: 1,077,501 and 1077501.0 are 1077501."""
    return [
        str(cell)
        if type(cell) is int
        else cell
        if type(cell) is str and cell.isdigit()
        else _id(rows, row, cell)
        for row, cell in enumerate(cells)
    ]


def _id(rows: Rows, row: int, cell: object) -> str | None:
    text = None if isinstance(cell, bool) else clean_text(cell, 200)
    if text is None:
        return None
    if _ROUNDED_ID.fullmatch(text := text.strip()):
        warning = f"The id {text} was rounded by a spreadsheet, so the row is treated as having none."
        rows.row_warnings.setdefault(row, []).append(warning)
        return None
    return re.sub(r"\D", "", match[1]) if (match := _WHOLE_ID.fullmatch(text)) else text


def join(parts: Sequence[Rows], places: Sequence[Sequence[int]]) -> Rows:
    """The parts as one, each part's rows going to its `places`."""
    size = sum(len(part.ids) for part in parts)
    plan = max((part.plan for part in parts), key=lambda plan: plan.matches)
    warnings = list(dict.fromkeys(warning for part in parts for warning in part.warnings))
    whole = Rows(plan, np.empty((size, len(plan.form.fields))), [None] * size, {}, {}, {}, warnings)
    for part, rows in zip(parts, places, strict=True):
        whole.values[rows] = part.values
        for name in part.texts.keys() - whole.texts.keys():
            whole.texts[name] = [None] * size
        for target, cells in [(whole.ids, part.ids), *((whole.texts[n], c) for n, c in part.texts.items())]:
            for row, cell in zip(rows, cells, strict=True):
                target[row] = cell
        whole.errors.update((rows[row], error) for row, error in part.errors.items())
        whole.row_warnings.update((rows[row], found) for row, found in part.row_warnings.items())
    return whole
