"""The client of a running server."""

from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from notepick.client.base import BaseClient, ResponseT
from notepick.client.connection import Connection
from notepick.client.inputs import Payload, checked, payload_bytes
from notepick.client.results import Account, Portfolio, Scores, Simulated
from notepick.schemas.account import AccountOptions
from notepick.schemas.platforms import PlatformDetail, PlatformList, PlatformSummary
from notepick.schemas.portfolio import PortfolioOptions, SimulateOptions
from notepick.schemas.score import ScoreOptions
from notepick.schemas.service import (
    DriftOptions,
    DriftReport,
    RecordList,
    RecordListOptions,
    RecordSummary,
    Version,
    VersionDetail,
    VersionList,
)


class Client(BaseClient):
    """A Notepick server, with one method for each route.

    `url` may have a path prefix, and the user and password of a proxy, which are sent beside the `key`.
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

    def models(self) -> list[Version]:
        """List the stored versions, newest first."""
        return self._call(VersionList, "GET", "/v1/models").versions

    def model(self, version: str) -> VersionDetail:
        """Fetch a version with its validation report."""
        return self._call(VersionDetail, "GET", f"/v1/models/{_segment(version)}")

    def drift(self, version: str, listings: int | None = None) -> DriftReport:
        """Compare that many recent listings with the version's training loans."""
        path = f"/v1/models/{_segment(version)}/drift"
        return self._call(
            DriftReport, "GET", path, params=_query(checked(DriftOptions, {"listings": listings}))
        )

    def promote(self, version: str) -> VersionDetail:
        """Make this its platform's active version. Where keys are needed, it takes an admin's."""
        return self._call(VersionDetail, "POST", f"/v1/models/{_segment(version)}/promote")

    def platforms(self) -> list[PlatformSummary]:
        """List the built-in and the added platforms."""
        return self._call(PlatformList, "GET", "/v1/platforms").platforms

    def platform(self, name: str) -> PlatformDetail:
        """Fetch a platform with its definition."""
        return self._call(PlatformDetail, "GET", f"/v1/platforms/{_segment(name)}")

    def add_platform(self, definition: Payload) -> PlatformDetail:
        """Add a platform from its TOML definition: a path, or the text. It takes an admin's key."""
        return self._call(PlatformDetail, "POST", "/v1/platforms", content=payload_bytes(definition))

    def records(self, **options: Any) -> list[RecordSummary]:
        """List the stored portfolios and accounts, newest first. See `RecordListOptions`."""
        query = _query(checked(RecordListOptions, options))
        return self._call(RecordList, "GET", "/v1/records", params=query).records

    def close(self) -> None:
        self._connection.http.close()

    def _score(self, listings: Payload, options: ScoreOptions) -> Scores:
        return self._call(
            Scores, "POST", "/v1/score", content=payload_bytes(listings), params=_query(options)
        )

    def _portfolio(self, listings: Payload, holdings: Payload | None, options: PortfolioOptions) -> Portfolio:
        response = self._upload("/v1/portfolio", options, listings=listings, holdings=holdings)
        return self._connection.read(response, Portfolio)

    def _simulate(self, listings: Payload, options: SimulateOptions) -> Simulated:
        response = self._upload("/v1/simulate", options, listings=listings)
        simulated = self._connection.read(response, Simulated)
        return simulated.model_copy(update={"request_id": response.headers["X-Request-ID"]})

    def _account(self, holdings: Payload, options: AccountOptions) -> Account:
        return self._call(
            Account, "POST", "/v1/account", content=payload_bytes(holdings), params=_query(options)
        )

    def _stored(self, result: type[ResponseT], kind: str, record_id: str) -> ResponseT:
        return self._call(result, "GET", f"/v1/{kind}s/{_segment(record_id)}")

    def _call(self, result: type[ResponseT], method: str, path: str, **request: Any) -> ResponseT:
        return self._connection.read(self._connection.send(method, path, **request), result)

    def _upload(self, path: str, options: BaseModel, **payloads: Payload | None) -> httpx.Response:
        files = {name: payload_bytes(payload) for name, payload in payloads.items() if payload is not None}
        files["options"] = options.model_dump_json(exclude_unset=True).encode()
        return self._connection.send("POST", path, files=files)


def _query(options: BaseModel) -> dict[str, Any]:
    return options.model_dump(exclude_unset=True)


def _segment(name: str) -> str:
    return quote(name, safe="")
