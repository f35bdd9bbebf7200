"""JSON and JSON Lines."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TextIO

import msgspec

from notepick.errors import InputError
from notepick.ingest.limits import Limits

_CONTAINERS_PER_ROW = 4
_VALUES_PER_ROW = 200
_SMALL_BYTES = 2**22

Decoder = Callable[[bytes], Any]


class Document(NamedTuple):
    """A decoded JSON value; for JSON Lines, a list of some lines' values."""

    value: Any
    lines: bool = False


class BadLine(NamedTuple):
    """Stands in a list of lines for one that is not JSON."""

    message: str


def decode(data: bytes, limits: Limits, decoder: Decoder = msgspec.json.decode) -> Any:
    """Raises ValueError if it is not JSON."""
    if len(data) > _SMALL_BYTES:
        # Decoded, a flood of tiny values would take thirty times its size.
        limits.check_rows((data.count(b"{") + data.count(b"[")) // _CONTAINERS_PER_ROW)
        limits.check_rows(data.count(b",") // _VALUES_PER_ROW)
    try:
        return decoder(data)
    except RecursionError:
        raise InputError("The JSON is nested too deeply. Listings are at most four levels deep.") from None
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None


def read_documents(text: TextIO, limits: Limits) -> Iterator[Document]:
    lines = (line for line in text if not line.isspace())
    first = [_line(line, limits) for line in islice(lines, 2)]
    if len(first) == 2 and isinstance(first[0], dict):
        yield Document(first + [_line(line, limits) for line in islice(lines, 4096)], lines=True)
        while values := [_line(line, limits) for line in islice(lines, 4096)]:
            yield Document(values, lines=True)
        return
    text.seek(0)
    try:
        value = decode(text.read().encode(), limits)
    except ValueError as error:
        remedy = "Give one document" if "trailing" in str(error) else "Write a missing value as null, not NaN"
        raise InputError(f"The JSON cannot be read: {error}. {remedy}.") from error
    yield Document(value)


def _line(line: str, limits: Limits) -> Any:
    try:
        return decode(line.encode(), limits)
    except ValueError as error:
        return BadLine(f"The line is not JSON, or was cut off: {error}.")
