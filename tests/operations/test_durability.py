import random
import resource
import signal
import subprocess
import sys
import time
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from notepick.services import versions
from notepick.settings import Settings
from notepick.storage.database import open_database
from notepick.storage.tables import records
from tests import madeup
from tests.deployed import listings, other_version, problem
from tests.operations.load import answered, traffic
from tests.operations.market import Market
from tests.servers import NOTEPICK, Postgres, Server, environment, run_cli, wait_until


@pytest.mark.parametrize("kills", [1, pytest.param(20, marks=pytest.mark.long)])
def test_every_answered_request_survives_kill_9(tmp_path, database_url, database, kills):
    ids, pauses = set(), random.Random(0)
    for _ in range(kills):
        with Server(tmp_path, database_url=database_url) as server, traffic(server, callers=8) as outcomes:
            wait_until(lambda: len(outcomes) > 50)
            time.sleep(pauses.random() / 2)
            server.kill()
        ids |= {response["request_id"] for response in answered(outcomes)}
    print(f"{len(ids)} answers before {kills} kills")
    assert len(ids) > 50 * kills
    with database.read() as connection:
        assert ids <= set(connection.scalars(select(records.c.id)))


def test_an_import_killed_before_its_commit_leaves_no_version(tmp_path, database_url, database):
    version, archive = other_version()
    (tmp_path / "new.notepick").write_bytes(archive)
    versions.store_starters(database)
    before = versions.list_versions(database)
    # The worst moment: the bundle's row is written, and its promotion is not.
    dying = (
        "import os; from notepick.storage import registry; from notepick.cli import main;"
        "registry.promote = lambda *_: os.kill(os.getpid(), 9); main()"
    )
    arguments = ["models", "import", tmp_path / "new.notepick", "--promote"]
    killed = subprocess.run(
        [sys.executable, "-c", dying, *arguments], env=environment(tmp_path, database_url=database_url)
    )
    assert killed.returncode == -signal.SIGKILL
    assert versions.list_versions(database) == before
    run_cli(tmp_path, *arguments, database_url=database_url)
    assert versions.active_versions(database)["lendingclub"] == version


def test_a_killed_training_leaves_no_version(tmp_path):
    (tmp_path / "history.csv").write_bytes(madeup.history_csv(4000))
    command = [*NOTEPICK, "train", tmp_path / "history.csv", "--promote"]
    with subprocess.Popen(command, env=environment(tmp_path), stderr=subprocess.PIPE, text=True) as training:
        steps = [training.stderr.readline() for _ in range(2)]
        training.kill()
    assert all(step.endswith("...\n") for step in steps), steps
    with open_database(Settings(home=str(tmp_path))) as database:
        assert {(one.origin, one.active) for one in versions.list_versions(database).versions} == {
            ("starter", True)
        }


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_withholds_answers_until_there_is_room_again(tmp_path):
    market = Market(60, kinds=600)
    with Server(tmp_path) as server:

        def score():
            market.arrive(60)
            return server.http.post("/v1/score", content=market.poll())

        # No file of the server's can grow past this, which is like a quota that nothing reports.
        full = ((tmp_path / "notepick.db").stat().st_size, resource.RLIM_INFINITY)
        before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, full)
        responses = [score()]
        while responses[-1].is_success and len(responses) < 5000:
            responses.append(score())
        assert "could not be recorded" in problem(responses.pop(), 503)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
        for response in [*responses, score()]:
            assert server.http.get(f"/v1/scores/{response.json()['request_id']}").is_success


def test_servers_say_when_postgresql_is_lost_and_recover_by_themselves(tmp_path):
    with Postgres() as cluster:
        url = cluster.new_database()
        with (
            Server(tmp_path, database_url=url) as server,
            Server(tmp_path, database_url=url, audit_log=False) as unlogged,
        ):
            kept = server.http.post("/v1/score", json=listings(1)).json()["request_id"]
            cluster.stop()
            refusal = server.http.post("/v1/score", json=listings(1))
            assert "could not be recorded" in problem(refusal, 503)
            assert refusal.headers["retry-after"]
            assert "database" in problem(server.http.get("/readyz"), 503)
            assert server.http.get("/healthz").is_success
            assert unlogged.http.post("/v1/score", json=listings(1)).is_success
            cluster.start()
            assert server.http.post("/v1/score", json=listings(1)).is_success
            assert server.http.get("/readyz").is_success
            assert unlogged.http.get(f"/v1/scores/{kept}").is_success


def test_without_the_audit_log_only_portfolios_are_kept_until_retention_ends(tmp_path):
    with Server(tmp_path, audit_log=False) as server:
        score = server.http.post("/v1/score", json=listings(1)).json()["request_id"]
        old, new = (
            server.http.post("/v1/portfolio", json={"listings": [], "budget": 25}).json()["id"] for _ in "ab"
        )
        assert "audit log" in problem(server.http.get(f"/v1/scores/{score}"), 404)
    with open_database(Settings(home=str(tmp_path))) as database, database.write() as connection:
        made = connection.scalar(select(records.c.created_at).where(records.c.id == old))
        connection.execute(
            update(records).where(records.c.id == old).values(created_at=made - timedelta(days=8))
        )
    with Server(tmp_path, retention_days=7) as server:
        wait_until(lambda: server.http.get(f"/v1/portfolios/{old}").status_code == 404)
        assert server.http.get(f"/v1/portfolios/{new}").is_success
