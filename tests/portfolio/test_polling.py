"""Orders across polls: pending bids, a platform's rules, and what is already held."""

from collections import Counter

import numpy as np
import pytest

from notepick.errors import InputError
from notepick.platforms import PLATFORMS
from notepick.portfolio.holdings import read_bids
from tests import madeup

ANY_TERM = {"extrapolate": True, "risk_free_rate": 0}


def prosper_listings(count, seed=0):
    """Made-up listings, with ids that no other seed's have."""
    rows = madeup.listings(count, seed, "prosper")["result"]
    return [row | {"listing_number": row["listing_number"] + 1_000_000 * seed} for row in rows]


def note_in(listing, amount):
    return {
        "loan_note_id": f"{listing['listing_number']}-1", "listing_number": listing["listing_number"],
        "note_ownership_amount": amount, "principal_balance_pro_rata_share": amount, "note_status": 1,
        "prosper_rating": listing["prosper_rating"], "term": listing["listing_term"], "age_in_months": 0,
        "borrower_rate": listing["borrower_rate"], "amount_borrowed": listing["listing_amount"],
        "origination_date": "2013-06-20",
    }  # fmt: skip


def page(rows):
    return {"result": rows, "result_count": len(rows), "total_count": len(rows)}


def bids_of(response):
    return {bid["listing_id"]: bid["bid_amount"] for body in response.orders for bid in body["bid_requests"]}


class Marketplace:
    """Listings arrive, fill and expire. Bids fail or fill in part, and become notes only some polls later."""

    def __init__(self, seed):
        self.random, self.cash = np.random.default_rng(seed), 0.0
        self.coming, self.listings = prosper_listings(150, 1 + seed), {}
        self.shown, self.orders, self.notes, self.placed = set(), [], {}, Counter()
        self.marks_bids = seed % 2 == 0  # or else it never sets `invested`

    def advance(self):
        random = self.random
        self.cash += random.choice([0, 130, 600, 2500])
        for listing in (self.coming.pop() for _ in range(random.integers(4, 16))):
            whole = {"investment_typeid": 2} if random.random() < 0.1 else {}
            self.listings[listing["listing_number"]] = listing | whole
            self.shown.add(listing["listing_number"])
        for id, listing in self.listings.items():
            if listing["biddable"]:
                listing["amount_remaining"] *= random.choice([1, 1, 0.5, 0.01])
                listing["biddable"] = bool(random.random() < 0.75)
            elif id in self.shown and random.random() < 0.7:
                self.shown.remove(id)
            elif id not in self.notes and self.placed[id] and (fate := random.random()) < 0.5:
                self._close(id, issued=fate < 0.35)

    def _close(self, id, issued):
        if issued:
            self.notes[id] = note_in(self.listings[id], self.placed[id])
        else:
            self.cash += self.placed.pop(id)
        for bid in (bid for order in self.orders for bid in order["bid_requests"]):
            if bid["listing_id"] == id and bid["bid_status"] == "PENDING":
                bid["bid_status"] = "INVESTED" if issued else "EXPIRED"

    def submit(self, body):
        bids = []
        for bid in body["bid_requests"]:
            id, share = bid["listing_id"], self.random.choice([1, 1, 0.6, 0])
            placed = float(share * bid["bid_amount"])
            self.placed[id] += placed
            self.cash -= placed
            self.listings[id]["invested"] = bool(placed and self.marks_bids)
            result = {1: "BID_SUCCEEDED", 0.6: "PARTIAL_BID_SUCCEEDED", 0: "BID_FAILED"}[share]
            status = "PENDING" if placed else "EXPIRED"
            bids.append(bid | {"bid_status": status, "bid_result": result, "bid_amount_placed": placed})
        self.orders.append({"order_id": f"order-{len(self.orders)}", "bid_requests": bids})


@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_of_polls_passes_a_cap_breaks_a_limit_or_orders_what_is_closed(order, seed):
    market, ordered = Marketplace(seed), 0
    limits = {"prosper_rating": 0.4, "borrower_state": 0.25, "listing_term": {"60": 0.15}}
    cap, objective = [25, 100, 700][seed % 3], ["max_sharpe", "max_return"][seed // 6]
    for _ in range(9):
        market.advance()
        notes = list(market.notes.values())
        response = order(
            page([market.listings[id] for id in sorted(market.shown)]),
            [page(notes[:4]), page(notes[2:])],  # pages that overlap
            pending=market.orders,
            budget=round(market.cash, 2),
            max_per_loan=cap,
            limits=limits,
            objective=objective,
            **ANY_TERM,
        )
        bids, whole = bids_of(response), market.cash + market.placed.total()
        after = market.placed + Counter(bids)
        assert sum(bids.values()) <= market.cash + 0.005
        assert response.account.outstanding + response.account.pending == pytest.approx(market.placed.total())
        for id, amount in bids.items():
            listing = market.listings[id]
            assert listing["biddable"]
            assert listing.get("investment_typeid") != 2
            assert amount <= listing["amount_remaining"]
            assert after[id] <= min(cap, listing["listing_amount"] / 10)
            for field, limit in limits.items():
                share = limit.get(str(listing[field]), 1) if isinstance(limit, dict) else limit
                alike = sum(
                    money for other, money in after.items() if market.listings[other][field] == listing[field]
                )
                assert alike <= share * whole + 0.01
        for body in response.orders:
            market.submit(body)
        ordered += len(bids)
    assert ordered > 10


def test_polling_with_the_bodies_that_were_given_never_repeats_a_loan(order):
    listings, pending, totals = page(prosper_listings(120)), [], Counter()
    for _ in range(5):
        response = order(listings, pending=pending, budget=150, max_per_loan=25, **ANY_TERM)
        pending += response.orders
        totals.update(bids_of(response))
    assert list(totals.values()) == [25] * 30
    assert Counter(item.code for item in response.skipped)["already_bid"] == 24


def test_a_bid_is_a_tenth_of_a_prosper_loan_unless_the_caller_says_otherwise(order):
    listing = prosper_listings(1)[0] | {"listing_amount": 2000, "amount_remaining": 2000, "amount_funded": 0}
    usual, told = (
        order(page([listing]), budget=20_000, **ANY_TERM, **more) for more in ({}, {"max_loan_share": 0.05})
    )
    assert (usual.invested, usual.options.max_loan_share, told.invested) == (200, 0.1, 100)


def test_a_bid_on_an_unknown_listing_counts_against_every_value_of_a_limit(order):
    pending = {"bid_requests": [{"listing_id": 1, "bid_amount": 200}]}
    response = order(
        page(prosper_listings(80)), pending=pending, budget=800, limits={"term": 0.3}, **ANY_TERM
    )
    assert [use.amount for use in response.limits] == [100] * 4
    assert {"bids_unplaced", "holdings_not_forecast"} <= set(response.warning_codes)


def prosper_order(id, **bid):
    return {"order_id": id, "bid_requests": [{"listing_id": 7, "bid_amount": 50, **bid}]}


BODY = {"bid_requests": [{"listing_id": 7, "bid_amount": 50}]}
WAITING = prosper_order("a", bid_status="PENDING", bid_amount_placed=0)
PARTIAL = prosper_order(
    "a", bid_status="INVESTED", bid_result="PARTIAL_BID_SUCCEEDED", bid_amount_placed=31.5
)
FAILED = prosper_order("a", bid_status="EXPIRED", bid_result="INSUFFICIENT_FUNDS")
CONFIRMED = {
    "orderInstructId": 5,
    "orderConfirmations": [{"loanId": 7, "requestedAmount": 55, "investedAmount": 50}],
}


@pytest.mark.parametrize(
    ("pending", "committed"),
    [
        (BODY, 50),
        ([BODY, BODY], 100),
        ([[BODY]], 50),
        ([{"id": "007", "amount": 10}], 10),
        ({"aid": 1, "orders": [{"loanId": 7, "requestedAmount": 25}]}, 25),
        ([BODY, WAITING, WAITING], 50),
        ([BODY, WAITING, PARTIAL], 31.5),
        ([{"id": "7.0", "amount": 10}], 10),
        ([BODY, FAILED], None),
        (prosper_order("a", bid_status="PENDING", bid_result="LISTING_NOT_BIDDABLE"), None),
        (prosper_order("a", bid_status="Expired"), None),
        (prosper_order("a", bid_status="Pending", bid_result="None"), 50),
        (prosper_order("a", bid_status="PENDING", bid_result="INVESTMENT_ORDER_ALREADY_PROCESSED"), 50),
        (
            prosper_order("a", bid_status="PENDING", bid_result="AMOUNT_BID_TOO_HIGH", bid_amount_placed=30),
            30,
        ),
        ([FAILED, BODY], 50),
        (page([PARTIAL, prosper_order("b", bid_status="PENDING")]), 81.5),
        (CONFIRMED, 50),
        (
            {
                "orderInstructId": None,
                "orderConfirmations": [{"loanId": 7, "requestedAmount": 25, "investedAmount": 0}],
            },
            None,
        ),
        (page([]), None),
    ],
)
def test_bodies_and_responses_give_what_is_committed(pending, committed):
    assert read_bids(pending, PLATFORMS["prosper"]).get("7") == committed


@pytest.mark.parametrize(
    "pending",
    [
        [7],
        {"error": "invalid_token"},
        {"result": None, "error": "invalid_token"},
        [{"listing_id": 7}],
        [{"listing_id": 8.1e7, "bid_amount": 25}],
        [{"listing_id": 7, "bid_amount": -25}],
        [{"listing_id": 7, "bid_amount": "nan"}],
        page(prosper_listings(1)),
    ],
)
def test_what_is_no_order_is_refused(pending):
    with pytest.raises(InputError, match="pending") as refusal:
        read_bids(pending, PLATFORMS["prosper"])
    assert refusal.value.code == "invalid_pending"


def test_the_order_complements_the_account_and_both_are_reported(order):
    rows = prosper_listings(2500, 30)
    risky = [note_in(row, 25) for row in rows[200:] if row["prosper_rating"] in ("C", "D", "E")][:800]
    sold, repaid = note_in(rows[0], 25) | {"is_sold": True}, note_in(rows[1], 25) | {"note_status": 4}
    options = {"budget": 1000, "max_per_loan": 25, "paths": 2000, "frontier": True, **ANY_TERM}
    alone = order(page(rows[2:200]), **options)
    response = order(page(rows[2:200]), page([*risky, risky[0], sold, repaid]), **options)
    account, before, after = response.account, response.account.before, response.account.after

    assert (account.notes, account.outstanding) == (len(risky), 25 * len(risky))
    assert (account.sold_notes, account.closed_notes, account.repeated_notes) == (1, 1, 1)
    assert bids_of(response) != bids_of(alone)
    assert after.amount == before.amount + 1000 == sum(after.mix.values())
    assert after.expected_profit == pytest.approx(before.expected_profit + response.expected_profit, abs=0.02)
    assert after.simulation.mean == pytest.approx(after.expected_return, abs=0.002)
    assert max(point.sharpe for point in response.frontier) == pytest.approx(after.sharpe, rel=0.002)

    # The order that ignored the account would have served it less well.
    ids = {"listing_number": {"in": list(bids_of(alone))}}
    assert order(page(rows[2:200]), page(risky), filters=ids, **options).account.after.sharpe < after.sharpe


@pytest.mark.parametrize(
    ("budget", "each_note", "cap"),
    [(100, 25, 25), (4000, 25, 100), (2000, 425, 75), (2000, 4000, 200), (100, 4000, 25)],
)
def test_the_default_cap_grows_with_the_account_but_spreads_every_order(order, budget, each_note, cap):
    rows = prosper_listings(90, 31)
    pending = [{"id": rows[0]["listing_number"], "amount": 250}]
    notes = page([note_in(row, each_note) for row in rows[60:]])
    response = order(page(rows), notes, pending=pending, budget=budget, objective="max_return", **ANY_TERM)
    assert response.options.max_per_loan == max(bids_of(response).values()) == cap
    assert bids_of(response).keys().isdisjoint(row["listing_number"] for row in [rows[0], *rows[60:]])


def test_a_listing_marked_as_bid_on_is_skipped_and_counts_as_a_note_toward_the_limits(order):
    rows = [row | {"prosper_rating": "C", "borrower_rate": 0.25} for row in prosper_listings(12, 32)]
    rows[:3] = [row | {"invested": True} for row in rows[:3]]
    pending = [{"id": rows[0]["listing_number"], "amount": 50}]
    response = order(page(rows), pending=pending, budget=200, limits={"grade": 0.5}, **ANY_TERM)
    assert [item.code for item in response.skipped[:3]] == ["already_bid"] * 3
    assert (response.account.pending, response.invested) == (100, 50)  # together half of 300
    assert "bid on 2 listings for" in response.warnings[response.warning_codes.index("bids_estimated")]


def test_a_listing_with_the_platforms_record_is_bought_at_any_term_and_shows_it(order):
    rows = madeup.listings(60, platform="prosper", month="2026-06")["result"]
    response = order(page([row | {"historical_return": 0.05} for row in rows]), budget=1000)
    assert {loan.term_months for loan in response.allocations} == {24, 36, 48, 60}
    assert {(loan.platform_return, loan.uses_platform_return) for loan in response.allocations} == {
        (0.05, True)
    }
    assert "platform_return_used" in response.warning_codes


def test_a_listing_without_the_record_does_not_outbid_those_with_it(order):
    rows = madeup.listings(40, platform="prosper", month="2026-06")["result"]
    rows = [row | {"listing_term": 36, "historical_return": 0.05} for row in rows]
    rows[0]["historical_return"] = None
    response = order(page(rows), budget=100, objective="max_return")
    assert response.skipped[0].code == "no_platform_return"
    assert all(loan.uses_platform_return for loan in response.allocations)
    assert order(page(rows), budget=100, extrapolate=True).left_out == []


@pytest.mark.parametrize(
    ("status", "invested"), [(2, 25), ("Active", 25), (None, 25), (4, 0), ("5", 0), (6.0, 0), ("Expired", 0)]
)
def test_without_the_biddable_flag_only_an_active_listing_is_bought(order, status, invested):
    row = prosper_listings(1)[0] | {"biddable": None, "listing_status": status}
    assert order(page([row]), budget=25, **ANY_TERM).invested == invested


@pytest.mark.parametrize(
    "cell",
    [
        {"invested": "maybe"},
        {"biddable": "nope"},
        {"investment_typeid": 3, "investment_type_description": None},
        {"amount_remaining": -5},
        {"historical_return": 4.5},
    ],
)
def test_a_listing_is_not_bought_when_a_value_that_decides_its_sale_is_unusable(order, cell):
    response = order(page([prosper_listings(1)[0] | cell]), budget=25, **ANY_TERM)
    assert (response.orders, response.skipped[0].code) == ([], "value_in_doubt")
