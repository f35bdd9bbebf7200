"""What each of `notepick serve`'s workers runs: the API and the page, over one service."""

import gc

from starlette.types import ASGIApp

from notepick.api.app import create_app
from notepick.api.logs import log
from notepick.settings import read_settings
from notepick.web.routes import page_routes


def application() -> ASGIApp:
    log("Loading the models. The first start after an install also compiles them, which takes a minute.")
    settings = read_settings()
    app = create_app(settings, page_routes(settings))
    # What start-up made lives for ever; a full collection would walk all of it in the middle of a request.
    gc.freeze()
    return app
