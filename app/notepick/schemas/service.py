"""Problems, versions, drift, keys and stored requests."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from notepick.schemas.base import Options, optional
from notepick.schemas.score import ModelName, Result
from notepick.schemas.validation import ValidationReport

Role = Literal["score", "admin"]
Kind = Literal["score", "portfolio", "simulation", "account"]
Verdict = Literal["stable", "moderate", "major", "too_few"]


class Problem(BaseModel):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    code: str = Field(description="Stable, for programs; `detail` is for people.")
    request_id: str
    results: list[Result] | None = optional(description="Each row's error, when all failed.")


class Health(BaseModel):
    status: Literal["ok"]


class Version(BaseModel):
    version: str
    platform: str
    active: bool
    origin: Literal["starter", "trained", "imported"]
    stored_at: datetime
    promoted_at: datetime | None = Field(description="When it last became active.")
    loans: int
    issued_through: str
    auc: dict[ModelName, float] = Field(description="Of each model that it holds, out of time.")
    warnings: list[str] = Field(default=[], description="What to know before promoting it.")
    warning_codes: list[str] = []


class VersionDetail(Version):
    evidence: ValidationReport


class VersionList(BaseModel):
    versions: list[Version] = Field(description="Newest first.")


class DriftOptions(Options):
    listings: int = Field(default=2000, ge=1, le=20_000, description="How many recent listings to compare.")


class Shift(BaseModel):
    field: str
    label: str
    known: int = Field(description="How many of the listings give this field.")
    psi: float | None = Field(description="The population stability index.")
    verdict: Verdict


class MovedField(BaseModel):
    field: str
    label: str
    verdict: Verdict
    text: str = Field(description="From what to what.")


class TypicalRisk(BaseModel):
    """Median default probabilities."""

    training: float
    recent: float


class MonthlyDrift(BaseModel):
    """The listings first seen in one month, and the shift in their default probabilities."""

    month: str
    listings: int = Field(description="How many were compared.")
    default_probability: float = Field(description="The median.")
    psi: float | None
    verdict: Verdict


class DriftReport(BaseModel):
    """Recent listings, each counted once, against a version's training loans."""

    platform: str
    version: str
    summary: str = Field(description="Whether they are riskier.")
    advice: str = Field(description="What to do.")
    code: str = Field(
        description="riskier, safer, unchanged, too_few, no_listings, no_own_listings or audit_log_off."
    )
    typical_default_probability: TypicalRisk | None
    moved: list[MovedField] = Field(description="The few fields that moved most.")
    by_month: list[MonthlyDrift] = Field(default=[], description="Oldest first.")
    listings: int
    since: datetime | None = Field(default=None, description="When the oldest was first seen.")
    verdict: Verdict = Field(description="The worst of the score's and the fields'.")
    score: Shift
    fields: list[Shift] = Field(description="The most shifted first.")


class Key(BaseModel):
    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


class RecordListOptions(Options):
    kind: Kind | None = Field(default=None, description="By default, portfolios and accounts.")
    limit: int = Field(default=50, ge=1, le=1000)
    before: str | None = Field(default=None, pattern=r"^\w+$", description="The last id of the page before.")


class RecordSummary(BaseModel):
    id: str
    kind: Kind
    created_at: datetime
    key: str | None = Field(description="The id of the key that asked.")
    platform: str
    version: str
    summary: dict[str, Any] = Field(description="A portfolio's or an account's main figures.")


class RecordList(BaseModel):
    records: list[RecordSummary] = Field(description="Newest first.")


class StoredRequest(BaseModel):
    """What was asked. A JSON payload is given as JSON, and any other file in base64."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    created_at: datetime
    key: str | None = Field(description="The id of the key that asked.")
    options: dict[str, Any]
    listings: Any = optional()
    listings_file: bytes | None = optional()
    holdings: Any = optional()
    holdings_file: bytes | None = optional()
