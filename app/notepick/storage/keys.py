"""Keys, stored as hashes."""

from datetime import datetime

from sqlalchemy import Connection, func, insert, select, update

from notepick.schemas.service import Key
from notepick.storage.tables import keys


def add(connection: Connection, key: Key, sha256: str) -> None:
    connection.execute(insert(keys).values(**key.model_dump(), sha256=sha256))


def by_hash(connection: Connection) -> dict[str, Key]:
    """Every key, oldest first."""
    rows = connection.execute(select(keys).order_by(keys.c.created_at))
    return {
        row.sha256: Key(
            id=row.id, name=row.name, role=row.role, created_at=row.created_at, revoked_at=row.revoked_at
        )
        for row in rows
    }


def revoke(connection: Connection, key_id: str, now: datetime) -> bool:
    """Whether there is such a key."""
    revoked_at = func.coalesce(keys.c.revoked_at, now)
    return (
        connection.execute(update(keys).where(keys.c.id == key_id).values(revoked_at=revoked_at)).rowcount > 0
    )
