"""Group commit: the records that arrive while one transaction is syncing share the next."""

import asyncio

from notepick.api.lanes import BUSY, Lane
from notepick.errors import UnavailableError
from notepick.services.records import save_records
from notepick.storage.database import TIMEOUT_SECONDS, Database
from notepick.storage.records import Record

MOST_WAITING = 4096


class AuditWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lane = Lane(threads=1, most_jobs=1)
        self._waiting: list[tuple[Record, asyncio.Future[str | None]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def save(self, record: Record) -> None:
        """Returns once the record is on disk."""
        if len(self._waiting) >= MOST_WAITING:
            raise UnavailableError(BUSY)
        outcome: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((record, outcome))
        if self._writer is None:
            self._writer = asyncio.create_task(self._write_all())
        if failure := await outcome:
            raise UnavailableError(f"The answer was withheld because it could not be recorded. {failure}")

    async def _write_all(self) -> None:
        while self._waiting:
            batch, self._waiting, failure = self._waiting, [], None
            try:
                async with asyncio.timeout(2 * TIMEOUT_SECONDS):
                    await self._lane.run(save_records, self._database, [record for record, _ in batch])
            except Exception as error:  # whatever it was, no caller may be left waiting
                failure = str(error) or "The database does not answer."
            for _, outcome in batch:
                if not outcome.cancelled():
                    outcome.set_result(failure)
        self._writer = None
