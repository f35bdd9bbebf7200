"""`Notepick` beside `Client`, and DataFrames through both."""

import json

import numpy as np
import pandas as pd
import pytest

from notepick import Client, Notepick
from notepick.errors import InputError, NotFoundError
from tests import madeup
from tests.deployed import RELEASE, ROOT, listings, other_version

NOTES = ROOT / "examples/lendingclub_notes.json"


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with Notepick(tmp_path_factory.mktemp("home")) as notepick:
        yield notepick


@pytest.fixture(scope="module")
def remote(default_server):
    with Client(default_server.url) as client:
        yield client


@pytest.fixture(params=["local", "remote"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def filtered():
    frame = pd.DataFrame(listings())
    return frame[frame.intRate > 10].sort_values("annualInc")


def figures(response):
    """A row's warnings are compared by their codes: an absent field may be named by another alias."""
    return response.model_dump(exclude={"id": True, "request_id": True, "results": {"__all__": {"warnings"}}})


@pytest.mark.parametrize("platform", ["lendingclub", "prosper"])
def test_the_results_are_the_clients(local, remote, platform):
    # A valuation uses recorded listings, so these notes have ids that no other test scores.
    release, notes = madeup.listings(40, platform=platform), madeup.notes(30, 33, platform)
    frame = pd.DataFrame(release.get("loans") or release["result"])
    held = pd.DataFrame(notes.get("myNotes") or notes["result"])
    options = {"extrapolate": True, "paths": 200, "risk_free_rate": 0}
    bought = remote.portfolio(frame, 300, **options).allocations
    for call in (
        lambda api: api.score(frame, explain=True, beta=1),
        lambda api: api.score(pd.DataFrame(madeup.history_rows(30, platform=platform))),
        lambda api: api.portfolio(frame, 300, holdings=held, limits={"grade": 0.5}, **options),
        lambda api: api.simulate(frame, bought, stress=2, **options),
        lambda api: api.account(held, paths=200),
    ):
        assert figures(call(local)) == figures(call(remote))


def test_a_column_of_scores_lands_on_its_own_loans_in_a_filtered_frame(either, filtered):
    wanted = {int(one.id): one.default_probability for one in either.score(RELEASE).results}
    filtered["pd"] = either.score(filtered).to_frame().default_probability
    assert filtered.pd.tolist() == pytest.approx(filtered.id.map(wanted).tolist())
    assert either.score(filtered.iloc[3]).to_frame().index.tolist() == [filtered.index[3]]


def test_failed_blank_and_repeated_rows_keep_their_places(either, filtered):
    frame = pd.concat([filtered[:3], filtered[:1].map(lambda _: None), filtered[2:6]])
    frame.iloc[1, frame.columns.get_loc("intRate")] = -1
    scores = either.score(frame).to_frame()
    assert scores.index.equals(frame.index)
    assert scores.id.equals(frame.id)
    assert scores.error.notna().tolist()[:4] == [False, True, False, True]


def test_amounts_land_on_their_own_loans(either, filtered):
    filtered.iloc[0, filtered.columns.get_loc("intRate")] = -1
    portfolio = either.portfolio(filtered, 200, paths=100)
    simulated = either.simulate(filtered, portfolio.to_frame()[::-1], paths=100)
    for response in (portfolio, simulated):
        bought = filtered.assign(amount=response.to_frame().amount).dropna(subset="amount")
        wanted = {int(one.id): one.amount for one in portfolio.allocations}
        assert dict(zip(bought.id, bought.amount, strict=True)) == wanted != {}


def test_values_land_on_their_own_notes(either):
    notes = pd.DataFrame(json.loads(NOTES.read_text())["myNotes"])[::-2]
    valued = either.account(pd.concat([notes[:1], notes]), paths=100).to_frame()
    assert valued.index.equals(notes.index)
    assert valued.id.equals(notes.noteId)
    assert valued.loan_id.equals(notes.loanId)
    account = either.account(NOTES, paths=100)
    assert either.stored_account(account.id).totals == account.totals


@pytest.mark.parametrize("dtype", ["int64", "Int64", "float64", "str", "category", "index"])
def test_merging_on_the_callers_ids_works(either, filtered, dtype):
    frame = filtered.set_index("id") if dtype == "index" else filtered.astype({"id": dtype})
    scores, portfolio = either.score(frame).to_frame(), either.portfolio(frame, 100, paths=100)
    assert scores.id.dtype == frame.reset_index().id.dtype
    assert frame.merge(scores, on="id").annual_rate.tolist() == pytest.approx(frame.intRate / 100)
    assert frame.merge(portfolio.to_frame(), on="id").amount.sum() == portfolio.invested > 0


def test_changing_the_input_afterwards_moves_no_score(local, filtered):
    scores, before = local.score(filtered), filtered.id.copy()
    filtered.index, filtered["id"] = range(len(filtered)), 0
    assert scores.to_frame().id.equals(before)


def test_ids_that_lost_digits_in_a_float32_column_are_never_ordered(either, filtered):
    frame = filtered.assign(id=(filtered.id * 3 + 1).astype(np.float32))
    try:
        orders = either.portfolio(frame, 100, paths=100).orders
    except InputError:
        orders = []
    assert orders == []


def test_a_portfolio_is_stored_and_a_score_is_not(local, filtered):
    portfolio = local.portfolio(filtered, 100, paths=100)
    assert local.stored_portfolio(portfolio.id).orders == portfolio.orders
    assert local.records()[0].id == portfolio.id
    with pytest.raises(NotFoundError):
        local.stored_score(local.score(filtered).request_id)


def test_a_promotion_by_the_command_is_followed(notepick, tmp_path):
    version, archive = other_version()
    (tmp_path / "new.notepick").write_bytes(archive)
    with Notepick(audit_log=True) as library:
        before = library.score(pd.DataFrame(listings(2)))
        notepick("models", "import", "new.notepick", "--promote")
        assert library.score(RELEASE).model.version == version != before.model.version
        assert library.stored_score(before.request_id).results == before.results


def test_a_history_as_a_frame_trains_and_tests_as_its_file_does(notepick, tmp_path):
    rows = madeup.history_rows(2500, first="2008-01", last="2011-12", as_of="2017-06")
    (tmp_path / "loans.csv").write_bytes(madeup.to_csv(rows))
    (tmp_path / "newer.csv").write_bytes(madeup.to_csv(madeup.history_rows(800, 1, first="2012-01")))
    frame, steps = pd.read_csv("loans.csv"), set()
    with Notepick(progress=lambda step, done, total: steps.add(step)) as library:
        trained = library.train(frame, holdout=6)
        assert trained.loans + trained.holdout.loans == 2500
        assert (trained.active, bool(steps)) == (False, True)
        assert library.score(RELEASE, version=trained.version).model.version == trained.version
        evaluation = library.evaluate(pd.read_csv("newer.csv"), version=trained.version)
        backtest = library.backtest(frame, start="2011-11", end="2011-12", as_of="2017-06")
    assert evaluation.to_frame().auc.tolist() == [one.auc for one in evaluation.versions]
    assert "max_sharpe" in backtest.to_frame().strategy.tolist()
    for result, command in (
        (evaluation, f"evaluate newer.csv --version {trained.version}"),
        (backtest, "backtest loans.csv --as-of 2017-06 --start 2011-11 --end 2011-12"),
    ):
        printed = json.loads(notepick(*command.split(), "--format", "json").out)
        assert result.model_dump(mode="json") | {"sources": None} == printed | {"sources": None}
