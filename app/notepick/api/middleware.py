"""What every request passes through. Plain ASGI, which costs far less than `BaseHTTPMiddleware`."""

import asyncio
import logging
from contextlib import nullcontext, suppress
from time import perf_counter

from fastapi import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from notepick import errors
from notepick.api.concurrency import BUSY, Quota
from notepick.api.errors import problem
from notepick.api.metrics import Metrics
from notepick.services.records import Caller
from notepick.settings import Settings

BODY_SECONDS = 120
BODIES_HELD = 4
LINGER_SECONDS = 5

logger = logging.getLogger(__name__)


class RequestLogMiddleware:
    """Gives each request an id, a metric and a log line, and turns an unexpected error into a 500."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, caller, status, state = perf_counter(), Caller(), 0, scope.setdefault("state", {})
        state.update(caller=caller, body_chunks=[])

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", caller.request_id.encode())]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except Exception:
            logger.exception(
                "failure", {"request_id": caller.request_id}, extra={"body": state["body_chunks"]}
            )
            if not status:
                failure = HTTPException(500, "Notepick failed. Its log has the cause, under this request_id.")
                await problem(scope, failure)(scope, receive, send_with_id)
        seconds, route = perf_counter() - started, getattr(scope.get("route"), "path", "other")
        self.metrics.request_seconds(route, status).observe(seconds)
        fields = {
            "request_id": caller.request_id,
            "method": scope["method"],
            "route": route,
            "status": status,
        }
        logger.info("request", {**fields, "ms": round(seconds * 1000, 2), "key": caller.key_id})


class SameSiteMiddleware:
    """Keeps other sites' pages out. A browser sends their requests from this machine, keys or no keys."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings
        own = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.hosts = {"localhost", "127.0.0.1", "[::1]", own, *settings.allowed_hosts}
        self.any_host = not settings.on_loopback  # its names are unknown, and keys guard it
        self.any_proxy = settings.allowed_hosts or settings.needs_keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http" and (refusal := self._refusal(scope["method"], dict(scope["headers"]))):
            app = problem(scope, HTTPException(403, errors.Message("site_not_allowed", refusal)))
        await app(scope, receive, send)

    def _refusal(self, method: str, headers: dict[bytes, bytes]) -> str | None:
        host = headers.get(b"host", b"").decode("latin-1").lower()
        name, _, port = host.rpartition(":")
        # A site can point its own name at 127.0.0.1, and its page then counts as having our origin.
        if not (self.any_host or host in self.hosts or (name in self.hosts and port.isdigit())):
            return "This Host is not allowed. Add it to NOTEPICK_ALLOWED_HOSTS."
        if not self.any_proxy and (b"x-forwarded-for" in headers or b"forwarded" in headers):
            return "This came through a proxy. Put its name in NOTEPICK_ALLOWED_HOSTS."
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1").lower()
            own = origin.partition("://")[2] in (host, *self.settings.allowed_hosts)
            allowed = own or origin in self.settings.allowed_origins
        else:
            followed_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
            allowed = followed_link or headers.get(b"sec-fetch-site") not in (b"cross-site", b"same-site")
        return None if allowed else "Another site sent this. Add its origin to NOTEPICK_ALLOWED_ORIGINS."


class BodyLimitMiddleware:
    """Limits a body's size and arrival time, and the size of all the bodies in memory together."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.max_bytes = app, settings.max_body_bytes
        self.quota = Quota(BODIES_HELD * self.max_bytes)
        self.too_large = (
            f"The body is over the limit of {settings.max_body_mb} MB. "
            "Send fewer listings, gzip the file, or raise NOTEPICK_MAX_BODY_MB."
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held_bytes, deadline, key_id = 0, None, None

        async def receive_within_limits() -> Message:
            nonlocal held_bytes, deadline, key_id
            if not held_bytes and int(dict(scope["headers"]).get(b"content-length", 0)) > self.max_bytes:
                raise HTTPException(413, self.too_large)
            try:
                # The first part is nearly always the whole, and a timer costs more than reading it.
                async with asyncio.timeout(deadline - perf_counter()) if deadline else nullcontext():
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None
            deadline = (deadline or perf_counter() + BODY_SECONDS) if message.get("more_body") else None
            scope["state"]["body_chunks"].append(chunk := message.get("body", b""))
            if held_bytes + len(chunk) > self.max_bytes:
                raise HTTPException(413, self.too_large)
            if chunk:
                key_id = key_id if held_bytes else scope["state"]["caller"].key_id
                try:
                    self.quota.take(key_id, len(chunk))
                except errors.UnavailableError:  # FastAPI's own body reader passes on only an HTTPException
                    raise HTTPException(503, BUSY) from None
                held_bytes += len(chunk)
            return message

        try:
            await self.app(scope, receive_within_limits if scope["type"] == "http" else receive, send)
        finally:
            self.quota.give_back(key_id, held_bytes)


class LingeringCloseMiddleware:
    """Discards the rest of a refused request's body before its connection closes.

    Closing with data unread resets the connection, and a proxy then reports 502 in place of the refusal.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("http_version") != "1.0" and (b"connection", b"close") not in scope.get("headers", ()):
            return await self.app(scope, receive, send)
        unread = True

        async def receive_and_note() -> Message:
            nonlocal unread
            unread = (message := await receive()).get("more_body", False)
            return message

        async def send_and_linger(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(LINGER_SECONDS):
                        while unread:
                            await receive_and_note()
                message = {"type": "http.response.body"}
            await send(message)

        await self.app(scope, receive_and_note, send_and_linger)
