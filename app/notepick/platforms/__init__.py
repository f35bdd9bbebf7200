"""Platform definitions: each one's fields, fee, note size and order bodies, read from TOML."""

from collections.abc import Mapping
from functools import lru_cache
from importlib.resources import files

from notepick.errors import BundleError
from notepick.loans.columns import Layout
from notepick.platforms.builtin.quirks import QUIRKS
from notepick.platforms.fields import Field
from notepick.platforms.loading import load_platform
from notepick.platforms.platform import Platform

__all__ = [
    "PLATFORMS",
    "Field",
    "Platform",
    "added_platform",
    "builtin_definition",
    "platform_of",
    "platform_to_serve",
]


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


def platform_to_serve(name: str, trained_by: str | None, current: Platform | None = None) -> Platform:
    """Choose the platform for a version: the `current` one, else that of the definition it was trained by.

    Raises BundleError if a feature no longer means what it meant in training.
    """
    trained = added_platform(trained_by) if trained_by else PLATFORMS.get(name, current)
    if trained is None or trained.name != name:
        raise BundleError(
            f"This model is for {name[:40]!r}. Add that platform with `notepick platforms add`."
        )
    if current is None or current is trained:
        return trained
    changes = ["the currency"] if current.currency != trained.currency else []
    changes += [
        f"the {role} column"
        for role in ("amount", "term", "rate")
        if current.roles[role] != trained.roles[role]
    ]
    for old in trained.layout.columns:
        new = current.layout.by_name.get(old.name)
        if old.feature and (
            new is None
            or (new.kind, new.unit) != (old.kind, old.unit)
            or not set(old.choices) <= set(new.choices)
        ):
            changes.append(f"the feature {old.name!r}")
    if changes:
        raise BundleError(
            f"A version of {name} was trained by a definition that differs in "
            f"{' and '.join(changes[:5])}. Keep each "
            "feature's kind, unit and labels, and move one that you no longer want to [filters]. Or give the "
            "new definition another name.",
            "definition_changed",
        )
    return current
