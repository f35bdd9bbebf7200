import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from notepick.errors import InputError, UnavailableError
from notepick.services.keys import create_key, list_keys
from notepick.settings import Settings
from notepick.storage.database import Database, migrate, open_database
from notepick.storage.shipped import shipped_folder
from notepick.storage.sqlite import wal_is_safe
from notepick.storage.tables import metadata
from tests.servers import NOTEPICK, environment


def test_the_migrations_give_exactly_the_tables(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_migrations_are_named_for_their_revisions_in_order():
    scripts = list(ScriptDirectory(shipped_folder("migrations")).walk_revisions())[::-1]
    files = sorted(shipped_folder("migrations").glob("versions/*.py"))
    assert [script.revision for script in scripts] == [file.name.partition("_")[0] for file in files]


def test_processes_that_start_at_once_all_find_one_migrated_database(database_url, tmp_path):
    env = environment(tmp_path, database_url=database_url)
    command = [*NOTEPICK, "keys", "create"]
    with ThreadPoolExecutor(5) as pool:
        runs = list(pool.map(lambda _: subprocess.run(command, env=env, capture_output=True), range(5)))
    assert [run.returncode for run in runs] == [0] * 5, runs
    with open_database(Settings(database_url=database_url)) as database:
        assert len(list_keys(database)) == 5


def test_a_database_from_a_later_release_is_refused(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UnavailableError, match="Upgrade Notepick"):
        migrate(database)


def test_a_failed_transaction_leaves_nothing(database):
    def fail_halfway():
        with database.write() as connection:
            connection.execute(text("DELETE FROM keys"))
            connection.execute(text("SELECT * FROM nowhere"))

    create_key(database, "bot", "score")
    with pytest.raises(UnavailableError):
        fail_halfway()
    assert len(list_keys(database)) == 1


def test_sqlite_syncs_every_commit_and_knows_the_releases_with_the_wal_reset_bug(tmp_path):
    with open_database(Settings(home=str(tmp_path))) as database, database.read() as connection:
        assert connection.scalar(text("PRAGMA synchronous")) == 2
        journal = connection.scalar(text("PRAGMA journal_mode"))
    assert journal == "wal"
    assert all(map(wal_is_safe, [(3, 44, 6), (3, 50, 7), (3, 51, 3), (3, 53, 0)]))
    assert not any(map(wal_is_safe, [(3, 40, 1), (3, 44, 5), (3, 45, 0), (3, 50, 6), (3, 51, 2)]))


def test_a_new_home_is_private(tmp_path):
    with closing(Database(Settings(home=str(tmp_path / "home")))):
        assert (tmp_path / "home").stat().st_mode & 0o077 == 0


def test_a_file_that_is_no_database_is_named_as_such_and_left_alone(tmp_path):
    (tmp_path / "notepick.db").write_text("my notes\n" * 100)
    with pytest.raises(UnavailableError, match="not a database"), open_database(Settings(home=str(tmp_path))):
        pass
    assert (tmp_path / "notepick.db").read_text() == "my notes\n" * 100


@pytest.mark.parametrize(
    "url", ["secret", "mysql://me:secret@127.0.0.1/x", "sqlite://", "postgresql://h:secret"]
)
def test_an_unusable_url_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="NOTEPICK_DATABASE_URL") as refusal:
        Database(Settings(database_url=url))
    assert "secret" not in str(refusal.value)
