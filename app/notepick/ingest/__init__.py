"""Bytes, a file or a DataFrame to validated listings, histories and holdings."""

from notepick.ingest.history import read_history
from notepick.ingest.holdings import read_holdings
from notepick.ingest.limits import UNLIMITED, Limits
from notepick.ingest.listings import read_listings, read_many, stream_listings
from notepick.ingest.outcomes import assume_payments
from notepick.ingest.parsing import parse_number, parse_value

__all__ = [
    "UNLIMITED",
    "Limits",
    "assume_payments",
    "parse_number",
    "parse_value",
    "read_history",
    "read_holdings",
    "read_listings",
    "read_many",
    "stream_listings",
]
