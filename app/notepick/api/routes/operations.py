"""Health checks and metrics."""

import asyncio

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import Response

from notepick.api.call import Call, json_response
from notepick.api.endpoint import Endpoint
from notepick.errors import UnavailableError
from notepick.schemas.service import Health
from notepick.services.versions import active_versions

READY_SECONDS = 3


async def check_health(call: Call) -> Response:
    """The process is answering."""
    return json_response(Health(status="ok"))


async def check_readiness(call: Call) -> Response:
    """A model is loaded and the database is reachable; otherwise 503."""
    service = call.worker.service
    try:
        async with asyncio.timeout(READY_SECONDS):
            await call.worker.lookups.run(active_versions, service.database)
    except (UnavailableError, TimeoutError):
        # This route needs no key, and the driver's message can name hosts and users.
        raise UnavailableError("The database cannot be reached. The server's log has the cause.") from None
    if not service.scorers.active:
        raise UnavailableError("No model is loaded. The server's log has the cause.")
    return json_response(Health(status="ok"))


async def read_metrics(call: Call) -> Response:
    """Requests, latency, rows, recommendations and the active versions, for Prometheus."""
    return Response(
        await call.worker.lookups.run(call.worker.metrics.render), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )


ENDPOINTS = [
    Endpoint("GET", "/healthz", check_health, Health, access="open"),
    Endpoint("GET", "/readyz", check_readiness, Health, access="open"),
    Endpoint("GET", "/metrics", read_metrics, "text/plain"),
]
