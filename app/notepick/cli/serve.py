"""`notepick serve` and `notepick prepare`."""

import gc
import logging
import os
import socket
import sys
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from notepick.cli import options
from notepick.cli.output import say
from notepick.errors import InputError
from notepick.settings import read_settings

GRACE_SECONDS = 60


def serve(
    host: Annotated[
        str, Option(envvar="NOTEPICK_HOST", help="One that other machines reach needs keys.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    workers: Annotated[int, Option(min=1, help="How many processes. One for each core is enough.")] = 1,
) -> None:
    """Serve the API, its documentation at /docs, and the page at /."""
    # Workers are new processes, and take their settings from the environment.
    os.environ["NOTEPICK_HOST"] = host.strip() or "127.0.0.1"
    # A request's matrices are small: a thread for each core would only spin.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    from notepick.services.keys import ValidKeys

    settings = read_settings()
    with options.opened_database() as database:
        if settings.needs_keys and not ValidKeys(database).by_hash:
            raise InputError(
                "Other machines could reach this server, so it needs a key, and there is none. "
                "Make one with `notepick keys create --role admin`."
            )
    _check_address(settings.host, port)
    if workers == 1:
        return _run(settings.host, port, workers)
    with TemporaryDirectory(prefix="notepick-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        _run(settings.host, port, workers)


def prepare() -> None:
    """Set up the database and the models now, so that the first start is quick."""
    from notepick.services.scoring import warm_up

    with options.opened_service() as service:
        warm_up(service)
    say("Ready.")


def application() -> object:
    """Build what each worker runs: the API and the page."""
    from notepick.api.main import create_app
    from notepick.web.routes import page_routes

    # As the logging HOWTO advises, collect nothing that no line shows; and a full disk fails no request.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = logging.raiseExceptions = False
    # A small job gives up the interpreter at each numpy call, and would wait 5 ms a time behind a large one.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(20_000)  # or every batch of requests would set off several collections
    settings = read_settings()
    return create_app(settings, page_routes(settings))


def _check_address(host: str, port: int) -> None:
    """Uvicorn would find out only after the models had loaded, and say so among its other log lines."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise InputError(f"Cannot listen: {error.strerror}. Choose another --port or --host.") from None


def _run(host: str, port: int, workers: int) -> None:
    import uvicorn

    uvicorn.run(
        "notepick.cli.serve:application",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        ws="none",
        lifespan="on",
        proxy_headers=False,  # nothing depends on the caller's address
        server_header=False,
        access_log=False,
        timeout_keep_alive=75,  # longer than a bot's pause between polls, or a proxy's idle minute
        timeout_graceful_shutdown=GRACE_SECONDS,
        timeout_worker_healthcheck=GRACE_SECONDS,  # a worker that is compiling is slow, not hung
        log_config={
            "version": 1,
            "disable_existing_loggers": False,
            "formatters": {"json": {"()": "notepick.logs.JsonFormatter"}},
            "handlers": {"json": {"class": "logging.StreamHandler", "formatter": "json"}},
            "loggers": {
                "notepick": {"level": "INFO"},
                "uvicorn": {"level": "INFO"},
                "python_multipart": {"level": "CRITICAL"},  # its warnings quote the body
            },
            "root": {"handlers": ["json"], "level": "WARNING"},
        },
    )
