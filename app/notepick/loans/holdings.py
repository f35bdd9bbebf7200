"""The notes that an investor owns or has owned, whatever the platform or the file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from notepick.errors import Message
from notepick.loans.cashflows import instalment
from notepick.loans.columns import Loans
from notepick.numeric import Bools, Floats, Ints
from notepick.schemas.account import Basis, NoteStatus

STATUSES: tuple[NoteStatus, ...] = ("current", "late", "repaid", "defaulted", "sold")
CURRENT, LATE, REPAID, DEFAULTED, SOLD = range(len(STATUSES))

BASES: tuple[Basis, ...] = ("file", "recorded_listing", "grade")
FILE, RECORDED_LISTING, GRADE = range(len(BASES))

DELINQUENCY_BUCKETS = ("1-15", "16-30", "31-120", "over 120")
BUCKET_ENDS = (15, 30, 120)  # in days late
TYPICAL_DAYS_LATE = (8, 23, 75, 135)

ROLL_RATES = (0.25, 0.53, 0.78, 0.93)
"""The chance that a loan in each bucket never pays again, where no history shows it.

LendingClub's 2014 loss estimates by status, 23%, 49%, 72% and 86%, before its 8% of recoveries.
"""


@dataclass(slots=True)
class Holdings:
    """A row for each note. Dates are month numbers, and money is in the platform's currency."""

    ids: list[str]
    rows: Ints  # positions in the input, from 0
    loans: Loans  # its ids are the listings'; NaN wherever the file says nothing, even the rate and term
    as_of: int
    status: Ints  # an index into STATUSES
    days_late: Floats  # 0 unless the status is LATE
    issued: Ints  # `as_of` for a loan that is not yet issued
    bought: Ints  # later than `issued` only for a note from a secondary market
    paid_to: Ints  # a current note's latest due date; any other's last payment, or its sale
    invested: Floats  # the principal when it was bought
    price: Floats  # what was paid for that
    principal: Floats  # unpaid, even if it is charged off
    received: Floats  # the borrower's payments, before fees; NaN if unknown
    fees: Floats  # the service fees on those; NaN if the file does not state them
    proceeds: Floats  # of a sale, or recovered after a charge-off, net of fees; NaN for an unpriced sale
    basis: Ints  # an index into BASES: where the borrower's fields in `loans` come from
    recorded_pd: Floats  # the lifetime default probability forecast at purchase; NaN if none was recorded
    repeated: int = 0  # rows that repeated another row's note, and were left out
    warnings: tuple[Message, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_open(self) -> Bools:
        return np.asarray(self.status <= LATE)

    @property
    def outstanding(self) -> Floats:
        """The principal of the current and late notes, and 0 for the others."""
        return np.where(self.is_open, self.principal, 0.0)

    @property
    def has_terms(self) -> Bools:
        """Whether a note's rate and term are known, without which it has no forecast."""
        return np.asarray(~np.isnan(self.loans.annual_rate + self.loans.role("term")))

    @property
    def term_when_bought(self) -> Ints:
        return np.asarray(np.maximum(self.loans.term_months - (self.bought - self.issued), 1))

    def take(self, rows: Ints | Bools) -> "Holdings":
        values: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {name: a[rows] for name, a in values.items() if isinstance(a, np.ndarray)}
        ids = [self.ids[row] for row in np.arange(len(self))[rows].tolist()]
        return replace(self, ids=ids, loans=self.loans.take(rows), **arrays)

    def held(self) -> "Holdings":
        """Keep the notes that are still outstanding."""
        return self.take(self.outstanding > 0)

    def with_recorded(self, listings: Loans, default_probabilities: Mapping[str, float]) -> "Holdings":
        """Join recorded listings, and the forecasts recorded by loan id, to the notes in those loans.

        A listing with another rate or term is another loan under the same id, and is ignored.
        """
        if not len(listings) and not default_probabilities:
            return self
        ids = pd.Series(self.loans.ids, dtype=object)
        recorded_pd = ids.map(default_probabilities).to_numpy(float, copy=True)
        found = pd.Index(listings.ids, dtype=object).get_indexer(pd.Index(ids))
        rows = np.flatnonzero(found >= 0)
        differs = abs(listings.annual_rate[found[rows]] - self.loans.annual_rate[rows]) > 0.005
        differs |= abs(listings.role("term")[found[rows]] - self.loans.role("term")[rows]) > 0
        recorded_pd[rows[differs]] = np.nan

        rows = rows[~differs & (self.basis[rows] == GRADE)]
        recorded, numbers, basis = listings.take(found[rows]), self.loans.numbers.copy(), self.basis.copy()
        numbers[rows] = np.where(np.isnan(recorded.numbers), numbers[rows], recorded.numbers)
        basis[rows[has_borrower_fields(recorded)]] = RECORDED_LISTING
        texts = dict(self.loans.texts)
        for name, cells in recorded.texts.items():
            column = np.array(texts.get(name) or [None] * len(self), dtype=object)
            column[rows] = cells
            texts[name] = column.tolist()
        loans = replace(self.loans, numbers=numbers, texts=texts)
        return replace(self, loans=loans, basis=basis, recorded_pd=recorded_pd)


def has_borrower_fields(loans: Loans) -> Bools:
    """Tell which loans give a model more than their price, size and purpose."""
    layout = loans.layout
    basic = {name for role, name in layout.roles.items() if role not in ("income", "home")}
    columns = [i for name, i in layout.index.items() if layout.by_name[name].feature and name not in basic]
    return np.asarray(~np.isnan(loans.numbers[:, columns]).all(axis=1))


def instalments_left(annual_rate: Floats, term_months: Floats | Ints, balance: Floats) -> Floats:
    """Count the regular instalments, at least one, that would repay a balance per unit lent."""
    rate = np.maximum(annual_rate / 12, 1e-9)
    interest_share = np.minimum(rate * balance / instalment(12 * rate, term_months), 1 - 1e-15)
    return np.asarray(np.clip(np.rint(-np.log1p(-interest_share) / np.log1p(rate)), 1, term_months))


def delinquency_bucket(days_late: Floats) -> Ints:
    """Find each late loan's index in DELINQUENCY_BUCKETS."""
    return np.searchsorted(BUCKET_ENDS, days_late)
