"""Time every feature through HTTP, the command, `Client` and `Notepick`, on small and large inputs.

    python -m benchmarks.wide [--parts features histories formats databases first] [--sizes 1 155 20000]

Each figure is a median, in milliseconds of the caller's wall clock, with the shipped versions and default
settings. A case is repeated for a quarter of a second, so a slow one runs once. Each repeat differs from
the last, since the server answers a repeated poll from memory. `Client` and `Notepick` go from a DataFrame
to a DataFrame, and the command prints its table.
"""

import argparse
import gzip
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlencode

import pandas as pd

from benchmarks.tables import print_table
from notepick import Client, Notepick
from tests import madeup
from tests.ingest.saving import FORMATS, zipped
from tests.platforms import acme
from tests.servers import Postgres, Server, run_cli

PARTS = ("features", "histories", "formats", "databases", "first")
MODELS = ("blend", "mlr", "svm", "nb", "rf")
LIMITS = {"grade": 0.4, "addr_state": 0.2}
STRATEGY = {
    "min_return": 0.05,
    "max_default_probability": 0.2,
    "limits": LIMITS,
    "assumptions": {"fee": 0.02},
}
BETAS = (2 + step / 1e6 for step in count())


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
    return "" if ms is None else f"{ms:,.{0 if ms >= 100 else 1 if ms >= 10 else 2}f}"


def poster(server):
    """One kept connection of the standard library's client, which adds far less to a request than httpx."""
    connection = HTTPConnection("127.0.0.1", server.port)

    def post(path, body=None):
        if path.startswith("/v1/score"):
            path += f"{'&' if '?' in path else '?'}beta={next(BETAS)}"
        connection.request("POST" if body else "GET", path, body)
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


class Case(NamedTuple):
    """One request: a method of `Client`, its rows, its options and the notes held."""

    method: str
    rows: list
    options: dict
    holdings: list | None = None

    def over_http(self, post):
        if self.method in ("score", "account"):
            return partial(
                post, f"/v1/{self.method}?{urlencode(self.options)}", json.dumps(self.rows).encode()
            )
        body = {"listings": self.rows, **self.options} | (
            {"holdings": self.holdings} if self.holdings else {}
        )
        return partial(post, f"/v1/{self.method}", json.dumps(body).encode())

    def by_command(self, home):
        (home / "rows.json").write_text(json.dumps(self.rows))
        arguments = [f"--{name}" + f"={value}" * (value is not True) for name, value in self.options.items()]
        if self.method == "simulate":
            arguments = [f"--amount={one['id']}={one['amount']}" for one in self.options["allocations"]]
        if self.method == "portfolio":
            arguments = ["--strategy", write_strategy(home, self.options)]
        if self.holdings:
            (home / "notes.json").write_text(json.dumps(self.holdings))
            arguments += ["--holdings", "notes.json"]
        return partial(run_cli, home, self.method, "rows.json", *arguments, cwd=home)

    def in_python(self, api):
        frame = pd.DataFrame(self.rows)
        options = self.options | ({"holdings": pd.DataFrame(self.holdings)} if self.holdings else {})

        def call():
            fresh = {"beta": next(BETAS)} if self.method == "score" else {}
            return getattr(api, self.method)(frame, **options, **fresh).to_frame()

        return call


def write_strategy(home, options):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{name} = {toml(item)}" for name, item in value.items()) + "}"
        return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)

    (home / "strategy.toml").write_text("\n".join(f"{name} = {toml(v)}" for name, v in options.items()))
    return home / "strategy.toml"


def cases(size):
    loans, notes = madeup.listings(size, seed=2)["loans"], madeup.notes(size)["myNotes"]
    prosper = madeup.listings(size, seed=2, platform="prosper")["result"]
    lender = json.loads(acme.listings(size).to_json(orient="records"))
    pending = [{"orders": [{"loanId": loan["id"], "requestedAmount": 25} for loan in loans[1:20]]}]
    bought = [{"id": loan["id"], "amount": 25} for loan in loans[:200]]
    return {
        "score": Case("score", loans, {}),
        "score, `explain`": Case("score", loans, {"explain": True}),
        "score, Prosper": Case("score", prosper, {}),
        "score, an added lender": Case("score", lender, {}),
        "portfolio": Case("portfolio", loans, {"budget": 5000}),
        "portfolio, an added lender": Case("portfolio", lender, {"budget": 5000}),
        "portfolio, a strategy, pending bids and as many notes": Case(
            "portfolio", loans, {"budget": 5000, "pending": pending, **STRATEGY}, notes
        ),
        "simulate up to 200 of them": Case("simulate", loans, {"allocations": bought}),
        "account": Case("account", notes, {}),
        "account, under stress": Case("account", notes, {"stress": "recession"}),
    }


def by_interface(home, sizes):
    rows = {}
    with Notepick(home) as library:
        library.add_platform(acme.DEFINITION)
        library.train(acme.tape(2500), promote=True)
        version = next(one.version for one in library.models() if one.platform == "lendingclub")
        with Server(home) as server, Client(server.url) as client:
            for size in sizes:
                for name, case in cases(size).items():
                    post = poster(server)  # a new connection, as the last may have been idle for long
                    calls = (
                        case.over_http(post),
                        case.by_command(home),
                        *map(case.in_python, (client, library)),
                    )
                    rows[f"{name}: {size:,}"] = [timed(call) for call in calls]
            lookups = {
                "models list": ("/v1/models", "models"),
                "platforms list": ("/v1/platforms", "platforms"),
                "records list": ("/v1/records", "records"),
                f"models drift {version}": (f"/v1/models/{version}/drift", "drift", version),
            }
            for command, (path, method, *arguments) in lookups.items():
                calls = [partial(poster(server), path), partial(run_cli, home, *command.split())]
                calls += [partial(getattr(api, method), *arguments) for api in (client, library)]
                rows[command.removesuffix(f" {version}")] = [timed(call) for call in calls]
    return rows | {"`--help`": [None, timed(partial(run_cli, home, "--help")), None, None]}


def on_histories(home, sizes):
    """The jobs that no route does. Each interface has its own home, and so its own back-test cache."""
    rows, months = {}, {"start": "2011-07", "end": "2011-12", "retrain_months": 6}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in months.items()]
    other = {"min_return": 0.06}
    for size in sizes:
        frame = pd.DataFrame(madeup.history_rows(size, first="2008-01", last="2011-12", as_of="2017-06"))
        newer = pd.DataFrame(madeup.history_rows(size, 1, first="2019-01", last="2020-12", as_of="2026-06"))
        for name, table in {"loans": frame, "newer": newer, "tape": acme.tape(size)}.items():
            table.to_csv(home / f"{name}.csv", index=False)
        jobs = {  # the command's arguments, and the method with its own
            "train": (["train", "loans.csv"], "train", frame, {}),
            "train, a holdout": (["train", "loans.csv", "--holdout=6"], "train", frame, {"holdout": 6}),
            "evaluate": (["evaluate", "newer.csv"], "evaluate", newer, {}),
            "backtest, a strategy": (
                ["backtest", "loans.csv", *flags],
                "backtest",
                frame,
                {"strategy": STRATEGY},
            ),
            "backtest, another": (["backtest", "loans.csv", *flags], "backtest", frame, {"strategy": other}),
        }
        with Notepick(home / "library") as library:
            for name, (arguments, method, history, options) in jobs.items():
                if "strategy" in options:
                    arguments += ["--strategy", write_strategy(home, options["strategy"])]
                    options |= months
                calls = (
                    partial(run_cli, home, *arguments, cwd=home),
                    partial(getattr(library, method), history, **options),
                )
                rows[f"{name}: {size:,}"] = [once(call) for call in calls]
        draft = partial(run_cli, home, "platforms", "init", "tape.csv", "--name=draft", cwd=home)
        rows[f"platforms init: {size:,}"] = [once(draft), None]
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1, 155, 20_000])
    parser.add_argument("--history-sizes", nargs="+", type=int, default=[3000, 30_000])
    arguments = parser.parse_args()
    sizes = [f"{size:,}" for size in arguments.sizes]

    def with_releases(measure):
        return lambda home: measure(home, [Release(size, madeup.notes(200)) for size in arguments.sizes])

    tables = {
        "features": (
            partial(by_interface, sizes=arguments.sizes),
            ["ms", "HTTP", "command", "`Client`", "`Notepick`"],
        ),
        "histories": (partial(on_histories, sizes=arguments.history_sizes), ["ms", "command", "`Notepick`"]),
        "formats": (with_releases(over_http), ["HTTP, ms", *sizes]),
        "databases": (with_releases(by_database), ["HTTP, ms", *sizes]),
        "first": (
            with_releases(first_requests),
            [f"{sizes[len(sizes) // 2]} listings, ms", "first", "after 1,000"],
        ),
    }
    for measure, header in map(tables.get, arguments.parts):
        with tempfile.TemporaryDirectory(prefix="notepick-benchmark-") as home:
            run_cli(home, "prepare")
            print_table(header, [[name, *map(shown, times)] for name, times in measure(Path(home)).items()])


if __name__ == "__main__":
    main()
