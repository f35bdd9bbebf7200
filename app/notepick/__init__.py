"""Default probabilities, expected returns and portfolios for peer-to-peer loans."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from notepick.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> object:
    """Every command imports this package, and few of them need httpx."""
    if name != "Client":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from notepick.client import Client

    return Client
