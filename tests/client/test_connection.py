"""A server that is busy, absent or not Notepick."""

import threading
import time
from base64 import b64encode
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from notepick import Client
from notepick.client import connection
from notepick.errors import InputError, NotepickError, UnavailableError
from tests.servers import free_port

BUSY = b'{"type": "", "title": "", "status": 503, "detail": "Too busy.", "code": "busy", "request_id": "r1"}'
FINE = (200, {}, b'{"versions": []}')


@pytest.fixture
def waits(monkeypatch):
    """The client's sleeps, which move its clock and take no time."""
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept), time=lambda: 1e9)
    monkeypatch.setattr(connection, "time", clock)
    return slept


@pytest.fixture
def scripted():
    """A server that gives its `responses` in turn, and then repeats the last."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            server.path, server.headers = self.path, self.headers
            server.bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            status, headers, body = server.responses[min(len(server.bodies), len(server.responses)) - 1]
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("value", ["7", formatdate(1e9 + 7, usegmt=True), time.asctime(time.gmtime(1e9 + 7))])
def test_it_waits_as_long_as_it_is_told_and_tries_again(scripted, waits, value):
    scripted.responses = [(503, {"Retry-After": value}, BUSY), (429, {"Retry-After": "2"}, b""), FINE]
    with Client(scripted.url) as client:
        assert client.models() == []
    assert waits == [7, 2]


@pytest.mark.parametrize(("value", "tries"), [("2", 3), ("3600", 1), ("0", 51), ("soon", 1)])
def test_waiting_is_bounded_and_each_try_sends_the_whole_body(scripted, waits, value, tries):
    scripted.responses = [(503, {"Retry-After": value}, BUSY)]
    with Client(scripted.url, max_wait_seconds=5.05) as client, pytest.raises(UnavailableError, match="r1"):
        client.portfolio(b"the listings", 100)
    assert [b"the listings" in body for body in scripted.bodies] == [True] * tries


@pytest.mark.parametrize(("status", "named"), [(200, "did not answer as"), (502, "502"), (301, "301")])
def test_another_programs_page_is_a_clear_error(scripted, status, named):
    scripted.responses = [(status, {}, b"<html>")]
    with Client(scripted.url) as client, pytest.raises(NotepickError, match=named):
        client.models()


def test_a_proxys_password_the_key_and_the_path_prefix_are_all_sent(scripted):
    scripted.responses = [FINE]
    with Client(scripted.url.replace("//", "//me:p%40ss@") + "/loans/", key="np_1") as client:
        client.models()
    assert scripted.path == "/loans/v1/models"
    assert scripted.headers["Authorization"] == "Basic " + b64encode(b"me:p@ss").decode()
    assert scripted.headers["X-API-Key"] == "np_1"


def test_an_error_has_the_problems_code(scripted):
    scripted.responses = [(503, {}, BUSY)]
    with Client(scripted.url) as client, pytest.raises(UnavailableError) as failure:
        client.models()
    assert failure.value.code == "busy"


def test_an_absent_server_is_named_with_the_remedy():
    url = f"http://127.0.0.1:{free_port()}"
    with Client(url) as client, pytest.raises(UnavailableError, match=f"{url}.*notepick serve"):
        client.models()


def test_this_machines_traffic_never_goes_to_a_proxy(scripted, monkeypatch):
    scripted.responses = [FINE]
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    with Client(scripted.url) as client:
        assert client.models() == []


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("localhost:8000", None),
        ("", None),
        ("http://localhost", "se\ncret"),
        ("http://me:secret/1@localhost", None),
    ],
)
def test_an_unusable_address_or_key_is_refused_at_once_without_quoting_the_key(url, key):
    with pytest.raises(InputError) as refusal:
        Client(url, key)
    assert "cret" not in str(refusal.value)
