"""One request, as a handler sees it."""

import asyncio
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Message, Receive, Scope

from notepick.api.access import Headers
from notepick.api.lanes import BUSY
from notepick.api.worker import Worker
from notepick.errors import TooLargeError, UnavailableError
from notepick.services.records import Caller, fetch_record
from notepick.services.scoring import Answer
from notepick.storage.records import Kind

BODY_SECONDS = 120


@dataclass(slots=True)
class Call:
    worker: Worker
    scope: Scope
    receive: Receive
    headers: Headers
    caller: Caller
    route: str = "other"
    options: Any = None  # the query, as the endpoint's `query` type
    held_bytes: int = 0

    def path(self, name: str) -> str:
        return str(self.scope["path_params"][name])

    async def body(self) -> bytes:
        """Refused as soon as it is known to be too large, or to have no room beside the others."""
        self._check_size(int(self.headers.get(b"content-length", 0)))
        # The first part is nearly always the whole, and a timer costs more than reading it.
        message = await self.receive()
        chunks = [self._hold(message)]
        if message.get("more_body"):
            try:
                async with asyncio.timeout(BODY_SECONDS):
                    while message.get("more_body"):
                        message = await self.receive()
                        chunks.append(self._hold(message))
            except TimeoutError:
                raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None
        return b"".join(chunks)

    async def answer(self, answer: Answer[Any]) -> Response:
        if answer.record is not None:
            await self.worker.audit.save(answer.record)
        return json_response(answer.json)

    async def recorded(self, kind: Kind, record_id: str) -> Response:
        database, owner = self.worker.service.database, self.caller.owner
        return json_response(await self.worker.lookups.run(fetch_record, database, record_id, kind, owner))

    def _hold(self, message: Message) -> bytes:
        if message["type"] == "http.disconnect":
            raise HTTPException(400, "The connection closed before the body ended.")
        chunk: bytes = message.get("body", b"")
        self.held_bytes += len(chunk)
        self.worker.free_body_bytes -= len(chunk)
        self._check_size(self.held_bytes)
        if self.worker.free_body_bytes < 0:
            raise UnavailableError(BUSY)
        return chunk

    def _check_size(self, size_bytes: int) -> None:
        settings = self.worker.service.settings
        if size_bytes > settings.max_body_bytes:
            raise TooLargeError(
                f"The body is over the limit of {settings.max_body_mb} MB. "
                "Send fewer listings, gzip the file, or raise NOTEPICK_MAX_BODY_MB."
            )


def json_response(response: object, status: int = 200) -> Response:
    body = response if isinstance(response, bytes) else to_json(response)
    return Response(body, status, media_type="application/json")
