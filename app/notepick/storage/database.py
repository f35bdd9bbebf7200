"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    create_engine,
    event,
    exc,
    func,
    inspect,
    make_url,
    select,
    text,
)

from notepick.errors import InputError, UnavailableError
from notepick.settings import Settings
from notepick.storage.shipped import shipped_folder

TIMEOUT_SECONDS = 10
_ADVISORY_LOCK = int.from_bytes(b"notepick")


class Database:
    """Whatever goes wrong with the database comes out as an UnavailableError."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self._sqlite = url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(url) if self._sqlite else _postgresql_engine(url)
        # SQLite's writers wait by sleeping and trying again; threads queue faster and fairer on a lock.
        self._turn: AbstractContextManager[object] = threading.Lock() if self._sqlite else nullcontext()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise UnavailableError(f"The database cannot be used: {cause}") from error

    @contextmanager
    def write(self, alone: bool = False) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. Those that are `alone` run one at a time."""
        with self._turn, self.read() as connection, connection.begin():
            if self._sqlite:
                # A read that turns into a write would fail at once, without waiting for the lock.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif alone:
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            yield connection

    def close(self) -> None:
        self._engine.dispose()


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """Connect to the database and migrate it."""
    with closing(Database(settings)) as database:
        migrate(database)
        yield database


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
        raise UnavailableError(
            f"The database is at revision {current}, which this release does not know. Upgrade Notepick."
        )

    from alembic import command
    from alembic.config import Config

    with database.write(alone=True) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        command.upgrade(config, "head")


def wal_is_safe(version: tuple[int, int, int]) -> bool:
    """Whether this SQLite is free of the WAL-reset bug (sqlite.org/wal.html#walresetbug)."""
    return version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)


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
        return url.set(drivername="sqlite")
    # The URL is not repeated, as it may hold a password.
    raise InputError(
        "NOTEPICK_DATABASE_URL must look like postgresql://user:password@host/name or sqlite:////path/file.db."
    )


def _postgresql_engine(url: URL) -> Engine:
    timeouts = {"connect_timeout": str(TIMEOUT_SECONDS), "tcp_user_timeout": str(TIMEOUT_SECONDS * 1000)}
    return create_engine(
        url.set(query={**timeouts, **url.query}),
        pool_pre_ping=True,  # a connection from before a restart is replaced, and no request fails on it
        pool_timeout=TIMEOUT_SECONDS,
        hide_parameters=True,
    )


def _sqlite_engine(url: URL) -> Engine:
    with suppress(OSError):  # it exists, or SQLite will say what is wrong
        Path(str(url.database)).touch(0o600, exist_ok=False)  # records hold borrowers' data
    arguments = {"timeout": TIMEOUT_SECONDS, "isolation_level": None}  # `write` begins transactions itself
    engine = create_engine(url, connect_args=arguments, pool_timeout=TIMEOUT_SECONDS, hide_parameters=True)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Of the rollback journals, PERSIST syncs fastest: its file is never made anew or resized.
    journal = "WAL" if wal_is_safe(sqlite3.sqlite_version_info) else "PERSIST"
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            connection.execute(f"PRAGMA journal_mode = {journal}")
            break
        except sqlite3.OperationalError as error:
            # Changing the mode does not wait for other processes that are starting too.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
    # FULL syncs each commit; on macOS only `fullfsync` reaches the disk itself.
    for pragma in (
        "synchronous = FULL",
        "fullfsync = ON",
        "foreign_keys = ON",
        f"journal_size_limit = {2**24}",
    ):
        connection.execute(f"PRAGMA {pragma}")
