"""One method for each route."""

import json
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Self
from urllib.parse import quote

import httpx

from notepick.client.connection import Connection, ResponseT
from notepick.client.inputs import Frame, Payload, checked, payload_bytes
from notepick.client.results import Portfolio, Scores, Simulated
from notepick.schemas.portfolio import Allocation, PortfolioOptions, SimulateOptions
from notepick.schemas.score import ScoreOptions
from notepick.schemas.service import DriftOptions, DriftReport, Version, VersionDetail, VersionList


class Client:
    """A Notepick server. Failures are `notepick.errors`.

    Listings and holdings may be the platform's payload, a DataFrame, or a file: its path, bytes or text.
    When a busy server says to retry, a call does so for up to `max_wait_seconds`.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        key: str | None = None,
        *,
        timeout_seconds: float = 120,
        max_wait_seconds: float = 30,
    ) -> None:
        self._connection = Connection(url, key, timeout_seconds, max_wait_seconds)

    def score(self, listings: Payload, **options: Any) -> Scores:
        """Score listings: probability of default, expected return and recommend flag. See `ScoreOptions`."""
        query = checked(ScoreOptions, options)
        return self._call(Scores, "POST", "/v1/score", content=payload_bytes(listings), params=query)

    def portfolio(
        self, listings: Payload, budget: float | Decimal, *, holdings: Payload | None = None, **options: Any
    ) -> Portfolio:
        """Choose what to buy, and write the order bodies. No order is placed. See `PortfolioOptions`."""
        chosen = checked(PortfolioOptions, {"budget": budget, **options})
        response = self._upload("/v1/portfolio", chosen, listings=listings, holdings=holdings)
        return self._connection.read(response, Portfolio)

    def simulate(
        self,
        listings: Payload,
        allocations: Mapping[str, float] | Iterable[Allocation | Mapping[str, Any]] | Frame,
        **options: Any,
    ) -> Simulated:
        """Simulate amounts by id, or a portfolio's `allocations` or frame. See `SimulateOptions`."""
        if isinstance(allocations, Frame):
            allocations = list(json.loads(payload_bytes(allocations)))
        elif isinstance(allocations, Mapping):
            allocations = [{"id": name, "amount": amount} for name, amount in allocations.items()]
        chosen = checked(SimulateOptions, {"allocations": list(allocations), **options})
        response = self._upload("/v1/simulate", chosen, listings=listings)
        simulated = self._connection.read(response, Simulated)
        return simulated.model_copy(update={"request_id": response.headers["X-Request-ID"]})

    def models(self) -> list[Version]:
        """List the stored versions, newest first."""
        return self._call(VersionList, "GET", "/v1/models").versions

    def model(self, version: str) -> VersionDetail:
        """Fetch a version with its validation report."""
        return self._call(VersionDetail, "GET", f"/v1/models/{_segment(version)}")

    def drift(self, version: str, listings: int | None = None) -> DriftReport:
        """Compare that many recent listings with the version's training loans."""
        path = f"/v1/models/{_segment(version)}/drift"
        return self._call(DriftReport, "GET", path, params=checked(DriftOptions, {"listings": listings}))

    def promote(self, version: str) -> VersionDetail:
        """Make this its platform's active version. Where keys are needed, it takes an admin's."""
        return self._call(VersionDetail, "POST", f"/v1/models/{_segment(version)}/promote")

    def stored_score(self, request_id: str) -> Scores:
        """Fetch an earlier response, with the `request` that it answered."""
        return self._call(Scores, "GET", f"/v1/scores/{_segment(request_id)}")

    def stored_portfolio(self, id: str) -> Portfolio:
        """Fetch an earlier response, with the `request` that it answered."""
        return self._call(Portfolio, "GET", f"/v1/portfolios/{_segment(id)}")

    def stored_simulation(self, request_id: str) -> Simulated:
        """Fetch an earlier response, with the `request` that it answered."""
        simulated = self._call(Simulated, "GET", f"/v1/simulations/{_segment(request_id)}")
        return simulated.model_copy(update={"request_id": request_id})

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, kind: type[ResponseT], method: str, path: str, **request: Any) -> ResponseT:
        return self._connection.read(self._connection.send(method, path, **request), kind)

    def _upload(self, path: str, options: Mapping[str, object], **payloads: Payload | None) -> httpx.Response:
        files = {name: payload_bytes(payload) for name, payload in payloads.items() if payload is not None}
        return self._connection.send("POST", path, files=files | {"options": json.dumps(options).encode()})


def _segment(name: str) -> str:
    return quote(name, safe="")
