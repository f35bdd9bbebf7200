"""A route, declared once for the router, the key check and the OpenAPI schema."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from notepick.api.call import Call
from notepick.api.problems import problem
from notepick.errors import InputError
from notepick.services.records import Caller


class NoOptions(BaseModel):
    pass


@dataclass(frozen=True, slots=True)
class Endpoint:
    """The handler's name and docstring are its documentation."""

    method: Literal["GET", "POST"]
    path: str
    handler: Callable[[Call], Awaitable[Response]]
    response: type[BaseModel] | str  # or the media type of a response that is not JSON
    access: Literal["open", "score", "admin"] = "score"
    query: type[BaseModel] = NoOptions
    body: Literal["listings", "bundle"] | type[BaseModel] | None = None  # or the options sent with listings
    status: int = 200

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call: Call = scope["notepick.call"]
        call.route = self.path
        try:
            if self.access != "open":
                if call.worker.needs_keys or b"authorization" in call.headers:
                    await self._admit(call)
                call.options = read_query(scope["query_string"], self.query)
            response = await self.handler(call)
        except Exception as error:
            response = problem(error, call.caller.request_id)
        finally:
            call.worker.free_body_bytes += call.held_bytes
        await response(scope, receive, send)

    async def _admit(self, call: Call) -> None:
        key = await call.worker.authenticate(call.headers.get(b"authorization", b""))
        call.caller = Caller(call.caller.request_id, key)
        if self.access == "admin" and key.role != "admin":
            raise HTTPException(403, "This needs an admin key: `notepick keys create --role admin`.")


@lru_cache(256)
def read_query(query: bytes, kind: type[BaseModel]) -> Any:
    """A slip of the hand must never change the policy, so an unknown or repeated option is refused."""
    given: dict[str, str] = {}
    for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        if name not in kind.model_fields:
            known = ", ".join(kind.model_fields) or "none"
            raise InputError(f"Unknown option {name[:80]!r}. The query's options here are: {known}.")
        if name in given:
            raise InputError(f"The option {name} is given twice.")
        if value.lower() == "null":  # msgspec would read it as the default
            raise InputError(f"The option {name} cannot be null. Leave it out for its default.")
        given[name] = value
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        remedy = ". Write a share as a fraction, such as 0.93." if "$.precision" in str(error) else ""
        raise InputError(f"An option is wrong: {error}{remedy}") from None
