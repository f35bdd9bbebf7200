"""Answered requests. Where a query takes an `owner`, it sees only that key's records; None sees all."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, TypedDict, cast

from sqlalchemy import ColumnElement, Connection, delete, insert, select, true

from notepick.storage.tables import records

Kind = Literal["score", "portfolio", "simulation"]


class Record(TypedDict):
    id: str
    kind: Kind
    created_at: datetime
    key_id: str | None
    platform: str
    version: str
    content: bytes  # see `packing`


def add(connection: Connection, batch: Sequence[Record]) -> None:
    connection.execute(insert(records), batch)


def find(connection: Connection, record_id: str, owner: str | None) -> Record | None:
    row = connection.execute(select(records).where(records.c.id == record_id, _owned(owner))).first()
    return None if row is None else cast(Record, row._asdict())


def recent_ids(connection: Connection, platform: str, owner: str | None, most: int) -> Sequence[str]:
    """Newest first."""
    query = select(records.c.id).where(records.c.platform == platform, _owned(owner))
    return connection.scalars(query.order_by(records.c.created_at.desc()).limit(most)).all()


def delete_older(connection: Connection, than: datetime, most: int) -> int:
    old = select(records.c.id).where(records.c.created_at < than).limit(most)
    return connection.execute(delete(records).where(records.c.id.in_(old))).rowcount


def _owned(owner: str | None) -> ColumnElement[bool]:
    return true() if owner is None else records.c.key_id == owner
