"""The `filters` option: conditions on listings' own fields."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

import numpy as np

from notepick.errors import InputError
from notepick.loans.columns import Loans
from notepick.numeric import Bools
from notepick.platforms import PLATFORMS
from notepick.platforms.fields import Field, parse_term
from notepick.schemas.portfolio import Cell, Condition


def failures(loans: Loans, filters: Mapping[str, Condition]) -> Iterator[tuple[Bools, str]]:
    """The loans that each filter rules out, and why."""
    for name, condition in filters.items():
        field, where = named_field(loans, "filters", name), f"filters.{name}"
        bounded = condition.min is not None or condition.max is not None
        if not bounded and condition.among is None and condition.not_in is None:
            raise InputError(f"{where} has no condition. Give min, max, in or not_in.")
        if condition.among == []:
            raise InputError(f"{where}: `in` is empty, so no listing could pass.")
        if bounded and field.kind in ("category", "text"):
            raise InputError(f"{where}: its values have no order, so use in or not_in.")
        known, passes = (_text if field.kind == "text" else _numeric)(loans, field, where, condition)
        yield ~known, f"Its {name} is unknown, so the filter cannot pass it."
        yield ~passes, f"It fails the filter on {name}."


def named_field(loans: Loans, option: str, name: str) -> Field:
    layout = loans.layout
    field = PLATFORMS[layout.platform].field(name)
    if field is None or field.name not in layout.by_name:
        close = get_close_matches(name[:100], layout.by_name, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"{option}: {name[:100]!r} is not a field of {layout.platform} listings.{hint}")
    return field


def stored_value(field: Field, where: str, cell: Cell) -> float:
    try:
        value = field.parse(cell)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if field.parser is parse_term and 1 < value < 12:
        raise InputError(f"{where}: {cell!r} looks like years. Write a term in months, such as 36.")
    return value


def _numeric(loans: Loans, field: Field, where: str, condition: Condition) -> tuple[Bools, Bools]:
    lowest = -np.inf if condition.min is None else stored_value(field, where, condition.min)
    highest = np.inf if condition.max is None else stored_value(field, where, condition.max)
    if lowest > highest:
        order = f" The order is {field.choices[0]} to {field.choices[-1]}." if field.choices else ""
        raise InputError(f"{where}: min {condition.min!r} is past max {condition.max!r}.{order}")

    # Rounded, so that 10.65% read from a spreadsheet's 0.1065 still equals 10.65.
    values = loans[field.name].round(9)
    passes = (values >= np.round(lowest, 9)) & (values <= np.round(highest, 9))
    for cells, wanted in ((condition.among, True), (condition.not_in, False)):
        if cells is not None:
            passes &= np.isin(values, np.round([stored_value(field, where, c) for c in cells], 9)) == wanted
    return ~np.isnan(values), passes


def _text(loans: Loans, field: Field, where: str, condition: Condition) -> tuple[Bools, Bools]:
    """Whole texts are compared, in any letter case."""
    texts = [(text or "").strip().casefold() for text in loans.texts.get(field.name, [None] * len(loans))]
    passes = np.ones(len(texts), dtype=bool)
    for cells, wanted in ((condition.among, True), (condition.not_in, False)):
        if cells is not None:
            if not all(isinstance(cell, str) for cell in cells):
                raise InputError(f"{where}: its values are text, so write them in quotes.")
            listed = {str(cell).strip().casefold() for cell in cells}
            passes &= np.array([(text in listed) == wanted for text in texts], dtype=bool)
    return np.array([text != "" for text in texts], dtype=bool), passes
