"""Fixtures and helpers for tests of storage and of running servers. pyproject.toml loads this as a plugin."""

import json
import re
from datetime import date
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace

from notepick.settings import Settings
from notepick.storage.database import open_database
from tests.servers import Postgres, Server

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "examples/lendingclub_listings.json"


def listings(count=None):
    return json.loads(RELEASE.read_bytes())["loans"][:count]


@cache
def other_version(number=1):
    """(version, archive) of a bundle whose every probability and return differs from the starter's."""
    from notepick.bundle.archive import dumps, loads, named

    bundle = loads((ROOT / "models/lendingclub.notepick").read_bytes())
    models = {
        name: replace(
            model,
            calibration=replace(model.calibration, intercepts=model.calibration.intercepts + number / 10),
        )
        for name, model in bundle.models.items()
    }
    bundle = named(replace(bundle, models=models), date(2030, 1, number))
    return bundle.version, dumps(bundle)


def active_version(http):
    versions = http.get("/v1/models").json()["versions"]
    (version,) = (one["version"] for one in versions if one["active"] and one["platform"] == "lendingclub")
    return version


def problem(response, status):
    """The detail of a response that must be a well-formed problem of this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert (body["status"], body["request_id"]) == (status, response.headers["x-request-id"])
    assert re.fullmatch("[a-z_]+", body["code"])
    return body["detail"]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(database_url):
    with open_database(Settings(database_url=database_url)) as database:
        yield database


@pytest.fixture(scope="session")
def default_server(tmp_path_factory):
    """With default settings, and shared: a test must leave the starters active."""
    with Server(tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.fixture
def http(default_server):
    return default_server.http
