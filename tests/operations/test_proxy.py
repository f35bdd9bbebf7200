"""Behind a real nginx, with Basic authentication and a path prefix."""

import re
from urllib.parse import urljoin

import httpx
import pytest

from notepick import Client
from tests.deployed import RELEASE, listings, problem
from tests.servers import Nginx, Server, run_cli


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    home = tmp_path_factory.mktemp("proxied")
    proxy = Nginx(home)
    with (
        Server(home, allowed_hosts=proxy.host, require_keys=False) as server,
        proxy.serving(server),
        httpx.Client(base_url=proxy.url, auth=proxy.auth, trust_env=False, timeout=120) as proxy.http,
    ):
        proxy.server = server
        yield proxy


def test_the_proxys_own_credentials_are_not_taken_for_a_key(proxied):
    same_site = {"origin": f"http://{proxied.host}"}
    assert proxied.http.post("/v1/score", content=RELEASE.read_bytes(), headers=same_site).is_success
    assert proxied.server.http.get(
        "/v1/models", headers={"authorization": "Bearer a.proxys.token"}
    ).is_success
    for wrong in ({"x-api-key": "wrong"}, {"authorization": "Bearer np_wrong"}):
        assert problem(proxied.server.http.get("/v1/models", headers=wrong), 401)


def test_a_refusal_that_comes_before_the_body_is_read_reaches_the_caller(proxied):
    for headers, status in [({"x-api-key": "wrong"}, 401), ({"origin": "https://other.example"}, 403)] * 5:
        assert problem(proxied.http.post("/v1/score", content=b" " * 2**23, headers=headers), status)


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_everything_that_a_page_links_to_is_under_the_prefix(proxied, page):
    links = re.findall(r"""(?:src=|href=|url: )["']([^"'#]+)""", proxied.http.get(page).text)
    assert len(links) >= 3
    for link in links:
        assert proxied.http.get(urljoin(proxied.url + page, link)).is_success, link


def test_requests_made_from_the_documentation_go_under_the_prefix(proxied):
    document = proxied.http.get("/openapi.json")
    assert urljoin(str(document.url), document.json()["servers"][0]["url"]) == f"{proxied.url}/"


def test_a_client_passes_both_the_proxys_password_and_its_key(tmp_path, database_url):
    made = run_cli(tmp_path, "keys", "create", database_url=database_url).stdout.strip()
    proxy = Nginx(tmp_path)
    with (
        Server(tmp_path, allowed_hosts=proxy.host, database_url=database_url) as server,
        proxy.serving(server),
    ):
        with Client(proxy.url.replace("//", "//user:secret@"), key=made) as client:
            request_id = client.score(listings(2)).request_id
        with httpx.Client(base_url=proxy.url, auth=proxy.auth, trust_env=False) as http:
            assert http.get(f"/v1/scores/{request_id}").json()["code"] == "key_needed"
            stored = http.get(f"/v1/scores/{request_id}", headers={"x-api-key": made}).json()
    assert stored["request"]["key"] in made
