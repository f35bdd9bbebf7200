"""`notepick backtest` and `notepick evaluate`. Returns are yearly fractions, after fees."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from notepick.errors import InputError
from notepick.schemas.base import Options
from notepick.schemas.options import parse_options
from notepick.schemas.portfolio import Money, PortfolioOptions
from notepick.schemas.score import RISK_FREE_RATE, ModelName, Precision
from notepick.schemas.strategy import load_strategy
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
    "yours",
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
    strategy: dict[str, Any] | None = None  # a portfolio's options, or the path of a TOML file of them
    starting_sum: Money | None = Field(default=None, gt=0)  # of the account; by default the strategy's budget
    deposit: Money = 0  # into the account, each month after the first

    @model_validator(mode="before")
    @classmethod
    def _take_strategy(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Check the strategy. Its model and risk-free rate are the defaults for the whole back-test."""
        strategy = given.get("strategy")
        if strategy is None and (given.get("starting_sum") or given.get("deposit")):
            raise InputError(
                "A starting sum or a deposit needs a strategy to invest it.", code="missing_option"
            )
        strategy = load_strategy(strategy) if isinstance(strategy, str | Path) else strategy
        if not isinstance(strategy, Mapping):
            return given
        checked = parse_options(PortfolioOptions, {"budget": 0, **strategy})
        strategy = checked.model_dump(include=set(strategy), exclude_unset=True)
        if strategy.get("budget") == 0:
            raise InputError(
                "A budget of 0 buys nothing, so there is nothing to test.", code="invalid_option"
            )
        return checked.model_dump(include={"model", "risk_free_rate"}) | given | {"strategy": strategy}

    def portfolio(self, budget: float) -> PortfolioOptions:
        """Turn the strategy into a portfolio's options. `budget` serves if it has none."""
        shared = {"model": self.model, "risk_free_rate": self.risk_free_rate, "frontier": False}
        return PortfolioOptions.model_validate({"budget": budget} | (self.strategy or {}) | shared)


class Result(BaseModel):
    """One strategy's notes of one term, or of every term. For one run on many seeds, each figure's median.

    A cohort is the loans of one issue month and term, or of one month where a history has many terms.
    The returns are None if nothing was bought.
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
    term: int | None
    loans: int
    trained_at: str  # the model knew only what was known when this month began
    returns: dict[Strategy, float]
    quantiles: dict[Strategy, dict[str, float]]  # of the simulated return


class LeftOut(BaseModel):
    month: str
    term: int | None
    loans: int
    reason: str
    code: str


class Purchase(BaseModel):
    month: str
    id: str | None
    amount: float


class AccountMonth(BaseModel):
    """The month's movements of cash, and the account at its end."""

    month: str
    deposited: float
    received: float
    invested: float
    withdrawn: float
    cash: float
    value: float  # cash and the principal of the notes that are paying; a late note counts for nothing
    late: float  # the principal of the late notes
    late_notes: int


class WorstYear(BaseModel):
    """The twelve months in a row with the lowest time-weighted return."""

    start: str
    end: str
    annual_return: float


class AccountResult(BaseModel):
    """A strategy that reinvests until the last month tested, and then takes its cash out as it comes."""

    strategy: Strategy
    deposited: float
    withdrawn: float
    annual_return: float | None  # the IRR of the deposits and withdrawals, so idle cash counts
    idle_share: float  # of the account's value, while it was buying
    worst_year: WorstYear | None
    months: list[AccountMonth]
    purchases: list[Purchase]  # empty for `equal_weight`, which buys every loan


class Luck(BaseModel):
    """Whether the advantage of `yours` is more than the best of so many tries would show by chance."""

    strategies_tried: int
    margin: float | None  # the advantage that chance could give; None on too few months
    within_luck: bool


class Backtest(BaseModel):
    """The last three fields come with a strategy of the investor's own."""

    platform: str
    currency: str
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
    picks: list[Purchase] = []  # what `yours` bought with each month's budget
    accounts: list[AccountResult] = []
    luck: Luck | None = None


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
    returns: list[Result]  # in the cohorts whose loans have all ended; empty if there are none


class Comparison(BaseModel):
    """The first version's gains on the second, loan for loan. Above zero is better in both."""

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
