"""Storing, listing and promoting versions. A rollback is the promotion of an older version."""

import re
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection

from notepick.bundle.archive import loads
from notepick.bundle.parts import Bundle
from notepick.errors import BundleError, NotFoundError
from notepick.schemas.service import Version, VersionDetail, VersionList
from notepick.scoring.scorer import Scorer
from notepick.storage import registry
from notepick.storage.database import Database
from notepick.storage.shipped import shipped_folder


def list_versions(database: Database) -> VersionList:
    with database.read() as connection:
        details = registry.describe(connection)
    return VersionList(versions=[Version(**dict(detail)) for detail in details])


def active_versions(database: Database) -> dict[str, str]:
    """By platform."""
    with database.read() as connection:
        return registry.active_versions(connection)


def describe_version(database: Database, version: str) -> VersionDetail:
    with database.read() as connection:
        found = version.isprintable() and registry.describe(connection, version)
    if not found:
        raise _no_such(version)
    return found[0]


def export_version(database: Database, version: str) -> bytes:
    with database.read() as connection:
        archive = version.isprintable() and registry.archive(connection, version)
    if not archive:
        raise _no_such(version)
    return archive


def write_bundle(path: Path, archive: bytes) -> None:
    """A process that is killed meanwhile leaves the old file, not half of the new one."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(archive)
    partial.replace(path)


def load_version(database: Database, version: str) -> Scorer:
    return Scorer(loads(export_version(database, version)))


def store_version(database: Database, archive: bytes, origin: str, promote: bool = False) -> VersionDetail:
    """Check a bundle by scoring with it, then store it whole or not at all."""
    bundle = Scorer(loads(archive)).bundle
    if not re.fullmatch(r"\w[\w.-]{0,63}", bundle.version, re.ASCII):
        raise BundleError("This bundle's version is not a name that Notepick gives.")
    with database.write(alone=True) as connection:
        _add(connection, archive, bundle, origin)
        if promote:
            registry.promote(connection, bundle.platform, bundle.version, datetime.now(UTC))
    return describe_version(database, bundle.version)


def promote_version(database: Database, scorer: Scorer) -> VersionDetail:
    """Taking a scorer, not a name, means that only a version that loads can become active."""
    with database.write(alone=True) as connection:
        registry.promote(connection, scorer.bundle.platform, scorer.bundle.version, datetime.now(UTC))
    return describe_version(database, scorer.bundle.version)


def store_starters(database: Database, folder: Path | None = None) -> None:
    """Store the shipped bundles. One becomes active only on a platform that has no active version."""
    for path in sorted((folder or shipped_folder("models")).glob("*.notepick")):
        archive = path.read_bytes()
        with database.read() as connection:
            if registry.holds(connection, archive):
                continue
        bundle = loads(archive)
        with database.write(alone=True) as connection:
            _add(connection, archive, bundle, "starter")
            if bundle.platform not in registry.active_versions(connection):
                registry.promote(connection, bundle.platform, bundle.version, datetime.now(UTC))


def _add(connection: Connection, archive: bytes, bundle: Bundle, origin: str) -> None:
    registry.add(
        connection,
        archive,
        version=bundle.version,
        platform=bundle.platform,
        evidence=bundle.evidence,
        origin=origin,
        now=datetime.now(UTC),
    )


def _no_such(version: str) -> NotFoundError:
    return NotFoundError(
        f"There is no version {version[:80]!r}. `notepick models list` and GET /v1/models name them all."
    )
