import io
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from notepick import Client
from notepick.errors import AccessError, InputError, NotFoundError
from tests import madeup
from tests.deployed import RELEASE, ROOT, active_version, listings

NOTES = ROOT / "examples/lendingclub_notes.json"


@pytest.fixture
def client(default_server):
    with Client(default_server.url) as client:
        yield client


def numbers(scores):
    return [(one.id, one.default_probability, one.expected_return, one.recommend) for one in scores.results]


@pytest.mark.parametrize(("platform", "envelope"), [("lendingclub", "loans"), ("prosper", "result")])
def test_every_kind_of_input_scores_as_the_file_does_over_http(client, http, platform, envelope):
    path = ROOT / f"examples/{platform}_listings.json"
    direct = http.post("/v1/score?beta=1.5", content=path.read_bytes()).json()["results"]
    wanted = [(r["id"], r["default_probability"], r["expected_return"], r["recommend"]) for r in direct]
    payload = json.loads(path.read_text())
    frame = pd.DataFrame(payload[envelope])
    kinds = {
        "path": path,
        "name": str(path),
        "bytes": path.read_bytes(),
        "text": path.read_text(),
        "open file": io.BytesIO(path.read_bytes()),
        "open text file": io.StringIO(path.read_text()),
        "payload": payload,
        "list": payload[envelope],
        "frame": frame,
        "flattened frame": pd.json_normalize(payload[envelope]),
        "frame indexed by id": frame.set_index("id" if "id" in frame else "listing_number"),
        "nullable frame": frame.convert_dtypes(),
        "records with NaN": frame.to_dict("records"),
    }
    for kind, given in kinds.items():
        assert numbers(client.score(given, beta=np.float64(1.5), precision=None)) == wanted, kind


@pytest.mark.parametrize("platform", ["lendingclub", "prosper"])
def test_a_csv_read_by_pandas_scores_as_the_csv_does(client, platform):
    file = madeup.to_csv(madeup.history_rows(40, platform=platform))
    wanted, frame = numbers(client.score(file)), pd.read_csv(io.BytesIO(file))
    assert numbers(client.score(frame)) == numbers(client.score(file.decode())) == wanted
    assert client.score(frame.iloc[0]).results[0].default_probability == pytest.approx(wanted[0][1])


def test_a_frame_of_scores_keeps_failed_rows_in_place_and_can_be_filtered(client):
    rows = listings()
    rows[1]["intRate"] = "much"
    scores = client.score(rows, explain=True)
    frame = scores.to_frame()
    assert frame.id.tolist() == [str(row["id"]) for row in rows]
    assert frame.error.dropna().to_dict() == {1: scores.results[1].error.message}
    assert frame[frame.recommend].id.tolist() == [one.id for one in scores.results if one.recommend] != []
    assert frame.reasons[0][0]["text"] == scores.results[0].reasons[0].text
    assert "reasons" not in client.score(rows).to_frame()


def test_an_empty_release_gives_empty_frames_with_their_columns(client):
    assert client.score([]).to_frame().default_probability.empty
    assert client.portfolio([], 100).to_frame().amount.empty


def test_a_portfolio_is_the_one_that_http_gives_and_simulates_to_the_same_figures(client, http):
    options = {"limits": {"grade": 0.4}, "filters": {"grade": {"in": ["B", "C", "D"]}}, "paths": 500}
    portfolio = client.portfolio(RELEASE, Decimal("500.00"), holdings=NOTES, seed=np.int64(1), **options)
    body = {"listings": listings(), "holdings": json.loads(NOTES.read_text()), "budget": 500, **options}
    assert portfolio.orders == http.post("/v1/portfolio", json=body).json()["orders"] != []
    assert portfolio.to_frame().amount.sum() == portfolio.invested
    by_id = {one.id: one.amount for one in portfolio.allocations}
    for allocations in (portfolio.allocations, portfolio.to_frame(), by_id):
        simulated = client.simulate(RELEASE, allocations, paths=500)
        assert simulated.simulation == portfolio.simulation
        assert simulated.to_frame().equals(portfolio.to_frame())


def test_each_answer_is_fetched_again_with_its_request(client):
    scores, portfolio = client.score(listings(2)), client.portfolio(RELEASE, 100, paths=100)
    simulated = client.simulate(RELEASE, portfolio.allocations, paths=100)
    stored = client.stored_score(scores.request_id)
    assert (stored.results, stored.request.listings) == (scores.results, listings(2))
    assert client.stored_portfolio(portfolio.id).orders == portfolio.orders
    assert client.stored_simulation(simulated.request_id).simulation == simulated.simulation


def test_versions_come_with_their_evidence_and_drift(client, http):
    version = active_version(http)
    (listed,) = (one for one in client.models() if one.version == version)
    assert client.model(version).evidence.models["blend"].auc == listed.auc["blend"]
    client.score(RELEASE)
    assert client.drift(version, listings=7).listings == 7
    assert client.promote(version).active


@pytest.mark.parametrize(
    ("attempt", "kind", "named"),
    [
        (lambda client: client.score(RELEASE, precission=0.9), InputError, "precission"),
        (lambda client: client.score(RELEASE, precision=float("nan")), InputError, "precision"),
        (lambda client: client.portfolio(RELEASE, 100, precision=float("nan")), InputError, "option"),
        (lambda client: client.score("no such file.csv"), InputError, "no such file.csv"),
        (lambda client: client.score([{"id": object()}]), InputError, "cannot be sent"),
        (lambda client: client.score(listings(1)[0] | {"intRate": "much"}), InputError, "intRate"),
        (lambda client: client.model("what?"), NotFoundError, r"'what\?'"),
    ],
)
def test_a_mistake_raises_an_error_that_names_it(client, attempt, kind, named):
    with pytest.raises(kind, match=named):
        attempt(client)


def test_a_key_is_sent_and_a_refused_one_is_an_access_error(default_server):
    secret = default_server.cli("keys", "create").stdout  # with its line end, as read from a file
    with Client(default_server.url, key=secret) as client, pytest.raises(AccessError, match="admin"):
        client.promote(client.models()[0].version)
    with (
        Client(default_server.url, key="wrong") as client,
        pytest.raises(AccessError, match="unknown or revoked"),
    ):
        client.models()


def test_the_address_of_the_api_page_is_named_as_the_mistake(default_server):
    with Client(f"{default_server.url}/docs") as client, pytest.raises(NotFoundError, match="/docs"):
        client.score(RELEASE)


def test_scoring_through_the_client_loads_nothing_numeric(default_server):
    program = "import sys; from notepick import Client; Client(sys.argv[1]).score([]); print(*sys.modules)"
    loaded = set(
        subprocess.check_output([sys.executable, "-c", program, default_server.url], text=True).split()
    )
    assert "httpx" in loaded
    assert not loaded & {"numpy", "numba", "sklearn", "pandas"}
