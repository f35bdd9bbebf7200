"""A payload or a file to listings."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import numpy as np

from notepick.ingest.formats import read_payload, read_stream
from notepick.ingest.limits import DEFAULT_LIMITS, UNLIMITED, Limits
from notepick.ingest.reading import opened, read_rows, read_whole
from notepick.ingest.rows import Rows
from notepick.ingest.shapes import Shapes
from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.platforms.platform import Platform
from notepick.platforms.registry import known, named

_FORM = attrgetter("listing_form")
_SHAPES = Shapes()


def read_listings(payload: bytes, platform: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Listings:
    """Listings in any format. Raises InputError if the whole is unreadable; a bad row only gets an error."""
    parts = read_rows(
        read_payload(payload, known, limits, _SHAPES.decode), named(platform), _FORM, limits, _SHAPES
    )
    return _listings(*read_whole(parts), rows_before=0)


def stream_listings(path: str | Path, platform: str | None = None) -> Iterator[Listings]:
    """A file of any size, some thousand rows at a time. Row numbers that stand in for ids run on."""
    asked, rows_before = named(platform), 0
    with opened(path) as file:
        for found, rows in read_rows(read_stream(file, known, UNLIMITED), asked, _FORM, UNLIMITED):
            yield _listings(found, rows, rows_before)
            rows_before += len(rows.ids)


def loans_of(platform: Platform, rows: Rows) -> Loans:
    """Every row's kept columns, whether or not the row has an error."""
    layout = platform.layout
    return Loans(layout, rows.ids, np.ascontiguousarray(rows.values[:, : len(layout.index)]), rows.texts)


def _listings(platform: Platform, rows: Rows, rows_before: int) -> Listings:
    loans, row_warnings = loans_of(platform, rows), rows.row_warnings
    if rows.errors:
        loans = loans.take(np.delete(np.arange(len(loans)), list(rows.errors)))
        row_warnings = {row: found for row, found in row_warnings.items() if row not in rows.errors}
    ids = [id_ or str(number) for number, id_ in enumerate(rows.ids, rows_before + 1)]
    return Listings(ids, loans, rows.errors, row_warnings, rows.warnings, rows.plan.spelling)
