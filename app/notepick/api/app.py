"""Putting the API together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import cache

from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp

from notepick.api.access import listed
from notepick.api.gateway import Gateway
from notepick.api.openapi import openapi
from notepick.api.problems import problem
from notepick.api.routes import SECTIONS
from notepick.api.worker import Worker
from notepick.services.service import open_service
from notepick.services.warm import warm
from notepick.settings import Settings


def create_app(settings: Settings, pages: Sequence[BaseRoute] = ()) -> ASGIApp:
    """Returns with the models loaded and warm. `pages` are served beside the API, without a key."""
    resources = ExitStack()
    service = resources.enter_context(open_service(settings))
    warm(service)
    worker = Worker(service)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        with resources:
            async with worker.running():
                yield

    endpoints = [endpoint for section in SECTIONS.values() for endpoint in section]
    app = FastAPIOffline(
        title="Notepick",
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers={HTTPException: _unrouted},
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
    )
    app.openapi = cache(openapi)  # type: ignore[method-assign]
    app.router.routes += [Route(one.path, one, methods=[one.method], name=one.path) for one in endpoints]
    app.router.routes += pages
    gateway = Gateway(app, endpoints, worker)
    if not (origins := listed(settings.allowed_origins)):
        return gateway
    return CORSMiddleware(
        gateway,
        allow_origins=origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
        expose_headers=["Retry-After", "X-Request-ID"],
    )


async def _unrouted(request: Request, error: Exception) -> Response:
    return problem(error, request.scope["notepick.call"].caller.request_id)
