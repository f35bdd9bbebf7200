"""The example bot, between a made-up Prosper and a real Notepick server."""

import json
import os
import runpy
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from notepick import Client
from notepick.errors import UnavailableError
from tests.client.prosper import CREDENTIALS, Prosper
from tests.deployed import ROOT
from tests.servers import wait_until

BOT = ROOT / "examples/bot.py"
STRATEGY = {"objective": "max_return", "max_per_loan": 50, "risk_free_rate": 0, "extrapolate": True}
ORDER = "POST /v1/orders/"


@pytest.fixture
def prosper():
    with Prosper(cash=200) as platform:
        yield platform


@pytest.fixture
def clock():
    """The bot's clock, which a test may move on, and whose sleeps take no time."""
    clock = SimpleNamespace(ahead=0, waits=[], time=lambda: time.time() + clock.ahead)
    clock.sleep = clock.waits.append
    return clock


@pytest.fixture
def poll(prosper, default_server, clock, tmp_path):
    """Polls once in this process, reading the journal from disk as after a restart."""
    bot = runpy.run_path(str(BOT))
    bot["poll"].__globals__["time"] = clock
    with httpx.Client(base_url=prosper.url, trust_env=False) as http, Client(default_server.url) as notepick:
        api = bot["Prosper"](http, **CREDENTIALS)

        def once(**strategy):
            with closing(bot["Journal"](tmp_path / "journal.db")) as journal:
                bot["poll"](api, notepick, journal, STRATEGY | strategy, place_orders=True)

        yield once


@pytest.fixture
def launch(prosper, default_server, tmp_path):
    """Starts the script itself."""
    (tmp_path / "mine.toml").write_text("\n".join(f"{k} = {json.dumps(v)}" for k, v in STRATEGY.items()))
    command = [sys.executable, BOT, "mine.toml", "--prosper", prosper.url, "--journal", "journal.db"]
    env = os.environ | {"NOTEPICK_URL": default_server.url, "NOTEPICK_KEY": "", "no_proxy": "*"}
    env |= {f"PROSPER_{name.upper()}": value for name, value in CREDENTIALS.items()}
    started = []

    def start(*arguments, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([*command, *arguments], env=env | variables, cwd=tmp_path, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def bid_total(prosper):
    ids = [bid["listing_id"] for bid in prosper.bids()]
    assert len(ids) == len(set(ids)), "a listing got two bids"
    return sum(bid["bid_amount"] for bid in prosper.bids())


def test_by_default_it_prints_each_order_once_and_sends_none(launch, prosper, tmp_path):
    bot = launch("--interval", "0")
    wait_until(lambda: prosper.requests.count("GET /v1/orders/") > 3 or bot.poll())
    bot.kill()
    out, err = bot.communicate()
    assert sum(bid["bid_amount"] for bid in json.loads(out)["bid_requests"]) == 200, err
    assert ORDER not in prosper.requests
    assert not (tmp_path / "journal.db").exists()


def test_it_chooses_from_every_page_what_the_client_would(poll, prosper, default_server):
    with Client(default_server.url) as client:
        [wanted] = client.portfolio(list(prosper.listings.values()), 200, **STRATEGY).orders
    poll()
    assert [bid | {"bid_status": "PENDING"} for bid in wanted["bid_requests"]] == prosper.bids()


def test_cash_is_spent_once_whatever_stage_the_bids_have_reached(poll, prosper):
    for stage in (prosper.process, prosper.close_listings, prosper.originate):
        for _ in range(2):
            poll()
        stage()
    assert bid_total(prosper) == 200
    prosper.cash += 100
    poll()
    assert bid_total(prosper) == 300


def test_a_partial_fill_and_a_failed_bid_return_their_cash_to_other_loans(poll, prosper):
    poll()
    first, second, *_ = prosper.bids()
    prosper.process(lambda bid: 25 if bid is first else 0 if bid is second else bid["bid_amount"])
    poll()
    prosper.process()
    assert (bid_total(prosper), prosper.cash) == (275, 0)


def test_limits_hold_over_deposits_while_filled_listings_are_not_yet_notes(poll, prosper):
    for step, deposited in enumerate((200, 300, 400, 500, 600)):
        poll(limits={"grade": 0.3})
        prosper.process()
        prosper.originate() if step == 1 else prosper.close_listings()
        by_rating = Counter()
        for bid in prosper.bids():
            by_rating[prosper.listings[bid["listing_id"]]["prosper_rating"]] += bid["bid_amount"]
        assert max(by_rating.values()) <= 0.3 * deposited
        prosper.cash += 100
    assert bid_total(prosper) >= 400


def test_a_strategys_budget_is_the_most_that_is_ever_bid(poll, prosper):
    for stage in (prosper.process, prosper.originate, prosper.process):
        poll(budget=100)
        stage()
    assert (bid_total(prosper), prosper.cash) == (100, 100)


def test_no_order_is_made_from_notes_with_a_page_missing(poll, prosper):
    prosper.faults["GET /v1/notes/"] = [lambda _: (200, {"result": [], "total_count": 3})]
    with pytest.raises(UnavailableError, match="notes"):
        poll()
    assert not prosper.orders


def test_an_expired_token_is_refreshed_and_an_expired_refresh_token_replaced(poll, prosper):
    prosper.faults[ORDER] = [lambda _: (400, {"error": "expired_token"})]
    poll()
    prosper.access_tokens.clear()
    prosper.refresh_tokens.clear()
    poll()
    assert prosper.grants == ["password", "refresh_token", "refresh_token", "password"]
    assert bid_total(prosper) == 200


def test_a_rate_limit_is_waited_out(poll, prosper, clock):
    prosper.faults["GET /v1/notes/"] = [lambda _: (429, {})] * 3
    prosper.faults[ORDER] = [lambda _: (429, {}, ("Retry-After", "9"))]
    poll()
    assert (clock.waits, bid_total(prosper)) == ([1, 2, 4, 9], 200)


def test_an_order_that_never_arrived_holds_its_cash_for_an_hour(poll, prosper, clock):
    prosper.faults[ORDER] = [lambda _: None]
    with pytest.raises(httpx.TransportError):
        poll()
    poll()
    assert not prosper.orders
    clock.ahead = 3601
    poll()
    assert bid_total(prosper) == 200


def test_a_bot_killed_in_the_middle_of_an_order_does_not_repeat_it(launch, prosper):
    def accept_and_kill(answer):
        prosper.hidden.add(answer()[1]["order_id"])  # Prosper has it, and does not list it yet
        first.kill()

    prosper.faults[ORDER] = [accept_and_kill]
    first = launch("--place-orders")
    assert first.wait(60) < 0
    prosper.cash += 50
    second = launch("--place-orders", "--once")
    assert second.wait(60) == 0, second.stderr.read()
    assert bid_total(prosper) == 250


def test_the_loop_outlasts_an_outage_and_a_second_bot_is_refused(launch, prosper):
    prosper.faults["GET /v1/accounts/prosper/"] = [lambda _: (503, {}), lambda _: None]
    first = launch("--place-orders", "--interval", "0.2")
    wait_until(lambda: prosper.orders or first.poll())
    assert "another bot" in launch("--place-orders", "--once").communicate()[1]
    assert (first.poll(), bid_total(prosper)) == (None, 200)


def test_a_wrong_password_is_tried_once_and_never_printed(launch, prosper):
    bot = launch(PROSPER_PASSWORD="not-it")
    (line,) = bot.communicate()[1].splitlines()
    assert (bot.returncode, prosper.grants) == (1, ["password"])
    assert "PROSPER_" in line
    assert "not-it" not in line
