"""Bounded queues for work that would stall the event loop, or that is cheaper in batches."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar, TypeVarTuple

from notepick.errors import NotepickError, UnavailableError

Job = TypeVar("Job")
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

BUSY = "The server is busy. Try again in a moment."
MAX_BATCH = 4096


class Executor:
    """One thread, which holds at most `max_jobs` jobs and refuses more."""

    def __init__(self, max_jobs: int) -> None:
        self._pool, self._slots = ThreadPoolExecutor(1), asyncio.Semaphore(max_jobs)

    async def run(self, job: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        if self._slots.locked():
            raise UnavailableError(BUSY)
        async with self._slots:
            return await asyncio.get_running_loop().run_in_executor(self._pool, job, *arguments)


class Batcher(Generic[Job, Result]):
    """Runs the jobs that arrive together, or during the previous batch, as one. None waits for another.

    `work` returns each job's result or error.
    """

    def __init__(
        self, work: Callable[[list[Job]], Sequence[Result | Exception]], in_thread: bool = False
    ) -> None:
        self._work, self._executor = work, Executor(1) if in_thread else None
        self._waiting: dict[asyncio.Future[Result], Job] = {}
        self._task: asyncio.Task[None] | None = None

    def run(self, job: Job) -> asyncio.Future[Result]:
        if len(self._waiting) >= MAX_BATCH:
            raise UnavailableError(BUSY)
        self._waiting[future := asyncio.get_running_loop().create_future()] = job
        self._task = self._task or asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, {}
            for future, outcome in zip(batch, await self._outcomes(list(batch.values())), strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
        self._task = None

    async def _outcomes(self, jobs: list[Job]) -> Sequence[Result | Exception]:
        try:
            return await self._executor.run(self._work, jobs) if self._executor else self._work(jobs)
        except Exception as error:
            if len(jobs) == 1 or isinstance(error, NotepickError):
                return [error] * len(jobs)
            return [(await self._outcomes([job]))[0] for job in jobs]  # a bug fails only the job that met it
