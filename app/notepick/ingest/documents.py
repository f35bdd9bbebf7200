"""JSON and JSON Lines to cells."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, TextIO

import msgspec
import numpy as np

from notepick.errors import InputError
from notepick.ingest.limits import Limits
from notepick.ingest.parsing import ABSENT, parse_all, parse_cell
from notepick.ingest.schema import ColumnMapping, Platforms, schema_of
from notepick.ingest.validation import Cells, clean_texts
from notepick.platforms.fields import month, name_key
from notepick.platforms.platform import Notation, Platform

_OPTIONS = {"beta", "precision", "model", "explain", "extrapolate"}
_RESPONSE_DATE = month("date", "date of the response")
_MOST_KEYS = 500
_NUMBERS = list[list[int | float | None]]


class Records(NamedTuple):
    """JSON objects as rows of values. A key that one of them lacks has the value `ABSENT`."""

    names: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    broken: dict[int, str]
    platform: Platform | None = None  # whose envelope they came in
    month: float = math.nan  # of the envelope's date
    warnings: tuple[str, ...] = ()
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
    if len(first) == 2 and isinstance(first[0], dict):
        values = chain(first, lines)
        while some := list(islice(values, 4096)):
            yield _unwrap(some, platforms)
        return
    text.seek(0)
    if isinstance(value := _decode(text.read(), limits), msgspec.DecodeError):
        remedy = "Give one document" if "trailing" in str(value) else "Write a missing value as null, not NaN"
        raise InputError(f"The JSON cannot be read: {value}. {remedy}.")
    yield _unwrap(value, platforms)


def _decode(text: str, limits: Limits) -> Any:
    """Returns the error, if it is not JSON."""
    limits.check_json(data := text.encode())
    try:
        return msgspec.json.decode(data)
    except RecursionError:
        raise InputError("The JSON is nested too deeply. Listings are at most four levels deep.") from None
    except msgspec.DecodeError as error:
        return error


def _unwrap(value: Any, platforms: Platforms) -> Records:
    """Take the records out of a platform's envelope, an array or a lone object."""
    if isinstance(value, list):
        return _tabulate(value, platforms)
    for platform in platforms.values():
        key = platform.envelope if platform.envelope in value else platform.notes_envelope
        if key in value or (value and value.keys() <= platform.envelope_keys):
            for option in _OPTIONS & value.keys():
                raise InputError(f"{option} is inside the platform's payload. Give it as an option instead.")
            if not isinstance(objects := [] if value.get(key) is None else value[key], list):
                raise InputError(f"{key} must be an array of objects.")
            records, total = _tabulate(objects, platforms), value.get(platform.envelope_total)
            if isinstance(total, int) and total > len(objects):
                warning = f"This is one page of a reply: {len(objects):,} of its {total:,} rows."
                records = records._replace(
                    warnings=(f"{warning} Join the pages, or the others are not counted.",)
                )
            return records._replace(platform=platform, month=_month(value.get(platform.envelope_date)))
    if isinstance(value.get("listings"), list | dict):
        raise InputError('The payload is wrapped in "listings". Give it bare, as the platform sent it.')
    return _tabulate([value], platforms)


def _month(date: object) -> float:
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
        elif isinstance(record, msgspec.DecodeError):
            objects[row], broken[row] = {}, f"The line is not JSON, or was cut off: {record}."
        else:
            objects[row], broken[row] = {}, "The row is not a JSON object."
    layouts = dict.fromkeys(map(tuple, objects))
    if len(layouts) == 1:
        return Records(next(iter(layouts)), list(map(tuple, map(dict.values, objects))), broken)
    names = tuple(dict.fromkeys(chain.from_iterable(layouts)))
    if len(names) > _MOST_KEYS:  # every row gets a value for each
        names = tuple(n for n in names if any(name_key(n) in p.known_names for p in platforms.values()))
    if len(names) > _MOST_KEYS:
        raise InputError(f"The rows spell their fields in over {_MOST_KEYS} ways. Spell each field one way.")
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
    texts = mapping.texts(lambda column: clean_texts(columns[column], text_chars))
    return Cells(mapping, schema.json_notation, numbers.reshape(len(cells), size), texts,
                 lambda row, column: columns[column][row], records.broken, positional=False)  # fmt: skip
