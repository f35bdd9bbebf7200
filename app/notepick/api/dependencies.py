"""What routes share: the caller's key, the service, the request's body and the audit log."""

from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Annotated, Any, Generic, NamedTuple

import msgspec
from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.datastructures import QueryParams
from fastapi.security import HTTPBearer
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser

from notepick.errors import InputError, TooLargeError
from notepick.schemas.base import Options
from notepick.schemas.options import OptionsT, option_error, parse_options
from notepick.services.records import Answer, Caller
from notepick.services.service import Service

MAX_OPTION_BYTES = 2**22
MultiPartParser.spool_max_size = 0  # uploads stay in memory, where BodyLimitMiddleware bounds them


class KeyAuth(HTTPBearer):
    """Identifies the caller. A key that is sent is checked even where none is needed."""

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        service: Service = request.app.state.service
        caller: Caller = request.state.caller
        if service.settings.needs_keys or "authorization" in request.headers:
            if bearer := await super().__call__(request):
                find, secret = service.keys.find, bearer.credentials
                # The key may have been made a moment ago.
                caller.key = find(secret) or await run_in_threadpool(find, secret, refresh=True)
            if caller.key is None:
                detail = "Send a valid key as `Authorization: Bearer KEY`. `notepick keys create` makes one."
                raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
        return caller


async def get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


authenticate = KeyAuth(scheme_name="key", auto_error=False)
CallerDep = Annotated[Caller, Depends(authenticate)]
ServiceDep = Annotated[Service, Depends(get_service)]


async def require_admin(caller: CallerDep) -> None:
    if caller.owner is not None:
        raise HTTPException(403, "This needs an admin key: `notepick keys create --role admin`.")


@lru_cache(256)
def parse_query(schema: type[OptionsT], query: bytes) -> OptionsT:
    """Validate a query once for all the polls that repeat it. `Query()` costs more than a score does."""
    options = QueryParams(query)
    if len(options) != len(options.multi_items()):
        raise InputError("An option is given twice.")
    return parse_options(schema, options)


async def refuse_query(request: Request) -> None:
    """An option in the wrong place must not be ignored."""
    parse_query(Options, request.scope["query_string"])


async def read_file(request: Request) -> bytes:
    """Return the body itself, whatever its stated type, or an upload's one part."""
    parts = await _read_upload(request)
    if parts is None:
        return await request.body()
    if len(parts) != 1:
        raise InputError("An upload here has one part, the file. Options go in the query.")
    return parts.popitem()[1]


class Submission(NamedTuple, Generic[OptionsT]):
    options: OptionsT
    files: dict[str, bytes]  # left as they came, since each bad row gets its own error


def submission(
    schema: type[OptionsT], required: str, *optional: str
) -> Callable[..., Awaitable[Submission[OptionsT]]]:
    """Make a dependency that reads the named files and the options, from one JSON object or an upload."""

    async def read(request: Request, _: Annotated[None, Depends(refuse_query)]) -> Submission[OptionsT]:
        if (parts := await _read_upload(request)) is None:
            parts = _split_json(await request.body(), (required, *optional))
        options = parts.pop("options", b"{}")
        files = {name: parts.pop(name) for name in optional if name in parts}
        if len(parts) > 1:
            names = ", ".join(f"`{name}`" for name in (required, *optional))
            raise InputError(f"The parts of an upload are {names} and `options` (JSON).")
        if not parts:
            raise InputError(f'The request needs "{required}": the platform\'s file, as it came.')
        if len(options) > MAX_OPTION_BYTES:
            raise TooLargeError(f"The options are over the limit of {MAX_OPTION_BYTES // 2**20} MB.")
        try:
            validated = schema.model_validate_json(options, strict=True)
        except ValidationError as error:
            raise option_error(error.errors()) from None
        return Submission(validated, {required: parts.popitem()[1], **files})

    return read


async def send(request: Request, answer: Answer[Any]) -> Response:
    """Return an answer's JSON once its record, if it has one, is on disk."""
    if answer.record is not None:
        await request.app.state.audit_log.run(answer.record)
    return Response(answer.json, media_type="application/json")


def _split_json(body: bytes, names: tuple[str, ...]) -> dict[str, bytes]:
    try:
        fields = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not JSON ({error}). Send a file as multipart/form-data.") from None
    files = {name: file for name in names if (file := bytes(fields.pop(name, b"null"))) != b"null"}
    return {**files, "options": msgspec.json.encode(fields)}


async def _read_upload(request: Request) -> dict[str, bytes] | None:
    """Return the parts by name, or None if the request is no upload."""
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return None
    body = await request.body()
    if not body.rstrip().endswith(b"--"):  # the parser would drop the unfinished part without a word
        raise InputError("The upload is cut off: its last boundary is missing.")
    try:
        async with request.form(max_files=8, max_fields=8, max_part_size=len(body)) as form:
            if len(form) != len(form.multi_items()):
                raise InputError("Each part of an upload needs its own name.")
            return {
                k: part.encode() if isinstance(part, str) else await part.read() for k, part in form.items()
            }
    except HTTPException as error:
        raise InputError(f"The upload is not valid multipart/form-data. {error.detail}") from None
