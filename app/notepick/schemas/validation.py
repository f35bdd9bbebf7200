"""What a bundle learnt from and how well it did. Every figure is out of time."""

from operator import not_

from pydantic import BaseModel, Field

from notepick.schemas.score import ModelName


class Source(BaseModel):
    """One history file: what was used, and how many rows were left out for each reason."""

    name: str
    as_of: str
    used: int
    left_out: dict[str, int]
    notes: list[str] = Field(default=[], exclude_if=not_, description="What was assumed in reading it.")


class CalibrationBin(BaseModel):
    loans: int
    predicted: float
    actual: float


class OperatingPoint(BaseModel):
    """The loans whose default probability is below `threshold`."""

    threshold: float
    share_recommended: float
    precision: float
    precision_lower_bound: float
    mean_rate: float


class GradeOperatingPoint(BaseModel):
    """The loans of this grade or a better one: the platform's own answer to an `OperatingPoint`."""

    grade: str
    share_recommended: float
    precision: float
    mean_rate: float


class ModelValidation(BaseModel):
    """`grade_auc` and `grades` rank the same loans by the platform's finest grade."""

    trained_through: str
    loans: int
    default_rate: float
    mean_probability: float
    auc: float
    grade_auc: float | None
    brier: float | None
    calibration: list[CalibrationBin]
    cuts: list[OperatingPoint]
    grades: list[GradeOperatingPoint]
    settings: dict[str, float]


class ValidationReport(BaseModel):
    """`notes` say what the data could not teach, and what is assumed instead."""

    loans: int
    issued_from: str
    issued_through: str
    sources: list[Source]
    terms: list[int]
    fields: list[str]
    recovery_rate: float
    models: dict[ModelName, ModelValidation]
    notes: list[str]
