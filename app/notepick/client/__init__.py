"""A typed client of the HTTP API. It loads nothing numeric."""

from notepick.client.client import Client
from notepick.client.results import Account, Portfolio, Scores, Simulated

__all__ = ["Account", "Client", "Portfolio", "Scores", "Simulated"]
