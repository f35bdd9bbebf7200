"""`POST /v1/portfolio` and `POST /v1/simulate`. Rates and shares are fractions, and money is in dollars."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from notepick.schemas.score import Beta, ModelOptions, ModelRef, Policy, Precision

Dollars = Annotated[float, Meta(gt=0, le=100_000_000)]
Share = Annotated[float, Meta(ge=0, le=1)]
Multiplier = Annotated[float, Meta(gt=0, le=100)]
Cell = str | float | bool
Cells = Annotated[list[Cell], Meta(max_length=1000)]

ExpectedReturn = Annotated[float, Meta(description="The yearly IRR of the expected cash, after fees.")]
ExcessReturn = Annotated[float, Meta(description="The mean linear yearly return over the risk-free rate.")]
Volatility = Annotated[float, Meta(description="The standard deviation of the linear yearly return.")]


class Condition(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Values are written as in a listing, and the ends are included. An unknown value never passes."""

    min: Cell | None = None
    max: Cell | None = None
    among: Cells | None = field(default=None, name="in")
    not_in: Cells | None = None


class PathOptions(ModelOptions, kw_only=True, frozen=True):
    """How returns are measured and simulated."""

    risk_free_rate: Annotated[float, Meta(ge=0, le=0.5)] = 0.03
    paths: Annotated[int, Meta(ge=100, le=100_000)] = 10_000
    seed: Annotated[int, Meta(ge=0, le=2**31 - 1)] = 1
    stress: Annotated[
        Multiplier | Literal["recession"] | None,
        Meta(description="Multiplies default hazards in the simulation; `recession` is 2007-2008's."),
    ] = None


class PortfolioOptions(PathOptions, kw_only=True, frozen=True):
    """With neither `beta` nor `precision`, every loan is a candidate."""

    budget: Dollars
    objective: Literal["max_sharpe", "max_return"] = "max_sharpe"
    max_per_loan: (
        Annotated[float, Meta(ge=25, le=100_000_000, description="By default $25 or 2.5% of the budget.")]
        | None
    ) = None
    max_volatility: Annotated[float, Meta(gt=0, le=1, description="For `max_return` only.")] | None = None
    beta: Beta | None = None
    precision: Precision | None = None
    filters: Annotated[dict[str, Condition], Meta(max_length=200)] = field(default_factory=dict)
    limits: Annotated[
        dict[str, Share | Annotated[dict[str, Share], Meta(max_length=1000)]],
        Meta(
            max_length=8, description="The greatest share of budget plus holdings: in any value, or by value."
        ),
    ] = field(default_factory=dict)
    frontier: Annotated[bool, Meta(description="Add the efficient frontier.")] = False


class Amount(Struct, frozen=True):
    """Dollars in one listing. Other fields are ignored, so a portfolio's allocations can be sent back."""

    id: str | int
    amount: Annotated[float, Meta(ge=0.01, le=100_000_000)]


class SimulateOptions(PathOptions, kw_only=True, frozen=True):
    allocations: Annotated[list[Amount], Meta(min_length=1)]


class Allocation(Struct, gc=False):
    id: str
    amount: float
    annual_rate: float
    term_months: int
    grade: str | None
    default_probability: float
    expected_return: float


class Skipped(Struct, gc=False):
    id: str
    reason: str


class Histogram(Struct):
    """The share of paths in each bin. The first and last bins also hold the paths beyond them."""

    edges: list[float]
    shares: list[float]


class MonthlyCash(Struct):
    """Dollars received in months 1, 2, ...: the mean, and the 5% and 95% quantiles."""

    expected: list[float]
    low: list[float]
    high: list[float]


class Simulation(Struct):
    """The spread of the portfolio's yearly IRR over simulated paths."""

    paths: int
    seed: int
    stress: Annotated[float, Meta(description="The multiplier of default hazards that was used.")] | None
    mean: float
    standard_deviation: float
    standard_error: Annotated[float, Meta(description="Of `mean`, from the number of paths.")]
    quantiles: Annotated[dict[str, float], Meta(description="At 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99.")]
    loss_probability: float
    expected_shortfall: Annotated[float, Meta(description="The mean return of the worst 5% of paths.")]
    histogram: Histogram
    cash_by_month: MonthlyCash


class EqualWeight(Struct):
    """The same dollars spread evenly over every listing on offer, whatever the filters and limits."""

    loans: int
    expected_return: ExpectedReturn
    excess_return: ExcessReturn
    volatility: Volatility
    sharpe: float
    simulation: Simulation


class FrontierPoint(Struct):
    """A portfolio of whole notes inside the same caps and limits."""

    expected_return: ExpectedReturn
    excess_return: ExcessReturn
    volatility: Volatility
    sharpe: float


class SimulateReply(Struct, kw_only=True):
    """`stress` changes `simulation` alone."""

    model: ModelRef
    options: PathOptions
    warnings: list[str]
    allocations: list[Allocation]
    invested: float
    expected_return: ExpectedReturn
    excess_return: ExcessReturn
    volatility: Volatility
    sharpe: float
    mix: Annotated[dict[str, float], Meta(description="Dollars by grade.")]
    simulation: Simulation


class PortfolioReply(Struct, kw_only=True):
    """Returns are on the dollars invested, and null when nothing is. `stress` changes simulations alone."""

    id: str
    model: ModelRef
    options: PortfolioOptions
    policy: Policy | None
    warnings: list[str]
    allocations: list[Allocation]
    invested: float
    cash: float
    cash_reason: Annotated[str, Meta(description="Why cash is left.")] | None
    expected_return: ExpectedReturn | None = None
    excess_return: ExcessReturn | None = None
    volatility: Volatility | None = None
    sharpe: float | None = None
    mix: Annotated[dict[str, float], Meta(description="Dollars by grade.")]
    simulation: Simulation | None = None
    equal_weight: EqualWeight | None = None
    frontier: Annotated[list[FrontierPoint], Meta(description="By rising volatility.")] | None = None
    orders: Annotated[list[dict[str, Any]], Meta(description="The platform's request bodies.")]
    skipped: list[Skipped]
