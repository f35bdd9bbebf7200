"""What every use needs: the settings, the database, the keys and the loaded models."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from notepick.errors import UnavailableError
from notepick.ingest import Limits
from notepick.services.keys import ValidKeys
from notepick.services.versions import Scorers, store_starters
from notepick.settings import Settings
from notepick.storage.database import Database, open_database

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database, self.limits = settings, database, Limits(settings.max_body_bytes)
        self.scorers, self.keys = Scorers(database), ValidKeys(database)
        self._problems: list[str] = []

    def refresh(self) -> None:
        """Take up the promotions and revocations that other processes made, and log a change in health."""
        try:
            self.keys.refresh()
            problems = self.scorers.refresh()
            if self.database.write_failure:
                self.database.check_writable()
        except UnavailableError as error:
            problems = [str(error)]
        if problems != self._problems:
            level, event = (logging.ERROR, "degraded") if problems else (logging.INFO, "recovered")
            logger.log(level, event, {"problems": problems})
        self._problems = problems


@contextmanager
def open_service(settings: Settings) -> Iterator[Service]:
    """Open the database, with the starters stored in it. Models load when they are first used."""
    with open_database(settings) as database:
        store_starters(database)
        yield Service(settings, database)
