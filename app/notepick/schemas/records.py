"""A reply fetched again: as it was sent, with the request that it answered."""

from notepick.schemas.portfolio import PortfolioReply, SimulateReply
from notepick.schemas.score import ScoreReply
from notepick.schemas.service import StoredRequest


class ScoreRecord(ScoreReply, kw_only=True):
    request: StoredRequest


class PortfolioRecord(PortfolioReply, kw_only=True):
    request: StoredRequest


class SimulationRecord(SimulateReply, kw_only=True):
    request: StoredRequest
