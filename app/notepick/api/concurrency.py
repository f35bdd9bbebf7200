"""Bounded queues for work that would stall the event loop, or that is cheaper in batches."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from notepick.errors import NotepickError, UnavailableError
from notepick.services.records import UNCONFIRMED

Job = TypeVar("Job")
Result = TypeVar("Result")

BUSY = "The server is busy. Try again in a moment."
MAX_BATCH = 4096
MAX_BATCH_SECONDS = 30  # for a database that hangs; one that is locked gives up sooner by itself


class Quota:
    """Room that keys share. Each may take half of what the others leave, so none can take it all."""

    def __init__(self, total: int) -> None:
        self._free, self._used = total, Counter[str | None]()

    def take(self, key_id: str | None, amount: int) -> None:
        """Raises UnavailableError if there is no room. Without keys there is one caller, who may have all."""
        held = self._used[key_id]
        if amount > self._free or (key_id is not None and 2 * (held + amount) > self._free + held + 1):
            raise UnavailableError(BUSY, "busy")
        self.give_back(key_id, -amount)

    def give_back(self, key_id: str | None, amount: int) -> None:
        self._free += amount
        self._used[key_id] -= amount


class Executor:
    """Threads with a bounded queue, in which keys take turns and small jobs never wait for a large one."""

    def __init__(self, max_jobs: int) -> None:
        self._quota = Quota(max_jobs)
        self._pools = {True: ThreadPoolExecutor(1), False: ThreadPoolExecutor(3)}  # by whether a job is large
        self._turns: dict[tuple[str | None, bool], asyncio.Semaphore] = {}

    async def run(self, job: Callable[[], Result], key_id: str | None, large: bool) -> Result:
        self._quota.take(key_id, 1)
        try:
            async with self._turns.setdefault((key_id, large), asyncio.Semaphore(1 if large else 2)):
                return await asyncio.get_running_loop().run_in_executor(self._pools[large], job)
        finally:
            self._quota.give_back(key_id, 1)


class Batcher(Generic[Job, Result]):
    """Runs the jobs that arrive together, or during the previous batch, as one. None waits for another.

    `work` returns each job's result or error.
    """

    def __init__(
        self, work: Callable[[list[Job]], Sequence[Result | Exception]], in_thread: bool = False
    ) -> None:
        self._work, self._thread = work, ThreadPoolExecutor(1) if in_thread else None
        self._waiting: dict[asyncio.Future[Result], Job] = {}
        self._task: asyncio.Task[None] | None = None

    def run(self, job: Job) -> asyncio.Future[Result]:
        if len(self._waiting) >= MAX_BATCH:
            raise UnavailableError(BUSY, "busy")
        self._waiting[future := asyncio.get_running_loop().create_future()] = job
        self._task = self._task or asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            await self._let_arrivals_join()
            batch, self._waiting = self._waiting, {}
            for future, outcome in zip(batch, await self._outcomes(list(batch.values())), strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
        self._task = None

    async def _let_arrivals_join(self) -> None:
        """Requests that are already in the sockets take two turns of the event loop to get here."""
        for _ in range(3):
            size = len(self._waiting)
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            if len(self._waiting) == size:
                return

    async def _outcomes(self, jobs: list[Job]) -> Sequence[Result | Exception]:
        try:
            if self._thread is None:
                return self._work(jobs)
            async with asyncio.timeout(MAX_BATCH_SECONDS):
                return await asyncio.wrap_future(self._thread.submit(self._work, jobs))
        except TimeoutError:
            return [UnavailableError(UNCONFIRMED, UNCONFIRMED.code)] * len(jobs)
        except Exception as error:
            if len(jobs) == 1 or isinstance(error, NotepickError):
                return [error] * len(jobs)
            return [(await self._outcomes([job]))[0] for job in jobs]  # a bug fails only the job that met it
