"""The page's files, the made-up examples, and what its forms need to know of this server."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from notepick.schemas.portfolio import PortfolioOptions
from notepick.settings import Settings
from notepick.storage.shipped import shipped_folder

STATIC = Path(__file__).parent / "static"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # or an upgrade could mix old modules with new
}
# Stated, because a system's own table can call a script plain text, which a browser will not run.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}


def page_routes(settings: Settings) -> list[BaseRoute]:
    """Make a route for each of the page's files. None needs a key."""
    files = {
        "/": STATIC / "index.html",
        **{f"/static/examples/{path.name}": path for path in shipped_folder("examples").glob("*.json")},
        **{
            f"/static/{path.relative_to(STATIC).as_posix()}": path
            for path in STATIC.rglob("*")
            if path.suffix in MEDIA_TYPES
        },
    }
    facts = {"max_body_mb": settings.max_body_mb, "defaults": PortfolioOptions(budget=0).model_dump()}

    async def describe_server(_: Request) -> Response:
        return JSONResponse(facts, headers=HEADERS)

    return [Route("/static/server.json", describe_server), *(_file(url, path) for url, path in files.items())]


def _file(url: str, path: Path) -> Route:
    async def send_file(_: Request) -> Response:
        return FileResponse(path, headers=HEADERS, media_type=MEDIA_TYPES[path.suffix])

    return Route(url, send_file)
