"""Stored bundles, and which of them is active on each platform."""

import hashlib
from datetime import UTC, datetime

from sqlalchemy import Connection, func, insert, select

from notepick.bundle.archive import dumps, loads
from notepick.bundle.parts import Bundle
from notepick.errors import BundleError
from notepick.schemas.service import VersionDetail
from notepick.schemas.validation import ValidationReport
from notepick.storage.tables import bundles, promotions


def holds_starter(connection: Connection, archive: bytes) -> bool:
    query = select(1).where(bundles.c.sha256 == _digest(archive), bundles.c.origin == "starter")
    return connection.scalar(query) is not None


def add(connection: Connection, archive: bytes, bundle: Bundle, origin: str) -> None:
    """Store a bundle, unless it is there already. Its name may not be that of another bundle."""
    stored = connection.scalar(select(bundles.c.archive).where(bundles.c.version == bundle.version))
    if stored is None:
        connection.execute(
            insert(bundles).values(
                version=bundle.version,
                platform=bundle.platform,
                origin=origin,
                stored_at=datetime.now(UTC),
                sha256=_digest(archive),
                evidence=bundle.validation.model_dump_json().encode(),
                archive=archive,
            )
        )
    elif stored != archive and dumps(loads(stored)) != dumps(bundle):  # a zip's own bytes may differ
        raise BundleError(
            f"A different model is already stored as version {bundle.version}, so this one was not imported.",
            code="version_exists",
        )


def promote(connection: Connection, platform: str, version: str, by_default: bool = False) -> None:
    row = {
        "platform": platform,
        "version": version,
        "promoted_at": datetime.now(UTC),
        "by_default": by_default,
    }
    connection.execute(insert(promotions), row)


def was_chosen(connection: Connection, platform: str) -> bool:
    """Whether someone has promoted a version on this platform."""
    query = select(1).where(promotions.c.platform == platform, ~promotions.c.by_default)
    return connection.scalar(query.limit(1)) is not None


def active_versions(connection: Connection) -> dict[str, str]:
    """By platform."""
    newest = select(func.max(promotions.c.id)).group_by(promotions.c.platform)
    query = select(promotions.c.platform, promotions.c.version).where(promotions.c.id.in_(newest))
    return {row.platform: row.version for row in connection.execute(query)}


def archive(connection: Connection, version: str) -> bytes | None:
    found: bytes | None = connection.scalar(select(bundles.c.archive).where(bundles.c.version == version))
    return found


def describe(connection: Connection, version: str | None = None) -> list[VersionDetail]:
    """That version, or all of them, newest first."""
    promoted_at = select(func.max(promotions.c.promoted_at)).where(promotions.c.version == bundles.c.version)
    query = select(
        *bundles.c["version", "platform", "origin", "stored_at", "evidence"],
        promoted_at.scalar_subquery().label("promoted_at"),
    ).order_by(bundles.c.stored_at.desc())
    if version is not None:
        query = query.where(bundles.c.version == version)
    active = active_versions(connection).values()
    details = []
    for row in connection.execute(query).all():
        report = ValidationReport.model_validate_json(row.evidence)
        details.append(
            VersionDetail(
                **{**row._mapping, "evidence": report},
                active=row.version in active,
                loans=report.loans,
                issued_through=report.issued_through,
                auc={name: model.auc for name, model in report.models.items()},
            )
        )
    return details


def _digest(archive: bytes) -> str:
    return hashlib.sha256(archive).hexdigest()
