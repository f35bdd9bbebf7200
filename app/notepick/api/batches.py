"""Small requests that arrive together are done together. None waits for another to arrive."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class Batches(Generic[_Job, _Result]):
    """`work` runs on the event loop, and gives each job's result or its error."""

    def __init__(self, work: Callable[[list[_Job]], Sequence[_Result | Exception]]) -> None:
        self._work = work
        self._waiting: dict[asyncio.Future[_Result], _Job] = {}

    def run(self, job: _Job) -> asyncio.Future[_Result]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._finish)  # after the other requests that this turn of the loop has read
        self._waiting[future := loop.create_future()] = job
        return future

    def _finish(self) -> None:
        batch, self._waiting = self._waiting, {}
        for future, outcome in zip(batch, self._outcomes(list(batch.values())), strict=True):
            if future.cancelled():
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

    def _outcomes(self, jobs: list[_Job]) -> Sequence[_Result | Exception]:
        try:
            return self._work(jobs)
        except Exception as error:  # whatever it was, only the caller who met it may fail
            return [error] if len(jobs) == 1 else [self._outcomes([job])[0] for job in jobs]
