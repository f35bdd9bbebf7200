"""What only SQLite needs: its settings, the writers' lock, space for pruning, and backups."""

import os
import shutil
import sqlite3
import time
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Engine, create_engine, event

RESERVE_BYTES = 2**24


class SqliteFile:
    def __init__(self, path: Path, timeout_seconds: float) -> None:
        self.path, self._timeout_seconds = path, timeout_seconds
        self._reserve = path.with_name(f"{path.name}-reserve")
        # The WAL-reset bug needs a commit during a checkpoint. Checkpoints run in commits, which take turns.
        self.writers_lock: AbstractContextManager[object] = nullcontext()
        if not wal_is_safe(sqlite3.sqlite_version_info):
            self.writers_lock = FileLock(
                f"{path.resolve()}-lock", timeout_seconds, 0o600, poll_interval=0.002
            )

    def create_engine(self) -> Engine:
        with suppress(OSError):  # it exists, or SQLite will say what is wrong
            self.path.touch(0o600, exist_ok=False)  # records hold borrowers' data
        engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={
                "timeout": self._timeout_seconds,
                "isolation_level": None,
            },  # `write` begins its own
            pool_timeout=self._timeout_seconds,
            hide_parameters=True,
        )
        event.listen(engine, "connect", self._configure)
        return engine

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path.parent).free

    def keep_reserve(self) -> None:
        """Set space aside, if the disk can spare it. Even deleting records needs some."""
        with suppress(OSError):
            if not self._reserve.exists() and self.free_bytes() > 2 * RESERVE_BYTES:
                with self._reserve.open("wb") as file:
                    if hasattr(os, "posix_fallocate"):
                        os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
                    else:
                        file.write(bytes(RESERVE_BYTES))

    def spend_reserve(self) -> None:
        with suppress(OSError):
            if self.free_bytes() < RESERVE_BYTES:
                self._reserve.unlink()

    def back_up(self, target: Path) -> None:
        """Copy one snapshot to a new file, while others go on writing. The file appears only when whole."""
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            partial.touch(0o600)
            with closing(sqlite3.connect(self.path, self._timeout_seconds)) as connection:
                connection.execute("VACUUM INTO ?", [str(partial)])
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def _configure(self, connection: sqlite3.Connection, _: object) -> None:
        deadline = time.monotonic() + self._timeout_seconds
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")  # in which no reader holds up a writer
                break
            except sqlite3.OperationalError as error:
                # Changing the mode does not wait for other processes that are starting too.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
        connection.executescript(f"""
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;  -- on macOS, only this reaches the disk itself
            PRAGMA foreign_keys = ON;
            PRAGMA secure_delete = FAST;  -- or deleting a record would need as much space as it frees
            PRAGMA journal_size_limit = {2**23};
        """)


def wal_is_safe(version: tuple[int, int, int]) -> bool:
    """Whether this SQLite is free of the WAL-reset bug (sqlite.org/wal.html#walresetbug)."""
    return version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)
