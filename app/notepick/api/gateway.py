"""What every request passes through: an id, the check on other sites, a metric and a log line."""

from collections.abc import Iterable
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from notepick.api.access import Sites
from notepick.api.call import Call
from notepick.api.endpoint import Endpoint
from notepick.api.problems import problem
from notepick.api.worker import Worker
from notepick.services.records import Caller, new_request_id


class Gateway:
    def __init__(self, app: ASGIApp, endpoints: Iterable[Endpoint], worker: Worker) -> None:
        self._app = app
        self._worker = worker
        self._sites = Sites(worker.service.settings)
        # The app would route these to the same endpoints, in as long again as a listing takes to read.
        self._fixed: dict[tuple[str, str], ASGIApp] = {
            (one.method, one.path): one for one in endpoints if "{" not in one.path
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, request_id, status = perf_counter(), new_request_id(), 500
        call = Call(self._worker, scope, receive, dict(scope["headers"]), Caller(request_id))
        scope["notepick.call"] = call

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            self._sites.check(scope["method"], call.headers)
            app = self._fixed.get((scope["method"], scope["path"]), self._app)
        except HTTPException as refusal:
            app = problem(refusal, request_id)
        try:
            await app(scope, receive, send_with_id)
        finally:
            seconds = perf_counter() - started
            self._worker.metrics.count_request(call.route, status, seconds)
            self._worker.requests.add(
                {
                    "request_id": request_id,
                    "method": scope["method"],
                    "route": call.route,
                    "status": status,
                    "ms": int(seconds * 1e5) / 100,
                    "key": call.caller.key and call.caller.key.id,
                }
            )
