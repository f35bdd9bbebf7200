"""What a caller has in hand, as the bytes that the server reads."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable

import msgspec
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from notepick.errors import InputError
from notepick.schemas.options import parse_options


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
        if isinstance(payload, Frame):
            return _records(payload)
        return msgspec.json.encode(payload, enc_hook=_plain)
    except OSError as error:
        raise InputError(f"{str(payload)[:200]!r} cannot be read: {error.strerror}.") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"This cannot be sent as listings or notes: {error}") from None


def checked(schema: type[BaseModel], options: Mapping[str, object]) -> dict[str, Any]:
    """Validate keywords against a route's schema, and return those that were given, ready for JSON."""
    plain = to_jsonable_python(options, fallback=_plain)
    return parse_options(schema, plain).model_dump(mode="json", exclude_unset=True)


def _records(frame: Frame) -> bytes:
    """JSON, where CSV would turn a nested field into text. A named index, such as the id, is a column."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    text: str = frame.to_json(orient="records", date_format="iso", double_precision=15)
    return text.encode()


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if hasattr(value, "to_dict"):  # a DataFrame's row
        return value.to_dict()
    if hasattr(value, "tolist"):  # numpy's numbers and arrays
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)
