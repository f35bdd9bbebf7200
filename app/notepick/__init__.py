"""Default probabilities, expected returns and portfolios for peer-to-peer loans."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from notepick.client import Client
    from notepick.library import Notepick

__all__ = ["Client", "Notepick"]

_MODULES = {"Client": "client", "Notepick": "library"}


def __getattr__(name: str) -> object:
    """Import on first use: a command needs no httpx, and a client needs no numpy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"notepick.{_MODULES[name]}"), name)
