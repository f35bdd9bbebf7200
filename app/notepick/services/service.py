"""What every use needs: the settings, the database and the loaded models."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from notepick.ingest import Limits
from notepick.services.database import open_database
from notepick.services.scorers import Scorers
from notepick.services.versions import store_starters
from notepick.settings import Settings
from notepick.storage.database import Database


@dataclass(frozen=True, slots=True)
class Service:
    settings: Settings
    database: Database
    scorers: Scorers
    limits: Limits


@contextmanager
def open_service(settings: Settings) -> Iterator[Service]:
    with open_database(settings) as database:
        store_starters(database)
        yield Service(settings, database, Scorers(database), Limits(settings.max_body_bytes))
