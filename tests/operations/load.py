"""Callers that keep servers busy while a test does something to them."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from tests.deployed import listings

MOST_SECONDS = 900


@contextmanager
def traffic(*servers, callers=4):
    """Yields a growing list of (server, response or transport error), for requests of three listings."""
    outcomes, stop, body = [], threading.Event(), json.dumps(listings(3))

    def call(server):
        deadline = time.monotonic() + MOST_SECONDS
        with server.client() as http:
            while not stop.is_set() and time.monotonic() < deadline:
                try:
                    outcomes.append((server, http.post("/v1/score", content=body)))
                except httpx.TransportError as error:
                    outcomes.append((server, error))
                    time.sleep(0.05)

    with ThreadPoolExecutor(callers) as pool:
        calls = [pool.submit(call, servers[number % len(servers)]) for number in range(callers)]
        try:
            yield outcomes
        finally:
            stop.set()
        for finished in calls:
            finished.result()


def answered(outcomes):
    return [
        response.json()
        for _, response in outcomes
        if isinstance(response, httpx.Response) and response.is_success
    ]
