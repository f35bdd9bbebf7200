"""Writes `released/` with the first release, from made-up loans. Its output is committed and never changes.

Run it in a checkout of commit ca3fb13, in an environment with that checkout's requirements-dev.txt:

    PYTHONPATH=app:. python PATH/TO/write_fixtures.py
"""

import gzip
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import madeup, servers

OUT = Path(__file__).parent / "released"
MODELS = ("blend", "mlr", "svm", "nb", "rf")
# The release's own command, with small bundles where it looks for its starters.
WITH_STARTERS = """
import pathlib, notepick.cli, notepick.services.versions as versions
versions.shipped_folder = lambda _: pathlib.Path({!r})
notepick.cli.main()
"""


def write_inputs():
    for platform, name in (("lendingclub", "loans"), ("prosper", "result")):
        listings = madeup.listings(40, platform=platform)
        # One listing lacks every second field, so that imputation is pinned too.
        needed = ("id", "term", "intRate", "loanAmount", "borrower_rate")
        listings[name][5] = {
            key: value
            for index, (key, value) in enumerate(listings[name][5].items())
            if index % 2 or key in needed or key.startswith("listing_")
        }
        (OUT / f"{platform}_listings.json").write_text(json.dumps(listings))
        (OUT / f"{platform}_notes.json").write_text(json.dumps(madeup.notes(8, platform=platform)))
    (OUT / "lendingclub_listings.csv").write_bytes(madeup.to_csv(madeup.listings(6, seed=1)["loans"]))
    histories = {
        "history": madeup.history_csv(1500),
        "later_history": madeup.history_csv(600, seed=2, first="2013-01", last="2013-12", as_of="2019-06"),
    }
    for name, content in histories.items():
        (OUT / f"{name}.csv.gz").write_bytes(gzip.compress(content, mtime=0))


def write_starters(work):
    (work / "starters").mkdir()
    for platform in ("lendingclub", "prosper"):
        (work / "history.csv").write_bytes(madeup.history_csv(1500, seed=1, platform=platform))
        servers.run_cli(
            work, "train", work / "history.csv", "--output", work / f"starters/{platform}.notepick"
        )


def use(server, secrets):
    """Send requests as a user would. Returns what the release answers about them afterwards."""

    def call(method, path, key="admin", **request):
        headers = {"Authorization": f"Bearer {secrets[key]}"}
        return server.http.request(method, path, headers=headers, **request).raise_for_status()

    def read(name):
        return (OUT / name).read_bytes()

    records = []

    def keep(route, response, key):
        path = f"/v1/{route}/{response.json().get('id') or response.headers['x-request-id']}"
        records.append({"path": path, "key": key, "body": call("GET", path, key).json()})

    poll = json.dumps({"loans": json.loads(read("lendingclub_listings.json"))["loans"][:8]})
    for key, body, options in [
        ("bot", poll, {}),
        ("bot", poll, {"precision": 0.9}),
        ("bot", '[{"id": 1, "loanAmount": 5000, "intRate": 12.5, "term": 36}, {"id": 2, "desc": "é€"}]', {}),
        ("bot", read("lendingclub_listings.csv"), {"explain": True}),
        ("admin", gzip.compress(read("lendingclub_listings.csv"), mtime=0), {"model": "rf"}),
        ("admin", read("prosper_listings.json"), {}),
    ]:
        keep("scores", call("POST", "/v1/score", key, content=body, params=options), key)
    files = {"listings": read("prosper_listings.json"), "holdings": read("prosper_notes.json")}
    options = json.dumps({"budget": 100, "paths": 100, "limits": {"prosper_rating": 0.6}})
    keep("portfolios", call("POST", "/v1/portfolio", "bot", files=files, data={"options": options}), "bot")
    request = {"listings": json.loads(poll), "paths": 100}
    built = call("POST", "/v1/portfolio", json=request | {"budget": 100})
    keep("portfolios", built, "admin")
    request["allocations"] = built.json()["allocations"]
    keep("simulations", call("POST", "/v1/simulate", "bot", json=request), "bot")

    versions = call("GET", "/v1/models").json()["versions"]
    for version in versions:
        archive = call("GET", f"/v1/models/{version['version']}/bundle").content
        (OUT / f"{version['platform']}_{version['origin']}.notepick").write_bytes(archive)
    return {"versions": versions, "records": records}


def probabilities(server, versions):
    def scored(version, model):
        options = {"version": version["version"], "model": model, "extrapolate": True}
        listings = (OUT / f"{version['platform']}_listings.json").read_bytes()
        results = server.http.post("/v1/score", content=listings, params=options).json()["results"]
        return [result["default_probability"] for result in results]

    return {version["version"]: {model: scored(version, model) for model in MODELS} for version in versions}


def main(work):
    write_inputs()
    write_starters(work)
    servers.NOTEPICK = command = (sys.executable, "-c", WITH_STARTERS.format(str(work / "starters")))
    home = work / "home"
    servers.run_cli(home, "train", OUT / "history.csv.gz", "--promote")
    secrets = {
        name: servers.run_cli(home, "keys", "create", name, "--role", role).stdout.strip()
        for name, role in {"admin": "admin", "bot": "score", "revoked": "score"}.items()
    }

    def keys():
        return json.loads(servers.run_cli(home, "keys", "list", "--format", "json").stdout)

    servers.run_cli(home, "keys", "revoke", next(key["id"] for key in keys() if key["name"] == "revoked"))
    with servers.Server(home, command=command) as server:
        expected = {"secrets": secrets, "keys": keys(), **use(server, secrets)}
    with servers.Server(home, command=command, audit_log=False) as server:
        expected["probabilities"] = probabilities(server, expected["versions"])
    (OUT / "expected.json").write_text(json.dumps(expected))

    # The bundles are kept beside the database, to keep each file small. The tests put them back.
    (database,) = home.glob("*.db")
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.executescript("UPDATE bundles SET archive = x''; VACUUM")
    (OUT / "notepick.db.gz").write_bytes(gzip.compress(database.read_bytes(), mtime=0))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
