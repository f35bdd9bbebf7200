"""The versions that this process has loaded."""

import threading
from functools import lru_cache, partial

from notepick.errors import BundleError, InputError, UnavailableError
from notepick.scoring.scorer import Scorer
from notepick.services.versions import active_versions, load_version
from notepick.storage.database import Database

KEPT_VERSIONS = 6
"""How many stay loaded after use. The active ones always do."""


class Scorers:
    """A request takes one scorer and keeps it to the end, so no promotion can give a mixed answer."""

    def __init__(self, database: Database) -> None:
        self.active: dict[str, Scorer] = {}  # by platform
        self._database = database
        self._load = lru_cache(KEPT_VERSIONS)(partial(load_version, database))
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
                if only_platform not in (None, platform):
                    continue
                if version not in self._refused:
                    try:
                        self.active = {**self.active, platform: self.named(version)}
                        continue
                    except BundleError as error:
                        self._refused[version] = f"The active version {version} cannot be loaded. {error}"
                problems.append(self._refused[version])
            return problems
