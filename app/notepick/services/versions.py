"""Storing, listing and promoting versions. A rollback is the promotion of an older version."""

import logging
import threading
from functools import lru_cache
from pathlib import Path

from notepick.bundle.archive import loads
from notepick.errors import BundleError, InputError, NotFoundError, UnavailableError
from notepick.schemas.service import Version, VersionDetail, VersionList
from notepick.scoring.scorer import Scorer
from notepick.storage import registry
from notepick.storage.database import Database
from notepick.storage.shipped import shipped_folder

CACHED_VERSIONS = 6  # besides the active ones

logger = logging.getLogger(__name__)


class Scorers:
    """The loaded versions. A request keeps one scorer to its end, so no promotion gives a mixed answer."""

    def __init__(self, database: Database) -> None:
        self.active: dict[str, Scorer] = {}  # by platform
        self._database = database
        self._load = lru_cache(CACHED_VERSIONS)(lambda name: Scorer(loads(export_version(database, name))))
        self._refused: dict[str, str] = {}  # by version, why it does not load
        self._refreshing = threading.Lock()

    def named(self, version: str) -> Scorer:
        active = (scorer for scorer in self.active.values() if scorer.bundle.version == version)
        return next(active, None) or self._load(version)

    def find(self, platform: str, version: str | None = None) -> Scorer:
        """The named version, or the platform's active one."""
        if version is not None:
            scorer = self.named(version)
            if scorer.bundle.platform != platform:
                raise InputError(f"Version {version} is for {scorer.bundle.platform} loans, not {platform}.")
            return scorer
        if platform not in self.active:
            problems = self.refresh(platform)
            if platform not in self.active:
                cause = problems[0] if problems else f"No version is active for {platform}."
                raise UnavailableError(f"{cause} Choose one with `notepick models promote`.")
        return self.active[platform]

    def refresh(self, only_platform: str | None = None) -> list[str]:
        """Follow the database's promotions, and say which could not be followed.

        The old version serves until the new one has loaded, and goes on serving if that fails.
        """
        with self._refreshing:
            problems = []
            for platform, version in active_versions(self._database).items():
                serving = platform in self.active and self.active[platform].bundle.version == version
                if serving or only_platform not in (None, platform):
                    continue
                if version not in self._refused:
                    try:
                        self.active = {**self.active, platform: self.named(version)}
                        logger.info("serving", {"platform": platform, "version": version})
                        continue
                    except BundleError as error:
                        self._refused[version] = f"The active version {version} cannot be loaded. {error}"
                problems.append(self._refused[version])
            return problems


def list_versions(database: Database) -> VersionList:
    with database.read() as connection:
        details = registry.describe(connection)
    return VersionList(versions=[Version(**dict(detail)) for detail in details])


def active_versions(database: Database) -> dict[str, str]:
    """Return each platform's active version."""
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


def store_version(database: Database, archive: bytes, origin: str, promote: bool = False) -> VersionDetail:
    """Check a bundle by scoring with it, then store it whole or not at all."""
    bundle = Scorer(loads(archive, check_name=True)).bundle
    with database.write(alone=True) as connection:
        registry.add(connection, archive, bundle, origin)
        if promote:
            registry.promote(connection, bundle.platform, bundle.version)
    return describe_version(database, bundle.version)


def promote_version(database: Database, scorer: Scorer) -> VersionDetail:
    """Make a version active. It takes a scorer, so only a version that loads can be."""
    with database.write(alone=True) as connection:
        registry.promote(connection, scorer.bundle.platform, scorer.bundle.version)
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
            registry.add(connection, archive, bundle, "starter")
            if bundle.platform not in registry.active_versions(connection):
                registry.promote(connection, bundle.platform, bundle.version)


def _no_such(version: str) -> NotFoundError:
    return NotFoundError(
        f"There is no version {version[:80]!r}. `notepick models list` and GET /v1/models name them all."
    )
