"""The steps that listings, histories and holdings share: any source to one platform's validated rows."""

import io
import math
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from notepick.errors import InputError, Message
from notepick.ingest.documents import Records, decode_body, parse_records
from notepick.ingest.files import read_parts
from notepick.ingest.ids import clean_ids
from notepick.ingest.limits import DEFAULT_LIMITS, UNLIMITED, Limits
from notepick.ingest.schema import (
    Kind,
    Platforms,
    detect_platform,
    is_known,
    named_platform,
    owned_notes,
    schema_of,
)
from notepick.ingest.tables import Known, Table, TableParser, table_of
from notepick.ingest.validation import Rows, convert_units, fields_in_other_unit, validate
from notepick.platforms import PLATFORMS, Platform
from notepick.platforms.fields import name_key
from notepick.progress import Progress

FileOrFrame: TypeAlias = str | Path | pd.DataFrame

_WORTH_A_THREAD_BYTES = 2**20


def name_of(source: FileOrFrame) -> str:
    return "DataFrame" if isinstance(source, pd.DataFrame) else Path(source).name


def read_all(
    source: bytes | pd.DataFrame,
    kind: Kind,
    platform: str | Platform | None = None,
    limits: Limits = DEFAULT_LIMITS,
    platforms: Platforms = PLATFORMS,
    extra: Sequence[str] = (),
) -> Rows:
    """Read and validate the whole of a request's body, in any format, or of a DataFrame.

    The `extra` columns, which need not be declared, are kept among the texts.
    """
    asked = named_platform(platform, platforms)
    platforms = {**platforms, asked.name: asked} if asked else platforms

    def validated(parts: Iterable[Table | Records]) -> Rows:
        return concatenate(list(validate_parts(parts, kind, asked, limits, platforms, extra)))

    if isinstance(source, pd.DataFrame):
        return validated(
            [table_of(source, _known(platforms, extra))._replace(has_remarks=kind != "listings")]
        )
    limits.check_body(len(source))
    if records := decode_body(source, platforms, limits):
        return validated([records])
    parts = read_parts(io.BytesIO(source), _known(platforms, extra), platforms, limits)
    if len(source) < _WORTH_A_THREAD_BYTES:
        return validated(parts)
    with closing(_prefetched(parts)) as prefetched:
        return validated(prefetched)


def stream_rows(
    source: FileOrFrame,
    kind: Kind,
    platform: str | Platform | None,
    platforms: Platforms,
    progress: Progress | None = None,
    extra: Sequence[str] = (),
) -> Iterator[Rows]:
    """Read and validate a file of any size. Each part is read on another thread while the last is used."""
    if isinstance(source, pd.DataFrame):
        yield read_all(source, kind, platform, UNLIMITED, platforms, extra)
        return
    path, asked = Path(source), named_platform(platform, platforms)
    platforms = {**platforms, asked.name: asked} if asked else platforms
    try:
        with path.open("rb") as file:
            stream = file if file.seekable() else io.BytesIO(file.read())
            size = stream.seek(0, os.SEEK_END)
            stream.seek(0)
            with closing(
                _prefetched(read_parts(stream, _known(platforms, extra), platforms, UNLIMITED))
            ) as parts:
                for rows in validate_parts(parts, kind, asked, UNLIMITED, platforms, extra):
                    yield rows
                    if progress:
                        progress(f"Reading {path.name}", min(stream.tell(), size), size)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.", "unreadable_file") from error
    except InputError as error:
        raise type(error)(f"{path.name}: {error}", error.code) from error


def validate_parts(
    parts: Iterable[Table | Records],
    kind: Kind,
    asked: Platform | None,
    limits: Limits,
    platforms: Platforms,
    extra: Sequence[str] = (),
) -> Iterator[Rows]:
    """Validate one source's parts, of which the first settles the platform and the units."""
    platform, tables, in_other_unit, row_count, line_count = None, None, None, 0, 0
    for part in parts:
        if isinstance(part, Records) and part.owned and kind == "listings":
            raise owned_notes()
        names, header, envelope = _names(part)
        platform = platform or detect_platform(header, kind, asked, envelope, platforms)
        mapping = schema_of(platform, kind).mappings[names]
        if isinstance(part, Records):
            limits.check_rows(row_count := row_count + len(part.rows))
            cells = parse_records(part, mapping, limits.text_chars)
            month, warnings = part.month, part.warnings
        else:
            limits.check_rows((line_count := line_count + len(part.batch)) // 2)  # blank ones too
            tables = tables or TableParser(part, mapping, limits.text_chars)
            cells, month, warnings = tables.parse(part), math.nan, ()
            limits.check_rows(row_count := row_count + cells.numbers.shape[1])
        in_other_unit = fields_in_other_unit(cells) if in_other_unit is None else in_other_unit
        converted = convert_units(cells, in_other_unit)
        rows = validate(cells, month)
        rows.warnings = [*warnings, *converted]
        clean_ids(rows)
        for name in extra:
            columns = [column for column, given in enumerate(names) if name_key(given) == name_key(name)]
            field = platform.field(name)  # a month has lost its day
            if columns and (not field or field.kind == "month") and any(texts := cells.text(columns[0])):
                rows.texts[name] = texts
        if isinstance(part, Table) and not row_count and kind == "listings" and not len(part.batch):
            rows.warnings.append(Message("header_only", "This file has a header but no listings."))
        yield rows


def _names(part: Table | Records) -> tuple[tuple[str, ...], tuple[str, ...], Platform | None]:
    """The names of the columns that were read, those of all, and the platform whose envelope held them."""
    if isinstance(part, Records):
        return part.names, part.names, part.platform
    return tuple(part.batch.column_names), part.header, None


def _known(platforms: Platforms, extra: Sequence[str] = ()) -> Known:
    keys = frozenset(map(name_key, extra)).union(*(platform.known_names for platform in platforms.values()))
    return lambda name: is_known(name, keys)


def _prefetched(parts: Iterator[Table | Records]) -> Generator[Table | Records]:
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = thread.submit(next, parts, None)
            yield part


def concatenate(parts: list[Rows]) -> Rows:
    whole, *others = parts
    if others:
        whole.columns.values = np.hstack([part.columns.values for part in parts])
        names = {name for part in parts for name in part.texts}
        whole.texts = {n: [c for p in parts for c in p.texts.get(n) or [None] * len(p.ids)] for n in names}
        whole.issued = np.concatenate([part.issued for part in parts])
        whole.warnings = list(dict.fromkeys(warning for part in parts for warning in part.warnings))
    for part in others:
        whole.errors.update((len(whole.ids) + row, error) for row, error in part.errors.items())
        whole.row_warnings.update((len(whole.ids) + row, found) for row, found in part.row_warnings.items())
        whole.ids += part.ids
    return whole
