"""The steps that listings, histories and holdings share: any source to one platform's validated rows."""

import io
import math
import os
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from notepick.errors import InputError
from notepick.ingest.documents import Records, decode_body, parse_records
from notepick.ingest.files import read_parts
from notepick.ingest.limits import DEFAULT_LIMITS, UNLIMITED, Limits
from notepick.ingest.schema import Kind, Platforms, detect_platform, named_platform, schema_of
from notepick.ingest.tables import Known, Table, TableParser, table_of
from notepick.ingest.validation import Rows, convert_units, fields_in_other_unit, validate
from notepick.platforms import PLATFORMS, Platform
from notepick.platforms.fields import name_key
from notepick.progress import Progress


def read_all(
    source: bytes | pd.DataFrame,
    kind: Kind,
    platform: str | Platform | None = None,
    limits: Limits = DEFAULT_LIMITS,
    platforms: Platforms = PLATFORMS,
) -> Rows:
    """Read and validate the whole of a request's body, in any format, or of a DataFrame."""
    asked = named_platform(platform, platforms)
    platforms = {**platforms, asked.name: asked} if asked else platforms
    parts: Iterable[Table | Records]
    if isinstance(source, pd.DataFrame):
        parts = [table_of(source, _known(platforms))]
    else:
        limits.check_body(len(source))
        records = decode_body(source, platforms, limits)
        parts = [records] if records else read_parts(io.BytesIO(source), _known(platforms), platforms, limits)
    return _concatenate(list(validate_parts(parts, kind, asked, limits, platforms)))


def stream_rows(
    source: str | Path | pd.DataFrame,
    kind: Kind,
    platform: str | Platform | None,
    platforms: Platforms,
    progress: Progress | None = None,
) -> Iterator[Rows]:
    """Read and validate a file of any size. Each part is read on another thread while the last is used."""
    if isinstance(source, pd.DataFrame):
        yield read_all(source, kind, platform, UNLIMITED, platforms)
        return
    path, asked = Path(source), named_platform(platform, platforms)
    platforms = {**platforms, asked.name: asked} if asked else platforms
    try:
        with path.open("rb") as file:
            stream = file if file.seekable() else io.BytesIO(file.read())
            size = stream.seek(0, os.SEEK_END)
            stream.seek(0)
            with closing(_prefetched(read_parts(stream, _known(platforms), platforms, UNLIMITED))) as parts:
                for rows in validate_parts(parts, kind, asked, UNLIMITED, platforms):
                    yield rows
                    if progress:
                        progress(f"Reading {path.name}", min(stream.tell(), size), size)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from error
    except InputError as error:
        raise type(error)(f"{path.name}: {error}", error.code) from error


def validate_parts(
    parts: Iterable[Table | Records], kind: Kind, asked: Platform | None, limits: Limits, platforms: Platforms
) -> Iterator[Rows]:
    """Validate one source's parts, of which the first settles the platform and the units."""
    platform, tables, in_other_unit, row_count, line_count = None, None, None, 0, 0
    for part in parts:
        envelope = part.platform if isinstance(part, Records) else None
        names = part.names if isinstance(part, Records) else tuple(part.frame)
        platform = platform or detect_platform(names, asked, envelope, platforms)
        mapping = schema_of(platform, kind).mappings[names]
        if isinstance(part, Records):
            limits.check_rows(row_count := row_count + len(part.rows))
            cells = parse_records(part, mapping, limits.text_chars)
            month, warnings = part.month, part.warnings
        else:
            limits.check_rows((line_count := line_count + len(part.frame)) // 2)  # blank ones too
            tables = tables or TableParser(part, mapping, limits.text_chars)
            cells, month, warnings = tables.parse(part), math.nan, ()
            limits.check_rows(row_count := row_count + cells.numbers.shape[1])
        in_other_unit = fields_in_other_unit(cells) if in_other_unit is None else in_other_unit
        converted = convert_units(cells, in_other_unit)
        rows = validate(cells, month)
        rows.warnings = [*warnings, *converted]
        yield rows


def _known(platforms: Platforms) -> Known:
    names = frozenset().union(*(platform.known_names for platform in platforms.values()))
    return lambda name: name_key(name) in names


def _prefetched(parts: Iterator[Table | Records]) -> Generator[Table | Records]:
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = thread.submit(next, parts, None)
            yield part


def _concatenate(parts: list[Rows]) -> Rows:
    whole, *others = parts
    if others:
        whole.columns.values = np.hstack([part.columns.values for part in parts])
        names = {name for part in parts for name in part.texts}
        whole.texts = {n: [c for p in parts for c in p.texts.get(n) or [None] * len(p.ids)] for n in names}
        whole.warnings = list(dict.fromkeys(warning for part in parts for warning in part.warnings))
    for part in others:
        whole.errors.update((len(whole.ids) + row, error) for row, error in part.errors.items())
        whole.row_warnings.update((len(whole.ids) + row, found) for row, found in part.row_warnings.items())
        whole.ids += part.ids
    return whole
