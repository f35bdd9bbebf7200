"""The audit log: each answer with what was asked, to be fetched again by its id."""

import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from msgspec import Raw, Struct
from pydantic import BaseModel

from notepick.errors import NotFoundError
from notepick.schemas.score import ModelRef
from notepick.schemas.service import Key, StoredRequest
from notepick.storage import records
from notepick.storage.database import Database
from notepick.storage.packing import Exchange, pack, unpack
from notepick.storage.records import Kind, Record

_PRUNED_AT_ONCE = 1000


class Caller(Struct, frozen=True, gc=False):
    """Who asks. Without a key it is the machine's own user, who may do anything."""

    request_id: str
    key: Key | None = None

    @property
    def owner(self) -> str | None:
        """The key whose records are all that this caller may read; None if it may read any."""
        return self.key.id if self.key and self.key.role != "admin" else None


def new_request_id() -> str:
    """It begins with the time, so that new records go at the end of the index."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


def make_record(
    kind: Kind,
    caller: Caller,
    model: ModelRef,
    options: BaseModel,
    response: bytes,
    listings: bytes,
    holdings: bytes | None = None,
) -> Record:
    return Record(
        id=caller.request_id,
        kind=kind,
        created_at=datetime.now(UTC),
        key_id=caller.key.id if caller.key else None,
        platform=model.platform,
        version=model.version,
        content=pack(Exchange(options.model_dump_json().encode(), listings, holdings, response)),
    )


def save_records(database: Database, batch: Sequence[Record]) -> None:
    with database.write() as connection:
        records.add(connection, batch)


def fetch_record(
    database: Database, record_id: str, kind: Kind | None = None, owner: str | None = None
) -> bytes:
    """The response as it was sent, in JSON, with one more field: the `request`."""
    with database.read() as connection:
        record = record_id.isprintable() and records.find(connection, record_id, owner)
    if not record or kind not in (None, record["kind"]):
        raise NotFoundError(
            f"There is no {kind or 'record'} {record_id[:80]!r}. "
            "It may have been pruned, made with another key, or made while the audit log was off."
        )
    exchange = unpack(record["content"])
    request = StoredRequest(
        created_at=record["created_at"],
        key=record["key_id"],
        options=msgspec.json.decode(exchange.options),
        **_as_sent("listings", exchange.listings),
        **_as_sent("holdings", exchange.holdings),
    )
    return msgspec.json.encode(
        {
            **msgspec.json.decode(exchange.response, type=dict[str, Raw]),
            "request": {k: v for k, v in request if v is not None or k == "key"},
        }
    )


def prune_records(database: Database, older_than_days: int) -> int:
    """Delete in short transactions, so that requests are stored meanwhile. Returns how many went."""
    cutoff, total = datetime.now(UTC) - timedelta(days=older_than_days), 0
    while True:
        with database.write() as connection:
            total += (deleted := records.delete_older(connection, cutoff, _PRUNED_AT_ONCE))
        if deleted < _PRUNED_AT_ONCE:
            return total
        time.sleep(0.1)  # SQLite's waiting writers look for the lock at least this often


def _as_sent(name: str, payload: bytes | None) -> dict[str, Any]:
    if payload is None:
        return {}
    try:
        return {name: msgspec.json.decode(payload.decode(), type=Raw)}
    except (ValueError, RecursionError):
        return {f"{name}_file": payload}
