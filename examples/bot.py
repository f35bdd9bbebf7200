"""Poll Prosper, and invest the account's cash by a strategy file.

Each order is printed as a line of JSON. Nothing is sent to Prosper without --place-orders.

PROSPER_CLIENT_ID, PROSPER_CLIENT_SECRET, PROSPER_USERNAME and PROSPER_PASSWORD sign in to Prosper, and go
nowhere else. NOTEPICK_URL and NOTEPICK_KEY name the Notepick server. This bot follows Prosper's documented
API, and has been tested only against a made-up platform.
"""

import argparse
import json
import logging
import os
import sqlite3
import sys
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import httpx

from notepick import Client, load_strategy
from notepick.errors import NotepickError, UnavailableError

SMALLEST_BID = 25
PAGE_SIZE = 500
TRIES = 6
PENDING_SECONDS = 45 * 86_400  # a listing is open for up to 14 days, and its notes come within 30 more
UNCONFIRMED_SECONDS = 3600  # an order that Prosper has not listed by then never reached it

log = logging.getLogger("bot")


class SignInError(Exception):
    """Prosper refused the credentials. Trying again could lock the account."""


class Prosper:
    """Prosper's investor API: https://developers.prosper.com/docs/investor/."""

    def __init__(self, http, client_id, client_secret, username, password):
        self.http, self.token = http, None
        self.application = {"client_id": client_id, "client_secret": client_secret}
        self.login = {"grant_type": "password", "username": username, "password": password}

    def cash(self):
        return self.call("GET", "/v1/accounts/prosper/")["available_cash_balance"]

    def listings(self):
        query = {"biddable": "true", "include_credit_bureau_values": "transunion"}
        # Listings fill while the pages are read. One that is missed is seen by the next poll.
        return self.rows("/listingsvc/v2/listings/", "listing_number", query)[0]

    def notes(self):
        return self.every_row("/v1/notes/", "loan_note_id")

    def orders(self):
        return self.every_row("/v1/orders/", "order_id")

    def place(self, body):
        return self.call("POST", "/v1/orders/", json=body)

    def every_row(self, path, key):
        rows, total = self.rows(path, key, {})
        if len(rows) < total:
            raise UnavailableError(f"Prosper's {path} changed while it was read.")
        return rows

    def rows(self, path, key, query):
        """Read every page. Returns the distinct rows, and how many Prosper says that there are."""
        rows, offset = {}, 0
        while True:
            page = self.call("GET", path, params={**query, "offset": offset, "limit": PAGE_SIZE})
            result = page.get("result") or []
            rows |= {row[key]: row for row in result}
            offset += len(result)  # a page may be shorter than was asked
            if not result or offset >= page["total_count"]:
                return list(rows.values()), page["total_count"]

    def call(self, method, path, **request):
        """Send a request. It is repeated only after a refusal, so an order is never sent twice."""
        if self.token is None:
            self.sign_in()
        response = self.send(method, path, headers=self.bearer(), **request)
        if response.status_code == 401 or (response.status_code == 400 and "_token" in response.text):
            self.sign_in()
            response = self.send(method, path, headers=self.bearer(), **request)
        return response.raise_for_status().json()

    def bearer(self):
        return {"Authorization": f"bearer {self.token['access_token']}"}

    def sign_in(self):
        """Get an access token, which lasts an hour: by the refresh token, which lasts ten, or by password."""
        refresh = self.token and {"grant_type": "refresh_token", "refresh_token": self.token["refresh_token"]}
        for grant in filter(None, (refresh, self.login)):
            response = self.send("POST", "/v1/security/oauth/token", data=self.application | grant)
            if response.status_code not in (400, 401, 403):
                self.token = response.raise_for_status().json()
                return
        raise SignInError("Prosper refused to sign in. Check the four PROSPER_ variables.")

    def send(self, method, path, **request):
        """Send a request, and wait out a rate limit."""
        for attempt in range(TRIES):
            response = self.http.request(method, path, **request)
            if response.status_code != 429:
                break
            told = response.headers.get("Retry-After", "")
            time.sleep(int(told) if told.isdecimal() else 2**attempt)
        return response


class Journal:
    """Every bid with its listing, written to disk before the order is sent."""

    def __init__(self, path):
        self.database = sqlite3.connect(path, timeout=0)
        # The lock is held until the bot ends, so that a second bot cannot spend the same cash.
        self.database.executescript("""
            PRAGMA locking_mode = EXCLUSIVE;
            BEGIN EXCLUSIVE;
            CREATE TABLE IF NOT EXISTS bids (id INTEGER PRIMARY KEY, amount REAL, sent_at REAL, listing TEXT);
            COMMIT;
        """)

    def add(self, body, listings):
        with self.database:
            for bid in body["bid_requests"]:
                row = (
                    bid["listing_id"],
                    bid["bid_amount"],
                    time.time(),
                    json.dumps(listings[bid["listing_id"]]),
                )
                self.database.execute("INSERT OR REPLACE INTO bids VALUES (?, ?, ?, ?)", row)

    def amounts(self, since=0):
        return dict(self.database.execute("SELECT id, amount FROM bids WHERE sent_at > ?", [since]))

    def listings(self, ids):
        query = "SELECT id, listing FROM bids WHERE id IN (SELECT value FROM json_each(?))"
        return {id: json.loads(text) for id, text in self.database.execute(query, [json.dumps(list(ids))])}

    def close(self):
        self.database.close()


def committed(bid):
    """Return the dollars that a bid holds: what was placed, or all of it while that is undecided."""
    if bid["bid_status"] == "EXPIRED":
        return 0
    if undecided(bid) or bid.get("bid_result", "BID_SUCCEEDED").endswith("BID_SUCCEEDED"):
        return bid.get("bid_amount_placed") or bid["bid_amount"]
    return 0


def undecided(bid):
    return bid["bid_status"] == "PENDING" and bid.get("bid_result", "NONE") == "NONE"


def is_recent(order):
    placed = datetime.strptime(order["order_date"], "%Y-%m-%d %H:%M:%S %z")
    return placed.timestamp() > time.time() - PENDING_SECONDS


def poll(prosper, notepick, journal, strategy, place_orders):
    """Invest what cash there is, once."""
    if prosper.cash() < SMALLEST_BID:
        return
    # In this order, a bid that moves on between two reads is counted twice, and never missed.
    orders, notes, cash = prosper.orders(), prosper.notes(), prosper.cash()
    bids = [bid for order in orders for bid in order["bid_requests"]]
    confirmed = {bid["listing_id"]: committed(bid) for bid in bids}
    recent = journal.amounts(since=time.time() - UNCONFIRMED_SECONDS)
    unconfirmed = {id: amount for id, amount in recent.items() if id not in confirmed}

    budget = cash - sum(unconfirmed.values()) - sum(bid["bid_amount"] for bid in bids if undecided(bid))
    if "budget" in strategy:
        spent = sum(unconfirmed.values()) + sum(confirmed.get(id, 0) for id in journal.amounts())
        budget = min(budget, strategy["budget"] - spent)
    if budget < SMALLEST_BID:
        return

    owned = {note["listing_number"] for note in notes}
    pending = unconfirmed.copy()
    for bid in (bid for order in filter(is_recent, orders) for bid in order["bid_requests"]):
        if committed(bid) and bid["listing_id"] not in owned:
            pending[bid["listing_id"]] = pending.get(bid["listing_id"], 0) + committed(bid)
    # A filled listing leaves the feed, but its grade and state still count toward the limits.
    listings = journal.listings(pending) | {row["listing_number"]: row for row in prosper.listings()}
    # A bid that failed would fail again.
    listings = {id: row for id, row in listings.items() if id in pending or id not in confirmed}
    if listings.keys() <= pending.keys():
        return

    body = {"bid_requests": [{"listing_id": id, "bid_amount": amount} for id, amount in pending.items()]}
    options = strategy | {"platform": "prosper", "budget": round(budget, 2), "pending": [body]}
    portfolio = notepick.portfolio(list(listings.values()), holdings=notes, **options)
    for remark in filter(None, [*portfolio.warnings, portfolio.cash_reason]):
        log.info(remark)
    for body in portfolio.orders:
        journal.add(body, listings)
        print(json.dumps(body), flush=True)
        if place_orders:
            log.info("Placed order %s, of portfolio %s.", prosper.place(body)["order_id"], portfolio.id)


def run(arguments):
    strategy = load_strategy(arguments.strategy)
    names = [f"PROSPER_{name}" for name in ("CLIENT_ID", "CLIENT_SECRET", "USERNAME", "PASSWORD")]
    if missing := [name for name in names if not os.environ.get(name)]:
        raise SignInError(f"Set {', '.join(missing)} in the environment.")
    with (
        closing(Journal(arguments.journal.expanduser() if arguments.place_orders else ":memory:")) as journal,
        httpx.Client(base_url=arguments.prosper, headers={"Accept": "application/json"}, timeout=60) as http,
        Client(
            os.environ.get("NOTEPICK_URL", "http://127.0.0.1:8000"), os.getenv("NOTEPICK_KEY")
        ) as notepick,
    ):
        prosper = Prosper(http, *(os.environ[name] for name in names))
        while True:
            try:
                poll(prosper, notepick, journal, strategy, arguments.place_orders)
            except (httpx.HTTPError, json.JSONDecodeError, UnavailableError) as error:
                if arguments.once:
                    sys.exit(f"The poll failed: {error}")
                log.warning("The poll failed, and the next one will try again: %s", error)
            if arguments.once:
                return
            time.sleep(arguments.interval)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("strategy", type=Path, help="a TOML file of portfolio options")
    parser.add_argument("--place-orders", action="store_true", help="send the orders, with real money")
    parser.add_argument("--once", action="store_true", help="poll once, and stop")
    parser.add_argument("--interval", type=float, default=60, help="seconds between polls (%(default)s)")
    parser.add_argument("--journal", type=Path, default="~/.notepick-bot.db", help="its bids (%(default)s)")
    parser.add_argument("--prosper", default="https://api.prosper.com", help="the API (%(default)s)")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    try:
        run(arguments)
    except sqlite3.OperationalError as error:
        sys.exit(f"The journal {arguments.journal} cannot be used ({error}). Is another bot running?")
    except (NotepickError, SignInError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
