import asyncio
import gzip
import json
import re
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.deployed import active_version, listings, other_version, problem
from tests.operations.load import answered, traffic
from tests.servers import Server, wait_until


def metric(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())


def slow_portfolio():
    many = [listing | {"id": number + 1} for number, listing in enumerate((listings() * 2000)[:2000])]
    return json.dumps({"listings": many, "budget": 25_000, "paths": 50_000})


def connect(server, length):
    """A request whose body is still to be sent."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length)
    return connection


@pytest.mark.parametrize("promotions", [3, pytest.param(100, marks=pytest.mark.long)])
def test_promotions_reach_both_replicas_with_no_failed_or_mixed_answer(tmp_path, postgres, promotions):
    url = postgres.new_database()
    one, two = (Server(tmp_path / name, database_url=url) for name in "ab")
    with closing(one.launch()), closing(two.launch()):
        names = [active_version(one.wait().http)]
        names += [
            two.wait().http.post("/v1/models", content=other_version(n)[1]).json()["version"] for n in (1, 2)
        ]
        expected = {
            v: two.http.post(f"/v1/score?version={v}", json=listings(3)).json()["results"] for v in names
        }
        assert len({results[0]["default_probability"] for results in expected.values()}) == 3
        with traffic(one, two) as outcomes:
            for turn in range(1, promotions + 1):
                version, (asked, other) = names[turn % 3], (one, two)[:: 1 if turn % 2 else -1]
                assert asked.http.post(f"/v1/models/{version}/promote").is_success
                assert metric(asked.http, "notepick_active_version", version=version)
                wait_until(
                    lambda h=other.http, v=version: metric(h, "notepick_active_version", version=v), 20
                )
    responses = answered(outcomes)
    print(f"{len(responses)} answers during {promotions} promotions")
    assert len(responses) == len(outcomes)
    assert {response["model"]["version"] for response in responses} == set(names)
    assert all(response["results"] == expected[response["model"]["version"]] for response in responses)


def test_metrics_add_up_across_workers_and_every_worker_follows_a_promotion(tmp_path):
    version, archive = other_version()
    with Server(tmp_path, workers=2) as server, server.client(headers={"connection": "close"}) as http:
        wait_until(lambda: server.log().count("startup complete") == 2, 300)
        with ThreadPoolExecutor(8) as pool:
            responses = list(pool.map(lambda _: http.post("/v1/score", json=listings()).json(), range(80)))
        recommended = sum(result["recommend"] for response in responses for result in response["results"])
        for _ in range(10):
            assert metric(http, "notepick_rows_total", model="blend") == 80 * len(listings())
            assert metric(http, "notepick_recommendations_total") == recommended
            assert metric(http, "notepick_request_seconds_count", route="/v1/score", status="200") == 80
        http.post("/v1/models", content=archive)
        http.post(f"/v1/models/{version}/promote")
        wait_until(
            lambda: (
                server.log().count(f'"event":"serving","platform":"lendingclub","version":"{version}"') == 2
            )
        )


def test_under_overload_callers_are_told_to_wait_and_health_checks_and_scores_still_answer(tmp_path):
    with Server(tmp_path, max_queue=1) as server, ThreadPoolExecutor(3) as pool:
        body = slow_portfolio()
        calls = [pool.submit(server.http.post, "/v1/portfolio", content=body) for _ in range(3)]
        refusal = wait_until(lambda: [call.result() for call in calls if call.done()])[0]
        assert "busy" in problem(refusal, 503)
        assert refusal.headers["retry-after"]
        assert server.http.get("/readyz").is_success
        assert server.http.post("/v1/score", json=listings()).is_success
        assert not all(call.done() for call in calls)
        assert any(call.result().is_success for call in calls)


def test_bodies_are_limited_alone_and_together_and_their_room_is_given_back(tmp_path):
    with Server(tmp_path, max_body_mb=1) as server:
        with connect(server, 10**12) as declared:
            assert declared.recv(100).startswith(b"HTTP/1.1 413")
        assert "1 MB" in problem(server.http.post("/v1/score", content=iter([b" " * 2**19] * 3)), 413)
        assert "unpacks" in problem(server.http.post("/v1/score", content=gzip.compress(b" " * 2**29)), 413)
        with ExitStack() as stack:
            stalled = [stack.enter_context(connect(server, 2**20)) for _ in range(5)]
            for connection in stalled:
                connection.sendall(b" " * (2**20 - 1))
            refused, *_ = select.select(stalled, [], [], 60)[0]
            assert refused.recv(100).startswith(b"HTTP/1.1 503")
        wait_until(lambda: server.http.post("/v1/score", json=listings()).is_success)


def test_sigterm_lets_a_running_request_finish(tmp_path):
    body = json.dumps(listings(1)).encode()
    with Server(tmp_path) as server, connect(server, len(body)) as running:
        running.sendall(body[:10])
        server.http.get("/healthz")  # by now the server has begun the first request
        server.process.terminate()
        wait_until(lambda: "Shutting down" in server.log())
        time.sleep(0.5)
        running.sendall(body[10:])
        assert running.recv(100).startswith(b"HTTP/1.1 200")
        server.process.wait(60)
        assert '"route":"/v1/score","status":200' in server.log()


@pytest.mark.long
def test_memory_stays_flat_over_200_000_requests(tmp_path):
    release = listings()

    async def caller(port, numbers):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in numbers:
            # Ever new ids, text, fields and queries: nothing that is cached by them may grow for ever.
            listing = release[number % len(release)] | {"id": number, "desc": f"word{number}"}
            body = json.dumps(listing | ({f"extra{number}": 1} if number % 50 == 0 else {})).encode()
            query = f"?beta={1 + number / 1e6}" if number % 10 == 0 else ""
            start = f"POST /v1/score{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
            writer.write(start.encode() + b"\r\n\r\n" + body)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        writer.close()
        await writer.wait_closed()

    async def send(port, first):
        async with asyncio.timeout(600):
            await asyncio.gather(*(caller(port, range(first + n, first + 20_000, 16)) for n in range(16)))

    with Server(tmp_path) as server:
        resident_mb = []
        for first in range(1, 200_000, 20_000):
            asyncio.run(send(server.port, first))
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            resident_mb.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024)
        assert metric(server.http, "notepick_rows_total") == 200_000
    print("resident MB after each 20,000:", [round(size, 1) for size in resident_mb])
    assert max(resident_mb[2:]) - resident_mb[1] < 5
