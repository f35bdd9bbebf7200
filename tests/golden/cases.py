"""Every route and command of the first release, on the fixed bundles and files of tests/upgrade/released.

When a change is meant to move a case's figures, turn its FIGURES into TYPES, and say why in the commit.
To record `expected/` again, run this with a checkout of commit ca3fb13 first on the path:

    PYTHONPATH=CHECKOUT/app python -m tests.golden.cases
"""

import csv
import io
import json
import os
import re
import runpy
import sys
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from prometheus_client.parser import text_string_to_metric_families

from tests.servers import Server, environment

FIGURES, TYPES = True, False
EXPECTED = Path(__file__).parent / "expected"
FILES = Path(__file__).parents[1] / "upgrade/released"
VERSIONS = {
    f"{version['platform']}_{version['origin']}": version["version"]
    for version in json.loads((FILES / "expected.json").read_bytes())["versions"]
}
ACTIVE, OTHER = VERSIONS["lendingclub_trained"], VERSIONS["lendingclub_starter"]
LISTINGS, NOTES, PROSPER = "lendingclub_listings.json", "lendingclub_notes.json", "prosper_listings.json"
CSV = "lendingclub_listings.csv"
BAD_ROWS = [{"id": 1, "loanAmount": 5000, "intRate": 12.5, "term": 36}, {"id": 2, "loanAmount": 5000}]
AMOUNTS = [{"id": "50000000", "amount": 50}, {"id": 50000001, "amount": 25}]
CONSTRAINTS = {"filters": {"int_rate": {"min": 9}}, "limits": {"grade": 0.4, "term": {"60": 0.2}}}
BACKTEST = "backtest history.csv.gz later_history.csv.gz --start 2013-01 --end 2013-06 --retrain-months 12"

CASES = {
    "healthz": (FIGURES, lambda s: s.get("/healthz")),
    "readyz": (FIGURES, lambda s: s.get("/readyz")),
    "metrics": (FIGURES, lambda s: s.metrics()),
    "openapi": (FIGURES, lambda s: s.operations()),
    "docs": (FIGURES, lambda s: s.get("/docs")),
    "page": (FIGURES, lambda s: s.get("/")),
    "no_such_route": (FIGURES, lambda s: s.get("/v1/nothing")),
    "wrong_method": (FIGURES, lambda s: s.get("/v1/score")),
    "wrong_key": (FIGURES, lambda s: s.get("/v1/models", headers={"Authorization": "Bearer wrong"})),
    "score": (FIGURES, lambda s: s.score(LISTINGS)),
    "score_precision": (FIGURES, lambda s: s.score(LISTINGS, precision=0.9, model="mlr")),
    "score_version": (FIGURES, lambda s: s.score(CSV, beta=1, version=OTHER, platform="lendingclub")),
    "score_explain": (TYPES, lambda s: s.score(CSV, explain=True)),
    "score_prosper": (FIGURES, lambda s: s.score(PROSPER)),
    "score_extrapolate": (FIGURES, lambda s: s.score(PROSPER, extrapolate=True)),
    "score_upload": (FIGURES, lambda s: s.post("/v1/score", files={"file": read(CSV)})),
    "score_bad_row": (FIGURES, lambda s: s.post("/v1/score", json=BAD_ROWS)),
    "score_only_bad_rows": (FIGURES, lambda s: s.post("/v1/score", json=BAD_ROWS[1:])),
    "score_bad_option": (FIGURES, lambda s: s.score(CSV, precision=93)),
    "score_unknown_option": (FIGURES, lambda s: s.score(CSV, precison=0.9)),
    "score_record": (FIGURES, lambda s: s.record("scores", s.post("/v1/score", json=BAD_ROWS))),
    "no_such_record": (FIGURES, lambda s: s.get("/v1/scores/0")),
    "portfolio": (FIGURES, lambda s: s.portfolio(LISTINGS, budget=500, frontier=True)),
    "portfolio_limits": (TYPES, lambda s: s.portfolio(LISTINGS, NOTES, budget=300, **CONSTRAINTS)),
    "portfolio_return": (
        FIGURES,
        lambda s: s.portfolio(LISTINGS, budget=200, objective="max_return", beta=1),
    ),
    "portfolio_prosper": (TYPES, lambda s: s.portfolio(PROSPER, budget=200, stress=2)),
    "portfolio_json": (FIGURES, lambda s: s.post("/v1/portfolio", json=request(budget=100))),
    "portfolio_no_budget": (FIGURES, lambda s: s.portfolio(CSV)),
    "portfolio_record": (FIGURES, lambda s: s.record("portfolios", s.portfolio(CSV, budget=50))),
    "simulate": (FIGURES, lambda s: s.simulate()),
    "simulate_record": (FIGURES, lambda s: s.record("simulations", s.simulate())),
    "models": (FIGURES, lambda s: fixed_versions(s.get("/v1/models")["body"])),
    "model": (FIGURES, lambda s: s.get(f"/v1/models/{ACTIVE}")),
    "no_such_model": (FIGURES, lambda s: s.get("/v1/models/nothing")),
    "model_drift": (FIGURES, lambda s: s.drift(lambda: s.get(f"/v1/models/{ACTIVE}/drift?listings=120"))),
    "model_promote": (FIGURES, lambda s: s.post(f"/v1/models/{ACTIVE}/promote")),
    "model_export": (FIGURES, lambda s: s.get(f"/v1/models/{ACTIVE}/bundle")),
    "model_import": (FIGURES, lambda s: s.post("/v1/models", content=read("lendingclub_starter.notepick"))),
    "model_import_cut_off": (FIGURES, lambda s: s.post("/v1/models", content=b"PK")),
    "cli_help": (FIGURES, lambda s: s.flags()),
    "cli_score": (FIGURES, lambda s: s.run(f"score {LISTINGS} --precision 90%")),
    "cli_score_json": (FIGURES, lambda s: s.run(f"score {CSV} --model nb --format json")),
    "cli_score_csv": (FIGURES, lambda s: s.run(f"score {LISTINGS} --format csv")),
    "cli_score_no_file": (FIGURES, lambda s: s.run("score nothing.csv")),
    "cli_portfolio": (FIGURES, lambda s: s.run(f"portfolio {LISTINGS} --budget 200 --orders OUT")),
    "cli_portfolio_json": (FIGURES, lambda s: s.run(f"portfolio {PROSPER} --budget 100 --format json")),
    "cli_portfolio_csv": (
        FIGURES,
        lambda s: s.run(
            f"portfolio {LISTINGS} --budget 200 --filter int_rate=9.. --limit grade=0.5 --format csv"
        ),
    ),
    "cli_models_list": (FIGURES, lambda s: fixed_versions(s.run("models list --format json")["json"])),
    "cli_models_show": (FIGURES, lambda s: s.run(f"models show {ACTIVE}")),
    "cli_models_promote": (FIGURES, lambda s: s.run(f"models promote {ACTIVE}")),
    "cli_models_export": (FIGURES, lambda s: s.run(f"models export {ACTIVE} OUT")),
    "cli_models_import": (FIGURES, lambda s: s.run("models import lendingclub_starter.notepick")),
    "cli_models_drift": (TYPES, lambda s: s.drift(lambda: s.run(f"models drift {ACTIVE} --listings 120"))),
    "cli_keys": (FIGURES, lambda s: s.keys()),
    "cli_records_show": (FIGURES, lambda s: s.run(f"records show {s.score(CSV)['body']['request_id']}")),
    "cli_records_prune": (FIGURES, lambda s: s.run("records prune --older-than 90")),
    "cli_prepare": (FIGURES, lambda s: s.run("prepare")),
    "cli_evaluate": (FIGURES, lambda s: s.run(f"evaluate later_history.csv.gz --version {OTHER}")),
    "cli_evaluate_json": (FIGURES, lambda s: s.run("evaluate later_history.csv.gz --format json")),
    "cli_train": (TYPES, lambda s: s.run("train history.csv.gz --output OUT")),
    "cli_backtest": (TYPES, lambda s: s.run(f"{BACKTEST} --format json --report OUT")),
    "cli_study": (TYPES, lambda s: s.run("study history.csv.gz later_history.csv.gz --report OUT")),
}
LONG = {"cli_train", "cli_backtest", "cli_study"}  # each trains for several seconds


def read(name):
    return (FILES / name).read_bytes()


def request(**options):
    return {"listings": json.loads(read(LISTINGS))["loans"][:3], "paths": 1000, **options}


def fixed_versions(listed):
    """Leave out the starters, which may change."""
    return {one["version"]: one for one in listed["versions"] if one["version"] in VERSIONS.values()}


class Session:
    """A server and the command on one data folder. Each method returns what a user sees, as JSON."""

    def __init__(self, server):
        self.server = server

    def get(self, path, **request):
        return self._seen(self.server.http.get(path, **request))

    def post(self, path, **request):
        return self._seen(self.server.http.post(path, **request))

    def _seen(self, response):
        media_type = response.headers["content-type"].partition(";")[0]
        body = response.json(object_hook=_thinned) if media_type.endswith("json") else bool(response.content)
        seen = {"status": response.status_code, "media_type": media_type, "body": body}
        return seen | {"request_id": response.headers.get("x-request-id")}

    def score(self, name, **options):
        return self.post("/v1/score", content=read(name), params=options)

    def portfolio(self, listings, holdings=None, **options):
        files = {"listings": read(listings)} | ({"holdings": read(holdings)} if holdings else {})
        return self.post(
            "/v1/portfolio", files=files, data={"options": json.dumps(options | {"paths": 1000})}
        )

    def simulate(self):
        return self.post("/v1/simulate", json=request(allocations=AMOUNTS))

    def record(self, route, seen):
        return self.get(f"/v1/{route}/{seen['body'].get('id') or seen['request_id']}")

    def drift(self, report):
        """Report on 120 listings that no other case sends."""
        loans = json.loads(read(LISTINGS))["loans"] * 3
        self.post("/v1/score", json=[loan | {"id": 60_000_000 + n} for n, loan in enumerate(loans)])
        return report()

    def metrics(self):
        self.score(CSV)
        families = text_string_to_metric_families(self.server.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return {s.name: dict.fromkeys(s.labels, True) for s in samples if s.name.startswith("notepick_")}

    def operations(self):
        """The query parameters of each operation in the OpenAPI document."""
        return {
            f"{method} {re.sub('{.*?}', '{}', path)}": {
                one["name"]: True for one in operation.get("parameters", []) if one["in"] == "query"
            }
            for path, methods in self.get("/openapi.json")["body"]["paths"].items()
            for method, operation in methods.items()
        }

    def flags(self):
        commands = "serve,score,portfolio,train,evaluate,backtest,study,models list,models show,models import"
        commands += ",models drift,keys create,keys list,records prune"
        return {
            command: dict.fromkeys(
                re.findall(r"^\W+(--[a-z-]+)", self.run(f"{command} --help")["stdout"], re.M), True
            )
            for command in commands.split(",")
        }

    def keys(self):
        secret = self.run("keys create bot")["stdout"].strip()
        (key,) = self.run("keys list --format json")["json"]
        statuses = {
            "with_key": self.get("/v1/models", headers={"Authorization": f"Bearer {secret}"})["status"]
        }
        revoked = self.run(f"keys revoke {key.pop('id')}")["exit"]
        return {"key": key, "revoke": revoked, **statuses}

    def run(self, command):
        """Run `python -m notepick` in this process, which saves seconds of imports for each case."""
        output, printed = self.server.home / "output", self.server.home / "stdout"
        output.unlink(missing_ok=True)
        arguments = [str(output) if word == "OUT" else word for word in command.split()]
        status = 0
        with (
            patch.object(sys, "argv", ["notepick", *arguments]),
            patch.dict(os.environ, environment(self.server.home), clear=True),
            chdir(FILES),
            printed.open("w", encoding="utf-8") as stdout,
            redirect_stdout(stdout),
        ):
            try:
                runpy.run_module("notepick", run_name="__main__")
            except SystemExit as stop:
                status = stop.code or 0
        seen, text = {"exit": status}, printed.read_text("utf-8").replace(str(output), "OUT")
        if "OUT" in command:
            written = output.read_bytes() if output.exists() else b""
            seen["file"] = json.loads(written) if written.startswith(b"[") else bool(written)
        if text.startswith(("{", "[")):
            return seen | {"json": json.loads(text)}
        if "--format csv" in command:
            rows = csv.DictReader(io.StringIO(text))
            return seen | {"csv": [{name: _cell(cell) for name, cell in row.items()} for row in rows]}
        return seen | {"stdout": text}


def _thinned(fields):
    """Keep every 40th of a model's operating points, which would fill 200 kB."""
    return fields | {"cuts": fields["cuts"][::40]} if isinstance(fields.get("cuts"), list) else fields


def _cell(text):
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?(e-\d+)?", text) else text


@contextmanager
def open_session(home):
    with Server(home) as server:
        for name, version in VERSIONS.items():
            server.http.post("/v1/models", content=read(f"{name}.notepick")).raise_for_status()
            if version != OTHER:
                server.http.post(f"/v1/models/{version}/promote").raise_for_status()
        yield Session(server)


if __name__ == "__main__":
    with TemporaryDirectory() as home, open_session(home) as session:
        for name in sys.argv[1:] or CASES:
            (EXPECTED / f"{name}.json").write_text(json.dumps(CASES[name][1](session)) + "\n")
