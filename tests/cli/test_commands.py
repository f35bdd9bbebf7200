import csv
import io
import json
import os
import re
import socket

import pytest
from typer.main import get_command

from notepick.cli import app
from notepick.cli.portfolio import parse_filters, parse_limits
from notepick.errors import InputError
from tests import madeup
from tests.deployed import RELEASE, ROOT, listings, other_version


def test_json_is_what_the_route_returns_and_is_recorded(notepick, http):
    printed = json.loads(notepick("score", RELEASE, "--model", "rf", "--beta", 3, "--format", "json").out)
    routed = http.post("/v1/score?model=rf&beta=3", content=RELEASE.read_bytes()).json()
    assert printed == routed | {"request_id": printed["request_id"]}
    assert json.loads(notepick("records", "show", printed["request_id"]).out)["results"] == printed["results"]
    assert "Deleted 1 " in notepick("records", "prune", "--older-than", 0).out


def test_csv_streams_a_file_past_the_limit_with_the_same_numbers(notepick, tmp_path, monkeypatch):
    (tmp_path / "many.csv").write_bytes(madeup.history_csv(6000))
    whole = json.loads(notepick("score", "many.csv", "--format", "json").out)["results"]
    monkeypatch.setenv("NOTEPICK_MAX_BODY_MB", "1")
    assert "--format csv" in notepick("score", "many.csv", status=1).err
    streamed = notepick("score", "many.csv", "--format", "csv")
    assert streamed.err.count("cannot be bought") == 1
    rows = list(csv.DictReader(io.StringIO(streamed.out)))
    assert [row["id"] for row in rows] == [result["id"] for result in whole]
    assert [float(row["expected_return"]) for row in rows] == pytest.approx(
        [r["expected_return"] for r in whole]
    )


@pytest.mark.parametrize("output_format", ["table", "csv"])
def test_text_from_a_file_stays_text(notepick, tmp_path, output_format):
    ids = ["=1+1", "\x1b[2Jgone", "[/bold]"]
    (tmp_path / "odd.json").write_text(
        json.dumps([one | {"id": id} for one, id in zip(listings(3), ids, strict=True)])
    )
    out = notepick("score", "odd.json", "--explain", "--format", output_format).out
    assert "\x1b" not in out
    assert "[/bold]" in out
    assert output_format == "table" or "\n=" not in out


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["score", "absent.csv"], "absent.csv"),
        (["score", "absent.csv", "--format", "csv"], "absent.csv"),
        (["score", "."], "directory"),
        (["score", "bad.json"], "intRate"),
        (["score", "bad.json", "--format", "csv"], "intRate"),
        (["score", RELEASE, "--precision", "100%"], "--precision must be less than 100%"),
        (["score", RELEASE, "--version", "none"], "models list"),
        (
            ["portfolio", RELEASE, "--budget", "100", "--limit", "term=150%"],
            "--limit (term) must be at most 100%",
        ),
        (["portfolio", RELEASE, "--budget", "100", "--filter", "grade"], "sub_grade=B1..D5"),
        (["portfolio", RELEASE, "--budget", "100", "--stress", "war"], "recession"),
        (["train", "absent.csv"], "absent.csv"),
        (["train", "bad.json", "--as-of", "January"], "2016-01"),
        (["models", "import", "bad.json"], "bundle"),
        (["keys", "revoke", "none"], "keys list"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(notepick, tmp_path, arguments, named):
    (tmp_path / "bad.json").write_text(json.dumps(listings(1)[0] | {"intRate": "high"}))
    last = notepick(*arguments, status=1).err.splitlines()[-1]
    assert last.startswith("Error: ")
    assert named in last


def test_shares_may_be_percentages_and_dollars_may_have_commas(notepick):
    typed = "--budget $1,000.50 --precision 90.3% --risk-free-rate .01 --limit term=14.3% --format json"
    used = json.loads(notepick("portfolio", RELEASE, *typed.split()).out)["options"]
    assert (used["budget"], used["precision"], used["risk_free_rate"]) == (1000.5, 0.903, 0.01)
    assert used["limits"] == {"term": 0.143}


@pytest.mark.parametrize(
    ("option", "text", "remedy"),
    [
        ("--precision", "93", "93% or 0.93"),
        ("--risk-free-rate", "nan", "15%"),
        ("--max-per-loan", "5.000", "5,000.00"),
        ("--max-per-loan", "50%", "amount"),
        ("--limit", "term=15", "15% or 0.15"),
    ],
)
def test_a_number_that_could_be_misread_is_refused_with_the_remedy(notepick, option, text, remedy):
    last = notepick("portfolio", RELEASE, "--budget", 100, option, text, status=2).err.splitlines()[-1]
    assert option in last
    assert remedy in last


def test_a_port_in_use_is_one_line_before_any_model_loads(notepick, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())  # serve writes to it
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (line,) = notepick("serve", "--port", taken.getsockname()[1], status=1).err.splitlines()
    assert "--port" in line


def test_the_help_gives_each_commands_whole_summary(notepick):
    assert "...\n" not in notepick("--help").out.partition("Commands:")[2]


def test_every_command_and_option_is_explained_in_an_investors_words():
    commands = [get_command(app)]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        for name, text in [("", command.help), *((one.name, one.help) for one in command.params)]:
            assert re.fullmatch(r"[A-Z].*\.", (text or "").strip(), re.DOTALL), (command.name, name)
            assert not re.search("payload|bundle|hazard|dollar", text), (command.name, name)
    assert len(commands) > 25


def test_a_wrong_setting_is_named(notepick, monkeypatch):
    monkeypatch.setenv("NOTEPICK_AUDIT_LOG", "maybe")
    assert "NOTEPICK_AUDIT_LOG" in notepick("keys", "list", status=1).err


def test_portfolio_options_mean_what_the_routes_do(notepick, http, tmp_path):
    notes = ROOT / "examples/lendingclub_notes.json"
    arguments = (
        "--budget 400 --objective max_return --max-per-loan 50 --max-volatility 0.2 --paths 200 --seed 3"
    )
    arguments += " --stress 1.5 --risk-free-rate 0.01 --frontier --model mlr --beta 0.5 --orders orders.json"
    arguments += (
        " --filter sub_grade=A2..E5 --filter addr_state!=NV,CA --limit term:60=30% --limit addr_state=0.5"
    )
    command = ["portfolio", RELEASE, "--holdings", notes, *arguments.split()]
    printed = json.loads(notepick(*command, "--format", "json").out)
    options = {
        **{"budget": 400, "objective": "max_return", "max_per_loan": 50, "max_volatility": 0.2, "paths": 200},
        **{"seed": 3, "stress": 1.5, "risk_free_rate": 0.01, "frontier": True, "model": "mlr", "beta": 0.5},
        "filters": {"sub_grade": {"min": "A2", "max": "E5"}, "addr_state": {"not_in": ["NV", "CA"]}},
        "limits": {"term": {"60": 0.3}, "addr_state": 0.5},
    }
    payloads = {"listings": json.loads(RELEASE.read_bytes()), "holdings": json.loads(notes.read_bytes())}
    assert printed == http.post("/v1/portfolio", json=payloads | options).json() | {"id": printed["id"]}
    assert json.loads((tmp_path / "orders.json").read_text()) == printed["orders"] != []
    rows = csv.DictReader(io.StringIO(notepick(*command, "--format", "csv").out))
    assert sum(float(row["amount"]) for row in rows) == printed["invested"]
    assert f"{printed['expected_return']:.1%}" in notepick(*command).out


def test_an_empty_portfolio_says_why_and_offers_no_order(notepick):
    command = "portfolio", RELEASE, "--budget", 100, "--filter", "int_rate>=39"
    out = notepick(*command).out
    assert "filter on the interest rate" in out
    assert "--orders" not in out
    assert "filter on the interest rate" in notepick(*command, "--format", "csv").err


@pytest.mark.parametrize(
    "command",
    ["portfolio --budget 100 --orders", "train --output", "backtest --report", "study --report"],
)
def test_an_output_needs_its_folder_and_never_replaces_an_input(notepick, tmp_path, command):
    (tmp_path / "mine.csv").write_bytes(mine := madeup.history_csv(50))
    assert "overwrite" in notepick(*command.split(), tmp_path / "mine.csv", "mine.csv", status=1).err
    assert "no folder" in notepick(*command.split(), "absent/out", "mine.csv", status=1).err
    assert (tmp_path / "mine.csv").read_bytes() == mine


@pytest.mark.parametrize(
    ("parse", "texts"),
    [
        (parse_filters, ["addr_state!=NV", "addr_state!=CA"]),
        (parse_filters, ["grade!=A..C"]),
        (parse_limits, ["term=0.5", "term:60=0.3"]),
        (parse_limits, ["term:60=0.3", "term:60=0.2"]),
    ],
)
def test_no_filter_or_limit_is_silently_dropped(parse, texts):
    with pytest.raises(InputError):
        parse(texts)


def test_a_trained_version_waits_for_its_promotion(notepick, tmp_path):
    def serving():
        return json.loads(notepick("score", RELEASE, "--format", "json").out)["model"]["version"]

    (tmp_path / "history.csv").write_bytes(madeup.history_csv(3000))
    before, out = serving(), notepick("train", "history.csv").out
    assert "history.csv" in out
    assert serving() == before
    _, *promotion = out.splitlines()[-1].split()
    notepick(*promotion)
    assert serving() == promotion[-1] != before


def test_a_bundle_goes_in_and_comes_out_unchanged(notepick, tmp_path):
    version, archive = other_version()
    (tmp_path / "in.notepick").write_bytes(archive)
    assert f"models promote {version}" in notepick("models", "import", "in.notepick").out
    assert version in notepick("models", "list").out
    assert "blend" in notepick("models", "show", version).out
    assert "No listing" in notepick("models", "drift", version).out
    notepick("models", "export", version)
    assert (tmp_path / f"{version}.notepick").read_bytes() == archive


def test_csv_keeps_failed_rows_in_place_and_a_closed_listing_is_not_recommended(notepick, tmp_path):
    rows = [listings(1)[0] | {"id": id} for id in range(1, 6)]
    rows[0]["intRate"] = rows[2]["intRate"] = "high"
    rows[3]["fundedAmount"] = rows[3]["loanAmount"]
    (tmp_path / "some.json").write_text(json.dumps(rows))
    command = "score", "some.json", "--beta", 0.01, "--explain", "--format"
    results = json.loads(notepick(*command, "json").out)["results"]
    assert [result.get("recommend") for result in results] == [None, True, None, False, True]
    assert results[3]["warning_codes"][0] == "closed_listing"
    for row, result in zip(csv.DictReader(io.StringIO(notepick(*command, "csv").out)), results, strict=True):
        assert (row["id"], row["recommend"]) == (result["id"], str(result.get("recommend", "")))
        assert row["error"] == result.get("error", {}).get("message", "")
        assert row["warnings"] == " ".join(result.get("warnings", []))
        assert float(row["volatility"] or 0) == result.get("volatility", 0)
