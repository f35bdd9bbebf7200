"""Notepick in the caller's own process, through the services that the server uses."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from pandas import DataFrame

from notepick.bundle.archive import dumps
from notepick.client.base import BaseClient, ResponseT
from notepick.client.inputs import Payload, checked, payload_bytes, with_named_index
from notepick.client.results import Portfolio, Scores, Simulated
from notepick.errors import InputError
from notepick.ingest import UNLIMITED
from notepick.loans.history import History
from notepick.progress import Progress
from notepick.schemas.platforms import PlatformDetail, PlatformSummary
from notepick.schemas.portfolio import PortfolioOptions, SimulateOptions
from notepick.schemas.research import Backtest, BacktestOptions, Evaluation
from notepick.schemas.score import ModelOptions, ScoreOptions
from notepick.schemas.service import (
    DriftOptions,
    DriftReport,
    RecordListOptions,
    RecordSummary,
    Version,
    VersionDetail,
)
from notepick.services import histories, platforms, portfolios, versions
from notepick.services.drift import drift_report
from notepick.services.records import Answer, Caller, fetch_record, list_records, save_records
from notepick.services.scoring import score_payload
from notepick.services.service import Service, open_service
from notepick.settings import read_settings

HistorySource: TypeAlias = DataFrame | str | PathLike[str]
Histories: TypeAlias = HistorySource | Sequence[HistorySource]


class Notepick(BaseClient):
    """`Client`'s methods without a server, and `train`, `evaluate` and `backtest`.

    Versions and records are those of the commands: in `home`, or where the NOTEPICK_ settings say.
    Portfolios and accounts are always stored, and scores and simulations only with `audit_log`.
    A long job calls `progress` with its step, the work done and the step's total.
    """

    def __init__(
        self,
        home: str | PathLike[str] | None = None,
        *,
        audit_log: bool = False,
        progress: Progress = lambda step, done, total: None,
    ) -> None:
        storage = {} if home is None else {"home": Path(home), "database_url": None}
        settings = read_settings().model_copy(update={"audit_log": audit_log, **storage})
        self._resources, self._progress = ExitStack(), progress
        self._opened = self._resources.enter_context(open_service(settings))
        self._opened.limits = UNLIMITED  # they guard a server's memory from its callers

    def train(
        self,
        history: Histories,
        *,
        promote: bool = False,
        seed: int = 0,
        platform: str | None = None,
        as_of: str | None = None,
    ) -> VersionDetail:
        """Train and store a version. It answers when it is named, and by default once it is promoted."""
        from notepick.training.pipeline import train

        bundle = train(self._read(history, platform, as_of), date.today(), seed, progress=self._progress)
        return versions.store_version(self._service.database, dumps(bundle), "trained", promote)

    def evaluate(self, history: Histories, *, as_of: str | None = None, **options: Any) -> Evaluation:
        """Measure a `version` on newer loans, beside the active one and the platform's grade."""
        chosen = checked(ModelOptions, options)
        loans = self._read(history, chosen.platform, as_of)
        return histories.evaluate_version(self._service, loans, chosen.version, chosen.model)

    def backtest(
        self, history: Histories, *, platform: str | None = None, as_of: str | None = None, **options: Any
    ) -> Backtest:
        """Work out what each strategy would have earned, knowing only the past. See `BacktestOptions`."""
        from notepick.research.backtest.run import backtest

        chosen = checked(BacktestOptions, options)
        return backtest(self._read(history, platform, as_of), chosen, self._progress)

    def models(self) -> list[Version]:
        """List the stored versions, newest first."""
        return versions.list_versions(self._service.database).versions

    def model(self, version: str) -> VersionDetail:
        """Fetch a version with its validation report."""
        return versions.describe_version(self._service.database, version)

    def drift(self, version: str, listings: int | None = None) -> DriftReport:
        """Compare that many recent listings with the version's training loans."""
        return drift_report(self._service, version, checked(DriftOptions, {"listings": listings}))

    def promote(self, version: str) -> VersionDetail:
        """Make this its platform's active version, for the commands and any server on this database too."""
        service = self._service
        return versions.promote_version(service.database, service.scorers.named(version))

    def platforms(self) -> list[PlatformSummary]:
        """List the built-in and the added platforms."""
        return platforms.list_platforms(self._service.database).platforms

    def platform(self, name: str) -> PlatformDetail:
        """Fetch a platform with its definition."""
        return platforms.describe_platform(self._service.database, name)

    def add_platform(self, definition: Payload) -> PlatformDetail:
        """Add a platform from its TOML definition: a path, or the text."""
        return platforms.add_platform(self._service.database, payload_bytes(definition))

    def records(self, **options: Any) -> list[RecordSummary]:
        """List the stored portfolios and accounts, newest first. See `RecordListOptions`."""
        return list_records(self._service.database, checked(RecordListOptions, options)).records

    def close(self) -> None:
        self._resources.close()

    @property
    def _service(self) -> Service:
        """The service, with the promotions made since the last call, here or elsewhere."""
        self._opened.refresh()
        return self._opened

    def _score(self, listings: Payload, options: ScoreOptions) -> Scores:
        return self._result(Scores, score_payload(self._service, self._table(listings), options, Caller()))

    def _portfolio(self, listings: Payload, holdings: Payload | None, options: PortfolioOptions) -> Portfolio:
        held = None if holdings is None else payload_bytes(holdings)
        answer = portfolios.build(self._service, payload_bytes(listings), held, options, Caller())
        return self._result(Portfolio, answer)

    def _simulate(self, listings: Payload, options: SimulateOptions) -> Simulated:
        caller = Caller()
        answer = portfolios.simulate(self._service, self._table(listings), options, caller)
        return self._result(Simulated, answer).model_copy(update={"request_id": caller.request_id})

    def _stored(self, result: type[ResponseT], kind: Any, record_id: str) -> ResponseT:
        return result.model_validate_json(fetch_record(self._service.database, record_id, kind))

    def _table(self, payload: Payload) -> Any:
        """A DataFrame is read as it is, unless it has to be stored."""
        if isinstance(payload, DataFrame) and not self._opened.settings.audit_log:
            return with_named_index(payload)
        return payload_bytes(payload)

    def _result(self, result: type[ResponseT], answer: Answer[Any]) -> ResponseT:
        if answer.record:
            save_records(self._opened.database, [answer.record])
        return result.model_validate_json(answer.json)

    def _read(self, history: Histories, platform: str | None, as_of: str | None) -> History:
        given = [history] if isinstance(history, DataFrame | str | PathLike) else history
        sources = [with_named_index(s) if isinstance(s, DataFrame) else Path(s).expanduser() for s in given]
        if not sources:
            raise InputError("Give at least one history.")
        return histories.read_files(sources, platform, as_of, self._progress, self._service.scorers.platforms)
