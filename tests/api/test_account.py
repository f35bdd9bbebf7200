import csv
import io
import json

import pytest

from tests import madeup
from tests.deployed import ROOT, problem
from tests.servers import Server, run_cli

NOTES = ROOT / "examples/prosper_notes.json"


def test_the_route_an_upload_and_the_command_agree_and_the_account_can_be_found_again(http, notepick):
    query = {"stress": 2, "discount_rate": 0.06, "paths": 300}
    posted = http.post("/v1/account", params=query, content=NOTES.read_bytes()).json()
    assert (posted["as_of"], posted["currency"], posted["totals"]["notes"]) == ("2025-06", "USD", 120)
    uploaded = http.post("/v1/account", params=query, files={"holdings": NOTES.read_bytes()}).json()
    flags = "--stress", 2, "--discount-rate", "6%", "--paths", 300, "--format", "json"
    printed = json.loads(notepick("account", NOTES, *flags).out)
    assert uploaded | {"id": posted["id"]} == printed | {"id": posted["id"]} == posted

    assert posted["id"] in http.get("/v1/records").text
    stored = http.get(f"/v1/accounts/{posted['id']}").json()
    assert stored.pop("request")["holdings"] == json.loads(NOTES.read_bytes())
    assert stored == posted


def test_the_commands_table_and_csv_give_the_routes_figures(http, notepick):
    account = http.post("/v1/account?stress=2", content=NOTES.read_bytes()).json()
    table = notepick("account", NOTES, "--stress", 2).out
    figures = account["totals"]["outstanding"], account["totals"]["value"], account["stress"]["value"]
    assert all(f"${amount:,.2f}" in table for amount in figures)
    assert account["defaults"]["message"] in table
    rows = csv.DictReader(io.StringIO(notepick("account", NOTES, "--format", "csv").out))
    assert [(row["id"], float(row["value"])) for row in rows] == [
        (n["id"], n["value"]) for n in account["notes"]
    ]


def test_a_key_sees_only_its_own_recorded_listings_and_accounts(tmp_path):
    buyer, other = (
        {"authorization": f"Bearer {run_cli(tmp_path, 'keys', 'create', '--role', 'score').stdout.strip()}"}
        for _ in range(2)
    )
    listings = madeup.listings(5)
    notes = [
        {"loanId": one["id"], "noteAmount": 25, "interestRate": one["intRate"], "loanLength": one["term"],
         "grade": one["subGrade"], "loanStatus": "In Review", "orderDate": one["listD"]}
        for one in listings["loans"]
    ]  # fmt: skip
    with Server(tmp_path, require_keys=True) as server:
        http = server.http
        scores = http.post("/v1/score", json=listings, headers=buyer).json()["results"]
        own, foreign = (http.post("/v1/account", json=notes, headers=key).json() for key in (buyer, other))
        assert http.post("/v1/account", json=notes).status_code == 401
        assert http.get(f"/v1/accounts/{own['id']}", headers=other).status_code == 404
    assert (own["basis"]["recorded_listing"], own["defaults_at_purchase"]["notes"]) == (5, 5)
    assert [one["default_probability"] for one in own["notes"]] == pytest.approx(
        [one["default_probability"] for one in scores], abs=1e-6
    )
    assert (foreign["basis"]["grade"], foreign["defaults_at_purchase"]) == (5, None)


@pytest.mark.parametrize(
    ("query", "body", "said"),
    [
        ("", json.dumps(madeup.listings(2)), "not notes that you own"),
        ("", '{"myNotes": []}', "no notes"),
        ("as_of=June", NOTES.read_bytes(), "as_of"),
        ("as_of=2020-01", NOTES.read_bytes(), "dates up to"),
        ("discount_rate=6", NOTES.read_bytes(), "discount_rate"),
        ("budget=5", NOTES.read_bytes(), "budget"),
    ],
    ids=range(6),
)
def test_what_cannot_be_valued_gets_the_cause(http, query, body, said):
    assert said in str(problem(http.post(f"/v1/account?{query}", content=body), 422))


def test_the_documented_example_runs(http):
    operation = http.get("/openapi.json").json()["paths"]["/v1/account"]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    assert http.post("/v1/account", json=example).json()["totals"]["value"] > 0
