"""`POST /v1/score`. Rates are fractions and ids are strings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

ModelName = Literal["blend", "mlr", "svm", "nb", "rf"]
Beta = Annotated[float, Meta(gt=0, le=1000, description="The weight of a default against a repaid loan.")]
Precision = Annotated[float, Meta(gt=0, lt=1, description="The share of recommended loans to be repaid.")]


class ModelOptions(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """Which model answers."""

    model: ModelName = "blend"
    version: Annotated[str, Meta(description="By default the active one.")] | None = None
    platform: Annotated[str, Meta(description="By default known from the field names.")] | None = None
    extrapolate: Annotated[bool, Meta(description="Accept terms that the bundle never saw.")] = False


class ScoreOptions(ModelOptions, kw_only=True, frozen=True):
    """With neither `beta` nor `precision`, beta is 2."""

    beta: Beta | None = None
    precision: Precision | None = None
    explain: Annotated[bool, Meta(description="Add volatility, the default curve and reasons.")] = False


class ModelRef(Struct, frozen=True):
    platform: str
    version: str
    name: ModelName
    trained_through: Annotated[str, Meta(description="The newest loan that this model learnt from.")]


class Policy(Struct, frozen=True):
    """Recommend below `threshold`. The figures are out of fold, and null where too few loans passed."""

    beta: float
    threshold: float
    precision: float | None
    precision_lower_bound: Annotated[float, Meta(description="One-sided, at 95%.")] | None
    share_recommended: float


class RowError(Struct, frozen=True):
    field: Annotated[str, Meta(description="As the caller spelt it.")] | None
    message: str


class Reason(Struct, frozen=True):
    field: str
    text: str
    effect: Annotated[float, Meta(description="What it adds to the default probability.")]


class Result(Struct, omit_defaults=True, gc=False):
    """One listing: either `error`, or its score. The last three fields come with `explain`."""

    id: str
    default_probability: float | None = None
    recommend: bool | None = None
    expected_return: float | None = None
    warnings: list[str] | None = None
    annual_rate: float | None = None
    term_months: int | None = None
    grade: str | None = None
    error: RowError | None = None
    volatility: Annotated[float, Meta(description="Of the linear yearly return.")] | None = None
    default_curve: Annotated[list[float], Meta(description="Sums to default_probability.")] | None = None
    reasons: list[Reason] | None = None


class ScoreReply(Struct):
    request_id: str
    model: ModelRef
    policy: Policy
    expected_precision: Annotated[float, Meta(description="Of this request's recommended loans.")] | None
    warnings: list[str]
    results: list[Result]
