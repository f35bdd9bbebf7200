"""The step that listings, histories and holdings share: a file's parts to one platform's checked rows."""

import io
import math
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from notepick.errors import InputError
from notepick.ingest.documents import Document
from notepick.ingest.from_json import keys_of, read_records
from notepick.ingest.limits import Limits
from notepick.ingest.rows import Rows, join
from notepick.ingest.shapes import Shapes
from notepick.ingest.table import Table
from notepick.platforms.cells import Style
from notepick.platforms.fields import month
from notepick.platforms.forms import Form, parsers
from notepick.platforms.platform import Platform
from notepick.platforms.registry import PLATFORMS, detect

_Part = TypeVar("_Part")
_OPTIONS = {"beta", "precision", "model", "explain", "extrapolate"}
_REPLY = month("date", "date of the reply")
_REPLY_MONTH = parsers([_REPLY], Style())["date"]


def read_rows(
    parts: Iterable[Table | Document],
    asked: Platform | None,
    form_of: Callable[[Platform], Form],
    limits: Limits,
    shapes: Shapes | None = None,
) -> Iterator[tuple[Platform, Rows]]:
    """At least one, even for an empty release."""
    platform, tables, count, lines = None, None, 0, 0
    for part in parts:
        reply_month = math.nan
        if isinstance(part, Document):
            records, likely, reply_month = _records(part.value)
            limits.check_rows(count := count + len(records))
            if platform is None:
                platform = detect(next(filter(None, map(keys_of, records)), ()), asked, likely)
            rows = read_records(records, form_of(platform), platform.nested, limits.text_chars)
            total = part.value.get(platform.envelope_total) if isinstance(part.value, dict) else None
            if isinstance(total, int) and total > len(records):
                rows.warnings.append(
                    f"This is one page of a reply: {len(records):,} of its {total:,} rows. "
                    "Join the pages, or the others are not counted."
                )
            # A struct would not show nested fields.
            if shapes and rows.plan.complete and not platform.nested and isinstance(records[0], dict):
                shapes.learn(part.value, records, rows.plan)
        else:
            from notepick.ingest.from_table import TableReader  # loads pyarrow

            platform = platform or detect(part.names, asked)
            tables = tables or TableReader(part, form_of(platform), limits.text_chars)
            rows = tables.read(part)
            limits.check_rows(count := count + len(rows.ids))
            limits.check_rows((lines := lines + len(part.columns[0])) // 2)  # blank ones too
        if platform.derive:
            platform.derive(rows.columns, reply_month)
        yield platform, rows


def read_whole(parts: Iterable[tuple[Platform, Rows]]) -> tuple[Platform, Rows]:
    first, *rest = parts
    if not rest:
        return first
    every, places, start = [rows for _, rows in (first, *rest)], [], 0
    for rows in every:
        places.append(range(start, start := start + len(rows.ids)))
    return first[0], join(every, places)


def _records(value: Any) -> tuple[list[Any], Platform | None, float]:
    """A reply's records, the platform whose envelope it has, and the month that the envelope states."""
    if isinstance(value, list):
        return value, None, math.nan
    for platform in PLATFORMS.values():
        key = platform.envelope if platform.envelope in value else platform.notes_envelope
        if key in value or (value and value.keys() <= platform.envelope_keys):
            for option in _OPTIONS & value.keys():
                raise InputError(f"{option} is inside the platform's payload. Give it as an option instead.")
            records = [] if value.get(key) is None else value[key]
            if not isinstance(records, list):
                raise InputError(f"{key} must be an array of objects.")
            date = value.get(platform.envelope_date)
            stated = float(_REPLY_MONTH[date]) if isinstance(date, str) else math.nan
            return records, platform, stated if _REPLY.low <= stated <= _REPLY.high else math.nan
    if isinstance(value.get("listings"), list | dict):
        raise InputError('The payload is wrapped in "listings". Give it bare, as the platform sent it.')
    return [value], None, math.nan


def ahead(parts: Iterator[_Part]) -> Generator[_Part, None, None]:
    """The same parts, each made on another thread while the caller works on the one before."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = thread.submit(next, parts, None)
            yield part


@contextmanager
def opened(path: str | Path) -> Iterator[IO[bytes]]:
    """The file, with its name put in front of any complaint about it."""
    try:
        with open(path, "rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from error
    except InputError as error:
        raise type(error)(f"{Path(path).name}: {error}") from error
