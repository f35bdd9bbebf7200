"""Which platform a file comes from, and which of its fields each column holds."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Literal

import numpy as np

from notepick.errors import InputError
from notepick.ingest.parsing import parse_cell, shown
from notepick.memo import Memo
from notepick.platforms.fields import Field, id_field, name_key
from notepick.platforms.platform import Notation, Platform

Kind = Literal["listings", "history", "notes"]
Platforms = Mapping[str, Platform]


class Schema:
    """The fields of one kind of a platform's files. The kept ones come first, in `Loans.numbers`' order."""

    def __init__(self, platform: Platform, kind: Kind) -> None:
        self.platform = platform
        self.id = id_field(platform.note_id_names if kind == "notes" else platform.id_names)
        before = platform.note_fields if kind == "notes" else ()
        after = platform.history_fields if kind == "history" else ()
        self.declared = [self.id, *before, *platform.fields, *after]
        self.fields = sorted((f for f in self.declared if f.kind != "text"), key=lambda f: not f.kept)
        self.index = {field.name: index for index, field in enumerate(self.fields)}
        basics = () if kind == "notes" else platform.required
        self.required = [*basics, *(field.name for field in self.fields if field.required)]
        names = [(name, f) for f in reversed(self.declared) if not f.derived_from for name in f.names]
        self._exact, self._by_key = dict(names), {name_key(name): field for name, field in names}
        self.mappings = Memo(partial(ColumnMapping, self), 512, 20_000)
        self.known_count = Memo(
            lambda names: len(platform.known_names & set(map(name_key, names))), 512, 20_000
        )
        self.json_notation = platform.notation._replace(decimal_mark=".")
        self.json_parsers = self.parsers(self.json_notation)

    def find(self, name: str) -> Field | None:
        return self._exact.get(name) or self._by_key.get(name_key(name))

    def parsers(self, notation: Notation) -> dict[str, Callable[[object], float]]:
        """Make each field's cell parser, which parses a repeated label or date once."""
        return {f.name: lru_cache(20_000, typed=True)(partial(parse_cell, f, notation)) for f in self.fields}


schema_of = lru_cache(64)(Schema)


class ColumnMapping:
    """One file's column names, mapped onto a schema, with the rules of each as arrays [cell, 1].

    A row's cells are those of its columns that hold a field other than text, the numeric fields first.
    """

    def __init__(self, schema: Schema, names: Sequence[str]) -> None:
        found = [(column, field) for column, name in enumerate(names) if (field := schema.find(name))]
        cells = [(column, field) for column, field in found if field.kind != "text"]
        cells.sort(key=lambda pair: not pair[1].numeric)
        self.schema, self.names = schema, names
        self.columns, self.fields = [column for column, _ in cells], [field for _, field in cells]
        self.numeric_cells = sum(field.numeric for field in self.fields)
        self.json_parsers = [schema.json_parsers[field.name] for field in self.fields]
        self.text_columns = [(field.name, column) for column, field in found if field.kind == "text"]
        self.spelling = _spelling(schema, {field.name: names[column] for column, field in reversed(found)})
        self.cells_of: dict[str, list[int]] = {}
        for cell, field in enumerate(self.fields):
            self.cells_of.setdefault(field.name, []).append(cell)
        self.repeated = {name: cells for name, cells in self.cells_of.items() if len(cells) > 1}
        self.targets = np.array([schema.index[field.name] for field in self.fields], dtype=int)
        self.required = np.array([schema.index[name] for name in schema.required], dtype=int)
        rules = np.array([(f.low, f.high, f.empty, f.whole, f.codes) for f in self.fields]).reshape(-1, 5, 1)
        self.low, self.high, self.empty = (rules[:, rule].copy() for rule in range(3))
        self.continuous, self.codes = rules[:, 3] == 0, rules[:, 4] == 1
        self.shares = np.flatnonzero([field.unit in ("percent", "fraction") for field in self.fields])
        self.in_percent = np.array([self.fields[cell].unit == "percent" for cell in self.shares])[:, None]
        # The cells that mean something when empty, and the companion of each; itself where there is none.
        self.meaningful = np.flatnonzero(~np.isnan(self.empty))
        companions = [self.cells_of.get(self.fields[cell].companion, [cell])[0] for cell in self.meaningful]
        self.companions = np.array(companions, dtype=int)
        self.unaccompanied = (self.companions == self.meaningful)[:, None]

    def texts(self, read: Callable[[int], list[str | None]]) -> dict[str, list[str | None]]:
        """Read each text field's columns. Of two spellings, the first that has a value counts."""
        texts: dict[str, list[str | None]] = {}
        for name, column in self.text_columns:
            earlier, texts[name] = texts.get(name), read(column)
            if earlier:
                texts[name] = [first or second for first, second in zip(earlier, texts[name], strict=True)]
        return texts


def _spelling(schema: Schema, given: dict[str, str]) -> dict[str, str]:
    """Each field as the file spells it; an absent one as the file's layout would."""
    fields = schema.declared
    api_lead = sum((given.get(f.name) == f.api) - (given.get(f.name) == f.name) for f in fields if f.api)
    spelling = {f.name: given.get(f.name, f.api if f.api and api_lead >= 0 else f.name) for f in fields}
    for field in sorted(fields, key=lambda field: bool(field.derived_from)):
        # Of a field and the one that it is derived from, name whichever the file has.
        if field.derived_from and field.name not in given:
            spelling[field.name] = spelling[field.derived_from]
        if field.fills and field.name in given and field.fills not in given:
            spelling[field.fills] = given[field.name]
    return spelling


def named_platform(platform: str | Platform | None, platforms: Platforms) -> Platform | None:
    if isinstance(platform, str) and platform not in platforms:
        raise InputError(f"There is no platform {shown(platform)}. Choose from {', '.join(platforms)}.")
    return platforms[platform] if isinstance(platform, str) else platform


def detect_platform(
    names: tuple[str, ...], asked: Platform | None, likely: Platform | None, platforms: Platforms
) -> Platform:
    """Find the platform that knows most of these names. It is an error to have asked for another."""
    expected = asked or likely or platforms["lendingclub"]
    best = max((expected, *platforms.values()), key=lambda one: schema_of(one, "listings").known_count[names])
    if asked and best is not asked:
        raise InputError(f"These are {best.title}'s field names, where {asked.title}'s were expected.")
    return best
