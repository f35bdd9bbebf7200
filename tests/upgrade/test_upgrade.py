"""What users stored with the first release opens whole. `write_fixtures.py` wrote `released/` with it."""

import gzip
import hashlib
import json
import runpy
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import MetaData, create_engine, select, text

from notepick.bundle.archive import dumps, loads, named
from notepick.services.versions import active_versions, store_starters
from notepick.settings import Settings
from notepick.storage.database import open_database
from tests.deployed import other_version
from tests.golden.compare import differences
from tests.servers import Server, wait_until

FILES = Path(__file__).parent / "released"
EXPECTED = json.loads((FILES / "expected.json").read_bytes())
VERSIONS = {f"{one['platform']}_{one['origin']}": one for one in EXPECTED["versions"]}


def restore_sqlite(path):
    """Write the released database to `path`, with the bundles that are kept beside it."""
    path.write_bytes(gzip.decompress((FILES / "notepick.db.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as connection, connection:
        for name in VERSIONS:
            archive = (FILES / f"{name}.notepick").read_bytes()
            digest = hashlib.sha256(archive).hexdigest()
            update = connection.execute("UPDATE bundles SET archive = ? WHERE sha256 = ?", (archive, digest))
            assert update.rowcount == 1


def copy_to_postgresql(path, url):
    """Load the same rows into the tables of revision 0001."""
    source = create_engine(f"sqlite:///{path}")
    target = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with source.connect() as old, target.begin() as new:
        with Operations.context(MigrationContext.configure(new)):
            runpy.run_path(str(FILES.parents[2] / "migrations/versions/0001_first_tables.py"))["upgrade"]()
        new.execute(text("CREATE TABLE alembic_version (version_num varchar(32) PRIMARY KEY)"))
        metadata = MetaData()
        metadata.reflect(old)
        for table in metadata.sorted_tables:
            for row in old.execute(select(table)).mappings().all():
                values = {k: v.replace(tzinfo=UTC) if isinstance(v, datetime) else v for k, v in row.items()}
                new.execute(table.insert().values(values))
        new.execute(text("SELECT setval('promotions_id_seq', max(id)) FROM promotions"))
    source.dispose()
    target.dispose()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    home, url = tmp_path_factory.mktemp("upgrade"), None
    restore_sqlite(home / "notepick.db")
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        copy_to_postgresql(home / "notepick.db", url)
    with Server(home, database_url=url, require_keys=True) as server:
        server.http.headers.update(key("admin"))
        yield server


def key(name):
    return {"Authorization": f"Bearer {EXPECTED['secrets'][name]}"}


def changes(released, current):
    return list(differences(released, current, loose=set()))


def test_keys_keep_their_roles_and_revocations(server):
    path = f"/v1/models/{VERSIONS['prosper_starter']['version']}/bundle"
    statuses = {name: server.http.get(path, headers=key(name)).status_code for name in EXPECTED["secrets"]}
    assert statuses == {"admin": 200, "bot": 403, "revoked": 401}
    assert changes(EXPECTED["keys"], json.loads(server.cli("keys", "list", "--format", "json").stdout)) == []


def test_versions_are_kept_and_the_promoted_one_stays_active(server):
    listed = {one["version"]: one for one in server.http.get("/v1/models").json()["versions"]}
    for name, released in VERSIONS.items():
        if name == "prosper_starter":  # active only by default, so a newer starter may take its place
            released = {field: value for field, value in released.items() if field != "active"}
        assert changes(released, listed[released["version"]]) == []
        exported = server.http.get(f"/v1/models/{released['version']}/bundle").content
        assert exported == (FILES / f"{name}.notepick").read_bytes()
    scored = server.http.post("/v1/score", content=(FILES / "lendingclub_listings.csv").read_bytes())
    assert scored.json()["model"]["version"] == VERSIONS["lendingclub_trained"]["version"]


def test_records_come_back_whole_and_only_to_their_owners(server):
    for record in EXPECTED["records"]:
        assert changes(record["body"], server.http.get(record["path"]).json()) == []
        status = server.http.get(record["path"], headers=key("bot")).status_code
        assert status == (200 if record["key"] == "bot" else 404)


def test_drift_sees_the_recorded_listings(server):
    report = server.http.get(
        f"/v1/models/{VERSIONS['lendingclub_trained']['version']}/drift", headers=key("bot")
    )
    assert report.json()["listings"] >= 8


@pytest.mark.parametrize("name", VERSIONS)
def test_a_bundle_gives_its_own_probabilities(server, name):
    version = VERSIONS[name]
    listings = (FILES / f"{version['platform']}_listings.json").read_bytes()
    for model, released in EXPECTED["probabilities"][version["version"]].items():
        options = {"version": version["version"], "model": model, "extrapolate": True}
        results = server.http.post("/v1/score", content=listings, params=options).json()["results"]
        assert [one["default_probability"] for one in results] == pytest.approx(released, abs=2e-6), model


def test_an_old_version_can_be_promoted(server):
    for name in ("lendingclub_starter", "lendingclub_trained"):
        assert server.http.post(f"/v1/models/{VERSIONS[name]['version']}/promote").json()["active"]


def test_only_a_starter_that_nobody_promoted_gives_way(tmp_path):
    restore_sqlite(tmp_path / "notepick.db")
    newer = named(loads((FILES / "prosper_starter.notepick").read_bytes()), date(2030, 1, 1))
    (tmp_path / "prosper.notepick").write_bytes(dumps(newer))
    (tmp_path / "lendingclub.notepick").write_bytes(other_version()[1])
    with open_database(Settings(home=tmp_path)) as database:
        store_starters(database, tmp_path)
        active = active_versions(database)
    assert active == {"prosper": newer.version, "lendingclub": VERSIONS["lendingclub_trained"]["version"]}


def test_released_portfolios_are_listed_with_their_figures(server):
    def listed():
        return {
            one["id"]: one["summary"].get("invested")
            for one in server.http.get("/v1/records").json()["records"]
        }

    bodies = [record["body"] for record in EXPECTED["records"] if "/portfolios/" in record["path"]]
    assert bodies
    wait_until(lambda: listed() == {body["id"]: body["invested"] for body in bodies})
