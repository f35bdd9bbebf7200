"""The audit log: each answer with what was asked, to be fetched again by its id."""

import logging
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw
from pydantic import BaseModel
from pydantic_core import to_json

from notepick.errors import NotFoundError, UnavailableError
from notepick.schemas.service import Key, StoredRequest
from notepick.storage import records
from notepick.storage.database import Database
from notepick.storage.packing import Exchange
from notepick.storage.records import Kind, Record

ResponseT = TypeVar("ResponseT")

_PRUNED_AT_ONCE = 1000

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Caller:
    """Who asks. Without a key it is the machine's own user, who may do anything."""

    # An id begins with the time, so that new records go at the end of the index.
    request_id: str = field(default_factory=lambda: f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}")
    key: Key | None = None

    @property
    def key_id(self) -> str | None:
        return self.key.id if self.key else None

    @property
    def owner(self) -> str | None:
        """The key whose records are all that this caller may read; None if it may read any."""
        return self.key.id if self.key and self.key.role != "admin" else None


class Answer(Generic[ResponseT]):
    """A response and its JSON. Whoever hands it out first saves `record`, if there is one."""

    def __init__(self, response: ResponseT) -> None:
        self.response, self.json = response, to_json(response)
        self.record: Record | None = None


def make_record(
    kind: Kind,
    caller: Caller,
    options: BaseModel,
    answer: Answer[Any],
    listings: bytes,
    holdings: bytes | None = None,
) -> Record:
    model, now = answer.response.model, datetime.now(UTC)
    exchange = Exchange(to_json(options), listings, holdings, answer.json)
    return Record(caller.request_id, kind, now, caller.key_id, model.platform, model.version, exchange)


def save_records(database: Database, batch: Sequence[Record]) -> Sequence[Record]:
    """Store records in one transaction, and return them once they are on disk."""
    try:
        with database.write() as connection:
            records.add(connection, batch)
    except UnavailableError as error:
        raise UnavailableError(f"The answer is withheld, as it could not be recorded. {error}") from error
    return batch


def fetch_record(
    database: Database, record_id: str, kind: Kind | None = None, owner: str | None = None
) -> bytes:
    """Return the response as it was sent, in JSON, with one more field: the `request`."""
    with database.read() as connection:
        record = record_id.isprintable() and records.find(connection, record_id, owner)
    if not record or kind not in (None, record.kind):
        raise NotFoundError(
            f"There is no {kind or 'record'} {record_id[:80]!r}. "
            "It may have been pruned, made with another key, or made while the audit log was off."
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
    """Delete in short transactions, so that requests are stored meanwhile. Returns how many went."""
    cutoff, total = datetime.now(UTC) - timedelta(days=older_than_days), 0
    while True:
        with database.write() as connection:
            total += (deleted := records.delete_older(connection, cutoff, _PRUNED_AT_ONCE))
        if deleted < _PRUNED_AT_ONCE:
            logger.info("pruned", {"records": total})
            return total
        time.sleep(0.1)  # SQLite's waiting writers look for the lock at least this often


def _as_sent(name: str, payload: bytes | None) -> dict[str, Any]:
    if payload is None:
        return {}
    try:
        return {name: msgspec.json.decode(payload.decode(), type=Raw)}
    except (ValueError, RecursionError):
        return {f"{name}_file": payload}
