"""The options that name listings' own fields: `filters`, and `limits` on the share in one value."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from notepick.errors import InputError
from notepick.ingest import Holdings, parse_value
from notepick.loans.columns import Loans
from notepick.numeric import Bools, Ints
from notepick.platforms import PLATFORMS
from notepick.platforms.fields import Field
from notepick.portfolio.constraints import NOTE
from notepick.schemas.portfolio import Cell, Condition, PortfolioOptions


def failures(loans: Loans, filters: Mapping[str, Condition]) -> Iterator[tuple[Bools, str]]:
    """Find the loans that each filter rules out, and say why."""
    for name, condition in filters.items():
        field, where = _named_field(loans, "filters", name), f"filters.{name}"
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


def _named_field(loans: Loans, option: str, name: str) -> Field:
    layout = loans.layout
    field = PLATFORMS[layout.platform].field(name)
    if field is None or field.name not in layout.by_name:
        close = get_close_matches(name[:100], layout.by_name, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"{option}: {name[:100]!r} is not a field of {layout.platform} listings.{hint}")
    return field


def _stored_value(field: Field, where: str, cell: Cell) -> float:
    try:
        value = parse_value(field, cell)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if field.format == "term" and 1 < value < 12:
        raise InputError(f"{where}: {cell!r} looks like years. Write a term in months, such as 36.")
    return value


def _numeric(loans: Loans, field: Field, where: str, condition: Condition) -> tuple[Bools, Bools]:
    lowest = -np.inf if condition.min is None else _stored_value(field, where, condition.min)
    highest = np.inf if condition.max is None else _stored_value(field, where, condition.max)
    if lowest > highest:
        order = f" The order is {field.choices[0]} to {field.choices[-1]}." if field.choices else ""
        raise InputError(f"{where}: min {condition.min!r} is past max {condition.max!r}.{order}")

    # Rounded, so that 10.65% read from a spreadsheet's 0.1065 still equals 10.65.
    values = loans[field.name].round(9)
    passes = (values >= np.round(lowest, 9)) & (values <= np.round(highest, 9))
    for cells, wanted in ((condition.among, True), (condition.not_in, False)):
        if cells is not None:
            passes &= np.isin(values, np.round([_stored_value(field, where, c) for c in cells], 9)) == wanted
    return ~np.isnan(values), passes


def _text(loans: Loans, field: Field, where: str, condition: Condition) -> tuple[Bools, Bools]:
    """Compare whole texts, in any letter case."""
    texts = [(text or "").strip().casefold() for text in loans.texts.get(field.name, [None] * len(loans))]
    passes = np.ones(len(texts), dtype=bool)
    for cells, wanted in ((condition.among, True), (condition.not_in, False)):
        if cells is not None:
            if not all(isinstance(cell, str) for cell in cells):
                raise InputError(f"{where}: its values are text, so write them in quotes.")
            listed = {str(cell).strip().casefold() for cell in cells}
            passes &= np.array([(text in listed) == wanted for text in texts], dtype=bool)
    return np.array([text != "" for text in texts], dtype=bool), passes


@dataclass(frozen=True)
class Groups:
    """A group is the loans with one value of one limited field."""

    of_loan: Ints  # [loan, limited field]
    notes: Ints  # [group]: how many more it may take
    names: list[str]  # [group]: "term 60 (30%)"
    unknown: list[tuple[Bools, str]]  # the loans that a limit cannot place, and why
    warnings: list[str]


def limit_groups(loans: Loans, options: PortfolioOptions, holdings: Holdings | None) -> Groups:
    """Turn shares of the budget plus holdings into the notes that each group may still take."""
    of_loan = np.zeros((len(loans), len(options.limits)), dtype=np.int64)
    notes, names, unknown, warnings = list[int](), list[str](), list[tuple[Bools, str]](), list[str]()
    owned = np.zeros(0) if holdings is None else holdings.dollars
    whole = options.budget + owned.sum()
    for index, (name, limit) in enumerate(options.limits.items()):
        field, where = _named_field(loans, "limits", name), f"limits.{name}"
        if not field.choices and field.name != loans.layout.roles["term"]:
            raise InputError(f"{where}: a limit needs a field with labels, such as grade, term or state.")
        if limit == {}:
            raise InputError(f"{where} is empty. Give one share for every value, or shares by value.")
        by_value: dict[float, float] = {}
        for label, share in limit.items() if isinstance(limit, dict) else ():
            value = _stored_value(field, where, label)
            by_value[value] = min(share, by_value.get(value, 1.0))

        values = loans[field.name]
        owned_values = np.zeros(0) if holdings is None else holdings.loans[field.name]
        unknown.append((np.isnan(values), f"Its {name} is unknown, so the limit cannot place it."))
        if unplaced := owned[np.isnan(owned_values)].sum():
            warnings.append(
                f"${unplaced:,.2f} of holdings have no {name}. They count in the total but under no {name} "
                "limit, so the true shares may be higher."
            )
        present = np.unique(np.concatenate([values, owned_values]))
        present = present[~np.isnan(present)]
        if len(loans) and not field.choices:  # any number passes for a term, so a slip would go unseen
            absent = sorted(by_value.keys() - set(present.tolist()))
            warnings += [f"No listing has {name} {value:g}, so its limit does nothing." for value in absent]
        of_loan[:, index] = len(notes) + np.searchsorted(present, values)
        for value in present.tolist():
            share = by_value.get(value, 1.0) if isinstance(limit, dict) else limit
            held = owned[owned_values == value].sum()
            label = field.choices[int(value)] if field.choices else f"{value:g}"
            names.append(f"{name} {label} ({share * 100:.4g}%)")
            notes.append(max(0, int((share * whole - held) / NOTE + 1e-9)))
            if held > share * whole + 0.005:
                warnings.append(
                    f"The limit on {names[-1]} cannot be met: holdings alone are {held / whole:.1%}. "
                    "Nothing more is bought there."
                )
    return Groups(of_loan, np.array(notes, dtype=np.int64), names, unknown, warnings)
