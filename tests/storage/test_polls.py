"""What a polling bot stores, and what becomes of it."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sqlalchemy import func, select

from notepick.errors import NotFoundError
from notepick.ingest import read_listings
from notepick.schemas.portfolio import PortfolioOptions
from notepick.schemas.score import ScoreOptions
from notepick.schemas.service import DriftOptions, Key, RecordListOptions
from notepick.services import portfolios
from notepick.services.drift import drift_report
from notepick.services.listings import recorded_listings
from notepick.services.polls import RecentPolls
from notepick.services.records import Caller, fetch_record, list_records, prune_records, save_records
from notepick.services.scoring import score_payload
from notepick.services.service import open_service
from notepick.services.versions import promote_version, store_version
from notepick.settings import Settings
from notepick.storage import listings, packing, tables
from tests.deployed import RELEASE, other_version
from tests.operations.market import Market

OPTIONS = ScoreOptions()


@pytest.fixture
def service(database_url):
    with open_service(Settings(database_url=database_url)) as service:
        service.polls, service.lendingclub = RecentPolls(service), service.scorers.find("lendingclub")
        yield service


def caller(key_id=None):
    return Caller(
        key=key_id and Key(id=key_id, name="", role="score", created_at=datetime.now(UTC), revoked_at=None)
    )


def poll(service, body, key_id=None, at=None):
    answer = service.polls.score(body, OPTIONS, caller(key_id))
    save_records(service.database, [replace(answer.record, created_at=at or answer.record.created_at)])
    return json.loads(answer.json), body


def assert_whole(service, sent):
    for response, body in sent:
        stored = json.loads(fetch_record(service.database, response["request_id"]))
        assert stored.pop("request")["listings"] == json.loads(body)
        assert stored == response


def count(service, table):
    with service.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def drift(service, owner=None):
    return drift_report(service, service.lendingclub.bundle.version, DriftOptions(), owner)


def bytes_per_poll(service, market, change, polls):
    before, sent = service.database.size_bytes(), []
    for _ in range(polls):
        change()
        sent.append(poll(service, market.poll()))
    assert_whole(service, sent[::-40])
    return (service.database.size_bytes() - before) / polls


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.long)])
def test_what_repeats_is_stored_once(service, request, real):
    market, polls = Market(kinds=155), 1000 if real else 50
    if real:
        path = request.getfixturevalue("real_data") / "lendingclub/listings/api_2015.json"
        market.listings = json.loads(path.read_bytes())["loans"]

    def change_a_tenth():
        for listing in market.random.sample(market.listings, 16):
            listing["fundedAmount"] = 25 * market.random.randrange(int(listing["loanAmount"] // 25))
            listing["investorCount"] = market.random.randrange(300)

    first = bytes_per_poll(service, market, lambda: None, 1)
    unchanged = bytes_per_poll(service, market, lambda: None, 2 * polls)
    changed = bytes_per_poll(service, market, change_a_tenth, polls)
    print(f"bytes: {first:,.0f} at first, {unchanged:,.0f} unchanged, {changed:,.0f} with a tenth changed")
    assert 0 < unchanged < 1000
    assert changed < 24_700 / 5


def test_pages_and_separate_runs_of_a_command_are_stored_once_too(service):
    market = Market(300, kinds=300)
    pages = [json.dumps(market.listings[start : start + 100]).encode() for start in (0, 100, 200)]
    sent = [poll(service, page) for page in pages * 3]
    service.database.record_writer.forget()
    sent.append(poll(service, pages[2]))
    assert_whole(service, sent)
    with service.database.read() as connection:
        sizes = connection.scalars(select(func.length(tables.records.c.content)).order_by("created_at")).all()
    assert min(sizes[:3]) > 5000
    assert max(sizes[3:]) < 200


def test_a_repeated_poll_gets_what_a_fresh_score_would(service):
    body = Market(20, kinds=20).poll()
    service.polls.score(body, OPTIONS, Caller())

    def same(payload, options=OPTIONS):
        asking = Caller()
        ours, fresh = (
            service.polls.score(payload, options, asking),
            score_payload(service, payload, options, asking),
        )
        return ours.json == fresh.json and ours.record.exchange == fresh.record.exchange

    assert same(body.replace(b"T00:", b"T11:", 1))
    assert same(body.replace(b"2019-03", b"2031-03", 1))
    assert same(body.replace(b'"term": 36', b'"term": 60', 1))
    assert same(body, ScoreOptions(beta=9))
    version = store_version(service.database, other_version()[1], "imported").version
    promote_version(service.database, service.scorers.named(version))
    service.refresh()
    assert same(body)


def test_pruning_frees_only_what_no_other_record_needs(service, monkeypatch):
    monkeypatch.setattr(packing, "MAX_CHAIN", 8)
    market, sent, cutoff = Market(30, kinds=100), [], datetime.now(UTC) - timedelta(days=30)
    for hour in range(-20, 10):
        market.arrive(3)
        sent.append(poll(service, market.poll(), at=cutoff + timedelta(hours=hour + 0.5)))
    assert (prune_records(service.database, 30), prune_records(service.database, 30)) == (20, 0)
    assert count(service, tables.records) == 10 + 20 % 8
    assert_whole(service, sent[20:])
    for response, _ in sent[:20]:
        with pytest.raises(NotFoundError):
            fetch_record(service.database, response["request_id"])
    assert prune_records(service.database, 0) == 10
    assert count(service, tables.records) == count(service, tables.listings) == 0


def test_a_poll_whose_base_was_pruned_is_stored_whole(service):
    market = Market(30, kinds=30)
    poll(service, market.poll())
    prune_records(service.database, 0)
    assert_whole(service, [poll(service, market.poll())])
    assert count(service, tables.listings) == 30


def test_drift_keeps_every_listing_however_often_one_release_is_polled(service):
    market = Market()
    for release in range(12):
        poll(service, market.poll(), at=datetime(2026, 1 + release // 4, 1 + release, tzinfo=UTC))
        market.arrive(155)
    poll(service, RELEASE.read_bytes())
    answers = [
        service.polls.score(market.poll(), OPTIONS, caller(key)) for key in ("a", "b") for _ in range(60)
    ]
    save_records(service.database, [answer.record for answer in answers])
    report = drift(service)
    assert (report.listings, report.since) == (2000, datetime(2026, 1, 1, tzinfo=UTC))
    assert [(month.month, month.listings) for month in report.by_month] == [
        *((f"2026-0{month}", 620) for month in (1, 2, 3)),
        (f"{datetime.now(UTC):%Y-%m}", 155),
    ]
    assert (drift(service, "a").listings, drift(service, "c").code) == (155, "no_own_listings")


def test_a_key_finds_its_own_listings_with_the_forecast_of_the_purchase(service):
    body, layout = Market(40, kinds=40).poll(), service.lendingclub.platform.layout
    scored, sent = poll(service, body, "a")[0]["results"], read_listings(body).loans
    built = portfolios.build(
        service, body, None, PortfolioOptions(budget=100, model="mlr", paths=100), caller("a")
    )
    save_records(service.database, [built.record])
    bought = {one.id: one.default_probability for one in built.response.allocations}
    loans, forecasts = recorded_listings(service, layout, [*sent.ids, "1", "\0"], "a")
    ordered = loans.take(np.argsort(loans.ids))
    np.testing.assert_array_equal(ordered.numbers, sent.numbers)
    assert all(list(sent.texts[name]) == cells for name, cells in ordered.texts.items())
    expected = {one["id"]: one["default_probability"] for one in scored} | bought
    assert {name: one.default_probability for name, one in forecasts.items()} == expected
    assert {name for name, one in forecasts.items() if one.bought_at} == bought.keys() != set()
    assert recorded_listings(service, layout, sent.ids, "b").forecasts == {}

    (listed,) = list_records(service.database, RecordListOptions(), "a").records
    assert (listed.id, listed.summary["invested"], listed.summary["loans"]) == (
        built.record.id,
        100,
        len(bought),
    )
    for owner, options in [("b", RecordListOptions()), ("a", RecordListOptions(before=listed.id))]:
        assert list_records(service.database, options, owner).records == []

    prune_records(service.database, 0)
    loans, forecasts = recorded_listings(service, layout, sent.ids, "a")
    assert (len(loans), forecasts.keys()) == (0, bought.keys())


def test_stored_listings_outlive_a_change_to_their_platforms_fields(service):
    body, layout = Market(40, kinds=40).poll(), service.lendingclub.platform.layout
    poll(service, body)
    sent, purpose, income = read_listings(body).loans, layout.roles["purpose"], layout.roles["income"]
    columns = [replace(one, choices=one.choices[::-1]) for one in layout.columns[::-1]]
    with service.database.read() as connection:
        rows = sorted(listings.find(connection, "lendingclub", sent.ids, None), key=lambda row: row.loan_id)
        loans = listings.to_loans(connection, replace(layout, columns=columns), rows)
    assert (loans.labels(purpose), list(loans[income])) == (sent.labels(purpose), list(sent[income]))


def test_a_very_large_requests_listings_are_added_later(service):
    poll(service, Market(2100, kinds=50).poll())
    assert (count(service, tables.listings), count(service, tables.backlog)) == (0, 1)
    assert drift(service).listings == 2000
    assert (count(service, tables.listings), count(service, tables.backlog)) == (2100, 0)
