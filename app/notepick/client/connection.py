"""Sending a request: the key, waiting when told to, and failures as Notepick's errors."""

import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx
from pydantic import ValidationError

from notepick.client.base import ResponseT
from notepick.errors import (
    AccessError,
    InputError,
    NotepickError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from notepick.schemas.service import Problem

SHORTEST_WAIT_SECONDS = 0.1
_ERRORS: dict[int, type[NotepickError]] = {
    400: InputError,
    401: AccessError,
    403: AccessError,
    404: NotFoundError,
    413: TooLargeError,
    422: InputError,
    **dict.fromkeys((408, 429, 502, 503, 504), UnavailableError),
}


class Connection:
    def __init__(self, url: str, key: str | None, timeout_seconds: float, max_wait_seconds: float) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:  # whose message may quote a password
            raise InputError(
                "The server's address is wrong. Percent-encode any / or # in a password."
            ) from None
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError("Write the server's address in full, such as http://127.0.0.1:8000.")
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):  # httpx's own error would quote the secret
            raise InputError("The key has characters that no key has. Copy it again.")
        self._name = str(address.copy_with(userinfo=b""))
        self._max_wait_seconds = max_wait_seconds
        # A proxy's user and password take the Authorization header.
        credentials = {"X-API-Key": key} if address.userinfo else {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(
            base_url=address,
            headers=credentials if key else {},
            timeout=timeout_seconds,
            # HTTP_PROXY would otherwise send this machine's own traffic, and the key, to the proxy.
            trust_env=address.host not in ("127.0.0.1", "::1", "localhost"),
        )

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:
        deadline = time.monotonic() + self._max_wait_seconds
        while not (response := self._once(method, path, request)).is_success:
            seconds = _retry_after(response)
            if seconds is None or time.monotonic() + seconds > deadline:
                raise self._error(response)
            time.sleep(seconds)
        return response

    def read(self, response: httpx.Response, kind: type[ResponseT]) -> ResponseT:
        try:
            return kind.model_validate_json(response.content)
        except ValidationError as error:
            raise NotepickError(
                f"{self._name} did not answer as this Notepick does.", "unexpected_response"
            ) from error

    def _once(self, method: str, path: str, request: dict[str, Any]) -> httpx.Response:
        try:
            return self.http.request(method, path, **request)
        except httpx.TimeoutException as error:
            raise UnavailableError(
                f"{self._name} did not answer within timeout_seconds.", "timed_out"
            ) from error
        except httpx.RequestError as error:
            message = f"{self._name} cannot be reached ({error}). Is `notepick serve` running there?"
            raise UnavailableError(message, "unreachable") from error

    def _error(self, response: httpx.Response) -> NotepickError:
        kind = _ERRORS.get(response.status_code, NotepickError)
        try:
            problem = Problem.model_validate_json(response.content)
        except ValidationError:  # a proxy's page, or another program's
            return kind(f"{self._name} answered {response.status_code} {response.reason_phrase}.")
        detail = problem.detail
        if problem.status == 404 and detail == problem.title:  # no such route, so the address is wrong
            detail = f"There is no API below {self._name}. Give the server's address without /v1 or /docs."
        error = kind(detail, problem.code)
        error.add_note(f"HTTP {problem.status}, request_id {problem.request_id}")
        return error


def _retry_after(response: httpx.Response) -> float | None:
    """RFC 9110 allows whole seconds or a date."""
    if response.status_code not in (429, 503):
        return None
    value = response.headers.get("Retry-After", "")
    if value.isdecimal():
        return max(float(value), SHORTEST_WAIT_SECONDS)
    date = parsedate_tz(value)
    return max(mktime_tz(date) - time.time(), SHORTEST_WAIT_SECONDS) if date else None
