import gzip
import json

import pytest

from tests.deployed import RELEASE, ROOT, active_version, listings, problem

MODELS = ["blend", "mlr", "svm", "nb", "rf"]


def results(response):
    assert response.status_code == 200, response.text
    return response.json()["results"]


def test_a_release_scores_alike_however_it_is_sent(http):
    body = RELEASE.read_bytes()
    expected = results(http.post("/v1/score", json=json.loads(body)))
    assert [result["id"] for result in expected] == [str(listing["id"]) for listing in listings()]
    for sent in [
        {"content": body, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": gzip.compress(body)},
        {"content": iter([body[:1000], body[1000:]])},
        {"files": {"file": ("release.json", body)}},
        {"files": {"listings": (None, body)}},
    ]:
        assert results(http.post("/v1/score", **sent)) == expected


@pytest.mark.parametrize("model", MODELS)
def test_options_reach_the_scorer(http, model):
    response = http.post(f"/v1/score?model={model}&beta=3&explain=true", json=listings(2)).json()
    assert (response["model"]["name"], response["policy"]["beta"]) == (model, 3)
    assert response["results"][0]["default_curve"]


def test_each_platform_is_scored_by_its_own_bundle(http):
    body = (ROOT / "examples/prosper_listings.json").read_bytes()
    assert http.post("/v1/score", content=body).json()["model"]["platform"] == "prosper"
    assert "not prosper" in problem(http.post(f"/v1/score?version={active_version(http)}", content=body), 422)


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("betta=3", "betta"),
        ("beta=2&beta=3", "twice"),
        ("beta=nan", "beta"),
        ("beta=", "beta"),
        ("beta=null", "beta"),
        ("precision=95", "precision"),
        ("beta=2&precision=0.9", "precision"),
        ("model=best", "model"),
        ("platform=zopa", "zopa"),
        ("%ff=1", "no option"),
    ],
)
def test_a_wrong_option_is_refused_by_name(http, query, named):
    assert named in problem(http.post(f"/v1/score?{query}", json=listings(1)), 422)


def test_a_bad_row_fails_alone_and_all_bad_rows_fail_the_request(http):
    good, bad = listings(2)
    bad["intRate"] = "high"
    first, second = results(http.post("/v1/score", json=[good, bad]))
    assert (0 < first["default_probability"] < 1, second["error"]["field"]) == (True, "intRate")
    refusal = http.post("/v1/score", json=[bad])
    assert "intRate" in problem(refusal, 422)
    assert refusal.json()["results"] == [second]


def test_an_empty_release_is_no_error(http):
    assert (
        results(http.post("/v1/score", json={"asOfDate": "2015-08-10T17:23:19.122-07:00", "loans": []})) == []
    )


@pytest.mark.parametrize("route", ["/v1/score", "/v1/portfolio", "/v1/simulate", "/v1/models"])
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"\xff\xfe\0",
        b"NaN",
        b'{"\\ud800": 1}',
        b'{"listings": [], "budget": 1e999}',
        b'{"a":' * 99_999,
    ],
    ids=["empty", "cut", "binary", "nan", "surrogate", "huge", "deep"],
)
def test_an_unreadable_body_is_a_problem(http, route, body):
    assert problem(http.post(route, content=body), 422)


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("multipart/form-data", b"x"),
        ("multipart/form-data; boundary=b", b"x"),
        ("multipart/form-data; boundary=b", b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n[]'),
    ],
)
def test_a_broken_upload_is_a_problem(http, content_type, body):
    assert "upload" in problem(
        http.post("/v1/score", content=body, headers={"content-type": content_type}), 422
    )


def test_unknown_paths_methods_and_versions_are_problems(http):
    assert problem(http.get("/v1/nothing"), 404)
    assert problem(http.get("/v1/score"), 405)
    assert "models list" in problem(http.post("/v1/score?version=nothing", json=listings(1)), 404)


def test_a_score_is_fetched_again_with_its_request(http):
    response = http.post("/v1/score?beta=3", content=RELEASE.read_bytes()).json()
    record = http.get(f"/v1/scores/{response['request_id']}").json()
    request = record.pop("request")
    assert record == response
    assert (request["listings"], request["options"]["beta"]) == (json.loads(RELEASE.read_bytes()), 3)


def test_the_real_release_scores_in_full_with_every_model(http, real_data):
    body = (real_data / "lendingclub/listings/api_2015.json").read_bytes()
    for model in MODELS:
        scored = results(http.post(f"/v1/score?model={model}", content=body))
        assert sum(0 < result["default_probability"] < 1 for result in scored) == 155
