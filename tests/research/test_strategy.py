"""The investor's own strategy: its picks, its account, the cache and the count of tries."""

import json
import shutil
from collections import Counter

import numpy as np
import numpy_financial as npf
import pytest

from notepick.bundle.archive import dumps
from notepick.errors import InputError
from notepick.ingest import read_history
from notepick.loans.months import month_name, parse_month
from notepick.research.backtest.cache import Cache
from notepick.research.backtest.results import interval, luck_margin, month_weights
from notepick.research.backtest.run import backtest
from notepick.research.backtest.walk_forward import scorer_at
from notepick.schemas.research import BacktestOptions
from tests import madeup
from tests.research.backtesting import find, true_cash

SPAN = {"seed": 5, "first": "2008-07", "last": "2011-12", "as_of": "2018-06"}
PERIOD = {"start": "2011-01", "end": "2011-12", "retrain_months": 12}
STRATEGY = """
budget = 1000
max_per_loan = 50
min_return = 0.06
assumptions = { default_multiplier = 1.2 }
filters = { dti = { max = 28 } }
limits = { grade = 0.4, term = { 60 = 0.2 } }
"""
STARTING_SUM, DEPOSIT = 2000, 110.55


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("strategy")
    (home / "history.csv").write_bytes(madeup.history_csv(5000, **SPAN))
    (home / "mine.toml").write_text(STRATEGY)
    return home


@pytest.fixture(scope="module")
def finished(home):
    return read_history([home / "history.csv"])


@pytest.fixture(scope="module")
def tested(finished, home):
    options = BacktestOptions(
        **PERIOD, strategy=home / "mine.toml", starting_sum=STARTING_SUM, deposit=DEPOSIT
    )
    return backtest(finished, options, cache_folder=home / "backtests")


@pytest.fixture
def again(tested, finished, home, tmp_path, monkeypatch):
    """Back-test on a copy of the cache, where training would fail."""
    shutil.copytree(home / "backtests", tmp_path / "backtests")
    monkeypatch.delattr("notepick.training.pipeline.train")

    def again(strategy, history=finished, **options):
        options = BacktestOptions(**PERIOD | options, strategy=strategy)
        return backtest(history, options, cache_folder=tmp_path / "backtests")

    return again


@pytest.fixture(scope="module")
def truth():
    return {str(loan.id): loan for loan in madeup.issued_loans(5000, **SPAN)}


def test_the_picks_are_the_portfolio_commands_from_that_months_listings(
    tested, finished, truth, home, tmp_path, notepick
):
    scorer = scorer_at(finished, parse_month("2011-01"), tested.options, Cache(home / "backtests", finished))
    (tmp_path / "model").write_bytes(dumps(scorer.bundle))
    notepick("models", "import", tmp_path / "model", "--promote")
    for month in ("2011-01", "2011-09"):
        loans = [loan for loan in truth.values() if loan.issued == parse_month(month)]
        listings = [madeup.api_listing(loan) | {"fundedAmount": 0} for loan in loans]
        (tmp_path / "listings.json").write_text(json.dumps({"loans": listings}))
        command = (
            "portfolio",
            tmp_path / "listings.json",
            "--strategy",
            home / "mine.toml",
            "--format",
            "json",
        )
        served = {row["id"]: row["amount"] for row in json.loads(notepick(*command).out)["allocations"]}
        assert len(served) >= 15
        assert {pick.id: pick.amount for pick in tested.picks if pick.month == month} == served


def test_the_return_is_the_picks_own_and_the_market_gets_the_same_money_each_month(tested, truth):
    def annual(cash, invested):
        return (1 + npf.irr([-invested, *cash])) ** 12 - 1

    cash, market, invested = 0, 0, Counter()
    for pick in tested.picks:
        cash += pick.amount * true_cash([truth[pick.id]])
        invested[truth[pick.id].issued, truth[pick.id].term] += pick.amount
    for key, amount in invested.items():
        market += amount * true_cash([loan for loan in truth.values() if (loan.issued, loan.term) == key])
    yours = find(tested, None, "yours")
    assert yours.annual_return == pytest.approx(annual(cash, invested.total()), abs=1e-4)
    assert yours.advantage == pytest.approx(yours.annual_return - annual(market, invested.total()), abs=1e-4)
    assert find(tested, 36, "yours").notes + find(tested, 60, "yours").notes == invested.total() / 25


def note_ledger(loan, amount):
    """One note's cash by month, paid instalment by instalment from the generator's record."""
    rate, balance, cash = loan.rate / 1200, amount, Counter()
    instalment = amount * rate / (1 - (1 + rate) ** -loan.term)
    for age in range(1, loan.paid + 1):
        payment = balance * (1 + rate) if loan.state == "repaid" and age == loan.paid else instalment
        balance = balance * (1 + rate) - payment
        cash[loan.issued + age] += 0.99 * payment
    cash[loan.issued + loan.paid + 13] += 0.82 * loan.recovered * amount / loan.amount
    return cash


def owed(loan, amount, month):
    """A note's principal in a month, and whether its borrower had stopped paying."""
    age = month - loan.issued
    if age < 0 or age >= loan.paid + (0 if loan.state == "repaid" else madeup.LAG):
        return 0, False
    rate = loan.rate / 1200
    return npf.fv(rate, min(age, loan.paid), npf.pmt(rate, loan.term, -amount), -amount), age > loan.paid


def test_the_account_reconciles_to_the_cent_with_a_ledger_kept_note_by_note(tested, truth):
    account = tested.accounts[0]
    notes = [(truth[purchase.id], purchase.amount) for purchase in account.purchases]
    receipts = sum((note_ledger(*note) for note in notes), Counter())
    cash, flows, previous = 0, [], 0
    for index, row in enumerate(account.months):
        month = parse_month("2011-01") + index
        deposit = STARTING_SUM if index == 0 else DEPOSIT if index < 12 else 0
        cash += (
            deposit + receipts.pop(month, 0) - sum(amount for loan, amount in notes if loan.issued == month)
        )
        balances = [owed(*note, month) for note in notes]
        assert row.month == month_name(month)
        assert row.cash + row.withdrawn == pytest.approx(cash, abs=0.01)
        assert (
            row.cash == round(previous + row.deposited + row.received - row.invested - row.withdrawn, 2) >= 0
        )
        assert row.value == pytest.approx(
            row.cash + sum(sum_ for sum_, late in balances if not late), abs=0.01
        )
        assert row.late == pytest.approx(sum(sum_ for sum_, late in balances if late), abs=0.01)
        assert row.late_notes == sum(late for _, late in balances)
        cash, previous = cash - row.withdrawn, row.cash
        flows.append(row.withdrawn - deposit)
    assert sum(receipts.values()) < 0.01
    assert account.months[-1].value == 0
    assert max(row.late_notes for row in account.months) > 0
    assert sum(amount for _, amount in notes) > account.deposited == round(STARTING_SUM + 11 * DEPOSIT, 2)
    assert account.annual_return == pytest.approx((1 + npf.irr(flows)) ** 12 - 1, abs=1e-6)


def test_the_worst_year_is_the_lowest_growth_over_twelve_months(tested):
    account = tested.accounts[0]
    growth = [
        (row.value + row.withdrawn - row.deposited) / before.value
        for before, row in zip(account.months, account.months[1:], strict=False)
        if before.value > max(month.value for month in account.months) / 10
    ]
    years = [np.prod(growth[start : start + 12]) - 1 for start in range(len(growth) - 11)]
    assert account.worst_year.annual_return == pytest.approx(min(years))
    assert account.worst_year.start == account.months[1 + np.argmin(years)].month


def test_limits_count_the_notes_held(tested, truth):
    account, most_of_one_order = tested.accounts[0], 0
    notes = [(truth[purchase.id], purchase.amount) for purchase in account.purchases]
    for row in account.months[:12]:
        month, long = parse_month(row.month), [note for note in notes if note[0].term == 60]
        if bought := sum(amount for loan, amount in long if loan.issued == month):
            assert sum(owed(*note, month)[0] for note in long) <= 0.2 * (row.value + row.late) + 0.01
            most_of_one_order = max(most_of_one_order, bought / (row.invested + row.cash))
    assert most_of_one_order > 0.2  # which the limit would forbid if it saw the order alone


def test_idle_cash_earns_nothing(again):
    waiting = again({"budget": 1000, "min_return": 0.9}, deposit=10)
    account = waiting.accounts[0]
    assert (account.deposited, account.withdrawn, account.idle_share) == (1110, 1110, 1)
    assert account.annual_return == pytest.approx(0, abs=1e-9)
    assert "yours bought nothing" in waiting.findings[0]
    assert "under your minimum of 90%" in waiting.findings[1]

    choosy = again({"budget": 100_000, "max_per_loan": 25})
    assert choosy.accounts[0].annual_return < find(choosy, None, "yours").annual_return / 2


def test_the_equal_weight_account_earns_about_what_the_market_did(tested, truth):
    market = tested.accounts[1]
    first = true_cash([loan for loan in truth.values() if loan.issued == parse_month("2011-01")])
    assert market.months[1].received == pytest.approx(STARTING_SUM * first[0], abs=0.01)
    assert market.idle_share == 0
    assert market.annual_return == pytest.approx(find(tested, None, "equal_weight").annual_return, abs=0.02)


def test_another_strategy_trains_nothing_and_each_different_one_is_counted(tested, again, finished):
    plain = {"budget": 500, "limits": {"grade": 0.5, "term": 0.9}}
    second = again(plain)
    assert (tested.luck.strategies_tried, second.luck.strategies_tried) == (1, 2)
    assert second.overall[:-1] == tested.overall[:-1]
    assert again(None).overall == tested.overall[:-1]
    same = {"limits": {"term": 0.9, "grade": 0.5}, "budget": 500.0, "objective": "max_sharpe", "paths": 500}
    assert again(same, deposit=5).luck == second.luck
    assert again(plain, start="2011-12").luck.strategies_tried == 3
    assert "3 strategies have been tried on this history" in again(plain).findings[1]
    assert again(plain).luck.margin > second.luck.margin


def test_an_advantage_that_enough_tries_would_give_is_called_luck(again, monkeypatch):
    strategy = {"budget": 500, "objective": "max_return"}
    assert "is more than what luck would give" in again(strategy).findings[1]
    monkeypatch.setattr(Cache, "count_try", lambda *_: 10**9)
    findings = again(strategy).findings
    assert "which chance could explain" in findings[0]
    assert "is within what luck would give" in findings[1]


@pytest.mark.parametrize("tries", [1, 20])
def test_the_best_of_many_worthless_strategies_seldom_beats_the_margin(tries):
    weights = month_weights(24, seed=0)[1:400] / 24
    beaten = []
    for samples in np.random.default_rng(tries).normal(size=(1500, tries, 24)):
        best = samples[samples.mean(axis=1).argmax()]
        low, _ = interval((weights @ best)[None], 24)
        beaten.append(best.mean() > luck_margin(best.mean() - low, 24, tries))
    assert 0.005 < np.mean(beaten) < 0.045


def test_the_cache_is_not_used_for_other_settings_or_other_code(again, monkeypatch):
    with pytest.raises(ImportError):
        again(None, seed=1)
    monkeypatch.setattr("notepick.research.backtest.cache.version", lambda _: "another release")
    with pytest.raises(ImportError):
        again(None)


def test_a_damaged_or_unwritable_cache_is_done_without(finished, tmp_path):
    cache = Cache(tmp_path, finished)
    assert cache.fetch("key", lambda: b"1", json.loads) == cache.fetch("key", lambda: b"2", json.loads) == 1
    [path] = [path for path in tmp_path.rglob("*") if path.is_file()]
    path.write_bytes(b"{")
    assert cache.fetch("key", lambda: b"3", json.loads) == 3
    unwritable = Cache(path, finished)
    assert (unwritable.fetch("key", lambda: b"4", json.loads), unwritable.count_try("key")) == (4, 1)


@pytest.mark.parametrize(
    ("strategy", "options", "message"),
    [
        ({"budgett": 5}, {}, "no option budgett"),
        ({"budget": 0}, {}, "nothing to test"),
        ({"platform": "prosper"}, {}, "strategy is for prosper"),
        ({"filters": {"ficco": {"min": 700}}}, {}, "ficco"),
        (None, {"deposit": 100}, "needs a strategy"),
    ],
)
def test_a_strategy_that_cannot_be_tested_is_refused(again, strategy, options, message):
    with pytest.raises(InputError, match=message):
        again(strategy, **options)


def test_the_command_takes_the_file_lets_flags_override_it_and_plots_the_account(
    tested, home, tmp_path, notepick
):
    shutil.copytree(home / "backtests", tmp_path / "home/backtests")
    command = [
        "backtest",
        home / "history.csv",
        "--start",
        "2011-01",
        "--retrain-months",
        12,
        "--end",
        "2011-12",
    ]
    command += ["--strategy", home / "mine.toml"]
    flags = ["--budget", "$200", "--filter", "term=36", "--format", "json"]
    response = json.loads(notepick(*command, *flags).out)
    assert set(response["options"]["strategy"]["filters"]) == {"dti", "term"}
    assert [(row["term"], row["notes"]) for row in response["results"] if row["strategy"] == "yours"] == [
        (36, 96),
        (60, 0),
    ]

    printed = notepick(
        *command, "--starting-sum", 2000, "--deposit", DEPOSIT, "--report", tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    for text in ("2 strategies have been tried", f"${tested.accounts[0].withdrawn:,.2f}"):
        assert text in printed.out
        assert text in page
    assert page.count("<svg") == 5
