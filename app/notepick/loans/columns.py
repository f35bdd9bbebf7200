"""Loans as columns: what every numeric package takes, whatever the platform or the file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from notepick.loans.cashflows import Fee
from notepick.numeric import Bools, Floats, Ints

NEVER = 999.0
"""A "months since" value when the event never happened. NaN means that nothing is known."""

Unit = Literal["", "money", "percent", "fraction", "count", "months", "years", "points"]

Role = Literal[
    "amount",  # asked for
    "term",  # months
    "rate",  # the borrower's yearly rate, in the platform's unit
    "grade",  # the platform's coarse rating
    "sub_grade",  # its finest rating; the same column as `grade` where there is only one
    "income",  # the applicants' income, over any period
    "purpose",
    "state",
    "zip",  # the first three digits, as a number; only some platforms give it
    "home",
    "listed",  # the month of listing, or of issue in a history
    "available",  # the amount still on offer: 0 when it cannot be bought, NaN when not stated
    "platform_return",  # the platform's own record of net yearly returns on such loans, in the rate's unit
]


@dataclass(frozen=True, kw_only=True)
class Column:
    """One listing-time fact.

    A category holds the index of its label in `choices`, a rank likewise with the labels in order,
    and a month its `month_number`.
    """

    name: str
    label: str  # an investor's words for it, in lower case: "debt-to-income ratio"
    kind: Literal["number", "category", "rank", "month", "text"] = "number"
    unit: Unit = ""
    choices: tuple[str, ...] = ()
    feature: bool = False  # the allow-list: no model sees a column without this
    bureau: bool = False  # from the credit report
    risk: Literal["rises", "falls"] | None = None  # as the value rises; no model may say otherwise
    riskiest: str | None = None  # the label of a category that no model may prefer to another
    protected: tuple[str, ...] = ()  # labels that reveal a protected trait; models treat them as missing


@dataclass(frozen=True, eq=False)
class Layout:
    """A platform's columns, and the part that some of them play."""

    platform: str
    columns: Sequence[Column]
    roles: Mapping[Role, str]
    rate_unit: float  # what one unit of the rate column is as a fraction
    ratios: Sequence[tuple[str, str]] = ()  # (numerator, denominator) pairs that make good features
    currency: str = "USD"
    note: float = 25  # the smallest purchase, and its step
    whole_loans: bool = False  # a loan is bought whole or not at all
    max_loan_share: float = 1.0  # of a loan's amount, that one investor may buy
    fee: Fee = Fee()  # noqa: RUF009
    definition: str | None = None  # the TOML of a platform that a user added
    charge_off_lag: int = 5  # months from a loan's last payment until it shows as defaulted

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def index(self) -> dict[str, int]:
        """Each column's place in `Loans.numbers`. Text has none."""
        names = (column.name for column in self.columns if column.kind != "text")
        return {name: place for place, name in enumerate(names)}

    def column(self, role: Role) -> Column:
        return self.by_name[self.roles[role]]


@dataclass(slots=True)
class Loans:
    """Valid loans: each has an amount, a term and a rate. Anything else may be unknown."""

    layout: Layout
    ids: Sequence[str | None]
    numbers: Floats  # [loan, layout.index], C order, in the platform's units; NaN is unknown
    texts: Mapping[str, Sequence[str | None]]  # a column that is absent may be left out

    @classmethod
    def joined(cls, parts: Sequence["Loans"]) -> "Loans":
        """All are of one platform."""
        if len(parts) == 1:
            return parts[0]
        texts = {
            name: [cell for part in parts for cell in part.texts.get(name) or [None] * len(part)]
            for name in {name for part in parts for name in part.texts}
        }
        ids = [name for part in parts for name in part.ids]
        return cls(parts[0].layout, ids, np.concatenate([part.numbers for part in parts]), texts)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> Floats:
        return self.numbers[:, self.layout.index[name]]

    def role(self, role: Role) -> Floats:
        name = self.layout.roles.get(role)
        return np.full(len(self), np.nan) if name is None else self[name]

    @property
    def term_months(self) -> Ints:
        return self.role("term").astype(np.int64)

    @property
    def annual_rate(self) -> Floats:
        """The borrower's nominal rate, as a fraction."""
        return self.role("rate") * self.layout.rate_unit

    def labels(self, name: str) -> list[str | None]:
        choices = self.layout.by_name[name].choices
        return [choices[int(code)] if code == code else None for code in self[name].tolist()]

    def take(self, rows: Ints | Bools) -> "Loans":
        places = np.arange(len(self))[rows].tolist()
        texts = {name: [cells[row] for row in places] for name, cells in self.texts.items()}
        return Loans(self.layout, [self.ids[row] for row in places], self.numbers[rows], texts)

    def with_terms(self, term_months: Ints | Floats) -> "Loans":
        """The same loans, had they these terms."""
        if np.array_equal(term_months, self.role("term")):
            return self
        changed = self.without(())
        changed.role("term")[:] = term_months
        return changed

    def without(self, names: Iterable[str]) -> "Loans":
        """The same loans, had the payload lacked these columns."""
        gone = set(names)
        numbers = self.numbers.copy()
        numbers[:, [place for name, place in self.layout.index.items() if name in gone]] = np.nan
        return replace(self, numbers=numbers, texts={k: v for k, v in self.texts.items() if k not in gone})
