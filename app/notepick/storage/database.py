"""Connections, transactions and migration, alike on SQLite and PostgreSQL."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, inspect, make_url, text

from notepick.errors import InputError, UnavailableError
from notepick.settings import Settings
from notepick.storage.records import Writer
from notepick.storage.shipped import shipped_folder
from notepick.storage.sqlite import SqliteFile
from notepick.storage.tables import write_checks

TIMEOUT_SECONDS = 10

# Set in each transaction, so that they hold behind a connection pooler too. Any level but `off` is durable.
_DURABLE = f"""
    SET LOCAL lock_timeout = '{TIMEOUT_SECONDS}s';
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"""
_ALONE = f"""
    SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0;
    SELECT pg_advisory_xact_lock({int.from_bytes(b"notepick")})"""


class Database:
    """Whatever goes wrong with the database comes out as an UnavailableError."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        is_sqlite = url.get_backend_name() == "sqlite"
        self.file = SqliteFile(Path(str(url.database)), TIMEOUT_SECONDS) if is_sqlite else None
        self._engine = self.file.create_engine() if self.file else _postgresql_engine(url)
        self.record_writer, self.record_lock = Writer(), threading.Lock()
        self.write_failure: str | None = None  # why the last write failed
        self._written_at = -float("inf")
        # SQLite's writers wait by sleeping and trying again; threads queue faster and fairer on a lock.
        self._turn: AbstractContextManager[object] = threading.Lock() if self.file else nullcontext()
        self._checking = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            code = "database_conflict" if isinstance(error, exc.IntegrityError) else "database_unavailable"
            raise UnavailableError(f"The database cannot be used: {cause}.", code) from error

    @contextmanager
    def write(self, alone: bool = False) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. Those that are `alone` run one at a time."""
        committing = False
        try:
            with self._turn, self.read() as connection, ExitStack() as stack:
                if self.file:
                    stack.enter_context(self.file.writers_lock)
                stack.enter_context(connection.begin())
                # On SQLite, a read that turns into a write would fail at once, without waiting for the lock.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else _DURABLE)
                if alone and not self.file:
                    connection.exec_driver_sql(_ALONE)
                yield connection
                committing = True
        except UnavailableError as error:
            if committing and getattr(error.__cause__, "connection_invalidated", False):
                error.code = "commit_unconfirmed"
            self.write_failure = str(error)
            raise
        self.write_failure, self._written_at = None, time.monotonic()

    def check_writable(self) -> None:
        """Raise UnavailableError unless a record could be stored now."""
        if self.write_failure is None and time.monotonic() < self._written_at + 1:
            with self.read() as connection:
                connection.execute(write_checks.select().limit(0))
            return
        # A nearly full disk still takes a few bytes, so after a failure it must take a record's worth.
        content = os.urandom(2**17 if self.write_failure else 0)
        if not self._checking.acquire(timeout=1):  # or checks would pile up behind a lock, ahead of records
            raise UnavailableError("The database does not answer.", "database_unavailable")
        try:
            with self.write() as connection:
                connection.execute(write_checks.delete())
                connection.execute(write_checks.insert().values(content=content))
        finally:
            self._checking.release()

    def size_bytes(self) -> int:
        sqlite = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        with self.read() as connection:
            return int(
                connection.scalar(
                    text(sqlite if self.file else "SELECT pg_database_size(current_database())")
                )
            )

    def close(self) -> None:
        self._engine.dispose()


@contextmanager
def open_database(settings: Settings, to_prune: bool = False) -> Iterator[Database]:
    """Connect to the database and migrate it. On a full disk, only pruning may use the reserve."""
    with closing(Database(settings)) as database:
        if database.file:
            (database.file.spend_reserve if to_prune else database.file.keep_reserve)()
        migrate(database)
        yield database


def back_up(settings: Settings, target: Path) -> None:
    """Copy a SQLite database as it is. It is not migrated, so that a backup can precede an upgrade."""
    with closing(Database(settings)) as database:
        if database.file is None:
            raise InputError("This command copies SQLite. Back up PostgreSQL with pg_dump.", "not_sqlite")
        if not database.file.path.stat().st_size:
            raise InputError(f"There is nothing to back up: {database.file.path} is empty.", "empty_database")
        if target.exists() or not target.parent.is_dir():
            raise InputError(f"{target} must be a new file in an existing folder.", "invalid_option")
        try:
            database.file.back_up(target)
        except sqlite3.Error as error:
            raise UnavailableError(f"No backup was written: {error}.", "backup_failed") from error


def migrate(database: Database) -> None:
    """Bring the tables up to date. Of processes that start at once, one does and the rest wait."""
    folder = shipped_folder("migrations")
    # A migration's file name begins with its revision, so a usual start need not import Alembic.
    known = sorted(path.name.partition("_")[0] for path in folder.glob("versions/*.py"))
    with database.read() as connection:
        migrated = inspect(connection).has_table("alembic_version")
        current = connection.scalar(text("SELECT version_num FROM alembic_version")) if migrated else None
    if current == known[-1]:
        return
    if current is not None and current not in known:
        message = (
            f"The database is at revision {current}, which this release does not know. Upgrade Notepick."
        )
        raise UnavailableError(message, "database_too_new")

    from alembic import command
    from alembic.config import Config

    with database.write(alone=True) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        command.upgrade(config, "head")


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        home = settings.home.expanduser()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return URL.create("sqlite", database=str(home / "notepick.db"))
    try:
        url = make_url(settings.database_url)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    # The URL is not repeated, as it may hold a password.
    raise InputError(
        "NOTEPICK_DATABASE_URL must look like postgresql://user:password@host/name or sqlite:////path/file.db.",
        "invalid_setting",
    )


def _postgresql_engine(url: URL) -> Engine:
    """An engine that behaves alike whatever the server's, the database's or the role's own settings are."""
    timeouts = {"connect_timeout": str(TIMEOUT_SECONDS), "tcp_user_timeout": str(TIMEOUT_SECONDS * 1000)}
    engine = create_engine(
        url.set(query={**timeouts, **url.query, "client_encoding": "utf8"}),
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,  # a connection from before a restart is replaced, and no request fails on it
        pool_timeout=TIMEOUT_SECONDS,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def use_exact_formats(connection: Any, _: object) -> None:
        connection.execute("SET DateStyle = ISO; SET extra_float_digits = 1")
        connection.commit()

    return engine
