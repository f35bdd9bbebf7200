"""Problems, versions, drift, keys and stored requests."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from notepick.schemas.base import Options, optional
from notepick.schemas.score import ModelName, Result
from notepick.schemas.validation import ValidationReport

Role = Literal["score", "admin"]
Verdict = Literal["stable", "moderate", "major", "too_few"]


class Problem(BaseModel):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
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
    auc: dict[ModelName, float] = Field(description="Of each model that it holds, out of fold.")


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


class DriftReport(BaseModel):
    """Recent listings, each counted once, against a version's training loans."""

    platform: str
    version: str
    listings: int
    since: datetime | None = Field(description="When the oldest request read was made.")
    verdict: Verdict = Field(description="The worst of the score's and the fields'.")
    score: Shift
    fields: list[Shift] = Field(description="The most shifted first.")


class Key(BaseModel):
    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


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
