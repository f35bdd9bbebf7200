"""JSON and JSON Lines to cells."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, TextIO

import msgspec
import numpy as np
from pydantic_core import from_json

from notepick.errors import InputError, Message
from notepick.ingest.limits import Limits
from notepick.ingest.parsing import ABSENT, parse_all, parse_cell
from notepick.ingest.schema import ColumnMapping, Platforms, schema_of
from notepick.ingest.validation import Cells, clean_texts
from notepick.platforms.fields import Field, name_key
from notepick.platforms.platform import Notation, Platform

_OPTIONS = {"beta", "precision", "model", "explain", "extrapolate"}
_ERROR_KEYS = ("error_description", "message", "errors", "error")
_RESPONSE_DATE = Field(name="date", label="date of the response", kind="month", low=12 * 2005, high=12 * 2100)
_MOST_KEYS = 500
_NUMBERS = list[list[int | float | None]]


class Records(NamedTuple):
    """JSON objects as rows of values. A key that one of them lacks has the value `ABSENT`."""

    names: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    broken: dict[int, Message]
    platform: Platform | None = None  # whose envelope they came in
    month: float = math.nan  # of the envelope's date
    warnings: tuple[Message, ...] = ()
    owned: bool = False  # the envelope is that of owned notes
    typed: bool = False  # every numeric field is known to hold a number or null


def decode_body(data: bytes, platforms: Platforms, limits: Limits) -> Records | None:
    """Decode bytes that are one JSON document in UTF-8. None if they are anything else."""
    if not data.startswith((b"{", b"[")):
        return None
    limits.check_json(data)
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        for platform in platforms.values():
            if platform.api_keys and (records := _decode_typed(data, platform)):
                return records
        return _unwrap(msgspec.json.decode(data), platforms)
    return None


def _decode_typed(data: bytes, platform: Platform) -> Records | None:
    """Decode listings that are just as the platform's API documents them, at twice the speed of dicts."""
    for decoder in _typed_decoders(platform):
        with suppress(msgspec.ValidationError):
            value = decoder(data)
            listings = getattr(value, platform.envelope, value if isinstance(value, list) else [value])
            rows, date = list(map(msgspec.structs.astuple, listings)), getattr(value, "date", None)
            return Records(platform.api_keys, rows, {}, platform, _month(date), typed=True) if rows else None
    return None


@lru_cache(16)
def _typed_decoders(platform: Platform) -> list[Callable[[bytes], Any]]:
    schema, members = schema_of(platform, "listings"), []
    for key in platform.api_keys:
        field = schema.find(key)
        default = msgspec.NODEFAULT if field and field.name in schema.required else ABSENT
        members.append((key, float | None if field and field.numeric else Any, default))
    listing: Any = msgspec.defstruct("Listing", members, kw_only=True, forbid_unknown_fields=True, gc=False)
    parts: Any = [(platform.envelope, list[listing]), ("date", Any, None)]
    envelope = msgspec.defstruct(
        "Envelope", parts, rename={"date": platform.envelope_date or "date"}, forbid_unknown_fields=True
    )
    return [msgspec.json.Decoder(envelope | list[listing]).decode, msgspec.json.Decoder(listing).decode]


def read_documents(text: TextIO, platforms: Platforms, limits: Limits) -> Iterator[Records]:
    """Read one document, or JSON Lines a few thousand at a time."""
    lines = (_decode(line, limits) for line in text if not line.isspace())
    first = list(islice(lines, 2))
    flawed_first = first and isinstance(first[0], _NotJson) and re.fullmatch(r"\{.*\}", first[0].text.strip())
    if len(first) == 2 and isinstance(first[1] if flawed_first else first[0], dict):
        values = chain(first, lines)
        while some := list(islice(values, 4096)):
            yield _unwrap(some, platforms)
        return
    text.seek(0)
    if not isinstance(value := _decode(text.read(), limits), _NotJson):
        yield _unwrap(value, platforms)
    elif "truncated" in value.cause:
        raise InputError("This file is cut off. Download it again.", "file_cut_off")
    elif "trailing characters" in value.cause:
        raise InputError("This file holds more than one JSON document. Put them in one list.", "invalid_json")
    else:
        remedy = " Write a missing value as null, not NaN." if re.search(r"[:,\[]\s*NaN", value.text) else ""
        raise InputError(f"This file is not valid JSON ({value.cause}).{remedy}", "invalid_json")


class _NotJson(NamedTuple):
    text: str
    cause: str

    def intact_part(self) -> dict[str, Any]:
        """The keys before the one at which a line is cut off, since the id is usually among them."""
        with suppress(ValueError, AttributeError):
            return dict(list(from_json(self.text.strip(), allow_partial=True).items())[:-1])
        return {}


def _decode(text: str, limits: Limits) -> Any:
    limits.check_json(data := text.encode())
    try:
        return msgspec.json.decode(data.rstrip())
    except RecursionError:
        message = "The JSON is nested too deeply. Listings are at most five levels deep."
        raise InputError(message, "invalid_json") from None
    except msgspec.DecodeError as error:
        return _NotJson(text, str(error).removeprefix("JSON is malformed: "))


def _unwrap(value: Any, platforms: Platforms) -> Records:
    """Take the records out of a platform's response, a list of its pages, an array or a lone object."""
    pages = value if isinstance(value, list) else [value]
    platform = next(filter(None, (_envelope_of(page, platforms) for page in pages[:2])), None)
    if platform is None:
        if isinstance(value, dict):
            _check_lone_object(value, platforms)
        return _tabulate(pages, platforms)
    objects = [record for page in pages for record in _records_of(page, platform, platforms)]
    totals = [total for page in pages if isinstance(total := page.get(platform.envelope_total), int)]
    records = _tabulate(objects, platforms)
    if min(totals, default=0) > len(objects):
        warning = (
            f"Pages are missing: this holds {len(objects):,} of the platform's {min(totals):,} rows, and the "
            "others are not counted. Give all the pages, as a list."
        )
        records = records._replace(warnings=(Message("pages_missing", warning),))
    owned = platform.notes_envelope != platform.envelope and platform.notes_envelope in pages[0]
    return records._replace(
        platform=platform, month=_month(pages[0].get(platform.envelope_date)), owned=owned
    )


def _envelope_of(page: object, platforms: Platforms) -> Platform | None:
    if isinstance(page, dict) and page:
        for platform in platforms.values():
            if (
                platform.envelope in page
                or platform.notes_envelope in page
                or page.keys() <= platform.envelope_keys
            ):
                return platform
    return None


def _records_of(page: Any, platform: Platform, platforms: Platforms) -> list[Any]:
    if isinstance(page, _NotJson):
        raise InputError("One of this file's pages is cut off. Download it again.", "file_cut_off")
    if _envelope_of(page, platforms) is not platform:
        if isinstance(page, dict):
            _check_lone_object(page, platforms)
        raise InputError(f"This list mixes {platform.title}'s pages with something else.", "invalid_json")
    for option in _OPTIONS & page.keys():
        message = f"The option {option} is inside the platform's response. Give it as an option instead."
        raise InputError(message, "misplaced_option")
    key = platform.envelope if platform.envelope in page else platform.notes_envelope
    if not isinstance(records := [] if page.get(key) is None else page[key], list):
        raise InputError(f'In this JSON, "{key}" must be an array of objects.', "invalid_json")
    return records


def _check_lone_object(value: dict[str, Any], platforms: Platforms) -> None:
    """Refuse an object that is no listing, saying what it is."""
    if not value:
        raise InputError("This JSON is an empty object. Download the listings again.", "empty_file")
    if isinstance(value.get("listings"), list | dict):
        message = 'The listings are wrapped in "listings". Give them bare, as the platform sent them.'
        raise InputError(message, "invalid_json")
    said = next((value[key] for key in _ERROR_KEYS if value.get(key)), None)
    keys = set(map(name_key, value))
    if said and all(len(keys & platform.known_names) < 3 for platform in platforms.values()):
        said = said[0] if isinstance(said, list) else said
        said = said.get("message", said) if isinstance(said, dict) else said
        raise InputError(
            f"This is an error message from the platform, and holds no loans: {str(said)[:200]!r}. "
            "Put that right, and download again.",
            "platform_error",
        )


def _month(date: object) -> float:
    return _parse_month(date) if isinstance(date, str) and len(date) < 100 else math.nan


@lru_cache(64)
def _parse_month(date: str) -> float:
    with suppress(ValueError):
        month = parse_cell(_RESPONSE_DATE, Notation(), date)
        if _RESPONSE_DATE.low <= month <= _RESPONSE_DATE.high:
            return month
    return math.nan


def _tabulate(objects: list[Any], platforms: Platforms) -> Records:
    broken, nested = {}, [key for platform in platforms.values() for key in platform.nested]
    for row, record in enumerate(objects):
        if isinstance(record, dict):
            for key in nested:
                record.update(record.pop(key) if isinstance(record.get(key), dict) else ())
        elif isinstance(record, _NotJson):
            objects[row] = record.intact_part()
            broken[row] = Message("broken_row", f"The line is cut off, or is not JSON ({record.cause}).")
        else:
            objects[row], broken[row] = {}, Message("broken_row", "The row is not a JSON object.")
    layouts = dict.fromkeys(map(tuple, objects))
    if len(layouts) == 1:
        return Records(next(iter(layouts)), list(map(tuple, map(dict.values, objects))), broken)
    names = tuple(dict.fromkeys(chain.from_iterable(layouts)))
    if len(names) > _MOST_KEYS:  # every row gets a value for each
        names = tuple(n for n in names if any(name_key(n) in p.known_names for p in platforms.values()))
    if len(names) > _MOST_KEYS:
        message = f"The rows spell their fields in over {_MOST_KEYS} ways. Spell each field one way."
        raise InputError(message, "invalid_json")
    return Records(names, [tuple(map(record.get, names, repeat(ABSENT))) for record in objects], broken)


def parse_records(records: Records, mapping: ColumnMapping, text_chars: int) -> Cells:
    schema, count, size = mapping.schema, mapping.numeric_cells, len(records.rows)
    columns = list(zip(*records.rows, strict=True)) or [()] * len(records.names)
    cells = [columns[column] for column in mapping.columns]
    try:
        # msgspec lets only numbers and nulls through, and numpy reads a null as NaN.
        numeric = cells[:count] if records.typed else msgspec.convert(cells[:count], _NUMBERS)
        parsed = map(parse_all, mapping.json_parsers[count:], cells[count:])
        numbers = np.fromiter(chain(*numeric, *parsed), float, len(cells) * size)
    except (msgspec.ValidationError, OverflowError):
        numbers = np.array(list(map(parse_all, mapping.json_parsers, cells)), float)
    return Cells(
        mapping,
        schema.json_notation,
        numbers.reshape(len(cells), size),
        text=lambda column: clean_texts(columns[column], text_chars),
        raw=lambda row, column: columns[column][row],
        broken=records.broken,
        positional=False,
    )
