"""Answered requests. Where a query takes an `owner`, it sees only that key's records; None sees all."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import zstandard
from sqlalchemy import ColumnElement, Connection, Row, delete, insert, literal, select, text, true, update

from notepick.loans.columns import Loans
from notepick.schemas.service import Kind
from notepick.storage.packing import MAX_BASE_BYTES, Base, Exchange, decompress, deserialise, serialise
from notepick.storage.tables import LISTED, backlog, records

PRUNED = "pruned"  # the kind of a deleted record whose bytes a newer one still needs

_BASES_PER_STREAM = 8  # a poll may have several pages
_MAX_CACHE_BYTES = 2**25
_SMALL_BYTES = 2**15
_NEGLIGIBLE_BYTES = 200
_INSERT = insert(records)

_Stream = tuple[str | None, Kind, str, bool]


@dataclass(slots=True)
class Record:
    id: str
    kind: Kind
    created_at: datetime
    key_id: str | None
    platform: str
    version: str
    exchange: Exchange
    summary: str | None = None  # JSON, for lists
    loans: Loans | None = None  # the listings as they were read, until the record is stored


class Writer:
    """Stores each record against the most alike of the latest from the same key. For one thread at a time."""

    def __init__(self) -> None:
        self._bases: dict[_Stream, list[Base]] = {}
        self._compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)

    def add(
        self, connection: Connection, batch: Sequence[tuple[Record, frozenset[str]]]
    ) -> list[frozenset[str]]:
        """Insert records, given with their loans' ids. Returns the ids that each one's base lacked."""
        rows, new_ids = [], []
        for record, loan_ids in batch:
            base, content = self._compress(connection, record, loan_ids)
            row = {name: getattr(record, name) for name in _FIELDS}
            rows.append(row | {"summary": record.summary, "base_id": base and base.id, "content": content})
            new_ids.append(loan_ids - base.loan_ids if base else loan_ids)
        connection.execute(_INSERT, rows)
        while sum(len(base.plain) for bases in self._bases.values() for base in bases) > _MAX_CACHE_BYTES:
            del self._bases[next(iter(self._bases))]
        return new_ids

    def forget(self) -> None:
        """Call after a failed transaction, since a base may have been rolled back or pruned."""
        self._bases.clear()

    def _compress(
        self, connection: Connection, record: Record, loan_ids: frozenset[str]
    ) -> tuple[Base | None, bytes]:
        plain, now = serialise(record.exchange), record.created_at
        if len(plain) > MAX_BASE_BYTES:
            return None, self._compressor.compress(plain)
        stream = (record.key_id, record.kind, record.platform, len(plain) < _SMALL_BYTES)
        if (bases := self._bases.pop(stream, None)) is None:  # as for every run of a command
            bases, base = [], _latest(connection, record) if len(plain) >= _SMALL_BYTES else None
        else:
            alike = [
                one for one in bases if 2 * len(one.loan_ids & loan_ids) >= len(one.loan_ids | loan_ids) / 2
            ]
            base = max(reversed(alike), key=lambda one: len(one.loan_ids & loan_ids), default=None)
            bases = [one for one in bases if one is not base]
        if base is None or not base.may_serve(now):
            base, content = None, self._compressor.compress(plain)
            following = Base(record.id, now, plain, loan_ids, 1, now)
        else:
            content = base.compressor.compress(plain)
            # Preparing a dictionary takes five times as long as using one.
            unchanged = len(content) < _NEGLIGIBLE_BYTES and loan_ids == base.loan_ids
            length, began = base.chain_length + 1, base.chain_began
            following = base if unchanged else Base(record.id, now, plain, loan_ids, length, began)
        self._bases[stream] = [*bases, following][-_BASES_PER_STREAM:]
        return base, content


def find(connection: Connection, record_id: str, owner: str | None) -> Record | None:
    query = select(*records.c[_FIELDS]).where(
        records.c.id == record_id, records.c.kind != PRUNED, _owned(owner)
    )
    row = connection.execute(query).first()
    if row is None or not (chain := _chain(connection, record_id)):
        return None
    return Record(**row._mapping, exchange=deserialise(decompress([link.content for link in chain])))


def newest(
    connection: Connection, kind: Kind | None, owner: str | None, before: str | None, limit: int
) -> Sequence[Row[*tuple[Any, ...]]]:
    """List records of one kind, or portfolios and accounts, from the newest or from before a given one."""
    query = select(*records.c[_FIELDS], records.c.summary).where(_owned(owner))
    if kind in (None, "portfolio", "account"):
        query = query.where(text(LISTED))  # word for word, so that the partial index serves
    if kind is not None:
        query = query.where(records.c.kind == kind)
    if before is not None:
        last = connection.scalar(select(records.c.created_at).where(records.c.id == before))
        query = query.where(records.c.created_at < last if last else literal(False))
    return connection.execute(query.order_by(records.c.created_at.desc()).limit(limit)).all()


def bases_in_use(connection: Connection, cutoff: datetime) -> set[str]:
    """Find the records from before `cutoff` whose bytes a newer record needs."""
    newer = records.alias()
    has_dependant = select(1).where(newer.c.base_id == records.c.id, newer.c.created_at >= cutoff).exists()
    links = select(records.c.id, records.c.base_id)
    needed = links.where(records.c.created_at < cutoff, has_dependant).cte(recursive=True)
    needed = needed.union(links.join(needed, records.c.id == needed.c.base_id))
    return set(connection.scalars(select(needed.c.id)))


def delete_older(connection: Connection, cutoff: datetime, keep: Collection[str], limit: int) -> list[str]:
    """Delete the newest records from before `cutoff`, and return their kinds."""
    old = select(records.c.id).where(records.c.created_at < cutoff, records.c.id.not_in(keep))
    newest_first = old.order_by(records.c.created_at.desc(), records.c.id.desc()).limit(limit)
    return list(
        connection.scalars(delete(records).where(records.c.id.in_(newest_first)).returning(records.c.kind))
    )


def hide(connection: Connection, ids: Collection[str]) -> int:
    """Make records unreadable, and leave their bytes for a later pruning to free."""
    visible = update(records).where(records.c.id.in_(ids), records.c.kind != PRUNED)
    return connection.execute(visible.values(kind=PRUNED)).rowcount


def defer(connection: Connection, record_id: str) -> None:
    connection.execute(insert(backlog).values(record_id=record_id))


def deferred(connection: Connection, limit: int) -> Sequence[str]:
    """List the oldest records whose listings are yet to be added to their table."""
    return connection.scalars(select(backlog).order_by(backlog.c.record_id).limit(limit)).all()


def finish(connection: Connection, record_id: str, summary: str | None) -> None:
    connection.execute(delete(backlog).where(backlog.c.record_id == record_id))
    if summary is not None:
        connection.execute(update(records).where(records.c.id == record_id).values(summary=summary))


_FIELDS = ("id", "kind", "created_at", "key_id", "platform", "version")


def _chain(connection: Connection, record_id: str) -> Sequence[Row[*tuple[Any, ...]]]:
    """A record's bases from the first, and then itself, in one query and so from one snapshot."""
    links = records.c["base_id", "created_at", "content"]
    chain = select(*links, literal(0).label("depth")).where(records.c.id == record_id).cte(recursive=True)
    chain = chain.union_all(select(*links, chain.c.depth + 1).join(chain, records.c.id == chain.c.base_id))
    return connection.execute(select(chain).order_by(chain.c.depth.desc())).all()


def _latest(connection: Connection, record: Record) -> Base | None:
    """Load the newest stored record of the same key, kind and platform, if it is a recent one."""
    recent = select(*records.c[_FIELDS]).order_by(records.c.created_at.desc()).limit(100).subquery()
    alike = [recent.c[name] == getattr(record, name) for name in ("key_id", "kind", "platform")]
    found = connection.scalar(select(recent.c.id).where(*alike).order_by(recent.c.created_at.desc()).limit(1))
    if not (chain := _chain(connection, found) if found else None):
        return None
    if zstandard.frame_content_size(chain[-1].content) > MAX_BASE_BYTES:
        return None
    plain = decompress([link.content for link in chain])
    return Base(str(found), chain[-1].created_at, plain, frozenset(), len(chain), chain[0].created_at)


def _owned(owner: str | None) -> ColumnElement[bool]:
    return true() if owner is None else records.c.key_id == owner
