"""A payload after reading: its valid loans, and what was wrong with the rest."""

from collections.abc import Mapping
from dataclasses import dataclass

from notepick.loans.columns import Loans
from notepick.schemas.score import RowError


@dataclass(slots=True)
class Listings:
    """Rows are counted from 0 in the input's order; `loans` holds those without an error, in that order."""

    ids: list[str]  # one for every row: its id or, without one, its row number from 1
    loans: Loans
    errors: dict[int, RowError]
    row_warnings: dict[int, list[str]]
    warnings: list[str]  # about the payload as a whole
    spelling: Mapping[str, str]  # a column's name as this payload's layout spells it, for messages

    @property
    def valid_rows(self) -> list[int]:
        return [row for row in range(len(self.ids)) if row not in self.errors]
