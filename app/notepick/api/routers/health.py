"""Health checks and metrics."""

import asyncio

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from notepick.api.dependencies import ServiceDep
from notepick.errors import UnavailableError
from notepick.schemas.service import Health

READY_SECONDS = 3

public = APIRouter(tags=["Operations"])
router = APIRouter(tags=["Operations"])


@public.get("/healthz")
async def check_health() -> Health:
    """The process is answering."""
    return Health(status="ok")


@public.get("/readyz")
async def check_readiness(service: ServiceDep) -> Health:
    """A model is loaded and the database takes writes; otherwise 503."""
    try:
        await asyncio.wait_for(asyncio.to_thread(service.database.check_writable), READY_SECONDS)
    except (UnavailableError, TimeoutError):
        # This route needs no key, and the driver's message can name hosts and users.
        raise UnavailableError(
            "The database cannot store records. The server's log has the cause.", "database_unavailable"
        ) from None
    if not service.scorers.active:
        raise UnavailableError("No model is loaded. The server's log has the cause.", "no_active_version")
    return Health(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(request: Request, service: ServiceDep) -> PlainTextResponse:
    """Requests, latency, rows, recommendations versions and disk space, for Prometheus."""
    return PlainTextResponse(request.app.state.metrics.render(service), media_type=CONTENT_TYPE_PLAIN_0_0_4)
