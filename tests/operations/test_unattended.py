"""What a long, unattended run meets: a full disk, backups, and a database with settings of its own."""

import hashlib
import json
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import text

from notepick.errors import UnavailableError
from notepick.services.keys import create_key, list_keys
from notepick.services.records import fetch_record, save_records
from notepick.settings import Settings
from notepick.storage import database as databases
from notepick.storage.database import open_database
from tests.deployed import RELEASE, listings, other_version, problem
from tests.operations.load import answered, traffic
from tests.operations.market import Market, small_disk
from tests.operations.test_traffic import metric
from tests.servers import Server, environment, run_cli, wait_until
from tests.storage.test_records import record


def alter(url, setting):
    """Change a PostgreSQL database's setting, and end its sessions so that they take it up."""
    server, name = url.rsplit("/", 1)
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {name} SET {setting}")
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
        )


def run_on(disk, server, *arguments):
    done = subprocess.run(
        [*disk.command, *arguments],
        env=environment(server.home, **server.settings),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def on_a_small_disk(tmp_path, megabytes):
    with small_disk(tmp_path / "disk", megabytes) as disk:
        yield (
            disk,
            Server(tmp_path, command=disk.command, database_url=f"sqlite:///{disk.folder}/notepick.db"),
        )


@pytest.mark.parametrize("stopped", [False, True])
def test_a_full_disk_shows_and_pruning_is_the_way_out(tmp_path, stopped):
    market = Market()

    def score():
        market.arrive(155)
        return server.http.post("/v1/score", content=market.poll())

    with on_a_small_disk(tmp_path, 64) as (disk, server), server:
        assert all(score().is_success for _ in range(10))
        assert metric(server.http, "notepick_disk_free_bytes") > 2**24
        disk.fill()
        refusal = next(response for _ in range(500) if not (response := score()).is_success)
        assert (refusal.json()["code"], "full" in problem(refusal, 503)) == ("not_recorded", True)
        assert problem(server.http.get("/readyz"), 503)
        assert metric(server.http, "notepick_disk_free_bytes") < 2**20
        wait_until(lambda: re.search('"degraded".*disk is full', server.log()))
        if stopped:
            server.kill()
        assert "Deleted" in run_on(disk, server, "records", "prune", "--older-than", "0")
        if stopped:
            server.launch().wait()
        assert server.http.get("/readyz").is_success
        assert all(score().is_success for _ in range(10))


def test_a_read_only_postgresql_makes_the_server_unready_until_it_takes_writes(tmp_path, postgres):
    with Server(tmp_path, database_url=(url := postgres.new_database())) as server:
        alter(url, "default_transaction_read_only = on")
        wait_until(lambda: server.http.get("/readyz").status_code == 503, 10)
        assert "read-only" in problem(server.http.post("/v1/score", json=listings(1)), 503)
        wait_until(lambda: re.search('"degraded".*read-only', server.log()))
        alter(url, "default_transaction_read_only = off")
        assert server.http.get("/readyz").is_success
        wait_until(lambda: '"recovered"' in server.log())


def test_a_backup_under_traffic_restores_and_an_outside_reader_holds_up_nobody(tmp_path):
    (tmp_path / "restored").mkdir()
    copy = tmp_path / "restored/notepick.db"
    with Server(tmp_path) as server, closing(sqlite3.connect(tmp_path / "notepick.db")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM records")
        with traffic(server, callers=1) as outcomes:
            wait_until(lambda: len(outcomes) > 20)
            before = answered(outcomes)
            server.cli("backup", copy)
        assert reader.in_transaction
        assert len(answered(outcomes)) == len(outcomes)
    assert copy.stat().st_mode & 0o077 == 0
    assert "new file" in run_cli(tmp_path, "backup", copy, check=False).stderr
    with Server(copy.parent) as restored:
        for response in before:
            assert (
                restored.http.get(f"/v1/scores/{response['request_id']}").json()["results"]
                == response["results"]
            )
        assert restored.http.post("/v1/score", content=RELEASE.read_bytes()).is_success


def test_postgresqls_own_settings_do_not_leak_in(postgres):
    url = postgres.new_database("--encoding=SQL_ASCII", "--template=template0")
    for setting in (
        "synchronous_commit = off",
        "default_transaction_isolation = 'repeatable read'",
        "DateStyle = 'SQL, DMY'",
    ):
        alter(url, setting)

    def start(number):
        with open_database(Settings(database_url=url)) as database:
            create_key(database, f"café {number}", "score")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, range(4)))
    with open_database(Settings(database_url=url)) as database, database.write() as connection:
        assert connection.scalar(text("SHOW synchronous_commit")) == "on"
        assert sorted(key.name for key in list_keys(database)) == [f"café {number}" for number in range(4)]


def test_a_record_refused_behind_a_long_lock_is_never_stored(database_url, monkeypatch):
    monkeypatch.setattr(databases, "TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(databases, "_DURABLE", databases._DURABLE.replace("'10s'", "'200ms'"))
    settings = Settings(database_url=database_url)
    with open_database(settings) as database, open_database(settings) as other:
        with other.write() as connection:
            if not other.file:
                connection.execute(text("LOCK TABLE records"))
            with pytest.raises(UnavailableError, match="could not be recorded"):
                save_records(database, [record("refused")])
        save_records(database, [record("later")])
        with database.read() as connection:
            assert connection.scalars(text("SELECT id FROM records")).all() == ["later"]


def test_a_connection_lost_in_the_commit_is_not_called_a_failure_to_record(postgres):
    with open_database(Settings(database_url=postgres.new_database())) as database:
        with database.write() as connection:
            connection.exec_driver_sql("""
                CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END';
                CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON records INITIALLY DEFERRED
                    FOR EACH ROW EXECUTE FUNCTION hang_up()""")
        with pytest.raises(UnavailableError) as refusal:
            save_records(database, [record("unknown")])
    assert refusal.value.code == "record_unconfirmed"


@pytest.mark.long
def test_a_month_of_polling_loses_nothing_and_memory_stays_flat(tmp_path, database_url):
    """200 polls stand for a day. On PostgreSQL, turning read-only stands for the full disk."""
    market, answers, resident_mb, on_sqlite = Market(), {}, [], database_url.startswith("sqlite")

    def digest(response, listings):
        return hashlib.sha256(json.dumps([response, listings]).encode()).digest()

    def poll():
        market.arrive(market.random.random() < 0.5)
        market.fund(market.random.randrange(4))
        response = server.http.post("/v1/score", content=(body := market.poll(432)))
        if response.is_success:
            answers[response.headers["x-request-id"]] = digest(response.json(), json.loads(body))
        return response.is_success

    def lost(fetch, request_ids):
        stored = ((name, json.loads(fetch(name))) for name in request_ids)
        return [
            name
            for name, one in stored
            if (request := one.pop("request")) and digest(one, request["listings"]) != answers[name]
        ]

    with ExitStack() as stack:
        disk, server = (
            stack.enter_context(on_a_small_disk(tmp_path, 128))
            if on_sqlite
            else (None, Server(tmp_path, database_url=database_url))
        )
        stack.enter_context(server)
        empty = metric(server.http, "notepick_database_bytes")
        for day in range(1, 31):
            assert all(poll() for _ in range(200))
            assert server.http.post(
                "/v1/portfolio", json={"listings": market.listings, "budget": 500}
            ).is_success
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            resident_mb.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024)
            if day == 2:
                version = server.http.post("/v1/models", content=other_version()[1]).json()["version"]
                assert server.http.post(f"/v1/models/{version}/promote").is_success
            elif day == 4:
                server.kill()
                server.launch().wait()
            elif day == 12:
                backed_up, copy = list(answers), tmp_path / "backup"
                if on_sqlite:
                    run_on(disk, server, "backup", copy)
                else:
                    subprocess.run(["pg_dump", "--file", copy, database_url], check=True)
            elif day == 20:
                disk.fill() if on_sqlite else alter(database_url, "default_transaction_read_only = on")
                assert not all(poll() for _ in range(5000))
                assert server.http.get("/readyz").status_code == 503
                disk.make_room() if on_sqlite else alter(database_url, "default_transaction_read_only = off")
        grown = metric(server.http, "notepick_database_bytes") - empty - len(other_version()[1])
        assert server.http.get(f"/v1/models/{version}/drift?listings=20000").json()["listings"] >= 3000
        assert lost(lambda name: server.http.get(f"/v1/scores/{name}").content, answers) == []

    restored = f"sqlite:///{copy}" if on_sqlite else postgres_copy(database_url, copy)
    with open_database(Settings(database_url=restored)) as database:
        assert lost(lambda name: fetch_record(database, name), backed_up[::-25]) == []
    print(f"{len(answers):,} polls of {market.listed:,} listings, {grown / len(answers):,.0f} bytes a poll")
    print("resident MB each day:", [round(size) for size in resident_mb])
    assert max(resident_mb[20:]) - max(resident_mb[6:12]) < 10


def postgres_copy(url, dump):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {url.rsplit('/', 1)[1]}_copy")
    subprocess.run(["psql", "--quiet", "--set=ON_ERROR_STOP=1", "--file", dump, f"{url}_copy"], check=True)
    return f"{url}_copy"
