"""JSON records to rows."""

from collections.abc import Callable
from itertools import chain, cycle
from operator import getitem
from typing import Any

import msgspec
import numpy as np

from notepick.files.documents import BadLine
from notepick.numeric import Floats
from notepick.platforms.cells import Style
from notepick.platforms.forms import Form, Plan
from notepick.platforms.rows import Rows, clean_ids, clean_text, join, validate
from notepick.schemas.score import RowError

_NUMBERS = list[float | None]
_STYLE = Style()


def read_records(records: list[Any], form: Form, nested: tuple[str, ...], text_chars: int) -> Rows:
    """Records with the same keys share a plan, and a release has one or a few sets of keys."""
    for key in nested:
        for record in records:
            if isinstance(record, dict) and isinstance(record.get(key), dict):
                record.update(record.pop(key))
    shapes = [tuple(record) if isinstance(record, dict) else None for record in records] or [()]
    if shapes.count(shapes[0]) == len(shapes):
        return _read_alike(records, shapes[0], form, text_chars)
    groups: dict[tuple[str, ...] | None, list[int]] = {}
    for row, shape in enumerate(shapes):
        groups.setdefault(shape, []).append(row)
    parts = [_read_alike([records[r] for r in rows], keys, form, text_chars) for keys, rows in groups.items()]
    return join(parts, list(groups.values()))


def _read_alike(records: list[Any], keys: tuple[str, ...] | None, form: Form, text_chars: int) -> Rows:
    plan: Plan = form.plans[keys or ()]
    rows = validate(plan, _cells(records, plan), lambda row, place: records[row][plan.names[place]], _STYLE)
    if keys is None:
        for row, record in enumerate(records):
            message = record.message if isinstance(record, BadLine) else "The row is not a JSON object."
            rows.errors[row] = RowError(None, message)
    if plan.id is None:
        rows.ids = [None] * len(records)
    else:
        rows.ids = clean_ids(rows, [record[plan.names[plan.id]] for record in records])
    for name, place in plan.texts.items():
        key = plan.names[place]
        rows.texts[name] = [clean_text(record[key], text_chars) for record in records]
    return rows


def _cells(records: list[Any], plan: Plan) -> Floats:
    size, plain = len(records), plan.plain
    cells = np.empty((size, len(plan.fields)))
    try:
        # msgspec lets only numbers and nulls through, and numpy reads a null as NaN.
        numbers: Any = msgspec.convert(list(chain.from_iterable(map(plan.pick_plain, records))), _NUMBERS)
    except msgspec.ValidationError:
        numbers = _parsed(records, plan.pick_plain, plan.json_parsers[:plain])
    others = _parsed(records, plan.pick_other, plan.json_parsers[plain:])
    cells[:, :plain] = np.fromiter(numbers, np.float64, len(numbers)).reshape(size, plain)
    cells[:, plain:] = np.fromiter(others, np.float64, len(others)).reshape(size, len(plan.fields) - plain)
    return cells


def _parsed(records: list[Any], pick: Callable[[Any], tuple[Any, ...]], parsers: list[Any]) -> list[float]:
    try:
        return list(map(getitem, cycle(parsers), chain.from_iterable(map(pick, records))))
    except TypeError:  # a list or an object, which no memo can hold
        cells = chain.from_iterable(map(pick, records))
        return [parser.function(cell) for parser, cell in zip(cycle(parsers), cells)]
