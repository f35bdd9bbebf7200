"""Errors as RFC 9457 problems."""

from http import HTTPStatus

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response

from notepick.api.logs import log_failure
from notepick.errors import InputError, NotFoundError, TooLargeError, UnavailableError
from notepick.schemas.service import Problem
from notepick.services.scoring import NoValidRowsError

MEDIA_TYPE = "application/problem+json"
_STATUSES = {TooLargeError: 413, InputError: 422, NotFoundError: 404, UnavailableError: 503}


def problem(error: Exception, request_id: str) -> Response:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    detail, headers = str(error), {}
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
    elif status == 503:
        headers["Retry-After"] = "1"
    elif status == 500:
        log_failure(error, request_id=request_id)
        detail = "Notepick failed. The server's log has the place, under this request_id."
    body = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail.encode(errors="backslashreplace").decode(),  # it may quote a lone surrogate
        request_id=request_id,
        results=error.results if isinstance(error, NoValidRowsError) else None,
    )
    return Response(to_json(body), status, headers, MEDIA_TYPE)
