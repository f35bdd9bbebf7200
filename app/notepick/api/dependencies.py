"""What routes share: the caller's key, the service, the request's body and the audit log."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Annotated, Any, Generic, NamedTuple, TypeVar, TypeVarTuple

import msgspec
from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.datastructures import QueryParams
from fastapi.security import HTTPBearer
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.requests import ClientDisconnect

from notepick.api.concurrency import Executor
from notepick.errors import InputError, Message, TooLargeError
from notepick.schemas.base import Options
from notepick.schemas.options import OptionsT, option_error, parse_options
from notepick.services.keys import KEY_PREFIX
from notepick.services.records import Answer, Caller
from notepick.services.service import Service

ResultT = TypeVar("ResultT")
Arguments = TypeVarTuple("Arguments")

MAX_OPTION_BYTES = 2**22
LARGE_BYTES = 2**22
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"PAR1")  # gzip, zip or xlsx, and Parquet
_NO_KEY = Message("key_needed", "This server needs a key. `notepick keys create` makes one.")
_UNKNOWN_KEY = Message(
    "unknown_key", "This key is unknown or revoked. `notepick keys create` makes a new one."
)
_NOT_ADMIN = Message("admin_needed", "This needs an admin key: `notepick keys create --role admin`.")
MultiPartParser.spool_max_size = 0  # uploads stay in memory, where BodyLimitMiddleware bounds them


class KeyAuth(HTTPBearer):
    """Identifies the caller. `X-API-Key` serves where a proxy needs `Authorization` for itself."""

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        service: Service = request.app.state.service
        caller: Caller = request.scope["state"]["caller"]
        headers = dict(request.scope["headers"])
        secret = headers.get(b"x-api-key", b"").decode("latin-1")
        if not secret and b"authorization" in headers and (bearer := await super().__call__(request)):
            # A proxy that does the authenticating may pass on a token of its own.
            ours = service.settings.require_keys is not False or bearer.credentials.startswith(KEY_PREFIX)
            secret = bearer.credentials if ours else ""
        if secret:  # checked even where none is needed; and it may have been made a moment ago
            find = service.keys.find
            caller.key = find(secret) or await run_in_threadpool(find, secret, refresh=True)
        if caller.key is None and (secret or service.settings.needs_keys):
            raise HTTPException(401, _UNKNOWN_KEY if secret else _NO_KEY, {"WWW-Authenticate": "Bearer"})
        return caller


async def get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


authenticate = KeyAuth(scheme_name="key", auto_error=False)
CallerDep = Annotated[Caller, Depends(authenticate)]
ServiceDep = Annotated[Service, Depends(get_service)]


async def require_admin(caller: CallerDep) -> None:
    if caller.owner is not None:
        raise HTTPException(403, _NOT_ADMIN)


@lru_cache(256)
def parse_query(schema: type[OptionsT], query: bytes) -> OptionsT:
    """Validate a query once for all the polls that repeat it. `Query()` costs more than a score does."""
    options = QueryParams(query)
    if len(options) != len(options.multi_items()):
        raise InputError("An option is given twice.", "repeated_option")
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
        raise InputError("An upload here has one part, the file. Options go in the query.", "invalid_upload")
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
        options = parts.pop("options", None) or b"{}"
        # A form sends an empty part for a file that was not chosen.
        files = {name: file for name in optional if (file := parts.pop(name, None))}
        if len(parts) > 1:
            names = ", ".join(f"`{name}`" for name in (required, *optional))
            raise InputError(f"The parts of an upload are {names} and `options` (JSON).", "invalid_upload")
        if not parts:
            raise InputError(
                f'The request needs "{required}": the platform\'s file, as it came.', "missing_file"
            )
        if len(options) > MAX_OPTION_BYTES:
            raise TooLargeError(f"The options are over the limit of {MAX_OPTION_BYTES // 2**20} MB.")
        try:
            validated = schema.model_validate_json(options, strict=True)
        except ValidationError as error:
            raise option_error(error.errors()) from None
        return Submission(validated, {required: parts.popitem()[1], **files})

    return read


async def run_job(request: Request, executor: Executor, job: Callable[[], ResultT]) -> ResultT:
    """Run long work in a thread, and drop it if its caller goes away."""
    body, caller = await request.body(), request.state.caller
    packed = any(signature in body[:1024] for signature in _PACKED)
    large = len(body) > (LARGE_BYTES // 16 if packed else LARGE_BYTES)
    work = asyncio.create_task(executor.run(job, caller.key_id, large))
    gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnect can come
    try:
        await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        if gone.done():
            caller.gone = True
            raise ClientDisconnect
        return work.result()
    finally:
        work.cancel()
        gone.cancel()


async def send(request: Request, answer: Answer[Any]) -> Response:
    """Return an answer's JSON once its record, if it has one, is on disk."""
    if answer.record is not None:
        await request.app.state.audit_log.run(answer.record)
    return Response(answer.json, media_type="application/json")


async def respond(
    request: Request, job: Callable[[*Arguments], Answer[Any]], *arguments: *Arguments
) -> Response:
    """Run a service among the portfolios, record its answer and return it."""
    return await send(request, await run_job(request, request.app.state.building, lambda: job(*arguments)))


def _split_json(body: bytes, names: tuple[str, ...]) -> dict[str, bytes]:
    try:
        fields = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=dict[str, msgspec.Raw])
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"The request is not a whole JSON object ({error}). A file goes in an upload.", "not_json"
        ) from None
    files = {name: file for name in names if (file := bytes(fields.pop(name, b"null"))) != b"null"}
    return {**files, "options": msgspec.json.encode(fields)}


async def _read_upload(request: Request) -> dict[str, bytes] | None:
    """Return the parts by name, or None if the request is no upload."""
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return None
    body = await request.body()
    if not body.rstrip().endswith(b"--"):  # the parser would drop the unfinished part without a word
        raise InputError("The upload is cut off: its last boundary is missing.", "invalid_upload")
    try:
        async with request.form(max_files=8, max_fields=8, max_part_size=len(body)) as form:
            if len(form) != len(form.multi_items()):
                raise InputError("Each part of an upload needs its own name.", "invalid_upload")
            return {
                k: part.encode() if isinstance(part, str) else await part.read() for k, part in form.items()
            }
    except HTTPException as error:
        raise InputError(
            f"The upload is not valid multipart/form-data. {error.detail}", "invalid_upload"
        ) from None
