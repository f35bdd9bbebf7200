"""`POST /v1/portfolio` and `POST /v1/simulate`. Rates and shares are fractions, and money is in dollars."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from notepick.schemas.base import Options, optional
from notepick.schemas.score import RISK_FREE_RATE, Beta, ModelOptions, ModelRef, Policy, Precision

Dollars = Annotated[float, Field(gt=0, le=100_000_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Multiplier = Annotated[float, Field(gt=0, le=100)]
Cell = str | float | bool
Cells = Annotated[list[Cell], Field(max_length=1000)]

ExpectedReturn = Annotated[float, Field(description="The yearly IRR of the expected cash, after fees.")]
ExcessReturn = Annotated[float, Field(description="The mean linear yearly return over the risk-free rate.")]
Volatility = Annotated[float, Field(description="The standard deviation of the linear yearly return.")]


class Condition(Options):
    """Values are written as in a listing, and the ends are included. An unknown value never passes."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    min: Cell | None = optional()
    max: Cell | None = optional()
    among: Cells | None = optional(alias="in")
    not_in: Cells | None = optional()


class PathOptions(ModelOptions):
    """How returns are measured and simulated."""

    risk_free_rate: float = Field(default=RISK_FREE_RATE, ge=0, le=0.5)
    paths: int = Field(default=10_000, ge=100, le=100_000)
    seed: int = Field(default=1, ge=0, le=2**31 - 1)
    stress: Annotated[
        Multiplier | Literal["recession"] | None,
        Field(description="Multiplies default hazards in the simulation; `recession` is 2007-2008's."),
    ] = None


class PortfolioOptions(PathOptions):
    """With neither `beta` nor `precision`, every loan is a candidate."""

    budget: Dollars
    objective: Literal["max_sharpe", "max_return"] = "max_sharpe"
    max_per_loan: Dollars | None = Field(default=None, ge=25, description="By default $25 or 2.5% of budget.")
    max_volatility: float | None = Field(default=None, gt=0, le=1, description="For `max_return` only.")
    beta: Beta | None = None
    precision: Precision | None = None
    filters: dict[str, Condition] = Field(default={}, max_length=200)
    limits: dict[str, Share | Annotated[dict[str, Share], Field(max_length=1000)]] = Field(
        default={},
        max_length=8,
        description="The greatest share of budget plus holdings: in any value, or by value.",
    )
    frontier: bool = Field(default=False, description="Add the efficient frontier.")


class Amount(BaseModel):
    """Dollars in one listing. Other fields are ignored, so a portfolio's allocations can be sent back."""

    id: str | int
    amount: float = Field(ge=0.01, le=100_000_000)


class SimulateOptions(PathOptions):
    allocations: list[Amount] = Field(min_length=1)


class Allocation(BaseModel):
    id: str
    amount: float
    annual_rate: float
    term_months: int
    grade: str | None
    default_probability: float
    expected_return: float


class Skipped(BaseModel):
    id: str
    reason: str


class Histogram(BaseModel):
    """The share of paths in each bin. The first and last bins also hold the paths beyond them."""

    edges: list[float]
    shares: list[float]


class MonthlyCash(BaseModel):
    """Dollars received in months 1, 2, ...: the mean, and the 5% and 95% quantiles."""

    expected: list[float]
    low: list[float]
    high: list[float]


class Simulation(BaseModel):
    """The spread of the portfolio's yearly IRR over simulated paths."""

    paths: int
    seed: int
    stress: float | None = Field(description="The multiplier of default hazards that was used.")
    mean: float
    standard_deviation: float
    standard_error: float = Field(description="Of `mean`, from the number of paths.")
    quantiles: dict[str, float] = Field(description="At 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99.")
    loss_probability: float
    expected_shortfall: float = Field(description="The mean return of the worst 5% of paths.")
    histogram: Histogram
    cash_by_month: MonthlyCash


class Performance(BaseModel):
    expected_return: ExpectedReturn
    excess_return: ExcessReturn
    volatility: Volatility
    sharpe: float


class EqualWeight(Performance):
    """The same dollars spread evenly over every listing on offer, whatever the filters and limits."""

    loans: int
    simulation: Simulation


class SimulateResponse(Performance):
    """`stress` changes `simulation` alone."""

    model: ModelRef
    options: PathOptions
    warnings: list[str]
    allocations: list[Allocation]
    invested: float
    mix: dict[str, float] = Field(description="Dollars by grade.")
    simulation: Simulation


class PortfolioResponse(BaseModel):
    """Returns are on the dollars invested, and null when nothing is. `stress` changes simulations alone."""

    id: str
    model: ModelRef
    options: PortfolioOptions
    policy: Policy | None
    warnings: list[str]
    allocations: list[Allocation]
    invested: float
    cash: float
    cash_reason: str | None = Field(description="Why cash is left.")
    expected_return: ExpectedReturn | None = None
    excess_return: ExcessReturn | None = None
    volatility: Volatility | None = None
    sharpe: float | None = None
    mix: dict[str, float] = Field(description="Dollars by grade.")
    simulation: Simulation | None = None
    equal_weight: EqualWeight | None = None
    frontier: list[Performance] | None = Field(
        default=None, description="Efficient portfolios, by rising volatility."
    )
    orders: list[dict[str, Any]] = Field(description="The platform's request bodies.")
    skipped: list[Skipped]
