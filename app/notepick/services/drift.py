"""The drift report, from the table of distinct listings."""

from datetime import UTC, datetime
from functools import cache

import numpy as np
from sqlalchemy import Connection

from notepick.errors import Message
from notepick.ingest import read_listings
from notepick.loans.columns import Layout, Loans
from notepick.schemas.service import DriftOptions, DriftReport
from notepick.scoring.drift import measure_drift, measure_month
from notepick.services.listings import index_backlog
from notepick.services.service import Service
from notepick.storage import listings
from notepick.storage.shipped import shipped_folder

MAX_MONTHS = 24

_NONE_YET = Message("no_listings", "No listing has been recorded yet. The made-up examples do not count.")
_NONE_OWN = Message(
    "no_own_listings",
    "This key has sent no listings, apart from any made-up examples. "
    "It sees only its own; an admin key sees all.",
)
_LOG_OFF = Message(
    "audit_log_off",
    "The audit log is off, so scored listings are not recorded. Only those sent for a portfolio count.",
)


def drift_report(
    service: Service, version: str, options: DriftOptions, owner: str | None = None
) -> DriftReport:
    """Compare the newest distinct listings, and each month's, with a version's training loans."""
    scorer = service.scorers.named(version)
    layout, before = scorer.platform.layout, datetime(9000, 1, 1, tzinfo=UTC)
    months: list[tuple[datetime, Loans]] = []
    index_backlog(service)
    with service.database.read() as connection:
        loans, since = _sample(connection, layout, owner, None, before, options.listings)
        while len(months) < MAX_MONTHS and (
            rows := listings.newest(connection, layout.platform, owner, before, None, 1)
        ):
            start = datetime(rows[0].first_seen.year, rows[0].first_seen.month, 1, tzinfo=UTC)
            months.append((start, _sample(connection, layout, owner, start, before, options.listings)[0]))
            before = start
    report = measure_drift(scorer, loans)
    report.since = since
    report.by_month = [
        measure_month(scorer, f"{start:%Y-%m}", own) for start, own in months[::-1] if len(own)
    ]
    if not len(loans):
        cause = _LOG_OFF if not service.settings.audit_log else _NONE_OWN if owner else _NONE_YET
        report.summary, report.code = str(cause), cause.code
    elif not service.settings.audit_log:
        report.summary += f" {_LOG_OFF}"
    if not service.settings.audit_log and report.verdict == "too_few":
        report.advice = "To follow drift, turn NOTEPICK_AUDIT_LOG on."
    return report


def _sample(
    connection: Connection,
    layout: Layout,
    owner: str | None,
    since: datetime | None,
    before: datetime,
    size: int,
) -> tuple[Loans, datetime | None]:
    """Return a period's newest listings, less the shipped examples, and when the oldest was first seen."""
    examples = _examples(layout.platform)
    rows = listings.newest(connection, layout.platform, owner, before, since, size + len(examples))
    loans = listings.to_loans(connection, layout, rows)
    real = np.flatnonzero([terms not in examples for terms in _terms(loans)])[:size]
    return loans.take(real), rows[real[-1]].first_seen if len(real) else None


@cache
def _examples(platform: str) -> frozenset[tuple[object, ...]]:
    path = shipped_folder("examples") / f"{platform}_listings.json"
    return frozenset(_terms(read_listings(path.read_bytes()).loans) if path.exists() else ())


def _terms(loans: Loans) -> list[tuple[object, ...]]:
    """A real listing may have an example's id, but hardly its amount and rate too."""
    return list(zip(loans.ids, loans.role("amount").tolist(), loans.role("rate").tolist(), strict=True))
