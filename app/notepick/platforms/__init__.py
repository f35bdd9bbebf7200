"""What each platform declares: its fields, fee and order bodies."""

from notepick.platforms.fields import Field
from notepick.platforms.platform import Platform
from notepick.platforms.registry import PLATFORMS
from notepick.platforms.schema import listing_schema

__all__ = ["PLATFORMS", "Field", "Platform", "listing_schema"]
