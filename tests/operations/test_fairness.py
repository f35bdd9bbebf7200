"""No caller starves the rest."""

import asyncio
import json
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from notepick.api.concurrency import Executor
from notepick.errors import UnavailableError
from notepick.services.keys import create_key
from notepick.settings import Settings
from notepick.storage.database import open_database
from tests.deployed import listings
from tests.servers import Server, wait_until


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def shared(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("shared")
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with open_database(Settings(home=home, database_url=url)) as database:
        keys = [create_key(database, "", "score")[1] for _ in range(3)]
    with Server(home, database_url=url, require_keys=True, max_body_mb=8) as server:
        server.keys = keys
        assert ask(server, keys[0], {"listings": listings(), "budget": 100}).is_success
        yield server


def ask(server, key, body):
    return server.http.post("/v1/portfolio", json=body, headers={"x-api-key": key})


def begin(server, key, body, length=None):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"POST /v1/portfolio HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {key}\r\n"
    connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
    return connection


def large_portfolio():
    many = [listing | {"id": number + 1} for number, listing in enumerate(listings() * 45)]
    return {"listings": many, "budget": 50_000, "paths": 50_000, "frontier": True}


def test_a_small_portfolio_passes_a_large_one_and_abandoned_ones_are_not_stored(shared):
    key, body = shared.keys[1], json.dumps(large_portfolio()).encode()
    with begin(shared, key, body) as running, begin(shared, key, body):
        small = ask(shared, key, {"listings": listings(), "budget": 100}).json()
        assert not select.select([running], [], [], 0)[0]
    wait_until(lambda: shared.log().count('"route":"/v1/portfolio","status":400') == 2)
    after = ask(shared, key, large_portfolio() | {"paths": 100, "budget": 100, "frontier": False}).json()
    stored = shared.http.get("/v1/records", headers={"x-api-key": key}).json()["records"]
    assert [record["id"] for record in stored] == [after["id"], small["id"]]


def test_one_keys_stalled_uploads_leave_room_for_another(shared):
    greedy, other, size = shared.keys[2], shared.keys[0], 8 * 2**20
    with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        stalled = list(
            map(
                stack.enter_context,
                pool.map(lambda _: begin(shared, greedy, b" " * (size - 1), size), range(4)),
            )
        )
        assert select.select(stalled, [], [], 60)[0][0].recv(100).startswith(b"HTTP/1.1 503")
        assert ask(
            shared, other, large_portfolio() | {"paths": 100, "budget": 100, "frontier": False}
        ).is_success


def test_keys_take_turns_and_none_fills_the_queue():
    order, release = [], threading.Event()

    async def run():
        executor = Executor(max_jobs=8)

        def submit(key):
            return asyncio.create_task(
                executor.run(lambda: release.wait() and order.append(key), key, large=True)
            )

        jobs = [submit(key) for key in "aaaaab"]
        await asyncio.sleep(0)
        release.set()
        return await asyncio.gather(*jobs, return_exceptions=True)

    assert [type(outcome) for outcome in asyncio.run(run())].count(UnavailableError) == 1
    assert "".join(order) == "abaaa"
