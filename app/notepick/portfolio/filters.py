"""The `filters` option: conditions on listings' own fields."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches

import numpy as np

from notepick.errors import InputError, Message
from notepick.ingest import parse_value
from notepick.loans.columns import Loans
from notepick.numeric import Bools, Floats
from notepick.platforms.fields import Field, name_key
from notepick.portfolio.holdings import listing_key
from notepick.schemas.portfolio import Cell, Condition
from notepick.scoring.scorer import Scorer

LARGEST_FRACTION = 2  # a bare number above this, for a field held as a fraction, was meant as a percentage

Exclusions = Iterator[tuple[Bools, Message]]
"""Sets of loans that cannot be bought, each with its reason. A loan gets the first that applies."""


def find_field(scorer: Scorer, name: str) -> Field | None:
    """Find a column by any of its spellings, or by a role such as `term`, `grade` or `state`."""
    platform, roles = scorer.platform, {str(role): column for role, column in scorer.platform.roles.items()}
    return platform.field(name) or platform.field(roles.get(name.lower(), ""))


def unknown_field(loans: Loans, option: str, name: str) -> InputError:
    close = get_close_matches(name[:100], loans.layout.by_name, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return InputError(
        f"The {option} on {name[:100]!r} names no field of these listings.{hint}", code="unknown_field"
    )


def field_value(scorer: Scorer, field: Field, option: str, cell: Cell) -> float:
    """Parse a user's value, such as "b1" or "60 months", to the number that `Loans` holds."""
    subject = f"The {option} on the {field.label}"
    try:
        value = parse_value(field, cell)
    except InputError as error:
        raise InputError(f"{subject} cannot be used. {error}", code=f"invalid_{option}") from None
    if field.format == "term" and 1 < value < 12 <= min(scorer.bundle.validation.terms):
        raise InputError(
            f"{subject} has {cell!r}, which looks like years. Write a term in months, such as 36.",
            code=f"invalid_{option}",
        )
    return value


def failures(
    loans: Loans, scorer: Scorer, filters: Mapping[str, Condition], warnings: list[Message]
) -> Exclusions:
    """Find the loans that each filter rules out, and say why."""
    for name, condition in filters.items():
        field = find_field(scorer, name)
        label = field.label if field else name[:100]
        if condition.min is None and condition.max is None and condition.among is condition.not_in is None:
            raise _invalid(label, "has no condition. Give min, max, in or not_in.")
        if condition.among == []:
            raise _invalid(label, "has an empty list of values, so no listing could pass.")
        if field is None:
            known, passes = _undeclared(loans, scorer, name, condition, warnings)
        elif field.kind == "text":
            known, passes = _compare_texts(loans.texts.get(field.name, [None] * len(loans)), label, condition)
        else:
            known, passes = _declared(loans, scorer, field, condition)
        yield ~known, Message("filter_unknown", f"Its {label} is unknown, so it cannot pass your filter.")
        yield ~passes, Message("filtered_out", f"It fails your filter on the {label}.")


def _declared(loans: Loans, scorer: Scorer, field: Field, condition: Condition) -> tuple[Bools, Bools]:
    if field.kind == "category" and (condition.min is not None or condition.max is not None):
        raise _invalid(field.label, "has min or max, but its values have no order. Use in or not_in.")

    def parse(cell: Cell) -> float:
        value = field_value(scorer, field, "filter", cell)
        if field.kind != "number" or value == 0:
            return value
        hint = f' For {value:g}%, write {value / 100:g} or "{value:g}%".' if field.unit == "fraction" else ""
        if not field.low <= value <= field.high:
            span = f"{field.low:,.12g} to {field.high:,.12g}"
            raise InputError(
                f"The filter on the {field.label} has {cell!r}, but its values run from {span}.{hint}",
                code="filter_out_of_range",
            )
        if hint and value > LARGEST_FRACTION and "%" not in str(cell):
            raise InputError(
                f"The filter on the {field.label} has {cell!r}, which would be {value:.0%}.{hint}",
                code="filter_out_of_range",
            )
        return value

    order = f" The order is {field.choices[0]} to {field.choices[-1]}." if field.choices else ""
    return _compare_numbers(loans[field.name], parse, field.label, condition, order)


def _undeclared(
    loans: Loans, scorer: Scorer, name: str, condition: Condition, warnings: list[Message]
) -> tuple[Bools, Bools]:
    """Compare the id, or a field that only the listings themselves describe, as numbers or else as text."""
    is_id = name_key(name) in {"id", *map(name_key, scorer.platform.id_names)}
    if not is_id and name not in loans.texts and len(loans):
        raise unknown_field(loans, "filter", name)
    cells, label = loans.ids if is_id else loans.texts.get(name, []), name[:100]
    bounded = condition.min is not None or condition.max is not None
    if is_id and not bounded:
        return _compare_texts(cells, label, condition, lambda cell: listing_key(str(cell).strip()))
    listed = [*(condition.among or ()), *(condition.not_in or ())]
    if not bounded and any(math.isnan(_number(cell)) for cell in listed):
        return _compare_texts(cells, label, condition, _text_key)
    values = np.array([_number(cell) for cell in cells])
    are_fractions = not (np.abs(values) > 1).any() and (np.nan_to_num(values) % 1 > 0).any()

    def parse(cell: Cell) -> float:
        if math.isnan(value := _number(cell)):
            raise _invalid(
                label, f"has {cell!r:.40}, where it needs a plain number in the listings' own unit."
            )
        if are_fractions and value > LARGEST_FRACTION:  # only a warning, since the field's unit is unknown
            text = f"The filter on the {label} has {cell!r}, but these listings give it as a fraction."
            warnings.append(Message("filter_unit", f"{text} For {value:g}%, write {value / 100:g}."))
        return value

    return _compare_numbers(values, parse, label, condition)


def _compare_numbers(
    values: Floats, parse: Callable[[Cell], float], label: str, condition: Condition, order: str = ""
) -> tuple[Bools, Bools]:
    lowest = -np.inf if condition.min is None else parse(condition.min)
    highest = np.inf if condition.max is None else parse(condition.max)
    if lowest > highest:
        raise _invalid(label, f"has its min, {condition.min!r}, past its max, {condition.max!r}.{order}")
    # Rounded, so that 10.65% read from a spreadsheet's 0.1065 still equals 10.65.
    values = values.round(9)
    passes = (values >= np.round(lowest, 9)) & (values <= np.round(highest, 9))
    for cells, wanted in ((condition.among, True), (condition.not_in, False)):
        if cells is not None:
            passes &= np.isin(values, np.round([parse(cell) for cell in cells], 9)) == wanted
    return ~np.isnan(values), passes


def _compare_texts(
    cells: Sequence[str | None], label: str, condition: Condition, key: Callable[[Cell], str] | None = None
) -> tuple[Bools, Bools]:
    """Compare whole texts. Without a `key` they must be given as text, and match in any letter case."""
    if condition.min is not None or condition.max is not None:
        raise _invalid(label, "has min or max, but its values have no order. Use in or not_in.")
    if key is None and not all(
        isinstance(cell, str) for cell in [*(condition.among or ()), *(condition.not_in or ())]
    ):
        raise _invalid(label, "compares text, so write its values in quotes.")
    key = key or _text_key
    texts = [key(cell or "") for cell in cells]
    passes = np.ones(len(texts), dtype=bool)
    for listed, wanted in ((condition.among, True), (condition.not_in, False)):
        if listed is not None:
            keys = set(map(key, listed))
            passes &= np.array([(text in keys) == wanted for text in texts], dtype=bool)
    return np.array([text != "" for text in texts], dtype=bool), passes


def _text_key(cell: Cell) -> str:
    return str(cell).strip().casefold()


def _number(cell: Cell | None) -> float:
    try:
        return float(str(cell))
    except ValueError:
        return math.nan


def _invalid(label: str, fault: str) -> InputError:
    return InputError(f"The filter on the {label} {fault}", code="invalid_filter")
