"""Bringing a database up to this release's tables."""

from sqlalchemy import Connection, inspect, text

from notepick.errors import UnavailableError
from notepick.storage.database import Database
from notepick.storage.shipped import shipped_folder


def migrate(database: Database) -> None:
    """Safe for any number of processes at once: one migrates, and the rest find nothing to do."""
    folder = shipped_folder("migrations")
    # A migration's file name begins with its revision, so a usual start need not import Alembic.
    known = sorted(path.name.partition("_")[0] for path in folder.glob("versions/*.py"))
    with database.read() as connection:
        current = _revision(connection)
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise UnavailableError(
            f"The database is at revision {current}, which this release does not know. Upgrade Notepick."
        )

    from alembic import command
    from alembic.config import Config

    with database.write(alone=True) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision
