"""`notepick backtest` and `notepick evaluate`. Returns are yearly fractions, after fees."""

from typing import Literal

from pydantic import BaseModel, Field

from notepick.schemas.base import Options
from notepick.schemas.score import RISK_FREE_RATE, ModelName, Precision
from notepick.schemas.validation import Source

Strategy = Literal[
    "equal_weight",
    "random",
    "highest_rate",
    "safest_grade",
    "recommended",
    "max_return",
    "max_sharpe",
    "mdp",
    "oracle",
]

Verdict = Literal["promote", "keep", "retrain", "undecided"]

Interval = tuple[float, float]
"""At 95%."""


class BacktestOptions(Options):
    start: str | None = None
    end: str | None = None
    retrain_months: int = Field(default=3, ge=1, le=120)
    share: float = Field(default=0.1, gt=0, le=1)
    precision: Precision = 0.9
    model: ModelName = "blend"
    risk_free_rate: float = Field(default=RISK_FREE_RATE, ge=0, le=0.5)
    seed: int = Field(default=0, ge=0, le=2**31 - 1)


class Result(BaseModel):
    """One strategy's notes of one term, or of every term. For one run on many seeds, each figure's median.

    A cohort is the loans of one issue month and term. The returns are None if nothing was bought.
    """

    term: int | None
    year: int | None = None  # of issue
    strategy: Strategy
    annual_return: float | None = None
    interval: Interval | None = None
    advantage: float | None = None  # over `equal_weight`, in the cohorts in which this strategy bought
    advantage_interval: Interval | None = None
    expected_return: float | None = None
    dollars_per_dollar: float | None = None
    spread: float | None = None  # the standard deviation of the cohorts' returns
    sharpe: float | None = None  # their mean over the risk-free rate, divided by the spread
    notes: int = 0
    cohorts: int = 0  # in which it bought
    cohorts_won: int = 0
    cohorts_unfilled: int = 0  # in which it found fewer notes than the budget allowed, or none
    predicted_default_rate: float | None = None
    default_rate: float | None = None
    inside_90: int | None = None  # the cohorts whose return fell in the simulation's 90% interval
    inside_50: int | None = None


class Accuracy(BaseModel):
    """Over all the loans of the cohorts tested, bought or not."""

    term: int | None
    year: int | None = None
    loans: int
    auc: float | None
    grade_auc: float | None
    log_loss: float
    predicted_default_rate: float
    default_rate: float


class CohortResult(BaseModel):
    month: str
    term: int
    loans: int
    trained_at: str  # the model knew only what was known when this month began
    returns: dict[Strategy, float]
    quantiles: dict[Strategy, dict[str, float]]  # of the simulated return


class LeftOut(BaseModel):
    month: str
    term: int
    loans: int
    reason: str


class Backtest(BaseModel):
    platform: str
    options: BacktestOptions
    sources: list[Source]
    findings: list[str]
    results: list[Result]
    overall: list[Result]
    by_year: list[Result]  # by term too, without the strategies that rest on chance or hindsight
    accuracy: list[Accuracy]
    accuracy_by_year: list[Accuracy]
    cohorts: list[CohortResult]
    left_out: list[LeftOut]


class VersionResult(BaseModel):
    """Defaults are counted only inside the months for which each loan has been observed."""

    version: str
    active: bool
    trained_through: str
    auc: float
    auc_over_grade: float | None
    auc_over_grade_interval: Interval | None
    log_loss: float
    predicted_over_actual: float
    predicted_over_actual_interval: Interval
    share_recommended: float  # under the default policy
    promised_precision: float | None
    precision: float | None


class Comparison(BaseModel):
    """The version's gains on the active one, loan for loan. Above zero is better in both."""

    auc_gain: float
    auc_gain_interval: Interval
    log_loss_gain: float
    log_loss_gain_interval: Interval


class Evaluation(BaseModel):
    platform: str
    model: ModelName
    sources: list[Source]
    loans: int
    defaults: int
    issued_from: str
    issued_through: str
    left_out: dict[str, int]
    grade_auc: float | None
    versions: list[VersionResult]
    comparison: Comparison | None
    verdict: Verdict
    findings: list[str]
