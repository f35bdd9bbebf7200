"""The table of distinct listings: filling it from records, and looking listings up again."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from notepick.errors import InputError
from notepick.ingest import UNLIMITED, read_listings
from notepick.loans.columns import Layout, Loans
from notepick.services.records import MAX_NEW_LISTINGS, new_listings, summarise
from notepick.services.service import Service
from notepick.storage import listings, records
from notepick.storage.listings import Forecast
from notepick.storage.records import Record

_RECORDS_AT_ONCE = 100
_indexing = threading.Lock()


class Recorded(NamedTuple):
    loans: Loans  # only those that were found, and whose fields have not been pruned
    forecasts: dict[str, Forecast]  # by loan id


def recorded_listings(
    service: Service, layout: Layout, loan_ids: Sequence[str], owner: str | None
) -> Recorded:
    """Find the listings that `owner`'s key sent, or that any did if it is None."""
    index_backlog(service)
    with service.database.read() as connection:
        rows = listings.find(connection, layout.platform, loan_ids, owner)
        loans = listings.to_loans(connection, layout, [row for row in rows if row.fields])
    forecasts = {
        row.loan_id: Forecast(
            row.default_probability, row.expected_return, row.version, row.first_seen, row.bought_at
        )
        for row in rows
        if row.default_probability is not None
    }
    return Recorded(loans, forecasts)


def index_backlog(service: Service) -> None:
    """Add the listings of some records that were put off: very large ones, and the first release's."""
    with _indexing:
        with service.database.read() as connection:
            record_ids = records.deferred(connection, _RECORDS_AT_ONCE)
        seen: defaultdict[tuple[str | None, str, str], set[str]] = defaultdict(set)
        for record_id in record_ids:
            with service.database.read() as connection:
                record = records.find(connection, record_id, None)
            if record and record.exchange.listings:
                with suppress(InputError):  # only an earlier release's readers accepted it
                    loans = read_listings(
                        record.exchange.listings, record.platform, UNLIMITED, service.scorers.platforms
                    ).loans
                    _add_unseen(service, record, loans, seen[record.key_id, record.kind, record.platform])
            with service.database.write() as connection:
                summary = summarise(record.kind, record.exchange.response) if record else None
                records.finish(connection, record_id, summary)


def _add_unseen(service: Service, record: Record, loans: Loans, seen: set[str]) -> None:
    loan_ids = frozenset(listings.identifiers(loans))
    rows = new_listings(record, loans, loan_ids - seen)
    for start in range(0, len(rows), MAX_NEW_LISTINGS):  # so that requests are stored meanwhile
        with service.database.write() as connection:
            listings.add(connection, rows[start : start + MAX_NEW_LISTINGS], {loans.layout})
    seen |= loan_ids
