"""The routes' options as keywords, for editors and type checkers. The server checks them."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from notepick.schemas.score import ModelName


class ModelKeywords(TypedDict, total=False):
    model: ModelName
    version: str | None
    platform: str | None
    extrapolate: bool


class PolicyKeywords(ModelKeywords, total=False):
    beta: float | None
    precision: float | None


class ScoreKeywords(PolicyKeywords, total=False):
    explain: bool


class PathKeywords(ModelKeywords, total=False):
    risk_free_rate: float
    paths: int
    seed: int
    stress: float | Literal["recession"] | None


class PortfolioKeywords(PathKeywords, PolicyKeywords, total=False):
    objective: Literal["max_sharpe", "max_return"]
    max_per_loan: float | None
    max_volatility: float | None
    filters: Mapping[str, Mapping[str, Any]]
    limits: Mapping[str, float | Mapping[str, float]]
    frontier: bool
