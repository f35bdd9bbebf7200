"""The API's replies, each able to become a DataFrame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from notepick.schemas.portfolio import Allocation, PortfolioReply, SimulateReply
from notepick.schemas.score import Result, ScoreReply
from notepick.schemas.service import StoredRequest

if TYPE_CHECKING:
    from pandas import DataFrame


class Scores(ScoreReply):
    request: StoredRequest | None = None  # in a stored record

    def to_frame(self) -> "DataFrame":
        """A row for each listing, in the input's order. A failed row has an `error` and no score."""
        frame = _frame(self.results, Result)
        frame["error"] = [result.error and result.error.message for result in self.results]
        frame["reasons"] = [msgspec.to_builtins(result.reasons) for result in self.results]
        # A plain bool column, so that frame[frame.recommend] works when a row has failed.
        frame["recommend"] = frame["recommend"].astype(bool)
        if all(result.reasons is None for result in self.results):
            frame = frame.drop(columns=["volatility", "default_curve", "reasons"])
        return frame


class Portfolio(PortfolioReply, kw_only=True):
    request: StoredRequest | None = None

    def to_frame(self) -> "DataFrame":
        """A row for each loan to buy."""
        return _frame(self.allocations, Allocation)


class Simulated(SimulateReply, kw_only=True):
    request_id: str = ""
    request: StoredRequest | None = None

    def to_frame(self) -> "DataFrame":
        """A row for each loan held."""
        return _frame(self.allocations, Allocation)


def _frame(rows: Sequence[Struct], kind: type[Struct]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(list(map(msgspec.structs.astuple, rows)), columns=list(kind.__struct_fields__))
