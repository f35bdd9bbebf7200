"""A field is declared once. The readers, the validation, the JSON Schema and the docs all come from that."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from notepick.errors import InputError
from notepick.loans.columns import NEVER, Column
from notepick.platforms.cells import BLANKS, Style, parse_month, parse_number

UNREADABLE, UNSEEN = math.inf, -1.0
"""Stand for a cell that cannot be parsed, and for a label that is not declared, until the row is checked."""

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_NUMERIC = re.compile(r"[-+$ ]*[0-9.,]+[ %]*")


def squeeze(text: str) -> str:
    """A name or label without its letter case, spacing and punctuation."""
    return _NOT_ALPHANUMERIC.sub("", text).lower()


@dataclass(frozen=True, kw_only=True, eq=False)
class Field(Column):
    """A column, and how a payload gives it."""

    api: str = ""  # its name in the platform's JSON, where that is not `name`
    aliases: tuple[str, ...] = ()  # other names; case, spacing and punctuation never matter
    low: float = 0.0
    high: float = 1e9
    empty: float = math.nan  # what an empty cell means. An absent field is always unknown
    companion: str = ""  # if that field is empty too, this one was not collected, and `empty` does not apply
    codes: bool = False  # values under `low` are the platform's codes for "no value", and need no warning
    synonyms: Mapping[str, str | None] = dataclasses.field(default_factory=dict)  # to a choice, or to unknown
    parser: Callable[[str, Style], float] | None = None  # for a form of its own, such as "10+ years"
    kept: bool = True  # False if it only serves to derive others, and so is no column of `Loans`
    fills: str = ""  # the kept field that `derive` fills from this one
    derived_from: str = ""  # never read from a payload: the platform's `derive` fills it from this field

    def parse(self, cell: object) -> float:
        """A user's value, such as "b1" or "60 months", as the number that `Loans` holds."""
        text = str(cell)
        try:
            value = self.from_text(text, Style())
        except ValueError as error:
            raise InputError(f"{self.name}: {shown(cell)} {error}.") from None
        if self.choices and value == UNSEEN:
            raise InputError(f"{self.name}: {shown(cell)} is not one of {', '.join(self.choices)}.")
        if not math.isfinite(value):
            raise InputError(f"{self.name} needs a value, not {shown(cell)}.")
        return self.in_unit(value) if self.low > 0 else value

    def from_text(self, text: str, style: Style) -> float:
        """NaN if blank. Raises ValueError if unreadable."""
        if self.choices and (code := self._codes.get(squeeze(text.strip().removesuffix(".0")))) is not None:
            return code
        if text.strip().lower() in BLANKS:
            return math.nan
        if len(text) > 100:
            raise ValueError("is too long for this field")
        if self.choices:
            if _NUMERIC.fullmatch(text) and not any(map(str.isdigit, self._codes)):
                raise ValueError("is a number, where a label is expected")
            return UNSEEN
        if self.parser or self.kind == "month":
            return (self.parser or parse_month)(text, style)
        number, percent = parse_number(text, self._own_style(text, style))
        if percent and self.unit not in ("percent", "fraction"):
            raise ValueError("is a percentage, which this field is not")
        return round(number / 100, 12) if percent and self.unit == "fraction" else number

    def _own_style(self, text: str, style: Style) -> Style:
        """The unit can settle 10,125: a ratio has no thousands, and dollars have no thousandths."""
        if self.unit in ("percent", "fraction"):
            return style._replace(decimal_mark="," if "," in text else ".")
        if self.unit == "dollars" and "," in text and (style.decimal_mark is None or text.strip()[0] == "$"):
            return style._replace(decimal_mark=".")
        return style

    def in_unit(self, rate: float) -> float:
        """An interest rate in this field's unit, whether it came as a percentage or a fraction."""
        if self.unit == "percent" and 0 < rate < self.low:
            return round(rate * 100, 10)
        return round(rate / 100, 12) if self.unit == "fraction" and rate > self.high else rate

    def read(self, cell: object, style: Style) -> float:
        """Any cell of any format, without raising."""
        try:
            if cell is None or isinstance(cell, list | dict):
                return math.nan if cell is None else UNREADABLE
            return self.from_text(
                str(cell), style if isinstance(cell, str) else style._replace(decimal_mark=".")
            )
        except ValueError:
            return UNREADABLE

    @property
    def plain(self) -> bool:
        """Whether a bare number in a cell is its value."""
        return self.kind == "number" and (self.parser is None or self.parser is parse_term)

    @property
    def whole(self) -> bool:
        return self.unit == "count" or self.parser is parse_term

    @cached_property
    def _codes(self) -> dict[str, float]:
        codes = {squeeze(choice): float(code) for code, choice in enumerate(self.choices)}
        for label, choice in self.synonyms.items():
            codes[squeeze(label)] = math.nan if choice is None else codes[squeeze(choice)]
        return codes


def shown(cell: object) -> str:
    """A cell for a message: short, and quoted if it is text."""
    text = "a list or an object" if isinstance(cell, list | dict) else repr(cell).removesuffix(".0")
    return text if len(text) <= 40 else text[:39] + "…"


def parse_term(text: str, style: Style) -> float:
    match = re.fullmatch(r"(.*?)[-\s]*(months?|mo|m|years?|yrs?|)", text.strip().lower(), re.DOTALL)
    assert match
    number, percent = parse_number(match[1], style)
    if percent:
        raise ValueError("is not a term")
    return number * 12 if match[2].startswith("y") else number


def count(name: str, label: str, api: str = "", *aliases: str, **more: Any) -> Field:
    """A count from the credit report."""
    return _bureau(name, label, api, aliases, {"unit": "count", "high": 300, **more})


def dollars(name: str, label: str, api: str = "", *aliases: str, **more: Any) -> Field:
    """A sum from the credit report."""
    return _bureau(name, label, api, aliases, {"unit": "dollars", "high": 1e8, **more})


def percent(name: str, label: str, api: str = "", *aliases: str, **more: Any) -> Field:
    """A share from the credit report. Utilisation can be many times the limit."""
    return _bureau(name, label, api, aliases, {"unit": "percent", "high": 2000, **more})


def months(name: str, label: str, api: str = "", *aliases: str, **more: Any) -> Field:
    """An age from the credit report. With a `companion`, empty means that the event never happened."""
    never = {"empty": NEVER} if "companion" in more else {}
    return _bureau(name, label, api, aliases, {"unit": "months", "high": NEVER, **never, **more})


def month(name: str, label: str, api: str = "", *aliases: str, **more: Any) -> Field:
    """A date, of which the month is kept."""
    span: dict[str, Any] = {"low": 2005 * 12, "high": 2100 * 12, "kept": False, **more}
    return Field(name=name, label=label, api=api, aliases=aliases, kind="month", **span)


def flag(name: str, label: str, **more: Any) -> Field:
    """No or yes, held as 0 or 1."""
    words = dict.fromkeys(("false", "f", "n", "0", "falso", "falsch", "faux"), "no")
    words |= dict.fromkeys(("true", "t", "y", "1", "verdadero", "wahr", "vrai"), "yes")
    synonyms = words | more.pop("synonyms", {})
    return Field(name=name, label=label, kind="category", choices=("no", "yes"), synonyms=synonyms, **more)


def total(name: str, label: str, *aliases: str, **more: Any) -> Field:
    """Dollars that only serve to derive something else."""
    return Field(name=name, label=label, aliases=aliases, unit="dollars", kept=False, **more)


def _bureau(name: str, label: str, api: str, aliases: tuple[str, ...], more: dict[str, Any]) -> Field:
    settings: dict[str, Any] = {"feature": more.get("kept", True), "bureau": True, "codes": True, **more}
    return Field(name=name, label=label, api=api, aliases=aliases, **settings)


_STATES = """AK AL AR AZ CA CO CT DC DE FL GA HI IA ID IL IN KS KY LA MA MD ME MI MN MO MS MT NC ND NE NH NJ
NM NV NY OH OK OR PA RI SC SD TN TX UT VA VT WA WI WV WY AA AE AP GU PR VI"""
STATES = tuple(_STATES.split())
