"""What a platform's module declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from notepick.loans.cashflows import Fee
from notepick.loans.columns import Layout, Role
from notepick.numeric import Floats
from notepick.platforms.fields import Field, squeeze
from notepick.platforms.forms import Form, name_key

STANDINGS = ("current", "late", "repaid", "defaulted", "cancelled", "outside the credit policy")
CURRENT, LATE, PAID, CHARGED_OFF = range(4)
"""The choices of a loan's or a note's status. Loans of the later ones are left out of a history."""

Columns = Any
"""A numpy record array with a float for each field, by name. NaN is unknown."""


class Payments(NamedTuple):
    """What a history says of its loans. Money is per dollar funded, dates are months, and NaN is unknown."""

    issued: Floats
    standing: Floats  # a place in STANDINGS
    paid: Floats  # before any charge-off
    interest: Floats  # the part of `paid` that was not principal
    recovered: Floats  # after a charge-off, net of collection fees
    last_paid: Floats
    seen: Floats  # the latest date in the row: the status month is no earlier


class Notes(NamedTuple):
    """What a holdings reply says of each note. Money is in dollars, and NaN is unknown."""

    standing: Floats
    bought: Floats
    outstanding: Floats
    paid: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Platform:
    name: str
    title: str  # as the platform spells its name
    fee: Fee
    id_names: tuple[str, ...]  # the API's first
    fields: Sequence[Field]
    roles: Mapping[Role, str]
    ratios: Sequence[tuple[str, str]] = ()
    derive: Callable[[Columns, float], None] | None = None  # fills columns in place, given the reply's month
    envelope: str  # the key under which a reply holds its listings
    envelope_keys: frozenset[str] = frozenset()  # its other keys, by which an empty reply is known
    envelope_date: str | None = None  # the one that dates the reply
    envelope_total: str | None = None  # the one that counts the records on all its pages
    nested: tuple[str, ...] = ()  # keys of a listing that hold further fields
    history_fields: Sequence[Field]  # outcomes, which listings ignore; the first is the status
    payments: Callable[[Columns], Payments]
    fingerprint: tuple[str, ...] = ()  # with amount, term and rate, they tell loans apart without ids
    notes_envelope: str
    note_id_names: tuple[str, ...]  # of the listing that a note is part of
    note_fields: Sequence[Field]  # they come before `fields` of the same spelling
    notes: Callable[[Columns], Notes]
    order: Callable[[Sequence[tuple[int | str, int]]], list[dict[str, Any]]]

    def order_bodies(self, bids: Sequence[tuple[str, int]]) -> list[dict[str, Any]]:
        """The request bodies that buy these (id, dollars), each listing once."""
        dollars: dict[int | str, int] = {}
        for id_, amount in bids:
            key = int(id_) if id_.isascii() and id_.isdigit() and len(id_) < 20 else id_
            dollars[key] = dollars.get(key, 0) + amount
        return self.order(list(dollars.items())) if dollars else []

    def field(self, name: str) -> Field | None:
        """A column of `layout`, by any spelling."""
        return self._columns.get(name_key(name))

    @cached_property
    def _columns(self) -> dict[str, Field]:
        kept = {field.name: field for field in self.fields if field.kept}
        spellings = ((n, f) for f in reversed(self.fields) for n in (f.name, f.api, *f.aliases) if n)
        # A field that fills another in a different unit is not the same field.
        return {
            squeeze(name): column
            for name, field in spellings
            if (column := kept.get(field.name) or kept.get(field.fills)) and column.unit == field.unit
        }

    @cached_property
    def layout(self) -> Layout:
        rate = next(field for field in self.fields if field.name == self.roles["rate"])
        columns = [field for field in self.fields if field.kept]
        return Layout(self.name, columns, self.roles, 0.01 if rate.unit == "percent" else 1.0, self.ratios)

    @cached_property
    def listing_form(self) -> Form:
        return Form(self.fields, self.id_names, self._required, self.roles["rate"])

    @cached_property
    def history_form(self) -> Form:
        required = (*self._required, self.history_fields[0].name)
        return Form([*self.fields, *self.history_fields], self.id_names, required, self.roles["rate"])

    @cached_property
    def note_form(self) -> Form:
        return Form([*self.note_fields, *self.fields], self.note_id_names, (), self.roles["rate"])

    @property
    def _required(self) -> tuple[str, ...]:
        return self.roles["amount"], self.roles["term"], self.roles["rate"]
