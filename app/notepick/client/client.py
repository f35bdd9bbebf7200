"""One method for each route."""

import json
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Self, Unpack
from urllib.parse import quote

import httpx

from notepick.client.connection import Connection, ResponseT
from notepick.client.options import PathKeywords, PortfolioKeywords, ScoreKeywords
from notepick.client.payloads import Frame, Payload, options_bytes, payload_bytes
from notepick.client.results import Portfolio, Scores, Simulated
from notepick.schemas.portfolio import Allocation
from notepick.schemas.service import DriftReport, Version, VersionDetail, VersionList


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

    def score(self, listings: Payload, **options: Unpack[ScoreKeywords]) -> Scores:
        """Each listing's default probability, expected return and recommend flag."""
        return self._call(
            Scores, "POST", "/v1/score", content=payload_bytes(listings), params=_given(options)
        )

    def portfolio(
        self,
        listings: Payload,
        budget: float | Decimal,
        *,
        holdings: Payload | None = None,
        **options: Unpack[PortfolioKeywords],
    ) -> Portfolio:
        """What to buy with `budget` dollars, and the order bodies. No order is placed."""
        response = self._upload("/v1/portfolio", {"budget": budget, **options}, listings, holdings)
        return self._connection.read(response, Portfolio)

    def simulate(
        self,
        listings: Payload,
        allocations: Mapping[str, float] | Iterable[Allocation | Mapping[str, Any]] | Frame,
        **options: Unpack[PathKeywords],
    ) -> Simulated:
        """What these amounts may earn or lose: dollars by id, or a portfolio's `allocations` or frame."""
        if isinstance(allocations, Frame):
            allocations = list(json.loads(payload_bytes(allocations)))
        elif isinstance(allocations, Mapping):
            allocations = [{"id": name, "amount": dollars} for name, dollars in allocations.items()]
        response = self._upload("/v1/simulate", {"allocations": list(allocations), **options}, listings)
        return self._connection.read(response, Simulated).model_copy(
            update={"request_id": response.headers["X-Request-ID"]}
        )

    def models(self) -> list[Version]:
        """Every stored version, newest first."""
        return self._call(VersionList, "GET", "/v1/models").versions

    def model(self, version: str) -> VersionDetail:
        """A version with its evidence."""
        return self._call(VersionDetail, "GET", f"/v1/models/{_segment(version)}")

    def drift(self, version: str, listings: int | None = None) -> DriftReport:
        """That many recent listings against the version's training loans."""
        path = f"/v1/models/{_segment(version)}/drift"
        return self._call(DriftReport, "GET", path, params=_given({"listings": listings}))

    def promote(self, version: str) -> VersionDetail:
        """Make this its platform's active version. Where keys are needed, it takes an admin's."""
        return self._call(VersionDetail, "POST", f"/v1/models/{_segment(version)}/promote")

    def stored_score(self, request_id: str) -> Scores:
        """An earlier answer, with the `request` that it answered."""
        return self._call(Scores, "GET", f"/v1/scores/{_segment(request_id)}")

    def stored_portfolio(self, id: str) -> Portfolio:
        """An earlier answer, with the `request` that it answered."""
        return self._call(Portfolio, "GET", f"/v1/portfolios/{_segment(id)}")

    def stored_simulation(self, request_id: str) -> Simulated:
        """An earlier answer, with the `request` that it answered."""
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

    def _upload(
        self, path: str, options: Mapping[str, object], listings: Payload, holdings: Payload | None = None
    ) -> httpx.Response:
        files = {"options": options_bytes(_given(options)), "listings": payload_bytes(listings)}
        if holdings is not None:
            files["holdings"] = payload_bytes(holdings)
        return self._connection.send("POST", path, files=files)


def _given(options: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _segment(name: str) -> str:
    return quote(name, safe="")
