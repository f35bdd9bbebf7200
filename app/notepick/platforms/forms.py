"""A form is the fields of one kind of payload. A plan maps one payload's own names onto them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from notepick.memo import Memo
from notepick.numeric import Floats
from notepick.platforms.cells import Style
from notepick.platforms.fields import Field, squeeze


def parsers(fields: Sequence[Field], style: Style) -> dict[str, Memo]:
    """Each field's cell parser, so that a repeated label or date is parsed once."""
    return {f.name: Memo(lambda cell, f=f: f.read(cell, style), 20_000, 100) for f in fields}  # type: ignore[misc]


def name_key(name: str) -> str:
    """Without the parent's name that a flattened export puts in front, as in `bureau.fico_score`."""
    return squeeze(name[-200:].rstrip(". ").rpartition(".")[2])


class Form:
    """`fields` start with the kept ones, so that a slice of the values is `Loans.numbers`."""

    def __init__(self, fields: Sequence[Field], id_names: Sequence[str], required: Sequence[str], rate: str):
        self.fields = sorted((f for f in fields if f.kind != "text"), key=lambda f: not f.kept)
        self.index = {field.name: place for place, field in enumerate(self.fields)}
        self.required, self.rate = required, rate
        self.id = Field(name=id_names[0], label="id", kind="text", aliases=tuple(id_names[1:]))
        self.every = [self.id, *fields]
        names = [(n, f) for f in self.every if not f.derived_from for n in (f.name, f.api, *f.aliases) if n]
        self._exact = dict(reversed(names))
        self.by_key = {squeeze(name): field for name, field in reversed(names)}
        self.plans = Memo(lambda names: Plan(self, names), 512, 20_000)
        self.json_parsers = parsers(self.fields, Style())

    def find(self, name: str) -> Field | None:
        return self._exact.get(name) or self.by_key.get(name_key(name))

    @cached_property
    def record(self) -> np.dtype[np.void]:
        """Views a row of values as named fields."""
        return np.dtype([(field.name, np.float64) for field in self.fields])


class Plan:
    """All that can be worked out from the names alone. Cells come plain numbers first, then the others."""

    def __init__(self, form: Form, names: Sequence[str]) -> None:
        found = [(place, field) for place, name in enumerate(names) if (field := form.find(name))]
        read = sorted((pair for pair in found if pair[1].kind != "text"), key=lambda pair: not pair[1].plain)
        self.form, self.names, self.matches = form, names, len(found)
        self.sources = [place for place, _ in read]  # of each cell among `names`
        self.fields = [field for _, field in read]
        self.plain = sum(field.plain for field in self.fields)
        self.id = next((place for place, field in found if field is form.id), None)
        self.texts = {f.name: place for place, f in reversed(found) if f.kind == "text" and f is not form.id}
        self.spelling = _spelling(form, {field.name: names[place] for place, field in reversed(found)})
        self.pick_plain = _picker(self.sources[: self.plain])
        self.pick_other = _picker(self.sources[self.plain :])
        self.json_parsers = [form.json_parsers[field.name] for field in self.fields]
        cell_of = {field.name: cell for cell, field in enumerate(self.fields)}
        self.rate_cell = cell_of.get(form.rate)
        self.complete = all(name in cell_of for name in form.required)
        self.rules: Floats = np.array([_rule(form, field, cell_of) for field in self.fields]).reshape(-1, 8)


PLACE, LOW, HIGH, EMPTY, COMPANION, CODES, WHOLE, REQUIRED = range(8)
"""The columns of `Plan.rules`, which has a row for each cell."""


def _rule(form: Form, field: Field, cell_of: dict[str, int]) -> list[float]:
    required = field.name in form.required
    companion = cell_of.get(field.companion, -1)
    return [
        form.index[field.name],
        field.low,
        field.high,
        field.empty,
        companion,
        field.codes,
        field.whole,
        required,
    ]


def _picker(places: list[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    """`itemgetter` returns no tuple for fewer than two places."""
    return itemgetter(*places) if len(places) > 1 else lambda row: tuple(row[place] for place in places)


def _spelling(form: Form, given: dict[str, str]) -> dict[str, str]:
    """Each field as the payload spells it; an absent one as the payload's layout would."""
    api_names = sum(given.get(f.name) == f.api for f in form.every)
    own_names = sum(given.get(f.name) == f.name for f in form.every if f.api)
    spelling = {
        f.name: given.get(f.name, f.api if f.api and api_names >= own_names else f.name) for f in form.every
    }
    for field in sorted(form.every, key=lambda field: bool(field.derived_from)):
        # Of a field and the one that stands in for it, name whichever the payload has.
        if field.derived_from and field.name not in given:
            spelling[field.name] = spelling[field.derived_from]
        if field.fills and field.name in given and field.fills not in given:
            spelling[field.fills] = given[field.name]
    return spelling
