"""Which platform a file comes from, and which of its fields each column holds."""

from collections.abc import Callable, Mapping, Sequence, Set
from functools import lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np

from notepick.errors import InputError
from notepick.ingest.parsing import parse_cell, shown
from notepick.loans.columns import NEVER
from notepick.memo import Memo
from notepick.platforms.fields import Field, id_field, name_key, normalise
from notepick.platforms.platform import Notation, Platform

Kind = Literal["listings", "history", "notes"]
Platforms = Mapping[str, Platform]

_ANY_LENDERS = """
id loanid listingnumber loanamount amountrequested amountborrowed fundedamount amountfunded term loanlength
interestrate grade subgrade creditgrade purpose loanpurpose description loandescription annualincome
monthlyincome dti debttoincomeratio homeownership occupation employmentstatus state zipcode listingdate
applicationdate issuedate issueddate closeddate status loanstatus recoveries invested amount interest rating
country education loandate defaultdate principalbalance principalpaid interestpaid dayspastdue originationdate
"""
_ANY_LENDERS_NAMES = frozenset(_ANY_LENDERS.split())
"""Names that the built-in platforms use, but that are no evidence of them."""


class Schema:
    """The fields of one kind of a platform's files. The kept ones come first, in `Loans.numbers`' order."""

    def __init__(self, platform: Platform, kind: Kind) -> None:
        self.platform = platform
        self.id = id_field(platform.note_id_names if kind == "notes" else platform.id_names)
        before = platform.note_fields if kind == "notes" else ()
        after = platform.history_fields if kind != "listings" else ()
        self.declared = [self.id, *before, *platform.fields, *after]
        self.fields = sorted((f for f in self.declared if f.kind != "text"), key=lambda f: not f.kept)
        self.index = {field.name: index for index, field in enumerate(self.fields)}
        basics = platform.required if kind in ("listings", "history") else ()
        others = [field.name for field in self.fields if field.required]
        # A note needs no status, but one of a kind that cannot be modelled is still refused.
        self.required = [f.name for f in self.fields if f.refusal] if kind == "notes" else [*basics, *others]
        outcomes = {field.name: field for field in platform.history_fields if kind == "listings"}
        self.signs_of_issue = [outcomes[name] for name in platform.issued_if if name in outcomes]
        self.needed_to_order = _needed_to_order(platform) if kind == "listings" else set()
        names = [(name, f) for f in reversed(self.declared) if not f.derived_from for name in f.names]
        self._exact, self._by_key = dict(names), {name_key(name): field for name, field in names}
        self.mappings = Memo(partial(ColumnMapping, self), 512, 20_000)
        self.recognition = Memo(partial(_recognise, self), 512, 20_000)
        self.json_notation = platform.notation._replace(decimal_mark=".")
        self.json_parsers = parsers_of(self, self.json_notation)

    def find(self, name: str) -> Field | None:
        return (
            self._exact.get(name)
            or self._by_key.get(normalise(name[:200]))
            or self._by_key.get(name_key(name))
        )


def _needed_to_order(platform: Platform) -> set[str]:
    """Name the fields that say whether a listing is for sale, or that set the level of its risk."""
    roles = {platform.roles.get("available"), platform.roles.get("platform_return")}
    sources = {f.derived_from or f.name for f in platform.fields if f.name in roles or f.fills in roles}
    return sources | {name for name, _ in platform.unbuyable_if.values()}


schema_of = lru_cache(64)(Schema)


@lru_cache(16)
def parsers_of(schema: Schema, notation: Notation) -> dict[str, Callable[[object], float]]:
    """Make each field's cell parser, which parses a repeated label or date once."""
    return {f.name: lru_cache(20_000, typed=True)(partial(parse_cell, f, notation)) for f in schema.fields}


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
        given = {field.name: names[column] for column, field in reversed(found)}
        given |= {field.name: field.api for column, field in found if names[column] == field.api}
        self.spelling = _spelling(schema, given)
        self.cells_of: dict[str, list[int]] = {}
        for cell, field in enumerate(self.fields):
            self.cells_of.setdefault(field.name, []).append(cell)
        self.repeated = [np.array(cells) for cells in self.cells_of.values() if len(cells) > 1]
        self.targets = np.array([schema.index[field.name] for field in self.fields], dtype=int)
        self.lacking = np.setdiff1d(np.arange(len(schema.fields)), self.targets)
        self.required = np.array([schema.index[name] for name in schema.required], dtype=int)
        rules = np.array([(f.low, f.high, f.empty, f.whole, f.codes) for f in self.fields]).reshape(-1, 5, 1)
        self.low, self.high, self.empty = (rules[:, rule].copy() for rule in range(3))
        self.whole, self.codes = rules[:, 3] == 1, rules[:, 4, 0] == 1
        # What a credit report's code for "no such record" means in each cell; NaN where it means nothing.
        tallies = np.array([f.bureau and f.unit in ("count", "money") for f in self.fields], bool)[:, None]
        self.no_record = np.where(self.empty == NEVER, NEVER, np.where(tallies, 0, np.nan))
        others = {name_key(name): column for column, name in enumerate(names) if not schema.find(name)}
        signs = ((name_key(name), field) for field in schema.signs_of_issue for name in field.names)
        self.signs_of_issue = [(others[key], field) for key, field in signs if key in others]
        self.shares = np.flatnonzero([field.unit in ("percent", "fraction") for field in self.fields])
        self.in_percent = np.array([self.fields[cell].unit == "percent" for cell in self.shares])[:, None]
        # The cells that mean something when empty, and the companion of each; itself where there is none.
        self.meaningful = np.flatnonzero(~np.isnan(self.empty))
        companions = [self.cells_of.get(self.fields[cell].companion, [cell])[0] for cell in self.meaningful]
        self.companions = np.array(companions, dtype=int)
        self.unaccompanied = (self.companions == self.meaningful)[:, None]
        self.meanings, self.meaningful_targets = self.empty[self.meaningful], self.targets[self.meaningful]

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


def is_known(name: str, keys: Set[str]) -> bool:
    """Whether a name is among `keys`, whole (`Amount.Requested`) or less its parent (`bureau.fico`)."""
    return normalise(name[:200]) in keys or ("." in name and name_key(name) in keys)


class _Recognition(NamedTuple):
    known: int  # how many of a file's names the platform knows
    convincing: bool  # whether they show that the file is this platform's
    notes: bool  # whether they show that it holds owned notes


def _recognise(schema: Schema, names: Sequence[str]) -> _Recognition:
    platform, keys = schema.platform, {name_key(name) for name in names if name.strip()}
    known = [name for name in names if is_known(name, platform.known_names)]
    particular = len({normalise(name[:200]) for name in known} - _ANY_LENDERS_NAMES)
    basics = [schema.fields[schema.index[name]] for name in platform.required]
    exact = [field.name in names or field.api in names for field in basics]
    unknown = max(len(keys) - len(known), 0)
    likely = sum(exact) == 2 or (exact[0] and not unknown) or particular >= min(max(unknown, 1), 8)
    defined = platform.definition is not None and all(keys & set(map(name_key, f.names)) for f in basics)
    notes = not keys.isdisjoint(map(name_key, platform.note_markers))
    return _Recognition(
        len(known), all(exact) or defined or notes or (likely and "currency" not in keys), notes
    )


def named_platform(platform: str | Platform | None, platforms: Platforms) -> Platform | None:
    if isinstance(platform, str) and platform not in platforms:
        choices = ", ".join(platforms)
        raise InputError(
            f"There is no platform {shown(platform)}. Choose from {choices}.", "unknown_platform"
        )
    return platforms[platform] if isinstance(platform, str) else platform


def detect_platform(
    names: tuple[str, ...],
    kind: Kind,
    asked: Platform | None,
    envelope: Platform | None,
    platforms: Platforms,
) -> Platform:
    """Find the platform that a file's names, or its JSON envelope, show. It is never a mere guess."""
    expected = asked or envelope or next(iter(platforms.values()))
    found = {one: schema_of(one, "listings").recognition[names] for one in (expected, *platforms.values())}
    best = max(found, key=lambda one: (found[one].convincing, found[one].known))
    if asked and found[best].convincing and found[best].known > found[asked].known:
        raise InputError(
            f"These are {best.title}'s field names, where {asked.title}'s were expected.", "wrong_platform"
        )
    best = asked or (best if found[best].convincing else expected)
    if names and not asked and not found[best].convincing and not (envelope and found[best].known):
        raise InputError(
            f"This file's columns ({', '.join(name[:30] for name in names[:6])}) do not show which "
            f"platform it is from. If it is one of {', '.join(platforms)}, name the platform. "
            "For another lender, describe its file with `notepick platforms init`.",
            "unrecognised_platform",
        )
    if kind == "listings" and found[best].notes:
        raise owned_notes()
    return best


def owned_notes() -> InputError:
    return InputError(
        "These are notes that you own, not listings that are for sale. Value them with `notepick account`, "
        "or give them as a portfolio's holdings.",
        "owned_notes",
    )
