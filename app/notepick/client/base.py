"""What `Client` and `Notepick` share: the methods that take listings or notes."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from notepick.client.inputs import Frame, Payload, checked, payload_bytes
from notepick.client.results import Account, Portfolio, Scores, Simulated
from notepick.schemas.account import AccountOptions
from notepick.schemas.portfolio import Allocation, PortfolioOptions, SimulateOptions
from notepick.schemas.score import ScoreOptions

ResponseT = TypeVar("ResponseT", bound=BaseModel)


class BaseClient(ABC):
    """Listings and notes may be a DataFrame, the platform's response, or a file: its path, bytes or text.

    Keywords are the fields of the route's options, and failures are `notepick.errors`.
    """

    def score(self, listings: Payload, **options: Any) -> Scores:
        """Score listings: probability of default, expected return and recommend flag. See `ScoreOptions`."""
        return self._score(listings, checked(ScoreOptions, options)).aligned_with(listings)

    def portfolio(
        self, listings: Payload, budget: float | Decimal, *, holdings: Payload | None = None, **options: Any
    ) -> Portfolio:
        """Choose what to buy, and write the order bodies. No order is placed. See `PortfolioOptions`."""
        chosen = checked(PortfolioOptions, {"budget": budget, **options})
        return self._portfolio(listings, holdings, chosen).aligned_with(listings)

    def simulate(
        self,
        listings: Payload,
        allocations: Mapping[str, float] | Iterable[Allocation | Mapping[str, Any]] | Frame,
        **options: Any,
    ) -> Simulated:
        """Simulate amounts by id, or a portfolio's `allocations` or frame. See `SimulateOptions`."""
        if isinstance(allocations, Frame):
            allocations = list(json.loads(payload_bytes(allocations)))
        elif hasattr(allocations, "items"):  # a dict or a Series
            allocations = [{"id": name, "amount": amount} for name, amount in allocations.items()]
        chosen = checked(SimulateOptions, {"allocations": list(allocations), **options})
        return self._simulate(listings, chosen).aligned_with(listings)

    def account(self, holdings: Payload, **options: Any) -> Account:
        """Value the notes that you own, and set their defaults against the forecast. See `AccountOptions`."""
        return self._account(holdings, checked(AccountOptions, options)).aligned_with(holdings)

    def stored_score(self, request_id: str) -> Scores:
        """Fetch earlier scores, with the `request` that they answered."""
        return self._stored(Scores, "score", request_id)

    def stored_portfolio(self, id: str) -> Portfolio:
        """Fetch an earlier portfolio, with the `request` that it answered."""
        return self._stored(Portfolio, "portfolio", id)

    def stored_simulation(self, request_id: str) -> Simulated:
        """Fetch an earlier simulation, with the `request` that it answered."""
        return self._stored(Simulated, "simulation", request_id).model_copy(update={"request_id": request_id})

    def stored_account(self, id: str) -> Account:
        """Fetch an earlier valuation, with the `request` that it answered."""
        return self._stored(Account, "account", id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _score(self, listings: Payload, options: ScoreOptions) -> Scores: ...

    @abstractmethod
    def _portfolio(
        self, listings: Payload, holdings: Payload | None, options: PortfolioOptions
    ) -> Portfolio: ...

    @abstractmethod
    def _simulate(self, listings: Payload, options: SimulateOptions) -> Simulated: ...

    @abstractmethod
    def _account(self, holdings: Payload, options: AccountOptions) -> Account: ...

    @abstractmethod
    def _stored(self, result: type[ResponseT], kind: str, record_id: str) -> ResponseT: ...
