"""The drift report, from the listings in the audit log."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from notepick.errors import InputError
from notepick.ingest import UNLIMITED, read_listings
from notepick.loans.columns import Loans
from notepick.schemas.service import DriftOptions, DriftReport
from notepick.scoring.drift import measure_drift, worst
from notepick.services.service import Service
from notepick.storage import records
from notepick.storage.database import Database
from notepick.storage.packing import unpack

MOST_ROWS_READ = 100_000
"""Bots send one release many times over, so the search for distinct listings needs an end."""


def drift_report(
    service: Service, version: str, options: DriftOptions, owner: str | None = None
) -> DriftReport:
    scorer = service.scorers.named(version)
    platform, layout = scorer.bundle.platform, scorer.platform.layout
    text_names = [column.name for column in layout.columns if column.kind == "text"]
    distinct: dict[str | bytes, tuple[Loans, int]] = {}
    since, rows_read = None, 0
    for created_at, loans in _recent(service.database, platform, owner, max(options.listings, 2000)):
        since, rows_read = created_at, rows_read + len(loans)
        for row in range(len(loans)):
            distinct.setdefault(loans.ids[row] or loans.numbers[row].tobytes(), (loans, row))
        if len(distinct) >= options.listings or rows_read >= MOST_ROWS_READ:
            break
    chosen = list(distinct.values())[: options.listings]
    sample = Loans(
        layout,
        [loans.ids[row] for loans, row in chosen],
        np.array([loans.numbers[row] for loans, row in chosen]).reshape(len(chosen), len(layout.index)),
        {
            name: [loans.texts[name][row] if name in loans.texts else None for loans, row in chosen]
            for name in text_names
        },
    )
    score, fields = measure_drift(scorer, sample)
    return DriftReport(
        platform=platform,
        version=version,
        listings=len(sample),
        since=since,
        verdict=worst([score, *fields]),
        score=score,
        fields=fields,
    )


def _recent(
    database: Database, platform: str, owner: str | None, most: int
) -> Iterator[tuple[datetime, Loans]]:
    """Newest first, and one record at a time: a long read would hold up SQLite's writers."""
    with database.read() as connection:
        ids = records.recent_ids(connection, platform, owner, most)
    for record_id in ids:
        with database.read() as connection:
            record = records.find(connection, record_id, owner)
        if record is None:  # pruned meanwhile
            continue
        try:
            yield (
                record["created_at"],
                read_listings(unpack(record["content"]).listings, platform, UNLIMITED).loans,
            )
        except InputError:  # accepted by an earlier release's readers
            continue
