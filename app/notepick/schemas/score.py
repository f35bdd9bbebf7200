"""`POST /v1/score`. Rates are fractions and ids are strings."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from notepick.schemas.base import Options, optional

RISK_FREE_RATE = 0.03

ModelName = Literal["blend", "mlr", "svm", "nb", "rf"]
Beta = Annotated[float, Field(gt=0, le=1000, description="The weight of a default against a repaid loan.")]
Precision = Annotated[float, Field(gt=0, lt=1, description="The share of recommended loans to be repaid.")]


class ModelOptions(Options):
    """Which model answers."""

    model: ModelName = "blend"
    version: str | None = Field(default=None, description="By default the active one.")
    platform: str | None = Field(default=None, description="By default known from the field names.")
    extrapolate: bool = Field(default=False, description="Accept terms that the bundle never saw.")


class ScoreOptions(ModelOptions):
    """With neither `beta` nor `precision`, beta is 2."""

    beta: Beta | None = None
    precision: Precision | None = None
    explain: bool = Field(default=False, description="Add volatility, the default curve and reasons.")


class Assumptions(Options):
    """The caller's own view, in place of what the version learnt."""

    default_multiplier: float = Field(default=1, gt=0, le=100, description="Of monthly default hazards.")
    prepayment_multiplier: float = Field(default=1, ge=0, le=100, description="Of monthly prepayment rates.")
    recovery_rate: float | None = Field(default=None, ge=0, le=1, description="Of a defaulted balance.")
    fee: float | None = Field(
        default=None,
        ge=0,
        le=0.5,
        description="Of each payment or of the balance, as the platform charges it.",
    )


class ModelRef(BaseModel):
    platform: str
    version: str
    name: ModelName
    trained_through: str = Field(description="The newest loan that this model learnt from.")


class Policy(BaseModel):
    """Recommend below `threshold`. The figures are out of time, and null where too few loans passed."""

    beta: float
    threshold: float
    precision: float | None
    precision_lower_bound: float | None = Field(description="One-sided, at 95%.")
    share_recommended: float


class RowError(BaseModel):
    field: str | None = Field(description="As the caller spelt it.")
    message: str
    code: str = Field(default="invalid_row", description="Stable, for programs.")


class Reason(BaseModel):
    field: str
    text: str
    effect: float = Field(description="What it adds to the default probability.")


class Result(BaseModel):
    """One listing: either `error`, or its score. The last three fields come with `explain`."""

    id: str
    default_probability: float | None = optional()
    recommend: bool | None = optional(description="True means low risk, not best buy.")
    expected_return: float | None = optional()
    warnings: list[str] | None = optional()
    warning_codes: list[str] | None = optional(description="Stable, and in the order of `warnings`.")
    annual_rate: float | None = optional()
    term_months: int | None = optional()
    grade: str | None = optional()
    platform_return: float | None = optional(
        description="The platform's own record of returns on such loans."
    )
    uses_platform_return: bool | None = optional(description="That record set the level of the risk.")
    error: RowError | None = optional()
    volatility: float | None = optional(description="Of the linear yearly return.")
    default_curve: list[float] | None = optional(description="Sums to default_probability.")
    reasons: list[Reason] | None = optional()


class ScoreResponse(BaseModel):
    request_id: str
    model: ModelRef
    policy: Policy
    expected_precision: float | None = Field(description="Of this request's recommended loans.")
    warnings: list[str]
    warning_codes: list[str] = Field(default=[], description="Stable, and in the order of `warnings`.")
    results: list[Result]
