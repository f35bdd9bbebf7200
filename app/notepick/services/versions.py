"""Storing, listing and promoting versions. A rollback is the promotion of an older version."""

import logging
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from notepick.bundle.archive import loads
from notepick.errors import BundleError, InputError, NotFoundError, UnavailableError
from notepick.loans.columns import Layout
from notepick.platforms import platform_of
from notepick.schemas.service import Version, VersionDetail, VersionList
from notepick.scoring.scorer import Scorer
from notepick.services.platforms import adopt_definition, known_platforms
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
        self.platforms = known_platforms(database)
        self._load = lru_cache(CACHED_VERSIONS)(self._read)
        self._refused: dict[str, str] = {}  # by version, why it does not load
        self._refreshing = threading.Lock()

    def named(self, version: str) -> Scorer:
        active = (scorer for scorer in self.active.values() if scorer.bundle.version == version)
        return next(active, None) or self._load(version)

    def find(self, platform: Layout | str, version: str | None = None) -> Scorer:
        """Find the named version, or else the active one, for a platform's name or for loans of a layout."""
        if isinstance(platform, str):
            return self._find(platform, version)
        scorer = self._find(platform.platform, version)
        if scorer.platform.definition != platform.definition:  # it was replaced while the loans were read
            return Scorer(scorer.bundle, platform_of(platform))
        return scorer

    def _read(self, version: str) -> Scorer:
        bundle = loads(export_version(self._database, version))
        return Scorer(bundle, known_platforms(self._database).get(bundle.platform))

    def _find(self, platform: str, version: str | None) -> Scorer:
        if version is not None:
            scorer = self.named(version)
            if scorer.bundle.platform != platform:
                raise InputError(
                    f"Version {version} is for {scorer.bundle.platform} loans, not {platform}.",
                    "wrong_platform",
                )
            return scorer
        if platform not in self.active:
            problems = self.refresh(platform)
            if problems:
                raise UnavailableError(
                    f"{problems[0]} Choose one with `notepick models promote`.", "no_active_version"
                )
            if platform not in self.active:
                raise InputError(
                    f"No version is active for {self.platforms[platform].title}. Train one on its loan "
                    "history with `notepick train HISTORY --promote`, or promote a stored one.",
                    "not_trained",
                )
        return self.active[platform]

    def refresh(self, only_platform: str | None = None) -> list[str]:
        """Follow the database's promotions and definitions, and say which could not be followed.

        The old version serves until the new one has loaded, and goes on serving if that fails.
        """
        with self._refreshing:
            if (platforms := known_platforms(self._database)) != self.platforms:
                self.platforms, self._refused = platforms, {}
                self._load.cache_clear()
            problems = []
            for platform, version in active_versions(self._database).items():
                scorer = self.active.get(platform)
                serving = (
                    scorer and scorer.bundle.version == version and scorer.platform is platforms.get(platform)
                )
                if serving or only_platform not in (None, platform):
                    continue
                if version not in self._refused:
                    try:
                        self.active = {**self.active, platform: self._load(version)}
                        logger.info("serving", {"platform": platform, "version": version})
                        continue
                    except BundleError as error:
                        self._refused[version] = f"The active version {version} cannot be loaded. {error}"
                problems.append(self._refused[version])
            return problems


def list_versions(database: Database) -> VersionList:
    with database.read() as connection:
        details = registry.describe(connection)
    return VersionList(versions=[Version(**dict(_with_warnings(detail, details))) for detail in details])


def active_versions(database: Database) -> dict[str, str]:
    """Return each platform's active version."""
    with database.read() as connection:
        return registry.active_versions(connection)


def describe_version(database: Database, version: str) -> VersionDetail:
    with database.read() as connection:
        found = version.isprintable() and registry.describe(connection, version)
        if not found:
            raise _no_such(version)
        active = registry.active_versions(connection).get(found[0].platform)
        return _with_warnings(found[0], registry.describe(connection, active))


def export_version(database: Database, version: str) -> bytes:
    with database.read() as connection:
        archive = version.isprintable() and registry.archive(connection, version)
    if not archive:
        raise _no_such(version)
    return archive


def store_version(database: Database, archive: bytes, origin: str, promote: bool = False) -> VersionDetail:
    """Check a bundle by scoring with it, then store it whole or not at all."""
    bundle = loads(archive, check_name=True)
    Scorer(bundle, None if bundle.definition else known_platforms(database).get(bundle.platform))
    with database.write(alone=True) as connection:
        adopt_definition(connection, bundle)
        registry.add(connection, archive, bundle, origin)
        (detail,) = registry.describe(connection, bundle.version)
        warned = _with_warnings(detail, registry.describe(connection))
        if promote:
            registry.promote(connection, bundle.platform, bundle.version)
    warnings = warned.model_dump(include={"warnings", "warning_codes"})
    return describe_version(database, bundle.version).model_copy(update=warnings)


def promote_version(database: Database, scorer: Scorer) -> VersionDetail:
    """Make a version active. It takes a scorer, so only a version that loads can be."""
    before = describe_version(database, scorer.bundle.version)
    with database.write(alone=True) as connection:
        registry.promote(connection, before.platform, before.version)
    warnings = before.model_dump(include={"warnings", "warning_codes"})
    return describe_version(database, before.version).model_copy(update=warnings)


def store_starters(database: Database, folder: Path | None = None) -> None:
    """Store the shipped bundles. A new one becomes active unless someone has promoted a version."""
    for path in sorted((folder or shipped_folder("models")).glob("*.notepick")):
        archive = path.read_bytes()
        with database.read() as connection:
            if registry.holds_starter(connection, archive):
                continue
        bundle = loads(archive)
        platform, version = bundle.platform, bundle.version
        with database.write(alone=True) as connection:
            registry.add(connection, archive, bundle, "starter")
            active = registry.active_versions(connection).get(platform)
            if active == version or registry.was_chosen(connection, platform):
                continue
            registry.promote(connection, platform, version, by_default=True)
        if active is not None:
            logger.warning(
                "The new starter %(version)s replaces %(previous)s for %(platform)s, since no version was "
                "ever promoted. To go back: notepick models promote %(previous)s",
                {"platform": platform, "version": version, "previous": active},
            )


def _with_warnings(detail: VersionDetail, active: Sequence[VersionDetail]) -> VersionDetail:
    """Say what promoting this version would take away from callers."""
    serving = (one for one in active if one.active and one.platform == detail.platform)
    if missing := [model for one in serving for model in one.auc if model not in detail.auc]:
        names = " or ".join(missing)
        detail.warnings = [
            f"Version {detail.version} has no {names} model, which the version that it replaces has. "
            f"Once it is promoted, requests that ask for {names} are refused."
        ]
        detail.warning_codes = ["missing_models"]
    return detail


def _no_such(version: str) -> NotFoundError:
    return NotFoundError(
        f"There is no version {version[:80]!r}. `notepick models list` and GET /v1/models name them all.",
        "unknown_version",
    )
