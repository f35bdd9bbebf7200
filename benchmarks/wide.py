"""Time every feature through HTTP and the command line, at 1, 155 and 20,000 listings.

    python -m benchmarks.wide [--parts http databases first cli] [--sizes 1 155 20000]

Each figure is a median, in milliseconds of the caller's wall clock, with the shipped bundle and default
settings. A case is repeated for a quarter of a second, so a slow one runs once.
"""

import argparse
import gzip
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from benchmarks.tables import print_table
from tests import madeup
from tests.ingest.saving import FORMATS, zipped
from tests.servers import Postgres, Server, run_cli

PARTS = ("http", "databases", "first", "cli")
MODELS = ("blend", "mlr", "svm", "nb", "rf")
LIMITS = {"grade": 0.4, "addr_state": 0.2}


def once(work):
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def timed(work):
    times = [once(work)]
    while sum(times) < 250:
        times.append(once(work))
    return median(times)


def shown(ms):
    return f"{ms:,.{0 if ms >= 100 else 1 if ms >= 10 else 2}f}"


def poster(server):
    """One kept connection of the standard library's client, which adds far less to a request than httpx."""
    connection = HTTPConnection("127.0.0.1", server.port)

    def post(path, body):
        connection.request("POST", path, body)
        response = connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise SystemExit(f"{path} answered {response.status}: {answer[:500]}")

    return post


class Release:
    """Made-up listings in each format, and the requests about them."""

    def __init__(self, size, notes):
        envelope = madeup.listings(size, seed=2)
        loans = envelope["loans"]
        self.size, self.json = size, json.dumps(envelope).encode()
        self.files = {name: save(loans) for name, save in FORMATS.items() if name != "json"}
        self.files["csv, gzip"] = gzip.compress(self.files["csv"], 1)
        self.files["csv, zip"] = zipped(self.files["csv"])
        self.prosper = json.dumps(madeup.listings(size, seed=2, platform="prosper")).encode()
        self.notes, self.bought = notes, [{"id": loan["id"], "amount": 25} for loan in loans[:200]]

    def beside(self, **options):
        return b'{"listings": %b, %b' % (self.json, json.dumps(options).encode()[1:])

    def requests(self):
        def portfolio(**options):
            return "/v1/portfolio", self.beside(budget=5000, **options)

        return {
            **{f"score, `{model}`": (f"/v1/score?model={model}", self.json) for model in MODELS},
            "score, `explain`": ("/v1/score?explain=true", self.json),
            **{f"score, {name}": ("/v1/score", file) for name, file in self.files.items()},
            "score, Prosper": ("/v1/score", self.prosper),
            "portfolio": portfolio(),
            "portfolio, limits and holdings": portfolio(limits=LIMITS, holdings=self.notes),
            "portfolio, `max_return`": portfolio(objective="max_return"),
            "portfolio, frontier": portfolio(frontier=True),
            "simulate up to 200 of them": ("/v1/simulate", self.beside(allocations=self.bought)),
        }


def over_http(home, releases):
    with Server(home) as server:
        post, rows = poster(server), {}
        for release in releases:
            for name, request in release.requests().items():
                rows.setdefault(name, []).append(timed(partial(post, *request)))
    return rows


def by_database(home, releases):
    """One caller, and then four at once, each with its own connection."""

    def measure(name, **settings):
        with Server(home, **settings) as server, ThreadPoolExecutor(4) as pool:
            posts = [poster(server) for _ in range(4)]

            def together(body):
                list(pool.map(lambda post: post("/v1/score", body), posts))

            together(releases[0].json)
            return {
                f"score, {name}": [timed(partial(posts[0], "/v1/score", one.json)) for one in releases],
                f"four at once, {name}": [timed(partial(together, one.json)) for one in releases],
            }

    with Postgres() as postgres:
        url = postgres.new_database()
        return {
            **measure("audit log off", audit_log=False),
            **measure("SQLite"),
            **measure("SQLite, two workers", workers=2),
            **measure("PostgreSQL", database_url=url),
            **measure("PostgreSQL, two workers", database_url=url, workers=2),
        }


def first_requests(home, releases):
    """On a new server, each kind of request in turn: its first time, and its time after 1,000 others."""
    requests = releases[len(releases) // 2].requests()
    requests = {"score, the smallest": ("/v1/score", releases[0].json), **requests}
    with Server(home) as server:
        post = poster(server)
        first = {name: once(partial(post, *request)) for name, request in requests.items()}
        for _ in range(1000):
            post("/v1/score", releases[0].json)
        return {name: [first[name], timed(partial(post, *request))] for name, request in requests.items()}


def by_command(home, releases):
    def run(*arguments):
        return timed(partial(run_cli, home, *arguments, cwd=home))

    limits = [part for name, share in LIMITS.items() for part in ("--limit", f"{name}={share}")]
    commands = {
        "score": ["score", "json"],
        "score, `--model rf`, JSON out": ["score", "json", "--model", "rf", "--format", "json"],
        "score, `--explain`, JSON out": ["score", "json", "--explain", "--format", "json"],
        "score, CSV in and out": ["score", "csv", "--format", "csv"],
        "score, xlsx": ["score", "xlsx"],
        "score, Parquet": ["score", "parquet"],
        "portfolio, limits and holdings": ["portfolio", "json", "--budget=5000", "--holdings=notes", *limits],
    }
    rows = {}
    for release in releases:
        files = release.files | {"json": release.json, "notes": json.dumps(release.notes).encode()}
        for name, content in files.items():
            (home / name).write_bytes(content)
        for name, arguments in commands.items():
            rows.setdefault(name, []).append(run(*arguments))
    return rows | {"`notepick --help`": [run("--help")], "`notepick models list`": [run("models", "list")]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1, 155, 20_000])
    arguments = parser.parse_args()
    releases = [Release(size, madeup.notes(200)) for size in arguments.sizes]
    sizes = [f"{size:,}" for size in arguments.sizes]
    tables = {
        "http": (over_http, ["HTTP, ms", *sizes]),
        "databases": (by_database, ["HTTP, ms", *sizes]),
        "first": (first_requests, [f"{sizes[len(sizes) // 2]} listings, ms", "first", "after 1,000"]),
        "cli": (by_command, ["command, ms", *sizes]),
    }
    with tempfile.TemporaryDirectory(prefix="notepick-benchmark-") as home:
        run_cli(home, "prepare")
        for measure, header in map(tables.get, arguments.parts):
            rows = measure(Path(home), releases)
            print_table(header, [[name, *map(shown, times)] for name, times in rows.items()])


if __name__ == "__main__":
    main()
