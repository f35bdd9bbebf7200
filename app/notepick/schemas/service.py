"""Problems, versions, drift, keys and stored requests."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from notepick.schemas.models import Evidence
from notepick.schemas.score import ModelName, Result

Role = Literal["score", "admin"]
Verdict = Literal["stable", "moderate", "major", "too_few"]


class Problem(Struct, kw_only=True, omit_defaults=True):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    request_id: str
    results: Annotated[list[Result], Meta(description="Each row's error, when all failed.")] | None = None


class Health(Struct):
    status: Literal["ok"]


class Version(Struct, kw_only=True):
    version: str
    platform: str
    active: bool
    origin: Literal["starter", "trained", "imported"]
    stored_at: datetime
    promoted_at: Annotated[datetime, Meta(description="When it last became active.")] | None
    loans: int
    issued_through: str
    auc: Annotated[dict[ModelName, float], Meta(description="Of each model that it holds, out of fold.")]


class VersionDetail(Version, kw_only=True):
    evidence: Evidence


class VersionList(Struct):
    versions: Annotated[list[Version], Meta(description="Newest first.")]


class DriftOptions(Struct, frozen=True, forbid_unknown_fields=True):
    listings: Annotated[int, Meta(ge=1, le=20_000, description="How many recent listings to compare.")] = 2000


class Shift(Struct):
    field: str
    label: str
    known: Annotated[int, Meta(description="How many of the listings give this field.")]
    psi: Annotated[float, Meta(description="The population stability index.")] | None
    verdict: Verdict


class DriftReport(Struct):
    """Recent listings, each counted once, against a version's training loans."""

    platform: str
    version: str
    listings: int
    since: Annotated[datetime, Meta(description="When the oldest request read was made.")] | None
    verdict: Annotated[Verdict, Meta(description="The worst of the score's and the fields'.")]
    score: Shift
    fields: Annotated[list[Shift], Meta(description="The most shifted first.")]


class Key(Struct, frozen=True):
    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


class StoredRequest(Struct, kw_only=True, omit_defaults=True):
    """What was asked. A JSON payload is given as JSON, and any other file in base64."""

    created_at: datetime
    key: Annotated[str, Meta(description="The id of the key that asked.")] | None
    options: dict[str, Any]
    listings: Any = None
    listings_file: bytes | None = None
    holdings: Any = None
    holdings_file: bytes | None = None
