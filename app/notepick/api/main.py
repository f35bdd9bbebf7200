"""The FastAPI application, and the work that each of its processes does in the background."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.routing import BaseRoute

from notepick.api import errors, middleware, openapi
from notepick.api.concurrency import Batcher, Executor
from notepick.api.dependencies import authenticate
from notepick.api.metrics import Metrics
from notepick.api.routers import accounts, health, models, platforms, portfolios, records, scores
from notepick.errors import UnavailableError
from notepick.services.listings import index_backlog
from notepick.services.polls import RecentPolls
from notepick.services.records import prune_records, save_records
from notepick.services.scoring import score_payloads, warm_up
from notepick.services.service import Service, open_service
from notepick.settings import Settings

logger = logging.getLogger(__name__)


def create_app(settings: Settings, pages: Sequence[BaseRoute] = ()) -> FastAPI:
    """Build the API. `pages` are served beside it, without a key."""
    app = FastAPIOffline(
        title="Notepick",
        version=version("notepick"),
        description=openapi.DESCRIPTION,
        lifespan=_lifespan,
        exception_handlers=dict.fromkeys(errors.HANDLED, errors.handle),
        responses=openapi.problems(403, 503),
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        servers=[{"url": "."}],  # relative, like the links of /docs, so that a proxy may add a path prefix
        docs_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # see /metrics
        redoc_url=None,
        redirect_slashes=False,
    )
    app.openapi = cache(partial(openapi.generate, app))  # type: ignore[method-assign]
    app.state.settings, app.state.metrics = settings, Metrics()

    app.include_router(health.public)
    app.add_route("/docs", openapi.show_docs, include_in_schema=False)
    # Every route added from here on needs a key.
    app.router.dependencies.append(Depends(authenticate))
    app.router.responses.update(openapi.problems(401, 404, 422))
    first_keyed = len(app.router.routes)
    for module in (scores, portfolios, accounts, records, models, platforms, health):
        app.include_router(module.router)
    app.router.routes += pages
    app.router.routes.insert(0, app.router.routes.pop(first_keyed))  # tried in order, and scores are the most

    app.add_middleware(middleware.BodyLimitMiddleware, settings)
    app.add_middleware(middleware.SameSiteMiddleware, settings)
    app.add_middleware(middleware.RequestLogMiddleware, app.state.metrics)
    app.add_middleware(middleware.LingeringCloseMiddleware)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=sorted(settings.allowed_origins),
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "X-API-Key"],
            expose_headers=["Retry-After", "X-Request-ID"],
        )
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    state, settings = app.state, app.state.settings
    logger.info("Loading the models. The first start after an install also compiles them.")
    with open_service(settings) as service:
        service.refresh()
        gc.freeze()  # or a full collection would walk the models in the middle of a request
        state.service, state.polls = service, RecentPolls(service)
        # Separate threads, so that a release is not scored behind a queue of portfolios.
        state.scoring, state.building = Executor(settings.max_queue), Executor(settings.max_queue)
        state.small_scores = Batcher(partial(score_payloads, service))
        state.audit_log = Batcher(partial(save_records, service.database), in_thread=True)
        chores = service.refresh, partial(index_backlog, service)
        tasks = [asyncio.create_task(_repeat(chore, seconds=1)) for chore in chores]
        tasks.append(asyncio.create_task(_warm_up_soon(service)))
        if days := settings.retention_days:
            prune = partial(prune_records, service.database, days)
            tasks.append(asyncio.create_task(_repeat(prune, seconds=3600)))
        yield
        for task in tasks:
            task.cancel()


async def _warm_up_soon(service: Service) -> None:
    """Compile what only portfolios and reasons need, once the first callers have had their scores."""
    await asyncio.sleep(1)
    await asyncio.to_thread(warm_up, service)


async def _repeat(job: Callable[[], object], seconds: float) -> None:
    while True:
        try:
            await asyncio.to_thread(job)
        except UnavailableError:  # `Service.refresh` logs the cause, once
            pass
        except Exception:  # the next round may do better
            logger.exception("failure")
        await asyncio.sleep(seconds)
