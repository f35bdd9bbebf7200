"""Ordinary FastAPI code, added to the app, behaves as FastAPI's documentation says."""

import json
import threading

import httpx
import pytest
import uvicorn
from fastapi import Request

from notepick.api.main import create_app
from notepick.logs import JsonFormatter
from notepick.services.keys import create_key
from notepick.settings import Settings
from notepick.storage.database import open_database
from tests.deployed import listings, problem
from tests.servers import START_SECONDS, free_port, wait_until


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"), require_keys=True)
    with open_database(settings) as database:
        _, secret = create_key(database, "", "score")
    app = create_app(settings)

    @app.get("/v1/greeting")
    def greet(name: str) -> dict[str, str]:
        return {"hello": name}

    @app.post("/v1/bug")
    async def fail(request: Request):
        loan = await request.json()
        raise ValueError(f"cannot convert {loan['empTitle']} earning {loan['annualInc'] / 12} in {'x' * 3!r}")

    @app.middleware("http")
    async def stamp(request, call_next):
        response = await call_next(request)
        response.headers["x-stamp"] = "seen"
        return response

    server = uvicorn.Server(uvicorn.Config(app, port=(port := free_port()), log_config=None, ws="none"))
    (thread := threading.Thread(target=server.run)).start()
    wait_until(lambda: server.started or not thread.is_alive(), START_SECONDS)
    key = {"authorization": f"Bearer {secret}"}
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=key, timeout=60, trust_env=False) as http:
        yield http
    server.should_exit = True
    thread.join()


def test_a_new_route_needs_a_key_is_documented_and_fails_with_problems(extended):
    assert problem(extended.get("/v1/greeting?name=you", headers={"authorization": ""}), 401)
    assert extended.get("/v1/greeting?name=you").json() == {"hello": "you"}
    assert "name" in problem(extended.get("/v1/greeting"), 422)
    paths = extended.get("/openapi.json").json()["paths"]
    assert paths["/v1/greeting"]["get"]["security"] == [{"key": []}, {"key_header": []}]
    assert "security" not in paths["/healthz"]["get"]


def test_ordinary_middleware_runs_for_a_score(extended):
    response = extended.post("/v1/score", json=listings(1))
    assert (response.status_code, response.headers["x-stamp"]) == (200, "seen")


def test_a_failure_is_logged_with_its_message_and_without_the_borrower(extended, caplog):
    response = extended.post("/v1/bug", json={"empTitle": "Lighthouse keeper", "annualInc": 61_700})
    assert "convert" not in problem(response, 500)
    (line,) = (json.loads(JsonFormatter().format(one)) for one in caplog.records if one.exc_info)
    assert (line["error"], line["message"]) == ("ValueError", "cannot convert * * earning * in *")
    assert line["request_id"] == response.headers["x-request-id"]
    assert line["stack"][-1].endswith("in fail")
