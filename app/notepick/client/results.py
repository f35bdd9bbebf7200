"""The API's responses, each able to become a DataFrame that lines up with the caller's own."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, PrivateAttr
from pydantic_core import to_jsonable_python

from notepick.client.inputs import as_frame, with_named_index
from notepick.errors import NotepickError
from notepick.schemas.account import AccountResponse, Note
from notepick.schemas.portfolio import Allocation, PortfolioResponse, SimulateResponse
from notepick.schemas.score import Result, ScoreResponse
from notepick.schemas.service import StoredRequest

if TYPE_CHECKING:
    from pandas import DataFrame, Series


@dataclass
class _Input:
    """The DataFrame that was asked about. Responses compare equal whatever it is."""

    frame: Any = field(default=None, compare=False)


class _Tabular(BaseModel):
    _input: _Input = PrivateAttr(default_factory=_Input)

    def aligned_with(self, payload: object) -> Self:
        """Have `to_frame` use this input's index and ids, if it is a DataFrame or one of its rows."""
        if (frame := as_frame(payload)) is not None:
            self._input = _Input(frame.copy(deep=False))  # which later changes to the caller's do not reach
        return self

    def _table(self, rows: Sequence[BaseModel], schema: type[BaseModel]) -> "DataFrame":
        """Tabulate rows that name their input `row`, or else are one for each input row."""
        from pandas import DataFrame

        table = DataFrame([vars(row) for row in rows], columns=list(schema.model_fields))
        positions = table.pop("row").tolist() if "row" in table else slice(None)
        if self._input.frame is None:
            return table
        source = self._input.frame.iloc[positions]
        if len(source) != len(table):
            raise NotepickError("These results do not line up with the DataFrame.")
        for name in {"id", "loan_id"}.intersection(table):
            table[name] = _callers_ids(table[name], with_named_index(source))
        # pandas refuses to merge on a name that is both a column and the index.
        return table.set_axis(source.index.set_names([None if n in table else n for n in source.index.names]))


class Scores(ScoreResponse, _Tabular):
    request: StoredRequest | None = None  # in a stored record

    def to_frame(self) -> "DataFrame":
        """Return a row for each listing, in the input's order. A failed row has an `error` and no score."""
        frame = self._table(self.results, Result)
        frame["error"] = [result.error and result.error.message for result in self.results]
        # A plain bool column, so that frame[frame.recommend] works when a row has failed.
        frame["recommend"] = frame["recommend"].astype(bool)
        if all(result.reasons is None for result in self.results):
            return frame.drop(columns=["volatility", "default_curve", "reasons"])
        return frame.assign(reasons=[to_jsonable_python(result.reasons) for result in self.results])


class Portfolio(PortfolioResponse, _Tabular):
    request: StoredRequest | None = None

    def to_frame(self) -> "DataFrame":
        """Return a row for each loan to buy."""
        return self._table(self.allocations, Allocation)


class Simulated(SimulateResponse, _Tabular):
    request_id: str = ""
    request: StoredRequest | None = None

    def to_frame(self) -> "DataFrame":
        """Return a row for each loan held."""
        return self._table(self.allocations, Allocation)


class Account(AccountResponse, _Tabular):
    request: StoredRequest | None = None

    def to_frame(self) -> "DataFrame":
        """Return a row for each note, in the input's order."""
        return self._table(self.notes, Note)


def _callers_ids(ids: "Series", source: "DataFrame") -> Any:
    """Find the input column that holds these ids, which a response gives as text, in its own dtype."""
    from pandas import to_numeric

    def holds_ids(column: "Series", rows: slice) -> bool:
        values, texts = column.iloc[rows].reset_index(drop=True), ids.iloc[rows]
        same = to_numeric(values, errors="coerce") == to_numeric(texts, errors="coerce")
        return bool((same.fillna(False) | (values.astype(str).str.strip() == texts) | values.isna()).all())

    for _, column in source.items():
        if holds_ids(column, slice(5)) and column.notna().any() and holds_ids(column, slice(None)):
            return column.array
    return ids
