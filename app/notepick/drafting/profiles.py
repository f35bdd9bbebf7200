"""What kind of values each column of a tape holds."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from notepick.ingest.parsing import (
    CURRENCIES_BY_SIGN,
    infer_day_first,
    infer_decimal_mark,
    parse_date,
    parse_number,
)
from notepick.loans.months import month_number
from notepick.platforms.fields import FLAG_SYNONYMS
from notepick.platforms.platform import Notation
from notepick.platforms.protected import words_of

_DATED = r"\b(date|datum|dated|issued|on|at|d|since|from|start|end|utc)\b"
CURRENCY_SIGN = "|".join([*CURRENCIES_BY_SIGN, *" ".join(CURRENCIES_BY_SIGN.values()).split()])
_UNIT = re.compile(
    rf"(?i)^([<>]|{CURRENCY_SIGN})\s*|[-+\s]*(days?|weeks?|months?|mo|m|years?|yrs?|{CURRENCY_SIGN})$"
)
_MOST_LABELS = 60


@dataclass
class Profile:
    name: str
    kind: str  # number, date, flag, category, text, or empty
    text: pd.Series  # the cells as they are
    values: pd.Series  # numbers, or months; the text for other kinds

    @cached_property
    def words(self) -> str:
        return " ".join(words_of(self.name))

    @cached_property
    def labels(self) -> list[str]:
        """The distinct cells, the commonest first."""
        return [str(label) for label in self.text.value_counts().index]

    def named(self, pattern: str) -> bool:
        return re.search(pattern, self.words) is not None

    def share_like(self, pattern: str) -> float:
        """Find the share of the filled cells in which the pattern occurs."""
        counts = self.text.value_counts().head(1000)
        return float(
            np.average([bool(re.search(pattern, cell, re.I)) for cell in counts.index], weights=counts)
        )


def infer_notation(tape: pd.DataFrame) -> Notation:
    cells = [cell[:100] for _, column in tape.head(2000).items() for cell in column.dropna().unique()[:300]]
    bare = ("".join(_UNIT.sub("", cell).split()) for cell in cells)
    numbers = [cell for cell in bare if re.fullmatch(r"[0-9.,]+%?", cell)]
    # A few cells, such as version numbers or codes, may disagree with the rest.
    marks = pd.Series([infer_decimal_mark([cell]) for cell in numbers]).dropna().value_counts(normalize=True)
    mark = marks.index[0] if len(marks) and marks.iloc[0] > 0.9 else None
    return Notation(mark, infer_day_first(cells))


def profile(name: str, text: pd.Series, notation: Notation) -> Profile:
    """Tell a column's kind from its cells, and parse them."""
    distinct, filled = text.dropna().unique().tolist(), int(text.notna().sum())
    found = Profile(name, "empty", text, text)

    def number(cell: str) -> float:
        return parse_number(_UNIT.sub("", cell), notation.decimal_mark)[0]

    def month(cell: str) -> float:
        date = parse_date(cell, notation.day_first, century_pivot=45)
        return month_number(date.year, date.month)

    if not distinct:
        return found
    if {cell.lower() for cell in distinct} <= {*FLAG_SYNONYMS, "yes", "no"}:
        return Profile(name, "flag", text, text)
    numbers = _parsed(text, distinct, number)
    if numbers is None or (found.named(_DATED) and numbers.dropna().between(25_000, 60_000).all()):
        if (months := _parsed(text, distinct, month)) is not None:
            return Profile(name, "date", text, months)
    elif numbers is not None:
        return Profile(name, "number", text, numbers)
    is_category = len(distinct) <= min(_MOST_LABELS, max(filled / 5, 12)) and max(map(len, distinct)) <= 60
    return Profile(name, "category" if is_category else "text", text, text)


def _parsed(text: pd.Series, distinct: list[str], parse: Callable[[str], float]) -> pd.Series | None:
    """Parse a column, unless more than a few of its cells resist."""
    parsed = {}
    for tried, cell in enumerate(distinct, 1):
        with suppress(ValueError):
            parsed[cell] = parse(cell[:100])
        if tried == 50 and len(parsed) < 40:
            return None
    values = text.map(parsed).astype(float)
    return values if values.count() >= 0.99 * text.count() else None
