"""Answered requests. Where a query takes an `owner`, it sees only that key's records; None sees all."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Connection, delete, insert, select, true

from notepick.storage.packing import Exchange, pack, unpack
from notepick.storage.tables import records

Kind = Literal["score", "portfolio", "simulation"]


@dataclass(slots=True)
class Record:
    id: str
    kind: Kind
    created_at: datetime
    key_id: str | None
    platform: str
    version: str
    exchange: Exchange


def add(connection: Connection, batch: Sequence[Record]) -> None:
    names = records.c.keys()[:-1]
    rows = [{name: getattr(one, name) for name in names} | {"content": pack(one.exchange)} for one in batch]
    connection.execute(insert(records), rows)


def find(connection: Connection, record_id: str, owner: str | None) -> Record | None:
    row = connection.execute(select(records).where(records.c.id == record_id, _owned(owner))).first()
    return None if row is None else Record(*row[:-1], exchange=unpack(row.content))  # type: ignore[misc]


def recent_ids(connection: Connection, platform: str, owner: str | None, most: int) -> Sequence[str]:
    """Newest first."""
    query = select(records.c.id).where(records.c.platform == platform, _owned(owner))
    return connection.scalars(query.order_by(records.c.created_at.desc()).limit(most)).all()


def delete_older(connection: Connection, than: datetime, most: int) -> int:
    old = select(records.c.id).where(records.c.created_at < than).limit(most)
    return connection.execute(delete(records).where(records.c.id.in_(old))).rowcount


def _owned(owner: str | None) -> ColumnElement[bool]:
    return true() if owner is None else records.c.key_id == owner
