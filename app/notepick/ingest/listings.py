"""Request bodies, DataFrames and files to listings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from notepick.errors import InputError
from notepick.ingest.documents import Records, decode_body, parse_records
from notepick.ingest.ids import is_plain
from notepick.ingest.limits import DEFAULT_LIMITS, Limits
from notepick.ingest.orders import mark_repeats, unbuyable
from notepick.ingest.reading import read_all, stream_rows
from notepick.ingest.schema import Platforms, detect_platform, named_platform, schema_of
from notepick.ingest.validation import VALUES_THAT_SHOW_A_UNIT, Rows, validate
from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.platforms import PLATFORMS, Platform

_SMALL_BODY_BYTES = 20_000


def read_listings(
    source: bytes | pd.DataFrame,
    platform: str | Platform | None = None,
    limits: Limits = DEFAULT_LIMITS,
    platforms: Platforms = PLATFORMS,
    extra: Sequence[str] = (),
) -> Listings:
    """Read listings in any format. Raises InputError if the whole is unreadable; a bad row gets its own.

    An `extra` column that is no column of the layout goes into `loans.texts`, if any row has it.
    """
    return _listings(read_all(source, "listings", platform, limits, platforms, extra), 0, {})


def stream_listings(
    path: str | Path, platform: str | Platform | None = None, platforms: Platforms = PLATFORMS
) -> Iterator[Listings]:
    """Read a file of any size, some thousand rows at a time. Row numbers that serve as ids run on."""
    rows_before = 0
    earlier_ids: dict[str | None, None] = {}  # not a set, which the garbage collector would keep walking
    for rows in stream_rows(path, "listings", platform, platforms):
        yield _listings(rows, rows_before, earlier_ids)
        rows_before += len(rows.ids)


def read_many(
    bodies: Sequence[bytes],
    platform: str | Platform | None = None,
    limits: Limits = DEFAULT_LIMITS,
    platforms: Platforms = PLATFORMS,
) -> list[Listings | InputError]:
    """Give what `read_listings` would give or raise for each body. Small JSON ones are validated together."""
    batches: dict[tuple[tuple[str, ...], Platform | None], dict[int, Records]] = {}
    for index, body in enumerate(bodies):
        with suppress(InputError):
            small = len(body) <= min(_SMALL_BODY_BYTES, limits.body_bytes)
            records = decode_body(body, platforms, limits) if small else None
            few = records and len(records.rows) < min(VALUES_THAT_SHOW_A_UNIT, limits.rows)
            if records and few and records.rows and not (records.broken or records.warnings or records.owned):
                batches.setdefault((records.names, records.platform), {})[index] = records
    results: dict[int, Listings | InputError] = {}
    for (names, likely), batch in batches.items():
        with suppress(InputError):
            found = detect_platform(names, "listings", named_platform(platform, platforms), likely, platforms)
            results.update(_read_batch(batch, found, limits))
    for index in set(range(len(bodies))) - results.keys():
        try:
            results[index] = read_listings(bodies[index], platform, limits, platforms)
        except InputError as error:
            results[index] = error
    return [results[index] for index in range(len(bodies))]


def _read_batch(
    batch: dict[int, Records], platform: Platform, limits: Limits
) -> Iterator[tuple[int, Listings]]:
    """Yield the bodies with nothing to report. Units are not converted, so a rate in another is an error."""
    first, *_ = parts = list(batch.values())
    every_row = [row for part in parts for row in part.rows]
    joined = Records(first.names, every_row, {}, typed=all(part.typed for part in parts))
    cells = parse_records(joined, schema_of(platform, "listings").mappings[first.names], limits.text_chars)
    rows = validate(cells, np.array([part.month for part in parts for _ in part.rows]))
    loans, reasons, end = rows.loans(), unbuyable(rows), 0
    reported = rows.errors.keys() | rows.row_warnings.keys()
    for index, part in batch.items():
        start, end = end, end + len(part.rows)
        ids, own_rows = rows.ids[start:end], range(start, end)
        if reported.isdisjoint(own_rows) and all(map(is_plain, ids)) and len(set(ids)) == len(ids):
            texts = {name: column[start:end] for name, column in loans.texts.items()}
            own = Loans(loans.layout, ids, loans.numbers[start:end], texts)
            own_reasons = {row - start: reasons[row] for row in own_rows if row in reasons}
            yield index, Listings(_labels(ids, 0), own, {}, {}, [], rows.spelling, own_reasons)


def _labels(ids: Sequence[str | None], rows_before: int) -> list[str]:
    return [id_ or str(number) for number, id_ in enumerate(ids, rows_before + 1)]


def _listings(rows: Rows, rows_before: int, earlier_ids: dict[str | None, None]) -> Listings:
    reasons = unbuyable(rows)
    mark_repeats(rows, reasons, earlier_ids)
    loans = rows.loans()
    if rows.errors:
        loans = loans.take(np.delete(np.arange(len(loans)), list(rows.errors)))
        for row in rows.errors:
            rows.row_warnings.pop(row, None)
            reasons.pop(row, None)
    labels = _labels(rows.ids, rows_before)
    return Listings(labels, loans, rows.errors, rows.row_warnings, [*rows.warnings], rows.spelling, reasons)
