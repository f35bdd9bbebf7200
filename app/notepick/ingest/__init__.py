"""Bytes or a DataFrame to validated listings, histories and holdings."""

from notepick.ingest.history import read_history
from notepick.ingest.holdings import Holdings, read_holdings
from notepick.ingest.limits import UNLIMITED, Limits
from notepick.ingest.listings import read_listings, stream_listings

__all__ = [
    "UNLIMITED",
    "Holdings",
    "Limits",
    "read_history",
    "read_holdings",
    "read_listings",
    "stream_listings",
]
