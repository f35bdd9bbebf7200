"""The database, ready for use."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from notepick.settings import Settings
from notepick.storage.database import Database
from notepick.storage.migrate import migrate


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    with closing(Database(settings)) as database:
        migrate(database)
        yield database
