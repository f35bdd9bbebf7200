"""Listings after reading: the valid loans, and what was wrong with the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from notepick.errors import Message
from notepick.loans.columns import Loans
from notepick.schemas.score import RowError


@dataclass(slots=True)
class Listings:
    """Rows are counted from 0 in the input's order; `loans` holds those without an error, in that order."""

    ids: list[str]  # one for every row: its id or, without one, its row number from 1
    loans: Loans
    errors: dict[int, RowError]
    row_warnings: Mapping[int, Sequence[Message]]
    warnings: list[str]  # about the file as a whole
    spelling: Mapping[str, str]  # a column's name as this file's layout spells it, for messages
    unbuyable: dict[int, Message] = field(default_factory=dict)  # valid rows that no order may hold, and why

    @property
    def valid_rows(self) -> list[int]:
        return [row for row in range(len(self.ids)) if row not in self.errors]
