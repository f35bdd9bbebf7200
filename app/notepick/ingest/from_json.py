"""JSON records to rows."""

from collections.abc import Callable, Iterable
from itertools import chain, cycle
from operator import getitem
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from notepick.ingest.documents import BadLine
from notepick.ingest.rows import Rows, clean_ids, clean_text, join, validate
from notepick.ingest.shapes import Record
from notepick.numeric import Floats
from notepick.platforms.cells import Style
from notepick.platforms.forms import Form, Plan
from notepick.schemas.score import RowError

_NUMBERS = list[float | None]
_STYLE = Style()

_Values = list[tuple[Any, ...]]


def keys_of(record: object) -> tuple[str, ...] | None:
    """None if it is not an object."""
    if isinstance(record, Record):
        return record.__struct_encode_fields__
    return tuple(record) if isinstance(record, dict) else None


def read_records(records: list[Any], form: Form, nested: tuple[str, ...], text_chars: int) -> Rows:
    """Records with the same keys share a plan, and a release has one or a few sets of keys."""
    if records and isinstance(first := records[0], Record):
        plan = first.plan if first.plan.form is form else form.plans[keys_of(first)]
        return _read_values(list(map(astuple, records)), plan, text_chars, typed=plan is first.plan)
    for key in nested:
        for record in records:
            if isinstance(record, dict) and isinstance(record.get(key), dict):
                record.update(record.pop(key))
    shapes = list(map(keys_of, records)) or [()]
    if shapes.count(shapes[0]) == len(shapes):
        return _read_alike(records, shapes[0], form, text_chars)
    groups: dict[tuple[str, ...] | None, list[int]] = {}
    for row, shape in enumerate(shapes):
        groups.setdefault(shape, []).append(row)
    parts = [_read_alike([records[r] for r in rows], keys, form, text_chars) for keys, rows in groups.items()]
    return join(parts, list(groups.values()))


def _read_alike(records: list[Any], keys: tuple[str, ...] | None, form: Form, text_chars: int) -> Rows:
    if keys is not None:
        return _read_values(list(map(tuple, map(dict.values, records))), form.plans[keys], text_chars)
    rows = _read_values([()] * len(records), form.plans[()], text_chars)
    for row, record in enumerate(records):
        message = record.message if isinstance(record, BadLine) else "The row is not a JSON object."
        rows.errors[row] = RowError(field=None, message=message)
    return rows


def _read_values(values: _Values, plan: Plan, text_chars: int, typed: bool = False) -> Rows:
    """`typed` says that every plain cell is already known to be a number or null."""
    rows = validate(plan, _cells(values, plan, typed), lambda row, place: values[row][place], _STYLE)
    rows.ids = [None] * len(values) if plan.id is None else clean_ids(rows, [row[plan.id] for row in values])
    for name, place in plan.texts.items():
        rows.texts[name] = [clean_text(row[place], text_chars) for row in values]
    return rows


def _cells(values: _Values, plan: Plan, typed: bool) -> Floats:
    size, plain, others = len(values), plan.plain, len(plan.fields) - plan.plain
    numbers: Iterable[Any] = chain.from_iterable(map(plan.pick_plain, values))
    if not typed:
        try:
            # msgspec lets only numbers and nulls through, and numpy reads a null as NaN.
            numbers = msgspec.convert(list(numbers), _NUMBERS)
        except msgspec.ValidationError:
            numbers = _parsed(values, plan.pick_plain, plan.json_parsers[:plain])
    parsed = _parsed(values, plan.pick_other, plan.json_parsers[plain:])
    cells = np.empty((size, plain + others))
    cells[:, :plain] = np.fromiter(numbers, np.float64, size * plain).reshape(size, plain)
    cells[:, plain:] = np.fromiter(parsed, np.float64, size * others).reshape(size, others)
    return cells


def _parsed(values: _Values, pick: Callable[[Any], tuple[Any, ...]], parsers: list[Any]) -> list[float]:
    try:
        return list(map(getitem, cycle(parsers), chain.from_iterable(map(pick, values))))
    except TypeError:  # a list or an object, which no memo can hold
        cells = chain.from_iterable(map(pick, values))
        return [parser.function(cell) for parser, cell in zip(cycle(parsers), cells)]
