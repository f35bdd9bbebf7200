"""What a caller has in hand, as the bytes that the server reads."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable

import msgspec
from pydantic_core import to_jsonable_python

from notepick.errors import InputError
from notepick.schemas.options import OptionsT, parse_options


@runtime_checkable
class Frame(Protocol):
    """A pandas DataFrame, known without importing pandas."""

    columns: Any
    index: Any
    reset_index: Any
    to_json: Any


Payload = Mapping[str, Any] | Sequence[Mapping[str, Any]] | bytes | str | PathLike[str] | IO[Any] | Frame


def payload_bytes(payload: Payload) -> bytes:
    """Turn listings or notes, in any accepted form, into a request body."""
    if isinstance(payload, IOBase):
        content = payload.read()
        return content if isinstance(content, bytes) else str(content).encode()
    if isinstance(payload, bytes):
        return payload
    # JSON, or the lines of a table. Other text is a file's name.
    if isinstance(payload, str) and re.match(r"\s*(\{|\[\s*[{\]])|.*\n.", payload):
        return payload.encode()
    try:
        if isinstance(payload, str | PathLike):
            return Path(payload).expanduser().read_bytes()
        if (frame := as_frame(payload)) is not None:  # as JSON, since CSV would make a nested field text
            text: str = with_named_index(frame).to_json(
                orient="records", date_format="iso", double_precision=15
            )
            return text.encode()
        return msgspec.json.encode(payload, enc_hook=_plain)
    except OSError as error:
        raise InputError(
            f"{str(payload)[:200]!r} cannot be read: {error.strerror}.", "unreadable_file"
        ) from None
    except (TypeError, ValueError) as error:
        raise InputError(f"This cannot be sent as listings or notes: {error}") from None


def checked(schema: type[OptionsT], options: Mapping[str, object]) -> OptionsT:
    """Validate keywords against a route's schema. numpy's numbers and arrays are accepted."""
    try:
        return parse_options(schema, to_jsonable_python(options, fallback=_plain))
    except (TypeError, ValueError) as error:
        raise InputError(f"An option cannot be sent: {error}", "invalid_option") from None


def as_frame(payload: Any) -> Any:
    """Return a DataFrame as it is, one of its rows as a DataFrame, and for anything else None."""
    if isinstance(payload, Frame):
        return payload
    return payload.to_frame().T.infer_objects() if hasattr(payload, "iloc") else None


def with_named_index(frame: Any) -> Any:
    """Make a named index, such as the id, a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if hasattr(value, "to_dict"):  # a DataFrame's row
        return value.to_dict()
    if hasattr(value, "tolist"):  # numpy's numbers and arrays
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)
