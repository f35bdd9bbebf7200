"""Default probabilities, expected returns and portfolios for peer-to-peer loans."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from notepick.client import Client
    from notepick.library import Notepick
    from notepick.schemas.strategy import load_strategy

__all__ = ["Client", "Notepick", "load_strategy"]

_MODULES = {"Client": "client", "Notepick": "library", "load_strategy": "schemas.strategy"}


def __getattr__(name: str) -> object:
    """Import on first use: a command needs no httpx, and a client needs no numpy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"notepick.{_MODULES[name]}"), name)
