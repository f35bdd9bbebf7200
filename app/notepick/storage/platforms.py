"""The definitions of the platforms that users added."""

from datetime import UTC, datetime

from sqlalchemy import Connection, delete, insert, select

from notepick.storage.tables import platforms


def definitions(connection: Connection) -> dict[str, str]:
    """Return each platform's TOML, by name."""
    rows = connection.execute(select(platforms.c.name, platforms.c.definition).order_by(platforms.c.name))
    return {row.name: row.definition for row in rows}


def put(connection: Connection, name: str, definition: str) -> None:
    """Store a definition, in place of any earlier one of its name."""
    connection.execute(delete(platforms).where(platforms.c.name == name))
    connection.execute(
        insert(platforms).values(name=name, definition=definition, updated_at=datetime.now(UTC))
    )
