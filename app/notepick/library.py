"""Notepick in the caller's own process, through the services that the server uses."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from pandas import DataFrame
from pydantic import Field

from notepick.bundle.archive import dumps
from notepick.client.base import BaseClient, ResponseT
from notepick.client.inputs import Payload, checked, payload_bytes
from notepick.client.results import Account, Portfolio, Scores, Simulated
from notepick.ingest import UNLIMITED
from notepick.loans.history import History
from notepick.progress import Progress
from notepick.schemas.account import AccountOptions
from notepick.schemas.base import Options
from notepick.schemas.platforms import PlatformDetail, PlatformSummary
from notepick.schemas.portfolio import PortfolioOptions, SimulateOptions
from notepick.schemas.research import Backtest, BacktestOptions, Evaluation
from notepick.schemas.score import ModelName, ScoreOptions
from notepick.schemas.service import (
    DriftOptions,
    DriftReport,
    RecordListOptions,
    RecordSummary,
    Version,
    VersionDetail,
)
from notepick.services import histories, platforms, portfolios, versions
from notepick.services.accounts import value_account
from notepick.services.drift import drift_report
from notepick.services.records import Answer, Caller, fetch_record, list_records, save_records
from notepick.services.scoring import score_payload
from notepick.services.service import Service, open_service
from notepick.settings import read_settings

HistorySource: TypeAlias = DataFrame | str | PathLike[str]
Histories: TypeAlias = HistorySource | Sequence[HistorySource]


class HistoryOptions(Options):
    """How a history is read."""

    platform: str | None = None
    as_of: str | None = None  # the month of the statuses, such as 2016-01; by default inferred


class TrainOptions(HistoryOptions):
    promote: bool = False
    holdout: int | None = Field(default=None, ge=1, le=1200)  # the newest months, to leave out and report on
    seed: int = Field(default=0, ge=0, le=2**31 - 1)


class EvaluateOptions(HistoryOptions):
    version: str | None = None
    against: str | None = None  # like `version`, by default the active one
    model: ModelName = "blend"


class Trained(VersionDetail):
    holdout: Evaluation | None


class Evaluated(Evaluation):
    def to_frame(self) -> DataFrame:
        """Return a row for each version measured."""
        return DataFrame(map(dict, self.versions))


class Backtested(Backtest):
    def to_frame(self) -> DataFrame:
        """Return a row for each strategy and term. The rows without a term are for all terms together."""
        return DataFrame(map(dict, [*self.results, *self.overall])).drop(columns="year")


class Notepick(BaseClient):
    """`Client`'s methods without a server, and `train`, `evaluate` and `backtest`.

    Versions and records are those of the commands: in `home`, or where the NOTEPICK_ settings say.
    Portfolios are always stored, and with `audit_log` every response is.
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

    def train(self, history: Histories, *, outcomes: Histories = (), **options: Any) -> Trained:
        """Train and store a version, which answers by default once it is promoted. See `TrainOptions`.

        With `outcomes`, the history is listings, and those say what became of them.
        """
        from notepick.training.pipeline import train

        chosen, service, progress = checked(TrainOptions, options), self._service, self._progress
        loans, holdout = self._read(history, outcomes, chosen), None
        if chosen.holdout:
            bundle, holdout = histories.train_with_holdout(
                service, loans, chosen.holdout, chosen.seed, progress
            )
        else:
            bundle = train(loans, date.today(), chosen.seed, progress=progress)
        stored = versions.store_version(service.database, dumps(bundle), "trained", chosen.promote)
        return Trained(**dict(stored), holdout=holdout)

    def evaluate(self, history: Histories, *, outcomes: Histories = (), **options: Any) -> Evaluated:
        """Measure a version on newer loans, beside the active one and the grade. See `EvaluateOptions`."""
        chosen = checked(EvaluateOptions, options)
        loans = self._read(history, outcomes, chosen)
        result = histories.evaluate_version(
            self._service, loans, chosen.version, chosen.model, chosen.against
        )
        return Evaluated(**dict(result))

    def backtest(self, history: Histories, *, outcomes: Histories = (), **options: Any) -> Backtested:
        """Work out what each strategy would have earned. See `BacktestOptions` and `HistoryOptions`."""
        reading = checked(
            HistoryOptions, {name: options.pop(name, None) for name in HistoryOptions.model_fields}
        )
        chosen = checked(BacktestOptions, options)
        loans = self._read(history, outcomes, reading)
        return Backtested(
            **dict(histories.backtest_history(self._opened.settings, loans, chosen, self._progress))
        )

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

    def _account(self, holdings: Payload, options: AccountOptions) -> Account:
        return self._result(Account, value_account(self._service, self._table(holdings), options, Caller()))

    def _stored(self, result: type[ResponseT], kind: Any, record_id: str) -> ResponseT:
        return result.model_validate_json(fetch_record(self._service.database, record_id, kind))

    def _table(self, payload: Payload) -> Any:
        """A DataFrame is read as it is, unless it has to be stored."""
        if isinstance(payload, DataFrame) and not self._opened.settings.audit_log:
            return payload
        return payload_bytes(payload)

    def _result(self, result: type[ResponseT], answer: Answer[Any]) -> ResponseT:
        if answer.record:
            save_records(self._opened.database, [answer.record])
        return result.model_validate_json(answer.json)

    def _read(self, history: Histories, outcomes: Histories, options: HistoryOptions) -> History:
        known = self._service.scorers.platforms
        return histories.read_files(
            _sources(history), options.platform, options.as_of, self._progress, known, _sources(outcomes)
        )


def _sources(given: Histories) -> list[Any]:
    sources = [given] if isinstance(given, DataFrame | str | PathLike) else given
    return [source if isinstance(source, DataFrame) else Path(source).expanduser() for source in sources]
