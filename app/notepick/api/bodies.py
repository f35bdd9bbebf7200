"""Splitting a body into the platform's payloads, left as bytes for the readers, and the options."""

from io import BytesIO
from typing import TypeVar

import msgspec
from msgspec import Raw
from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from notepick.api.access import Headers
from notepick.errors import InputError, TooLargeError

Options = TypeVar("Options", bound=BaseModel)

MOST_OPTION_BYTES = 2**22


def is_multipart(headers: Headers) -> bool:
    return headers.get(b"content-type", b"").lower().startswith(b"multipart/form-data")


def only_file(headers: Headers, body: bytes) -> bytes:
    """The body itself, whatever its stated type, or an upload's one part."""
    if not is_multipart(headers):
        return body
    parts = _parts(headers, body)
    if len(parts) != 1:
        raise InputError("An upload here has one part, the file. Options go in the query.")
    return parts.popitem()[1]


def listings_and_options(
    headers: Headers, body: bytes, kind: type[Options]
) -> tuple[bytes, bytes | None, Options]:
    """The listings, any holdings, and the options."""
    try:
        if is_multipart(headers):
            parts = _parts(headers, body)
            options, holdings = parts.pop("options", b"{}"), parts.pop("holdings", None)
            if len(parts) != 1:
                raise InputError("The parts of an upload are `listings`, `options` (JSON) and `holdings`.")
            listings = parts.popitem()[1]
        else:
            fields = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Raw])
            listings, holdings = (
                bytes(fields.pop("listings", b"null")),
                bytes(fields.pop("holdings", b"null")),
            )
            if listings == b"null":
                raise InputError('The body needs "listings": the platform\'s payload, as it came.')
            options = msgspec.json.encode(fields)
        if len(options) > MOST_OPTION_BYTES:
            raise TooLargeError(f"The options are over the limit of {MOST_OPTION_BYTES // 2**20} MB.")
        return (
            listings,
            None if holdings == b"null" else holdings,
            kind.model_validate_json(options, strict=True),
        )
    except (msgspec.ValidationError, ValidationError) as error:
        raise InputError(f"The request is wrong: {error}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if is_multipart(headers):
            raise InputError(f"The part `options` is not JSON ({error}).") from None
        raise InputError(f"The request is not JSON ({error}). Send a file as multipart/form-data.") from None


def _parts(headers: Headers, body: bytes) -> dict[str, bytes]:
    parts: dict[str, bytes] = {}
    ended: list[bool] = []

    def keep(part: Field | File) -> None:
        name = (part.field_name or b"").decode(errors="replace")
        if name in parts or len(parts) == 3:
            raise InputError("An upload has at most three parts, each with its own name.")
        if isinstance(part, File):
            assert isinstance(part.file_object, BytesIO)
            parts[name] = part.file_object.getvalue()
        else:
            parts[name] = part.value or b""

    try:
        boundary = parse_options_header(headers[b"content-type"])[1].get(b"boundary")
        in_memory = {"MAX_MEMORY_FILE_SIZE": len(body), "MAX_FIELD_SIZE": len(body)}
        parser = FormParser(
            "multipart/form-data", keep, keep, lambda: ended.append(True), boundary, config=in_memory
        )
        parser.write(body)
    except (FormParserError, ValueError) as error:
        raise InputError(f"The upload is not valid multipart/form-data: {error}") from None
    if not ended:
        raise InputError("The upload is cut off: its last boundary is missing.")
    return parts
