"""Mistakes that would otherwise get a plausible answer."""

import os

import pytest

from notepick.errors import InputError
from notepick.settings import read_settings
from tests import madeup
from tests.deployed import listings, problem


def test_a_table_that_curl_stripped_of_its_line_breaks_is_refused(http):
    body = madeup.history_csv(5).replace(b"\r", b"").replace(b"\n", b"")
    assert "lost its line breaks" in problem(http.post("/v1/score", content=body), 422)


@pytest.mark.parametrize(
    ("body", "named"),
    [({"loans": listings(2), "beta": 5}, "beta is inside"), ({"listings": listings(2)}, "wrapped")],
)
def test_a_body_shaped_like_a_portfolios_is_refused(http, body, named):
    assert named in problem(http.post("/v1/score", json=body), 422)


@pytest.mark.parametrize("more", [0, 300])
def test_one_page_of_a_longer_response_is_pointed_out(http, more):
    release, notes = madeup.listings(5, platform="prosper"), madeup.notes(5, platform="prosper")
    body = {"listings": release | {"total_count": 5 + more}, "holdings": notes | {"total_count": 5 + more}}
    response = http.post("/v1/portfolio", json=body | {"budget": 50, "paths": 100}).json()
    assert sum("5 of the platform's 305 rows" in warning for warning in response["warnings"]) == 2 * bool(
        more
    )
    assert response["warning_codes"].count("pages_missing") == 2 * bool(more)


def test_a_warning_names_each_field_once(http):
    listing = {name: value for name, value in listings()[0].items() if name != "empLength"}
    (warning,) = http.post("/v1/score", json=listing).json()["results"][0]["warnings"][:1]
    assert warning.count("empLength") == 1


def test_a_misspelt_setting_is_refused_but_other_variables_are_not(monkeypatch):
    def read(variables):
        monkeypatch.setattr(os, "environ", variables)
        return read_settings()

    with pytest.raises(InputError, match="Did you mean NOTEPICK_REQUIRE_KEYS"):
        read({"NOTEPICK_REQUIRE_KEY": "true"})
    others = (
        "URL",
        "KEY",
        "TEST_DATA",
        "PORT",
        "SERVICE_HOST",
        "SERVICE_PORT",
        "PORT_8000_TCP",
        "DATABASE_PORT",
    )
    assert read({f"NOTEPICK_{name}": "x" for name in others}) == read({"NOTEPICK_AUDIT_LOG": " "})
    with pytest.raises(InputError, match="NOTEPICK_AUDIT_LOG cannot be 'maybe'"):
        read({"NOTEPICK_AUDIT_LOG": "maybe"})


def test_only_its_owner_can_read_the_database(default_server):
    assert (default_server.home / "notepick.db").stat().st_mode & 0o077 == 0
