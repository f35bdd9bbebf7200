"""Exception handlers, which give every error as an RFC 9457 problem."""

from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from notepick.errors import InputError, NotFoundError, TooLargeError, UnavailableError
from notepick.schemas.options import option_error
from notepick.schemas.service import Problem
from notepick.services.scoring import NoValidRowsError

MEDIA_TYPE = "application/problem+json"
STATUSES = {TooLargeError: 413, InputError: 422, NotFoundError: 404, UnavailableError: 503}


def problem(scope: Scope, error: Exception) -> Response:
    """Build the response to an HTTPException or to one of Notepick's errors."""
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
    else:
        status, detail, headers = next(s for e, s in STATUSES.items() if isinstance(error, e)), str(error), {}
    if status == 503:
        headers["Retry-After"] = "1"
    body = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=str(detail).encode(errors="backslashreplace").decode(),  # it may quote a lone surrogate
        request_id=scope["state"]["caller"].request_id,
        results=error.results if isinstance(error, NoValidRowsError) else None,
    )
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = option_error(error.errors())
    elif isinstance(error, ClientDisconnect):
        error = HTTPException(400, "The connection closed before the answer was ready.")
    return problem(request.scope, error)


HANDLED = (*STATUSES, HTTPException, RequestValidationError, ClientDisconnect)
