"""The `limits` option: the greatest share of the account in one grade, term, state or purpose."""

from typing import NamedTuple

import numpy as np

from notepick.errors import InputError, Message
from notepick.loans.columns import Loans
from notepick.money import format_money
from notepick.numeric import Bools, Floats, Ints
from notepick.platforms.fields import Field
from notepick.portfolio.filters import field_value, find_field, unknown_field
from notepick.portfolio.holdings import Held
from notepick.schemas.portfolio import LimitUse, PortfolioOptions
from notepick.scoring.scorer import Scorer


class Group(NamedTuple):
    """The loans with one value of one limited field."""

    field: str  # as the options spell it
    value: str
    name: str  # "the term of 60 months"
    share: float | None  # None for a value that the limit does not name
    base: float  # the money that the share is of
    held: float

    @property
    def title(self) -> str:
        return f"{self.name} ({100 * (self.share or 0):.4g}%)"


class Limits(NamedTuple):
    groups: list[Group]
    of_loan: Ints  # [loan, limited field], indices into `groups`
    spare: Floats  # [group]: the money that it may still take
    unknown: list[tuple[Bools, Message]]  # the loans that a limit cannot place, and why
    warnings: list[Message]

    def use(self, amounts: Floats) -> list[LimitUse]:
        """Show the account against each limit on a value that it holds, before and after an order."""
        bought = np.flatnonzero(amounts)
        weights = amounts[bought].repeat(self.of_loan.shape[1])
        added = np.bincount(self.of_loan[bought].ravel(), weights, len(self.groups))[: len(self.groups)]
        return [
            LimitUse(
                field=group.field,
                value=group.value,
                limit=group.share,
                before=group.held / group.base,
                after=(group.held + more) / group.base,
                amount=round(group.held + more, 2),
            )
            for group, more in zip(self.groups, added.tolist(), strict=True)
            if group.share is not None and group.held + more > 0
        ]


def find_limits(loans: Loans, scorer: Scorer, options: PortfolioOptions, held: Held) -> Limits:
    """Turn shares of the budget, the notes held and the pending bids into what each group may still take.

    Notes that a limit cannot place are left out of its base, or a large account would switch the limit off.
    A pending bid that it cannot place counts against every value, since it may turn out to be any of them.
    """
    of_loan = np.zeros((len(loans), len(options.limits)), np.int64)
    is_bid = np.arange(len(held.amounts)) >= held.notes
    groups: list[Group] = []
    spare: list[float] = []
    unknown: list[tuple[Bools, Message]] = []
    warnings: list[Message] = []
    for index, (name, limit) in enumerate(options.limits.items()):
        field = _limited_field(loans, scorer, name, limit)
        by_value: dict[float, float] = {}
        for label, named_share in limit.items() if isinstance(limit, dict) else ():
            value = field_value(scorer, field, "limit", label)
            by_value[value] = min(named_share, by_value.get(value, 1.0))

        values, held_values = loans[field.name], held.loans[field.name]
        text = f"Its {field.label} is unknown, so your limit cannot place it."
        unknown.append((np.isnan(values), Message("limit_unknown", text)))
        notes, bids = (float(held.amounts[np.isnan(held_values) & rows].sum()) for rows in (~is_bid, is_bid))
        warnings += _unplaced(field, notes, bids, loans.layout.currency)
        base = options.budget + float(held.amounts.sum()) - notes

        present = np.unique(np.concatenate([values, held_values]))
        present = present[~np.isnan(present)]
        if len(loans) and not field.choices:  # any number passes for a term, so a slip would go unseen
            for value in sorted(by_value.keys() - {*present.tolist(), *scorer.bundle.validation.terms}):
                text = f"No listing has a term of {value:g} months, so its limit does nothing."
                warnings.append(Message("limit_unused", text))
        of_loan[:, index] = len(groups) + np.searchsorted(present, values)
        owned = np.bincount(np.searchsorted(present, held_values), held.amounts, len(present) + 1)
        for value, amount in zip(present.tolist(), owned.tolist(), strict=False):
            share = by_value.get(value) if isinstance(limit, dict) else limit
            label = field.choices[int(value)] if field.choices else f"{value:g}"
            shown = f"{field.label} {label.replace('_', ' ')}" if field.choices else f"{label}-month loans"
            groups.append(Group(name, label, shown, share, base, amount))
            spare.append(options.budget if share is None else max(share * base - amount - bids, 0.0))
            if share is not None and amount > share * base + 0.005:
                text = f"You hold {amount / base:.1%} in {shown}, over your limit of {100 * share:.4g}%."
                warnings.append(Message("limit_exceeded", f"{text} Nothing more is bought there."))
    return Limits(groups, of_loan, np.array(spare), unknown, warnings)


def _limited_field(loans: Loans, scorer: Scorer, name: str, limit: float | dict[str, float]) -> Field:
    if (field := find_field(scorer, name)) is None:
        raise unknown_field(loans, "limit", name)
    if not field.choices and field.name != loans.layout.roles["term"]:
        fault = "cannot be used. It needs the term, or a field with labels, such as the grade."
    elif limit == {}:
        fault = "is empty. Give one share for every value, or shares by value."
    else:
        return field
    raise InputError(f"The limit on the {field.label} {fault}", code="invalid_limit")


def _unplaced(field: Field, notes: float, bids: float, currency: str) -> list[Message]:
    warnings = []
    if notes:
        text = (
            f"The {field.label} of {format_money(notes, currency)} of your notes is unknown, so your limit "
            "on it is applied to the rest of the account."
        )
        warnings.append(Message("notes_unplaced", text))
    if bids:
        text = (
            f"The {field.label} of {format_money(bids, currency)} of pending bids is unknown, so they count "
            f"against every {field.label}. To place them, send their listings with the others."
        )
        warnings.append(Message("bids_unplaced", text))
    return warnings
