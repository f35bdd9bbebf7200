"""A field is declared once. The readers, the validation, the JSON Schema and the docs all come from that."""

import dataclasses
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from notepick.loans.columns import Column

Format = Literal[
    "", "term", "term_in_years", "term_in_days", "employment", "zip", "score_band", "credit_date"
]
"""Cells that are more than a number or a date: "36 months", "10+ years", "904xx", "780-799", "Jan-68"."""

FLAG_SYNONYMS: dict[str, str | None] = {
    **dict.fromkeys(("false", "f", "n", "0", "falso", "falsch", "faux", "nein", "non"), "no"),
    **dict.fromkeys(("nej", "nei", "ei", "nee", "nie"), "no"),
    **dict.fromkeys(("true", "t", "y", "1", "verdadero", "wahr", "vrai", "ja", "oui", "kyllä", "tak"), "yes"),
}


def normalise(text: str) -> str:
    """Remove a name's or a label's letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", text).lower()


def label_key(label: str) -> str:
    """Normalise a label, but keep a sign at either end: "A+" is not "A", and -1 is not 1."""
    label = label.strip()
    before = label[0] if label.startswith(("-", "<", ">")) else ""
    return before + normalise(label) + label[len(label.rstrip("+-*")) :]


def name_key(name: str) -> str:
    """Normalise a column's name, without the parent that an export puts in front: `bureau.fico_score`."""
    return normalise(name[-200:].rstrip(". ").rpartition(".")[2])


@dataclass(frozen=True, kw_only=True, eq=False)
class Field(Column):
    """A column, and how a platform's files give it."""

    api: str = ""  # its name in the platform's JSON, where that is not `name`
    aliases: tuple[str, ...] = ()  # other names; case, spacing and punctuation never matter
    format: Format = ""
    required: bool = False  # a row without it is an error. A loan's amount, term and rate always are
    low: float = 0.0
    high: float = 1e9
    empty: float = math.nan  # what an empty cell means. An absent field is always unknown
    companion: str = ""  # if that field is empty too, this one was not collected, and `empty` does not apply
    codes: bool = False  # values under `low` are the platform's codes for "no value", and need no warning
    synonyms: Mapping[str, str | None] = dataclasses.field(default_factory=dict)  # to a choice, or to unknown
    kept: bool = True  # False if it only serves to derive others, and so is no column of `Loans`
    fills: str = ""  # the kept field that this one fills where it is unknown, in that field's unit
    replaces: str = ""  # the kept field that this one takes the place of where it is positive
    refusal: str = ""  # what is wrong with a loan whose label is none of `choices`
    trusted: bool = False  # known at listing, however well it predicts default
    derived_from: str = ""  # never read from a file: the platform's `derive` fills it from this field

    @property
    def names(self) -> list[str]:
        return [name for name in (self.name, self.api, *self.aliases) if name]

    @property
    def numeric(self) -> bool:
        """Whether a bare number in a cell is the field's value."""
        return self.kind == "number" and self.format in ("", "term")

    @property
    def whole(self) -> bool:
        return self.unit == "count" or self.format.startswith("term")

    @cached_property
    def label_codes(self) -> dict[str, float]:
        """The index in `choices` of each normalised label or synonym; NaN for one that means unknown."""
        codes = {label_key(choice): float(code) for code, choice in enumerate(self.choices)}
        for label, choice in self.synonyms.items():
            codes[label_key(label)] = math.nan if choice is None else codes[label_key(choice)]
        return codes


def id_field(names: tuple[str, ...]) -> Field:
    return Field(name=names[0], label="id", kind="text", aliases=names[1:])
