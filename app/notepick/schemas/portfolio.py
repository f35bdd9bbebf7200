"""`POST /v1/portfolio` and `POST /v1/simulate`. Rates and shares are fractions; money is in `currency`."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from notepick.schemas.base import Options, optional
from notepick.schemas.score import (
    RISK_FREE_RATE,
    Assumptions,
    Beta,
    ModelOptions,
    ModelRef,
    Policy,
    Precision,
)

Money = Annotated[float, Field(ge=0, le=100_000_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Multiplier = Annotated[float, Field(gt=0, le=100)]
Objective = Literal["max_sharpe", "max_return"]
Cell = str | int | float | bool
Cells = Annotated[list[Cell], Field(max_length=1000)]

ExpectedReturn = Annotated[float, Field(description="The yearly IRR of the expected cash, after fees.")]
ExcessReturn = Annotated[float, Field(description="The mean linear yearly return over the risk-free rate.")]
ExpectedProfit = Annotated[float, Field(description="All the cash expected, less the sum invested.")]
Mix = Annotated[dict[str, float], Field(description="Money by grade.")]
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
    assumptions: Assumptions | None = Field(default=None, description="They change the scores and the picks.")
    paths: int = Field(default=10_000, ge=100, le=100_000)
    seed: int = Field(default=1, ge=0, le=2**31 - 1)
    stress: Annotated[
        Multiplier | Literal["recession"] | None,
        Field(description="Multiplies monthly default rates in the simulation; or `recession`."),
    ] = None


class PortfolioOptions(PathOptions):
    """With neither `beta` nor `precision`, every loan is a candidate."""

    budget: Money
    objective: Objective = "max_sharpe"
    max_per_loan: Money | None = Field(
        default=None,
        gt=0,
        description="By default 2.5% of the budget, and at least one note. On a large account it rises to "
        "0.5% of the account, up to a tenth of the budget.",
    )
    max_loan_share: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="The greatest share of one loan; by default the platform's rule.",
    )
    max_volatility: float | None = Field(default=None, gt=0, le=1, description="For `max_return` only.")
    min_return: float | None = Field(default=None, ge=0, lt=1, description="A loan's least expected return.")
    max_default_probability: Share | None = None
    beta: Beta | None = None
    precision: Precision | None = None
    filters: dict[str, Condition] = Field(default={}, max_length=200)
    limits: dict[str, Share | Annotated[dict[str, Share], Field(max_length=1000)]] = Field(
        default={},
        max_length=8,
        description="The greatest share of the budget, holdings and pending bids: in any value, or by value.",
    )
    pending: list[JsonValue] | dict[str, JsonValue] = Field(
        default=[], description="Order bodies that Notepick gave, or the platform's responses to them."
    )
    frontier: bool = Field(default=False, description="Add the efficient frontier.")


class Amount(BaseModel):
    """Money in one listing. Other fields are ignored, so a portfolio's allocations can be sent back."""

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
    platform_return: float | None = optional(description="The platform's own record on such loans.")
    uses_platform_return: bool | None = optional(description="That record set the level of the risk.")
    row: int | None = Field(default=None, description="The listing's position in the input, from 0.")


class AssumptionsUsed(BaseModel):
    """The caller's assumptions, and the version's and the platform's where the caller gave none."""

    default_multiplier: float
    prepayment_multiplier: float
    prepayment_probability: float | None = Field(
        description="The share of the money bought that is repaid early."
    )
    recovery_rate: float
    fee: float
    fee_basis: Literal["payment", "balance"]


@dataclass(slots=True)  # a large release skips 100,000 listings, and models take ten times as long to make
class Skipped:
    id: str
    reason: str
    code: str | None = None


class LeftOut(BaseModel):
    """Listings that no strategy could have bought, for one reason."""

    listings: int
    reason: str
    code: str


class LimitUse(BaseModel):
    """The account's share in one limited value, before and after the order, with cash in the whole."""

    field: str
    value: str
    limit: float
    before: float
    after: float
    amount: float = Field(description="Held, pending and ordered.")


class Profit(BaseModel):
    """All the cash that comes back, less the sum invested: its mean, and its 5% and 95% quantiles."""

    expected: float
    low: float
    high: float
    expected_shortfall: float = Field(description="The mean of the worst 5% of paths.")


class Histogram(BaseModel):
    """The share of paths in each bin. The first and last bins also hold the paths beyond them."""

    edges: list[float]
    shares: list[float]


class MonthlyCash(BaseModel):
    """Money received in months 1, 2, ...: the mean, and the 5% and 95% quantiles."""

    expected: list[float]
    low: list[float]
    high: list[float]


class Simulation(BaseModel):
    """The spread of the portfolio's yearly IRR over simulated paths."""

    paths: int
    seed: int
    stress: float | None = Field(description="The multiplier of default rates that was used.")
    expected_return: float | None = Field(
        default=None, description="The IRR of the expected cash, under `stress`."
    )
    mean: float
    standard_deviation: float
    standard_error: float = Field(description="Of `mean`, from the number of paths.")
    quantiles: dict[str, float] = Field(description="At 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99.")
    loss_probability: float
    expected_shortfall: float = Field(description="The mean return of the worst 5% of paths.")
    profit: Profit | None = None
    histogram: Histogram
    cash_by_month: MonthlyCash


class Performance(BaseModel):
    expected_return: ExpectedReturn
    excess_return: ExcessReturn
    volatility: Volatility
    sharpe: float
    expected_profit: ExpectedProfit | None = None


class EqualWeight(Performance):
    """The same money spread evenly over every listing on offer, whatever the filters and limits."""

    loans: int
    simulation: Simulation


class Alternative(Performance):
    """The order that the other objective gives, under the same filters, caps and limits."""

    objective: Objective
    invested: float
    allocations: list[Allocation]
    simulation: Simulation


class AccountState(Performance):
    """Returns are from now, on the principal outstanding, so late notes count at their expected loss."""

    amount: float
    mix: Mix
    simulation: Simulation


class Account(BaseModel):
    """What was read from `holdings` and `pending`, and the whole account before and after the order."""

    notes: int = Field(description="Those that are outstanding.")
    outstanding: float
    closed_notes: int = Field(description="Repaid or charged off, and so not counted.")
    sold_notes: int
    repeated_notes: int
    pending_bids: int = Field(description="Those that have not failed, expired or become notes.")
    pending: float
    before: AccountState | None = Field(description="Null if nothing held has a forecast.")
    after: AccountState | None


class SimulateResponse(Performance):
    """`stress` changes `simulation` alone."""

    model: ModelRef
    options: PathOptions
    assumptions: AssumptionsUsed | None = None
    currency: str = "USD"
    warnings: list[str]
    warning_codes: list[str] = []
    allocations: list[Allocation]
    invested: float
    mix: Mix
    simulation: Simulation


class PortfolioResponse(BaseModel):
    """Returns are the order's own, and null when nothing is bought. `stress` changes simulations alone."""

    id: str
    model: ModelRef
    options: PortfolioOptions
    policy: Policy | None
    assumptions: AssumptionsUsed | None = None
    currency: str = "USD"
    warnings: list[str]
    warning_codes: list[str] = []
    left_out: list[LeftOut] = []
    allocations: list[Allocation]
    invested: float
    cash: float
    cash_reason: str | None = Field(description="Why cash is left.")
    cash_reason_code: str | None = None
    expected_return: ExpectedReturn | None = None
    excess_return: ExcessReturn | None = None
    volatility: Volatility | None = None
    sharpe: float | None = None
    expected_profit: ExpectedProfit | None = None
    mix: Mix
    simulation: Simulation | None = None
    limits: list[LimitUse] = []
    account: Account | None = Field(default=None, description="Given with `holdings` or `pending`.")
    equal_weight: EqualWeight | None = None
    frontier: list[Performance] | None = Field(
        default=None,
        description="Efficient orders by rising volatility, with the account's figures if there is one.",
    )
    alternative: Alternative | None = Field(default=None, description="Given with the frontier.")
    orders: list[dict[str, Any]] = Field(description="The platform's request bodies.")
    skipped: list[Skipped]
