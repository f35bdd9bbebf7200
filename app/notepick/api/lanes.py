"""Work that would stall the event loop, in threads with a bounded queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from notepick.errors import UnavailableError

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")

BUSY = "The server is busy. Try again in a moment."


class Lane:
    """Each kind of work has its own, so that a release is not scored behind a queue of portfolios."""

    def __init__(self, threads: int, most_jobs: int) -> None:
        self._pool = ThreadPoolExecutor(threads)
        self._room = most_jobs

    async def run(self, job: Callable[[*_Arguments], _Result], *arguments: *_Arguments) -> _Result:
        if self._room <= 0:
            raise UnavailableError(BUSY)
        self._room -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, job, *arguments)
        finally:
            self._room += 1
