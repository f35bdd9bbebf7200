"""A made-up Prosper on loopback, with the routes and fields of its documented investor API."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests import madeup

CREDENTIALS = {"client_id": "app", "client_secret": "app-secret", "username": "me", "password": "my-password"}
PAGE_SIZE = 7


class Prosper:
    """Orders wait until `process`, and become notes at `originate`.

    `faults` maps "METHOD /path" to functions that answer the next such requests, given the true answer.
    """

    def __init__(self, cash, listings=40):
        self.cash, self.orders, self.notes, self.hidden = cash, [], [], set()
        self.listings = {row["listing_number"]: row for row in self.release(listings)}
        self.access_tokens, self.refresh_tokens, self.grants = set(), set(), []
        self.faults, self.requests = {}, []

    @staticmethod
    def release(count):
        return madeup.listings(count, platform="prosper", month="2024-03")["result"]

    def bids(self):
        return [bid for order in self.orders for bid in order["bid_requests"]]

    def process(self, fill=lambda bid: bid["bid_amount"]):
        for bid in self.bids():
            if "bid_result" not in bid:
                placed = min(fill(bid), self.cash)
                self.cash -= placed
                result = "BID_SUCCEEDED" if placed == bid["bid_amount"] else "PARTIAL_BID_SUCCEEDED"
                bid |= {
                    "bid_amount_placed": placed,
                    "bid_result": result if placed else "AMOUNT_BID_TOO_HIGH",
                }
                bid["bid_status"] = "PENDING" if placed else "EXPIRED"

    def close_listings(self):
        """The listings that have a bid fill, and leave the feed."""
        for bid in self.bids():
            self.listings[bid["listing_id"]]["biddable"] = False

    def originate(self):
        self.close_listings()
        for bid in self.bids():
            if bid["bid_status"] == "PENDING" and (placed := bid.get("bid_amount_placed")):
                bid["bid_status"], listing = "INVESTED", self.listings[bid["listing_id"]]
                note = {name: listing[name] for name in ("listing_number", "prosper_rating", "borrower_rate")}
                note |= {"loan_note_id": f"{bid['listing_id']}-1", "term": listing["listing_term"]}
                note |= {"note_ownership_amount": placed, "principal_balance_pro_rata_share": placed}
                self.notes.append(note | {"amount_borrowed": listing["listing_amount"], "note_status": 1})

    def answer(self, route, query, headers, body):
        if route == "POST /v1/security/oauth/token":
            return self._token(dict(parse_qsl(body.decode())))
        if headers.get("Authorization", "").removeprefix("bearer ") not in self.access_tokens:
            return 401, {"error": "invalid_token"}
        if route == "GET /v1/accounts/prosper/":
            return 200, {"available_cash_balance": self.cash}
        if route == "POST /v1/orders/":
            return self._order(json.loads(body)["bid_requests"])
        rows = {
            "GET /listingsvc/v2/listings/": [row for row in self.listings.values() if row["biddable"]],
            "GET /v1/notes/": self.notes,
            "GET /v1/orders/": [order for order in self.orders if order["order_id"] not in self.hidden],
        }[route]
        page = rows[int(query.get("offset", 0)) :][: min(int(query.get("limit", 25)), PAGE_SIZE)]
        return 200, {"result": page, "result_count": len(page), "total_count": len(rows)}

    def _token(self, form):
        self.grants.append(form["grant_type"])
        if not (CREDENTIALS.items() <= form.items() or form.get("refresh_token") in self.refresh_tokens):
            return 400, {"error": "invalid_grant"}
        access, refresh = f"access{len(self.grants)}", f"refresh{len(self.grants)}"
        self.access_tokens.add(access)
        self.refresh_tokens.add(refresh)
        return 200, {"access_token": access, "refresh_token": refresh, "expires_in": 3599}

    def _order(self, bids):
        if not 0 < len(bids) == len({bid["listing_id"] for bid in bids}) <= 100:
            return 400, {"message": "An order has up to 100 bids, each on its own listing."}
        order = {"order_id": f"order{len(self.orders)}", "order_status": "IN_PROGRESS", "source": "API"}
        order["order_date"] = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S %z}"
        order["bid_requests"] = [bid | {"bid_status": "PENDING"} for bid in bids]
        self.orders.append(order)
        return 200, order

    def __enter__(self):
        platform = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                route = f"{self.command} {url.path}"
                platform.requests.append(route)
                fault = (platform.faults.get(route) or [lambda answer: answer()]).pop(0)
                response = fault(
                    lambda: platform.answer(route, dict(parse_qsl(url.query)), self.headers, body)
                )
                if response is None:  # the connection drops
                    return
                status, content, *headers = response
                self.send_response(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(content).encode())

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
