"""A platform as the readers use it, built from its definition."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from notepick.loans.cashflows import Fee
from notepick.loans.columns import Layout, Role
from notepick.numeric import Bools, Floats
from notepick.platforms.fields import Field, name_key

STANDINGS = ("current", "late", "repaid", "defaulted", "cancelled", "outside the credit policy")
CURRENT, LATE, PAID, CHARGED_OFF = range(4)
"""The choices of a loan's or a note's status. Loans of the later ones are left out of a history."""


@dataclass(slots=True)
class Columns:
    """Validated rows, as an array for each field by its name. NaN is unknown."""

    index: Mapping[str, int]
    values: Floats  # [field, row]

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def __getitem__(self, name: str) -> Floats:
        column: Floats = self.values[self.index[name]]
        return column

    def __setitem__(self, name: str, values: Floats | float) -> None:
        self.values[self.index[name]] = values

    def update(self, name: str, values: Floats | Bools | float, where: Bools) -> None:
        np.copyto(self[name], values, where=where)

    def fill_missing(self, name: str, values: Floats | float) -> None:
        self.update(name, values, np.isnan(self[name]))


class Notation(NamedTuple):
    """How a file writes what could be read in two ways. What is None is inferred from the file."""

    decimal_mark: str | None = None
    day_first: bool | None = None
    currency: str = "USD"  # a sum with another currency's sign is an error


class Payments(NamedTuple):
    """What a history says of its loans. Money is per unit funded, dates are months, and NaN is unknown."""

    issued: Floats
    standing: Floats  # an index in STANDINGS
    paid: Floats  # before any charge-off
    interest: Floats  # the part of `paid` that was not principal
    recovered: Floats  # after a charge-off, net of collection fees
    last_paid: Floats
    seen: Floats  # the latest date in the row: the status month is no earlier
    funded: Floats  # the one sum that is not per unit
    outstanding: Floats  # principal still owed
    days_late: Floats


NOTE_ID = "note_id"


class Notes(NamedTuple):
    """What holdings say of each note. Money is the note's own, dates are months, and NaN is unknown."""

    is_book: bool  # whether the rows are a history's, each a whole loan
    standing: Floats  # an index in STANDINGS
    days_late: Floats
    issued: Floats
    age: Floats
    last_paid: Floats
    seen: Floats  # the latest date in the row
    invested: Floats
    outstanding: Floats
    received: Floats
    fees: Floats
    recovered: Floats
    bought: Floats
    price: Floats
    sold: Bools
    sale_date: Floats
    sale_proceeds: Floats
    instalment: Floats  # the whole loan's


class OrderFormat(NamedTuple):
    """An order's body is `{list_key: [{id_key: ..., amount_key: ...}, ...]}`."""

    list_key: str
    id_key: str
    amount_key: str
    max_bids: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Platform:
    name: str
    title: str  # as the platform spells its name
    definition: str | None = None  # the TOML of a platform that a user added
    currency: str = "USD"
    note: float = 25
    whole_loans: bool = False
    max_loan_share: float = 1.0
    fee: Fee
    id_names: tuple[str, ...]  # the API's first
    fields: Sequence[Field]
    roles: Mapping[Role, str]
    ratios: Sequence[tuple[str, str]] = ()
    notation: Notation = Notation()  # noqa: RUF009
    # Fills columns in place, given the month in which each row's response is dated.
    derive: Callable[[Columns, Floats | float], None] | None = None
    api_keys: tuple[str, ...] = ()  # all of a flat listing's keys in the API's order, for quicker decoding
    envelope: str  # the key under which a response holds its listings
    envelope_keys: frozenset[str] = frozenset()  # its other keys, by which an empty response is known
    envelope_date: str | None = None  # the one that dates the response
    envelope_total: str | None = None  # the one that counts the records on all its pages
    nested: tuple[str, ...] = ()  # keys of a listing that hold further fields
    none_on_file: float | None = None  # a credit report's code for "no such record": a count or a sum of 0
    # By the reason's code, a field and the label of it with which a listing cannot be bought.
    unbuyable_if: Mapping[Any, tuple[str, str]] = dataclasses.field(default_factory=dict)
    # By grade, a yearly rate (as a fraction) well above any that the platform has charged for it.
    rate_ceilings: Mapping[str, float] = dataclasses.field(default_factory=dict)
    note_markers: tuple[str, ...] = ()  # names that only a file of owned notes has
    issued_if: tuple[str, ...] = ()  # the history fields that show a row to be an issued loan
    # By history field, what `payments` assumes in a file that lacks it.
    assumptions: Mapping[str, str] = dataclasses.field(default_factory=dict)
    history_fields: Sequence[Field]  # outcomes, which listings ignore
    status: Field | None = None  # one of them
    payments: Callable[[Columns], Payments]
    fingerprint: tuple[str, ...] = ()  # with amount, term and rate, they tell loans apart without ids
    join_keys: Sequence[tuple[str, str]] = ()  # (a listing's column, an outcome's), for files without ids
    charge_off_lag: int
    notes_envelope: str
    note_id_names: tuple[str, ...]  # of the listing that a note is part of
    note_fields: Sequence[Field]  # they come before `fields` of the same spelling
    notes: Callable[[Columns, Mapping[str, str]], Notes]  # given the file's spelling of each field
    order: OrderFormat | None = None
    orders_by_row: bool = False  # its files have no ids, so an order may name a listing by its row

    def order_bodies(self, bids: Sequence[tuple[str, float]]) -> list[dict[str, Any]]:
        """Build the request bodies that buy these (id, amount), each listing once.

        Without an order format, they are a plain list of ids and amounts.
        """
        totals: dict[str, float] = {}
        for id_, amount in bids:
            total = round(float(totals.get(id_, 0) + amount), 2)
            totals[id_] = int(total) if total.is_integer() else total
        if self.order is None:
            return [{"id": id_, "amount": amount} for id_, amount in totals.items()]
        list_key, id_key, amount_key, max_bids = self.order
        rows = [
            {id_key: int(id_) if re.fullmatch("[1-9][0-9]{0,18}", id_) else id_, amount_key: amount}
            for id_, amount in totals.items()
        ]
        size = max_bids or len(rows) or 1
        return [{list_key: rows[start : start + size]} for start in range(0, len(rows), size)]

    def field(self, name: str) -> Field | None:
        """Find a column of `layout`, by any spelling."""
        exact = (field for field in self.fields if field.kept and field.name == name)
        return next(exact, None) or self._columns.get(name_key(name))

    @cached_property
    def _columns(self) -> dict[str, Field]:
        kept = {field.name: field for field in self.fields if field.kept}
        # A field that fills another in a different unit is not the same field.
        return {
            name_key(name): column
            for field in reversed(self.fields)
            for name in field.names
            if (column := kept.get(field.name) or kept.get(field.fills)) and column.unit == field.unit
        }

    @cached_property
    def layout(self) -> Layout:
        rate = next(field for field in self.fields if field.name == self.roles["rate"])
        columns = [field for field in self.fields if field.kept]
        return Layout(
            platform=self.name,
            columns=columns,
            roles=self.roles,
            rate_unit=0.01 if rate.unit == "percent" else 1.0,
            ratios=self.ratios,
            currency=self.currency,
            note=self.note,
            whole_loans=self.whole_loans,
            max_loan_share=self.max_loan_share,
            fee=self.fee,
            definition=self.definition,
            charge_off_lag=self.charge_off_lag,
        )

    @cached_property
    def known_names(self) -> frozenset[str]:
        """The `name_key` of every name that its listings, histories and notes may use."""
        fields = (*self.fields, *self.history_fields, *self.note_fields)
        names = (name for field in fields if not field.derived_from for name in field.names)
        return frozenset(map(name_key, (*self.id_names, *self.note_id_names, *names)))

    @property
    def required(self) -> tuple[str, ...]:
        return self.roles["amount"], self.roles["term"], self.roles["rate"]
