"""One server process: what its requests share, and what it does in the background."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from starlette.exceptions import HTTPException

from notepick.api.access import needs_keys
from notepick.api.audit import AuditWriter
from notepick.api.batches import Batches
from notepick.api.lanes import Lane
from notepick.api.logs import RequestLog, log, log_failure
from notepick.api.metrics import Metrics
from notepick.errors import UnavailableError
from notepick.schemas.service import Key
from notepick.services.keys import digest, valid_keys
from notepick.services.records import prune_records
from notepick.services.scoring import score_payloads
from notepick.services.service import Service

FOLLOW_SECONDS = 1
PRUNE_SECONDS = 3600
BODIES_HELD = 4
"""The bodies in memory together come to at most this many of the largest size."""


class Worker:
    def __init__(self, service: Service) -> None:
        settings = service.settings
        self.service = service
        self.quick_scores = Batches(partial(score_payloads, service))
        self.scoring = Lane(threads=1, most_jobs=settings.max_queue)
        self.building = Lane(threads=1, most_jobs=settings.max_queue)  # portfolios, drift, bundles
        self.lookups = Lane(threads=4, most_jobs=max(settings.max_queue, 128))
        self.free_body_bytes = BODIES_HELD * settings.max_body_bytes
        self.audit = AuditWriter(service.database)
        self.metrics = Metrics(service.scorers)
        self.requests = RequestLog()
        self.needs_keys = needs_keys(settings)
        self._keys = valid_keys(service.database)
        self._problems: list[str] = []
        self._announced: dict[str, str] = {}

    async def authenticate(self, authorization: bytes) -> Key:
        scheme, _, secret = authorization.partition(b" ")
        sha256 = digest(secret.strip())
        if secret and sha256 not in self._keys:  # it may have been made a moment ago
            self._keys = await self.lookups.run(valid_keys, self.service.database)
        if scheme.lower() != b"bearer" or (key := self._keys.get(sha256)) is None:
            detail = "Send a valid key as `Authorization: Bearer KEY`. `notepick keys create` makes one."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        return key

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        chores = [asyncio.create_task(_repeat(self._follow, FOLLOW_SECONDS))]
        if self.service.settings.retention_days:
            chores.append(asyncio.create_task(_repeat(self._prune, PRUNE_SECONDS)))
        try:
            yield
        finally:
            for chore in chores:
                chore.cancel()
            self.requests.flush()

    def _follow(self) -> None:
        """Take up the promotions and revocations that other processes made."""
        try:
            self._keys = valid_keys(self.service.database)
            problems = self.service.scorers.refresh()
        except UnavailableError as error:
            problems = [str(error)]
        if problems != self._problems:
            log("degraded" if problems else "recovered", "error" if problems else "info", problems=problems)
        self._problems = problems
        for platform, scorer in self.service.scorers.active.items():
            if self._announced.get(platform) != scorer.bundle.version:
                self._announced[platform] = scorer.bundle.version
                log("serving", platform=platform, version=scorer.bundle.version)

    def _prune(self) -> None:
        if days := self.service.settings.retention_days:
            log("pruned", records=prune_records(self.service.database, days))


async def _repeat(chore: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            await asyncio.to_thread(chore)
        except Exception as error:  # the next round may do better
            log_failure(error)
        await asyncio.sleep(seconds)
