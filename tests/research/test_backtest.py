import csv
import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from notepick.errors import InputError
from notepick.ingest import read_history
from notepick.loans.cashflows import expected_flows
from notepick.loans.history import RUNNING
from notepick.loans.months import parse_month
from notepick.loans.returns import annual_irr
from notepick.research.backtest.page import backtest_page
from notepick.research.backtest.results import grade_ranks, interval, month_weights
from notepick.research.backtest.run import backtest
from notepick.research.backtest.summary import findings, year_table
from notepick.research.backtest.walk_forward import cohorts
from notepick.schemas.research import BacktestOptions
from tests import madeup
from tests.madeup import with_fields
from tests.research.backtesting import decisions, find, true_cash, true_return

SPAN = {"seed": 5, "first": "2008-07", "last": "2011-06", "as_of": "2017-06"}
OPTIONS = BacktestOptions(start="2011-01", end="2011-06", retrain_months=6, precision=0.88)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("backtest") / "<i>history.csv"
    path.write_bytes(madeup.history_csv(6000, **SPAN))
    return path


@pytest.fixture(scope="module")
def finished(path):
    return read_history([path])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def tested(finished, home):
    return backtest(finished, OPTIONS, cache_folder=home / "backtests")


@pytest.fixture(scope="module")
def decided(finished, home):
    return decisions(finished, OPTIONS, home / "backtests")


@pytest.fixture(scope="module")
def truth():
    return {str(loan.id): loan for loan in madeup.issued_loans(6000, **SPAN)}


@pytest.mark.parametrize("strategy", ["equal_weight", "highest_rate", "max_sharpe"])
@pytest.mark.parametrize("term", [36, 60, None])
def test_figures_agree_with_the_true_payments_of_the_picks(finished, tested, decided, truth, term, strategy):
    def bought(name):
        own = [one for one in decided if term in (one.cohort.term, None)]
        return [
            [truth[finished.loans.ids[row]] for row in one.cohort.rows[one.amounts[name][0] > 0]]
            for one in own
        ]

    every = [loan for cohort in bought(strategy) for loan in cohort]
    returns, base = (np.array(list(map(true_return, bought(name)))) for name in (strategy, "equal_weight"))
    one = find(tested, term, strategy)
    assert one.notes == len(every)
    assert one.annual_return == pytest.approx(true_return(every), abs=1e-4)
    assert one.advantage == pytest.approx(
        one.annual_return - find(tested, term, "equal_weight").annual_return
    )
    assert one.dollars_per_dollar == pytest.approx(true_cash(every).sum(), abs=1e-4)
    assert one.default_rate == pytest.approx(np.mean([loan.state != "repaid" for loan in every]))
    assert one.cohorts_won == np.sum(returns > base)
    assert one.spread == pytest.approx(returns.std(ddof=1), abs=1e-4)
    assert one.sharpe == pytest.approx((returns.mean() - 0.03) / returns.std(ddof=1), abs=0.01)
    assert one.interval[0] < one.annual_return < one.interval[1]


def test_each_strategy_buys_what_its_name_says(finished, decided):
    for one in decided:
        loans, notes = finished.loans.take(one.cohort.rows), round(len(one.cohort.rows) / 10)
        picks = {
            name: [np.repeat(np.arange(len(loans)), (run / 25).astype(int)) for run in amounts]
            for name, amounts in one.amounts.items()
        }
        assert sorted(picks["equal_weight"][0]) == list(range(len(loans)))
        for name in ("random", "highest_rate", "safest_grade", "max_return", "max_sharpe"):
            assert {len(set(run)) for run in picks[name]} == {notes}
        assert len(picks["random"]) == 100
        assert {(len(run), len(set(run))) for run in picks["mdp"]} == {(notes, 1)}
        rate, grade = loans.annual_rate, loans.role("sub_grade")
        assert sorted(rate[picks["highest_rate"][0]]) == sorted(rate)[-notes:]
        assert sorted(grade[picks["safest_grade"][0]]) == sorted(grade)[:notes]
        expected = annual_irr(expected_flows(one.outcomes))
        assert expected[picks["max_return"][0]].min() > np.median(expected)


def test_nothing_returns_more_dollars_than_the_oracle(tested):
    for one in tested.results:
        if one.strategy != "oracle" and one.notes:
            assert one.dollars_per_dollar < find(tested, one.term, "oracle").dollars_per_dollar


def test_random_picks_earn_what_the_market_does(tested):
    assert abs(find(tested, None, "random").advantage) < 0.01


def test_the_simulation_is_scored_against_each_cohorts_return(tested):
    pairs = [(one.quantiles["max_sharpe"], one.returns["max_sharpe"]) for one in tested.cohorts]
    overall = find(tested, None, "max_sharpe")
    assert overall.inside_90 == sum(at["0.05"] <= earned <= at["0.95"] for at, earned in pairs)
    assert overall.inside_50 == sum(at["0.25"] <= earned <= at["0.75"] for at, earned in pairs)
    assert find(tested, None, "random").inside_90 is None


def test_a_months_result_does_not_depend_on_the_period_asked_for(finished, tested):
    alone = backtest(finished, with_fields(OPTIONS, start="2011-05", end="2011-05", precision=0.9999))
    among = [one for one in tested.cohorts if one.month == "2011-05"]
    for one, other in zip(alone.cohorts, among, strict=True):
        assert one.trained_at == "2011-01"
        assert one.returns == {name: value for name, value in other.returns.items() if name != "recommended"}

    assert find(alone, 36, "max_sharpe").interval is None
    assert find(alone, 36, "recommended").annual_return is None
    assert "36 months: recommended bought nothing, as no loan passed." in alone.findings
    assert "<svg" in backtest_page(alone)


def test_each_year_is_measured_on_its_own_loans_and_alike_alone_or_in_parallel(
    finished, tested, decided, truth
):
    options = with_fields(OPTIONS, start="2010-12")
    two_years = backtest(finished, options)  # whose two models train side by side, where `tested` had one

    assert [(row.term, row.year) for row in two_years.accuracy_by_year] == [
        (36, 2010),
        (36, 2011),
        (60, 2010),
        (60, 2011),
    ]
    for result in two_years.by_year:
        assert (result.year == 2011) == (with_fields(result, year=None) in tested.results)
    own = [decision for decision in decided if decision.cohort.term == 36]
    loans = [truth[finished.loans.ids[row]] for decision in own for row in decision.cohort.rows]
    probability, defaulted = (
        np.concatenate([d.probability for d in own]),
        [loan.state != "repaid" for loan in loans],
    )
    year = two_years.accuracy_by_year[1]
    assert year.auc == pytest.approx(roc_auc_score(defaulted, probability))
    assert year.grade_auc == pytest.approx(roc_auc_score(defaulted, [loan.step for loan in loans]))
    assert year.log_loss == pytest.approx(log_loss(defaulted, probability))
    table = year_table(two_years, 36).frame.set_index("year of issue")
    assert table["2011"]["predicted / actual defaults"] == f"{probability.sum() / sum(defaulted):.2f}"
    assert table["2011"]["equal_weight: earned"] == f"{true_return(loans):.1%}"


def test_a_few_loans_without_a_grade_do_not_hide_the_grades_auc():
    grades = np.append(np.arange(99.0), np.nan)
    assert grade_ranks(grades).tolist() == [*range(99), 49]
    assert grade_ranks(grades[90:]) is None


def test_a_loss_and_an_unfilled_budget_are_stated(tested):
    lost = {
        "annual_return": -0.01,
        "advantage": -0.03,
        "advantage_interval": (-0.05, -0.01),
        "cohorts_unfilled": 2,
        "default_rate": 0.9,
    }
    results = [with_fields(one, **lost) if one.strategy == "max_sharpe" else one for one in tested.results]
    sentence = findings(results, [])[0]
    assert "lost to equal_weight by 3.0 points, more than chance explains" in sentence
    assert "lost to highest_rate" in sentence
    assert "90.0% of its picks defaulted" in sentence
    assert "In 2 of 6 months" in sentence


@pytest.mark.parametrize(
    ("column", "value", "reason"),
    [
        ("status", RUNNING, "unfinished"),
        ("as_of", parse_month("2013-12"), "term had not ended"),
    ],
)
def test_one_loan_without_an_outcome_takes_its_whole_cohort_out(finished, column, value, reason):
    first, *others = cohorts(finished, OPTIONS)[0]
    spoilt = replace(finished, **{column: getattr(finished, column).copy()})
    getattr(spoilt, column)[first.rows[0]] = value
    testable, [left_out] = cohorts(spoilt, OPTIONS)
    assert (len(testable), left_out.loans) == (len(others), len(first.rows))
    assert reason in left_out.reason


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"start": "2008-07", "end": "2008-09"},
            "No blend model could be trained in 2008-07. Training needs",
        ),
        ({"start": "2020-01", "end": "2020-02"}, "runs from 2008-07 to 2011-06"),
        ({"start": "2011-06", "end": "2011-01"}, "No loan was issued"),
        ({"start": "January"}, "not a month"),
        ({"share": 0.001}, "one note"),
    ],
)
def test_a_period_that_cannot_be_tested_is_refused_with_the_cause(finished, changes, message):
    with pytest.raises(InputError, match=message):
        backtest(finished, with_fields(OPTIONS, **changes))


def test_a_training_error_is_reported_with_its_own_cause(finished):
    alike = replace(finished, loans=finished.loans.without(finished.loans.layout.by_name))
    for role, value in (("amount", 5000), ("term", 36), ("rate", 12)):
        alike.loans.role(role)[:] = value
    with pytest.raises(InputError, match="same amount, term and rate"):
        backtest(alike, OPTIONS)


@pytest.mark.parametrize("months", [6, 12, 48])
def test_the_interval_holds_the_truth_about_95_times_in_100(months):
    samples = np.random.default_rng(months).normal(size=(1500, months))
    weights = month_weights(months, seed=0)[1:] / months
    spans = [interval((weights @ sample)[None], months) for sample in samples]
    assert 0.92 < np.mean([low < 0 < high for low, high in spans]) < 0.97


def test_the_command_gives_the_same_figures_in_each_format_and_a_closed_report(
    path, tested, home, tmp_path, notepick
):
    shutil.copytree(home, tmp_path / "home")
    command = [
        "backtest",
        path,
        "--start",
        "2011-01",
        "--end",
        "2011-06",
        "--retrain-months",
        6,
        "--precision",
        0.88,
    ]
    expected, report = find(tested, 60, "max_return").annual_return, tmp_path / "report.html"

    def pick(rows):
        return next(row for row in rows if (str(row["term"]), row["strategy"]) == ("60", "max_return"))

    response = json.loads(notepick(*command, "--format", "json").out)
    assert pick(response["results"])["annual_return"] == pytest.approx(expected)
    rows = csv.DictReader(io.StringIO(notepick(*command, "--format", "csv").out))
    assert float(pick(rows)["annual_return"]) == pytest.approx(expected)
    assert f"max_return earned {expected:.1%}" in notepick(*command, "--report", report).out

    page = report.read_text(encoding="utf-8")
    assert f"<td>{expected:.1%}</td>" in page
    assert page.count("<svg") == 4
    assert "&lt;i&gt;history.csv" in page
    assert not any(text in page for text in ("<script", "<link", "src=", 'href="http'))


def test_a_report_that_cannot_be_written_is_refused_before_the_work(path, tmp_path, notepick):
    for report, message in ((tmp_path / "absent" / "r.html", "no folder"), (path, "overwrite")):
        done = notepick("backtest", path, "--report", report, status=1)
        assert done.out == ""
        assert message in done.err


def test_2011s_baselines_and_no_sign_of_a_leak(real_data):
    history = read_history([real_data / "lendingclub/history/loans_2007_2011.csv.gz"])
    tested = backtest(history, BacktestOptions(start="2011-01", end="2011-12"))
    assert (len(tested.cohorts), tested.left_out) == (24, [])
    for term, market in ((36, 0.054), (60, 0.073)):
        assert find(tested, term, "equal_weight").annual_return == pytest.approx(market, abs=0.001)
        assert find(tested, term, "max_sharpe").advantage_interval[0] > 0
    assert all(one.grade_auc < one.auc < 0.75 for one in tested.accuracy)
