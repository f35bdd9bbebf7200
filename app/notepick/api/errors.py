"""Exception handlers, which give every error as an RFC 9457 problem."""

from http import HTTPStatus
from typing import cast

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from notepick.errors import InputError, Message, NotepickError, NotFoundError, TooLargeError, UnavailableError
from notepick.schemas.options import option_error
from notepick.schemas.service import Problem
from notepick.services.scoring import NoValidRowsError

MEDIA_TYPE = "application/problem+json"
STATUSES = {TooLargeError: 413, InputError: 422, NotFoundError: 404, UnavailableError: 503}
_CODES = {413: "too_large", 500: "internal_error", 503: "busy"}


def problem(scope: Scope, error: Exception) -> Response:
    """Build the response to an HTTPException or to one of Notepick's errors."""
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
        code = getattr(detail, "code", None) or _CODES.get(status) or HTTPStatus(status).name.lower()
    else:
        status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
        detail, headers, code = str(error), {}, cast(NotepickError, error).code
    if status == 503:
        headers["Retry-After"] = "1"
    body = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=str(detail).encode(errors="backslashreplace").decode(),  # it may quote a lone surrogate
        code=code,
        request_id=scope["state"]["caller"].request_id,
        results=error.results if isinstance(error, NoValidRowsError) else None,
    )
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = option_error(error.errors())
    elif isinstance(error, ClientDisconnect):
        error = HTTPException(400, Message("caller_gone", "The connection closed before the answer."))
    return problem(request.scope, error)


HANDLED = (*STATUSES, HTTPException, RequestValidationError, ClientDisconnect)
