"""The API's responses, each able to become a DataFrame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from notepick.schemas.portfolio import Allocation, PortfolioResponse, SimulateResponse
from notepick.schemas.score import Result, ScoreResponse
from notepick.schemas.service import StoredRequest

if TYPE_CHECKING:
    from pandas import DataFrame


class Scores(ScoreResponse):
    request: StoredRequest | None = None  # in a stored record

    def to_frame(self) -> "DataFrame":
        """A row for each listing, in the input's order. A failed row has an `error` and no score."""
        frame = _frame(self.results, Result)
        frame["error"] = [result.error and result.error.message for result in self.results]
        frame["reasons"] = [to_jsonable_python(result.reasons) for result in self.results]
        # A plain bool column, so that frame[frame.recommend] works when a row has failed.
        frame["recommend"] = frame["recommend"].astype(bool)
        if all(result.reasons is None for result in self.results):
            frame = frame.drop(columns=["volatility", "default_curve", "reasons"])
        return frame


class Portfolio(PortfolioResponse):
    request: StoredRequest | None = None

    def to_frame(self) -> "DataFrame":
        """A row for each loan to buy."""
        return _frame(self.allocations, Allocation)


class Simulated(SimulateResponse):
    request_id: str = ""
    request: StoredRequest | None = None

    def to_frame(self) -> "DataFrame":
        """A row for each loan held."""
        return _frame(self.allocations, Allocation)


def _frame(rows: Sequence[BaseModel], kind: type[BaseModel]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame([vars(row) for row in rows], columns=list(kind.model_fields))
