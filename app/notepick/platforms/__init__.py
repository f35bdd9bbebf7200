"""Platform definitions: each one's fields, fee, note size and order bodies, read from TOML."""

from collections.abc import Mapping
from functools import lru_cache
from importlib.resources import files

from notepick.loans.columns import Layout
from notepick.platforms.builtin.quirks import QUIRKS
from notepick.platforms.fields import Field
from notepick.platforms.loading import load_platform
from notepick.platforms.platform import Platform

__all__ = ["PLATFORMS", "Field", "Platform", "added_platform", "builtin_definition", "platform_of"]


def builtin_definition(name: str) -> str:
    """Read a built-in platform's TOML."""
    return files("notepick.platforms.builtin").joinpath(f"{name}.toml").read_text("utf-8")


PLATFORMS: Mapping[str, Platform] = {
    name: load_platform(builtin_definition(name), quirks) for name, quirks in QUIRKS.items()
}
"""The built-in platforms. A service also knows those that were added to its database."""


@lru_cache(64)
def added_platform(definition: str) -> Platform:
    """Build the platform that a user's TOML defines, once for each text. Raises InputError."""
    return load_platform(definition)


def platform_of(layout: Layout) -> Platform:
    """Find the platform that some loans are of."""
    return added_platform(layout.definition) if layout.definition else PLATFORMS[layout.platform]
