import json

import pytest

from notepick.settings import Settings
from tests.deployed import active_version, listings, problem
from tests.servers import Server, free_port, run_cli, wait_until


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


def new_key(home, role):
    return run_cli(home, "keys", "create", "--role", role).stdout.strip()


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    home = tmp_path_factory.mktemp("guarded")
    admin, scoring = new_key(home, "admin"), new_key(home, "score")
    with Server(home, allowed_hosts="loans.example", allowed_origins="https://tool.example/") as server:
        server.admin, server.scoring = admin, scoring
        yield server


@pytest.mark.parametrize(
    ("settings", "needed"),
    [
        ({}, False),
        ({"host": "localhost"}, False),
        ({"host": "::1"}, False),
        ({"require_keys": True}, True),
        ({"allowed_hosts": "loans.example"}, True),
        ({"allowed_hosts": "loans.example", "require_keys": False}, False),
        ({"host": "0.0.0.0"}, True),
        ({"host": "::", "require_keys": False}, True),
        ({"host": "localhost.example"}, True),
    ],
)
def test_keys_are_needed_wherever_other_machines_could_call(settings, needed):
    assert Settings(**settings).needs_keys is needed


def test_a_server_that_needs_keys_refuses_to_start_without_one(tmp_path):
    refused = run_cli(tmp_path, "serve", "--port", free_port(), require_keys=True, check=False)
    assert refused.returncode == 1
    assert "notepick keys create" in refused.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example"},
        {"host": "localhost.other.example:8000"},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"x-forwarded-for": "127.0.0.2"},
    ],
)
def test_another_site_or_an_unannounced_proxy_is_refused_with_the_remedy(http, headers):
    assert "NOTEPICK_ALLOWED" in problem(http.post("/v1/score", json=listings(1), headers=headers), 403)
    assert problem(http.get("/v1/models", headers=headers), 403)


def test_our_own_page_and_a_followed_link_are_let_in(default_server, http):
    own = {"origin": default_server.url, "sec-fetch-site": "same-origin"}
    assert http.post("/v1/score", json=listings(1), headers=own).is_success
    assert http.get(
        "/docs", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    ).is_success


def test_settings_let_in_a_proxy_and_a_browser_tool(guarded):
    proxied = {"host": "loans.example", "origin": "https://loans.example", "x-forwarded-for": "127.0.0.2"}
    assert guarded.http.get("/v1/models", headers=proxied | bearer(guarded.scoring)).is_success
    tool = {"origin": "https://tool.example"}
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,content-type",
    }
    for response in (
        guarded.http.options("/v1/score", headers=tool | asking),
        guarded.http.get("/v1/models", headers=tool | bearer(guarded.scoring)),
    ):
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (
            200,
            tool["origin"],
        )


def test_only_health_checks_answer_without_a_valid_key(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"]
    for headers in ({}, bearer("wrong"), {"authorization": f"Basic {guarded.admin}"}):
        statuses = {
            (path, method): guarded.http.request(method, path, headers=headers)
            for path in paths
            for method in paths[path]
        }
        assert {path for (path, _), response in statuses.items() if response.status_code != 401} == {
            "/healthz",
            "/readyz",
        }


def test_only_an_admin_key_promotes_imports_or_exports(guarded):
    with guarded.client(headers=bearer(guarded.admin)) as admin:
        route = f"/v1/models/{active_version(admin)}"
        for method, path in [
            ("POST", f"{route}/promote"),
            ("GET", f"{route}/bundle"),
            ("POST", "/v1/models"),
        ]:
            assert "admin" in problem(
                guarded.http.request(method, path, headers=bearer(guarded.scoring)), 403
            )
        assert admin.post(f"{route}/promote").json()["active"]


def test_a_new_key_works_at_once_sees_only_its_own_records_and_stops_when_revoked(guarded):
    response = guarded.http.post("/v1/score", json=listings(1), headers=bearer(guarded.scoring)).json()
    record, drift = f"/v1/scores/{response['request_id']}", f"/v1/models/{response['model']['version']}/drift"
    assert guarded.http.get(record, headers=bearer(guarded.scoring)).is_success
    assert guarded.http.get(record, headers=bearer(guarded.admin)).is_success
    other = new_key(guarded.home, "score")
    assert problem(guarded.http.get(record, headers=bearer(other)), 404)
    assert guarded.http.get(drift, headers=bearer(other)).json()["listings"] == 0
    guarded.cli(
        "keys", "revoke", json.loads(guarded.cli("keys", "list", "--format", "json").stdout)[-1]["id"]
    )
    wait_until(lambda: guarded.http.get("/v1/models", headers=bearer(other)).status_code == 401)


def test_logs_are_json_with_the_request_id_and_hold_no_key_or_borrower(guarded):
    listing = listings(1)[0] | {"empTitle": "Lighthouse keeper", "intRate": "Lighthouse"}
    guarded.http.get(f"/{guarded.scoring}?key={guarded.scoring}")
    response = guarded.http.post("/v1/score", json=listing, headers=bearer(guarded.scoring))
    wait_until(lambda: response.headers["x-request-id"] in guarded.log())
    line = [json.loads(line) for line in guarded.log().splitlines()][-1]
    assert (line["request_id"], line["route"], line["status"]) == (
        response.headers["x-request-id"],
        "/v1/score",
        422,
    )
    assert "Lighthouse" not in guarded.log()
    assert not any(guarded.scoring.encode() in file.read_bytes() for file in guarded.home.iterdir())
