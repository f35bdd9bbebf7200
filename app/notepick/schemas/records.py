"""A response fetched again: as it was sent, with the request that it answered."""

from notepick.schemas.account import AccountResponse
from notepick.schemas.portfolio import PortfolioResponse, SimulateResponse
from notepick.schemas.score import ScoreResponse
from notepick.schemas.service import StoredRequest


class ScoreRecord(ScoreResponse):
    request: StoredRequest


class PortfolioRecord(PortfolioResponse):
    request: StoredRequest


class SimulationRecord(SimulateResponse):
    request: StoredRequest


class AccountRecord(AccountResponse):
    request: StoredRequest
