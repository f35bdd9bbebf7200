"""Field tables, fees and order bodies; and payloads or files to loans."""

from notepick.platforms.fields import Field
from notepick.platforms.history import read_history
from notepick.platforms.holdings import Holdings, read_holdings
from notepick.platforms.listings import read_listings, stream_listings
from notepick.platforms.platform import Platform
from notepick.platforms.registry import PLATFORMS
from notepick.platforms.schema import listing_schema

__all__ = [
    "PLATFORMS",
    "Field",
    "Holdings",
    "Platform",
    "listing_schema",
    "read_history",
    "read_holdings",
    "read_listings",
    "stream_listings",
]
