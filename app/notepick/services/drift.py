"""The drift report, from the listings in the audit log."""

import numpy as np

from notepick.ingest import UNLIMITED, read_listings
from notepick.loans.columns import Loans
from notepick.schemas.service import DriftOptions, DriftReport
from notepick.scoring.drift import measure_drift, worst
from notepick.services.service import Service
from notepick.storage import records

MAX_ROWS_READ = 100_000  # bots send one release many times over, so the search needs an end


def drift_report(
    service: Service, version: str, options: DriftOptions, owner: str | None = None
) -> DriftReport:
    """Compare the newest distinct listings with a version's training loans."""
    scorer = service.scorers.named(version)
    platform, since, rows_read = scorer.bundle.platform, None, 0
    parts, seen = [read_listings(b"[]", platform).loans], set[str | bytes]()
    with service.database.read() as connection:
        record_ids = records.recent_ids(connection, platform, owner, max(options.listings, 2000))
    for record_id in record_ids:
        with service.database.read() as connection:  # one long read would hold up SQLite's writers
            record = records.find(connection, record_id, owner)
        if record is None or len(seen) >= options.listings or rows_read >= MAX_ROWS_READ:
            break
        loans = read_listings(record.exchange.listings, platform, UNLIMITED).loans
        rows = {loans.ids[row] or loans.numbers[row].tobytes(): row for row in range(len(loans))}
        unseen = [row for name, row in rows.items() if name not in seen][: options.listings - len(seen)]
        parts.append(loans.take(np.array(unseen, int)))
        seen.update(rows)
        since, rows_read = record.created_at, rows_read + len(loans)
    score, fields = measure_drift(scorer, sample := Loans.joined(parts))
    return DriftReport(
        platform=platform,
        version=version,
        listings=len(sample),
        since=since,
        verdict=worst([score, *fields]),
        score=score,
        fields=fields,
    )
