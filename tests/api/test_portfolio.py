import json
import re

import pytest

from tests.deployed import RELEASE, ROOT, listings, problem

NOTES = ROOT / "examples/lendingclub_notes.json"


def test_json_and_an_upload_give_one_portfolio_which_is_stored_with_its_inputs(http):
    options = {"budget": 500, "limits": {"term": {"60": 0.3}}, "seed": 7, "paths": 500}
    payloads = {"listings": json.loads(RELEASE.read_bytes()), "holdings": json.loads(NOTES.read_bytes())}
    posted = http.post("/v1/portfolio", json=payloads | options).json()
    files = {"listings": RELEASE.read_bytes(), "holdings": NOTES.read_bytes()}
    uploaded = http.post("/v1/portfolio", files=files, data={"options": json.dumps(options)}).json()
    assert posted["allocations"]
    assert uploaded | {"id": posted["id"]} == posted

    stored = http.get(f"/v1/portfolios/{posted['id']}").json()
    request = stored.pop("request")
    assert stored == posted
    again = http.post("/v1/portfolio", json={name: request[name] for name in payloads} | request["options"])
    assert again.json() | {"id": posted["id"]} == posted


def test_a_portfolio_simulates_to_its_own_return_and_that_is_recorded(http):
    built = http.post("/v1/portfolio", json={"listings": listings(), "budget": 250, "paths": 100}).json()
    simulated = http.post("/v1/simulate", json={"listings": listings(), "allocations": built["allocations"]})
    assert simulated.json()["expected_return"] == pytest.approx(built["expected_return"])
    stored = http.get(f"/v1/simulations/{simulated.headers['x-request-id']}").json()
    assert stored["simulation"] == simulated.json()["simulation"]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"budget": 100}, "listings"),
        ({"listings": []}, "budget"),
        ({"listings": [], "budget": -1}, "budget"),
        ({"listings": [], "budget": 100, "max_per_lone": 25}, "max_per_lone"),
    ],
)
def test_a_wrong_request_is_refused_by_name(http, body, named):
    assert named in problem(http.post("/v1/portfolio", json=body), 422)


def test_the_empty_parts_that_a_form_sends_count_as_not_given(http):
    form = {"holdings": "", "options": '{"budget": 100, "paths": 100}'}
    assert (
        http.post("/v1/portfolio", files={"listings": RELEASE.read_bytes()}, data=form).json()["invested"]
        == 100
    )


def test_a_portfolio_is_found_again_in_the_list(default_server, http):
    built = http.post("/v1/portfolio", json={"listings": listings(), "budget": 75, "paths": 100}).json()
    assert http.get("/v1/records?limit=1").json()["records"][0]["id"] == built["id"]
    assert re.search(rf"{built['id']}.*\$75.00 of \$75.00", default_server.cli("records", "list").stdout)


def test_options_in_the_query_or_in_loose_parts_are_refused_rather_than_ignored(http):
    assert "model" in problem(http.post("/v1/portfolio?model=rf", json={"listings": [], "budget": 100}), 422)
    loose = {"options": '{"budget": 100}', "model": "rf"}
    assert "parts" in problem(http.post("/v1/portfolio", files={"listings": b"[]"}, data=loose), 422)


def test_the_real_release_gives_one_valid_order_by_http_and_by_command(default_server, real_data):
    path = real_data / "lendingclub/listings/api_2015.json"
    release = json.loads(path.read_bytes())
    response = default_server.http.post("/v1/portfolio", json={"listings": release, "budget": 2500}).json()
    left = {loan["id"]: loan["loanAmount"] - loan["fundedAmount"] for loan in release["loans"]}
    (body,) = response["orders"]
    assert sum(order["requestedAmount"] for order in body["orders"]) == response["invested"] == 2500
    assert all(
        o["requestedAmount"] in (25, 50) and o["requestedAmount"] <= left[o["loanId"]] for o in body["orders"]
    )
    printed = default_server.cli("portfolio", path, "--budget", 2500, "--format", "json").stdout
    assert json.loads(printed)["orders"] == response["orders"]


def test_a_strategy_file_is_checked_and_given_back_as_options(http):
    checked = http.post("/v1/strategies/check", content=b"min_return = 0.05\n[limits]\nterm = { 60 = 0.3 }")
    assert checked.json() == {"min_return": 0.05, "limits": {"term": {"60": 0.3}}}
    assert "min_retrun" in problem(http.post("/v1/strategies/check", content=b"min_retrun = 0.05"), 422)
    assert "TOML" in problem(http.post("/v1/strategies/check", content=b"{}"), 422)
