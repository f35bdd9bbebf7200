"""What each platform declares: its fields, fee and order bodies. The built-in ones are in `definitions`."""

import importlib
import pkgutil
from collections.abc import Mapping

from notepick.loans.columns import Layout
from notepick.platforms import definitions
from notepick.platforms.fields import Field
from notepick.platforms.platform import Platform

__all__ = ["PLATFORMS", "Field", "Platform", "platform_of"]

PLATFORMS: Mapping[str, Platform] = {
    module.name: importlib.import_module(f"{definitions.__name__}.{module.name}").PLATFORM
    for module in pkgutil.iter_modules(definitions.__path__)
}


def platform_of(layout: Layout) -> Platform:
    """Find the platform that some loans are of."""
    return PLATFORMS[layout.platform]
