"""The audit log: each answer with what was asked, to be fetched again by its id."""

import logging
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct
from pydantic import BaseModel
from pydantic_core import to_json

from notepick.errors import Message, NotFoundError, UnavailableError
from notepick.loans.columns import Loans
from notepick.schemas.service import Key, Kind, RecordList, RecordListOptions, RecordSummary, StoredRequest
from notepick.storage import listings, records
from notepick.storage.database import Database
from notepick.storage.packing import Exchange
from notepick.storage.records import Record

ResponseT = TypeVar("ResponseT")

MAX_NEW_LISTINGS = 2000  # in one transaction; a larger record's listings go through the backlog
UNCONFIRMED = Message(
    "record_unconfirmed",
    "The answer is withheld, as the database has not confirmed its record. It may have it.",
)
_PRUNED_AT_ONCE = 1000

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Caller:
    """Who asks. Without a key it is the machine's own user, who may do anything."""

    # An id is no secret. It begins with the time, so that new records go at the end of the index.
    request_id: str = field(
        default_factory=lambda: f"{time.time_ns() // 1000:014x}{random.getrandbits(72):018x}"
    )
    key: Key | None = None
    gone: bool = False

    @property
    def key_id(self) -> str | None:
        return self.key.id if self.key else None

    @property
    def owner(self) -> str | None:
        """The key whose records are all that this caller may read; None if it may read any."""
        return self.key.id if self.key and self.key.role != "admin" else None

    def checkpoint(self) -> None:
        """Stop long work whose answer nobody is waiting for."""
        if self.gone:
            raise UnavailableError("The caller has gone.", "caller_gone")


class Answer(Generic[ResponseT]):
    """A response and its JSON. Whoever hands it out first saves `record`, if there is one."""

    def __init__(self, response: ResponseT, json: bytes | None = None) -> None:
        self.response, self.json = response, json or to_json(response)
        self.record: Record | None = None


def make_record(
    kind: Kind,
    caller: Caller,
    options: BaseModel,
    answer: Answer[Any],
    listings: bytes | None = None,
    holdings: bytes | None = None,
    loans: Loans | None = None,
) -> Record:
    """Describe an answer for storage, with the files as they came. `loans` are `listings` as read."""
    model, now = answer.response.model, datetime.now(UTC)
    exchange = Exchange(to_json(options), listings, holdings, answer.json)
    return Record(
        caller.request_id, kind, now, caller.key_id, model.platform, model.version, exchange, None, loans
    )


def save_records(database: Database, batch: Sequence[Record]) -> Sequence[Record]:
    """Store records and their new listings in one transaction, and return once they are on disk."""
    with database.record_lock:
        try:
            try:
                _save(database, batch)
            except UnavailableError as error:
                if error.code != "database_conflict":
                    raise
                _save(database, batch)  # a base was pruned meanwhile
        except UnavailableError as error:
            if error.code == "commit_unconfirmed":
                raise UnavailableError(UNCONFIRMED, UNCONFIRMED.code) from error
            raise UnavailableError(
                f"The answer is withheld, as it could not be recorded. {error}", "not_recorded"
            ) from error
    return batch


def _save(database: Database, batch: Sequence[Record]) -> None:
    for record in batch:
        record.summary = summarise(record.kind, record.exchange.response)
    loan_ids = [frozenset(listings.identifiers(one.loans) if one.loans else ()) for one in batch]
    try:
        with database.write() as connection:
            new_ids, rows = (
                database.record_writer.add(connection, list(zip(batch, loan_ids, strict=True))),
                [],
            )
            for record, unseen in zip(batch, new_ids, strict=True):
                if len(unseen) > MAX_NEW_LISTINGS:
                    records.defer(connection, record.id)
                elif record.loans and (unseen or record.kind == "portfolio"):
                    rows += new_listings(record, record.loans, unseen)
            if rows:
                listings.add(connection, rows, {one.loans.layout for one in batch if one.loans})
    except BaseException:
        database.record_writer.forget()
        raise


class _Scored(Struct):
    id: str
    default_probability: float | None = None
    expected_return: float | None = None


class _Figures(Struct):
    """The parts of a stored response that are read again."""

    results: list[_Scored] = []
    allocations: list[_Scored] = []
    options: dict[str, Raw] = {}
    totals: dict[str, Any] = {}
    currency: str = "USD"  # the first release had no other
    invested: float | None = None
    expected_return: float | None = None


def new_listings(record: Record, loans: Loans, unseen: frozenset[str]) -> list[listings.NewRow]:
    """Make the rows of a record's unseen listings, and of those that it bought."""
    figures = msgspec.json.decode(record.exchange.response, type=_Figures)
    forecasts = {
        one.id: (one.default_probability, one.expected_return)
        for one in figures.results + figures.allocations
        if one.default_probability is not None and one.expected_return is not None
    }
    wanted = unseen.union(forecasts) if record.kind == "portfolio" else unseen
    return list(listings.new_rows(record, loans, wanted, forecasts))


def summarise(kind: Kind, response: bytes) -> str | None:
    """Return, as JSON, the figures by which a portfolio or an account is known in a list."""
    if kind not in ("portfolio", "account"):
        return None
    figures = msgspec.json.decode(response, type=_Figures)
    summary = {name: figures.totals.get(name) for name in ("notes", "outstanding", "value")}
    if kind == "portfolio":
        summary = {name: figures.options[name] for name in ("budget", "objective")}
        summary |= {"loans": len(figures.allocations), "invested": figures.invested}
        summary["expected_return"] = figures.expected_return
    return msgspec.json.encode(summary | {"currency": figures.currency}).decode()


def list_records(database: Database, options: RecordListOptions, owner: str | None = None) -> RecordList:
    """List the newest stored answers, by default the portfolios and accounts."""
    with database.read() as connection:
        rows = records.newest(connection, options.kind, owner, options.before, options.limit)
    found = [
        {**row._mapping, "key": row.key_id, "summary": msgspec.json.decode(row.summary or "{}")}
        for row in rows
    ]
    return RecordList(records=[RecordSummary(**fields) for fields in found])


def fetch_record(
    database: Database, record_id: str, kind: Kind | None = None, owner: str | None = None
) -> bytes:
    """Return the response as it was sent, in JSON, with one more field: the `request`."""
    with database.read() as connection:
        record = record_id.isprintable() and records.find(connection, record_id, owner)
    if not record or kind not in (None, record.kind):
        raise NotFoundError(
            f"There is no {kind or 'record'} {record_id[:80]!r}. "
            "It may have been pruned, made with another key, or made while the audit log was off.",
            "unknown_record",
        )
    exchange = record.exchange
    request = StoredRequest(
        created_at=record.created_at,
        key=record.key_id,
        options=msgspec.json.decode(exchange.options),
        **_as_sent("listings", exchange.listings),
        **_as_sent("holdings", exchange.holdings),
    )
    response = msgspec.json.decode(exchange.response, type=dict[str, Raw])
    given = {name: value for name, value in request if value is not None or name == "key"}
    return msgspec.json.encode({**response, "request": given})


def prune_records(database: Database, older_than_days: int) -> int:
    """Delete old records and listings, even on a full disk. Returns how many records went."""
    cutoff, total = datetime.now(UTC) - timedelta(days=older_than_days), 0
    if database.file:
        database.file.spend_reserve()
    with database.read() as connection:
        in_use = records.bases_in_use(connection, cutoff)
    while True:  # in short transactions, so that requests are stored meanwhile
        try:
            with database.write() as connection:
                kinds = records.delete_older(connection, cutoff, in_use, _PRUNED_AT_ONCE)
                deleted = len(kinds) + listings.delete_older(connection, cutoff, _PRUNED_AT_ONCE)
                hidden = 0 if deleted else records.hide(connection, in_use)
        except UnavailableError as error:
            with database.read() as connection:
                known, in_use = in_use, records.bases_in_use(connection, cutoff)
            if error.code != "database_conflict" or in_use == known:
                raise
            continue  # a new record has taken one of the old as its base
        total += hidden + sum(kind != records.PRUNED for kind in kinds)
        if not deleted:
            break
        time.sleep(0.02)  # for another process's turn
    if database.file:
        database.file.keep_reserve()
    logger.info("pruned", {"records": total})
    return total


def _as_sent(name: str, payload: bytes | None) -> dict[str, Any]:
    if payload is None:
        return {}
    try:
        return {name: msgspec.json.decode(payload.decode(), type=Raw)}
    except (ValueError, RecursionError):
        return {f"{name}_file": payload}
