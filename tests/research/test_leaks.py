"""Rewrite a history file's future, and see that no choice or forecast moves."""

from datetime import date

import numpy as np
import pytest

from notepick.errors import InputError
from notepick.ingest import read_history
from notepick.loans.history import RUNNING
from notepick.loans.months import month_number, parse_month
from notepick.research.backtest.run import backtest
from notepick.schemas.research import BacktestOptions
from tests import madeup
from tests.madeup import with_fields
from tests.research.backtesting import decisions

OPTIONS = BacktestOptions(start="2011-01", end="2011-03", precision=0.8, share=0.2)
STRATEGY = {"budget": 400, "min_return": 0.05, "limits": {"grade": 0.4}, "filters": {"dti": {"max": 28}}}
TRAINED_AT = parse_month("2011-01")
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def month_of(cell):
    return month_number(int(cell[4:]), MONTHS.index(cell[:3]) + 1)


def shown(row):
    """The month in which the loan's ending became known."""
    return month_of(row["last_pymnt_d"] or row["issue_d"]) + madeup.LAG * (
        row["loan_status"] == "Charged Off"
    )


def ending(row, status, last_paid):
    paid = last_paid - month_of(row["issue_d"])
    total = paid * row["installment"] if status == "Charged Off" else 1.1 * row["funded_amnt"]
    return row | {
        "loan_status": status,
        "last_pymnt_d": f"{date(last_paid // 12, last_paid % 12 + 1, 1):%b-%Y}" if paid else None,
        "total_pymnt": round(total, 2),
        "total_rec_prncp": round(0.9 * total, 2),
        "total_rec_int": round(0.1 * total, 2),
        "recoveries": 0,
        "collection_recovery_fee": 0,
        "last_fico_range_high": 500,
    }


def another_future(row, rng):
    issued = month_of(row["issue_d"])
    if issued >= TRAINED_AT:
        row = row | {"funded_amnt": 500, "funded_amnt_inv": 25, "verification_status": "Not Verified"}
        row["installment"] = round(row["installment"] * 500 / row["loan_amnt"], 2)
    if shown(row) >= TRAINED_AT and rng.random() < 0.5:
        # The earliest charge-off that was still hidden: its payments had stopped before the training.
        row = ending(row, "Charged Off", max(issued, TRAINED_AT - madeup.LAG))
    elif shown(row) >= TRAINED_AT:
        row = ending(row, "Fully Paid", max(issued + 1, TRAINED_AT))
    if row["loan_status"] == "Charged Off":  # a file does not date its recoveries, so any may have come later
        row = row | {"recoveries": row["recoveries"] + 300, "total_pymnt": round(row["total_pymnt"] + 300, 2)}
    return row


@pytest.fixture(scope="module")
def rows():
    return madeup.history_rows(4500, seed=3, first="2005-01", last="2011-06", as_of="2017-06")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(rows):
        path = tmp_path_factory.mktemp("leaks") / "history.csv"
        path.write_bytes(madeup.to_csv(rows))
        return read_history([path])

    return read


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One cache for every history here, so that a key which missed a change would show too."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def history(rows, read):
    return read(rows)


@pytest.fixture(scope="module")
def original(history, folder):
    return decisions(history, OPTIONS, folder)


@pytest.fixture(scope="module")
def rewritten(rows, read):
    rng = np.random.default_rng(0)
    return read([another_future(row, rng) for row in rows])


def test_later_payments_recoveries_and_charge_offs_change_no_pick_or_forecast(
    rows, read, original, rewritten, folder
):
    before, after = read(rows), rewritten
    assert after.loans.ids == before.loans.ids
    assert np.mean(after.status != before.status) > 0.15
    for name in ("as_of", "status", "end_age", "last_payment_age", "received", "recovered"):
        np.testing.assert_allclose(*(getattr(one.known_at(TRAINED_AT), name) for one in (after, before)))
    assert len(original) == 6

    for one, other in zip(original, decisions(after, OPTIONS, folder), strict=True):
        assert one.amounts["max_sharpe"].any()
        np.testing.assert_equal(other.cohort.rows, one.cohort.rows)
        np.testing.assert_equal(other.amounts, one.amounts)
        np.testing.assert_equal(other.probability, one.probability)
        np.testing.assert_equal(other.outcomes, one.outcomes)
        assert other.quantiles == one.quantiles


def test_another_future_changes_no_pick_of_your_strategy(rows, read, rewritten, folder):
    options = with_fields(OPTIONS, strategy=STRATEGY)
    before, after = (backtest(history, options, cache_folder=folder) for history in (read(rows), rewritten))
    assert {pick.month for pick in before.picks} == {"2011-01", "2011-02", "2011-03"}
    assert after.picks == before.picks
    assert after.overall[-1].expected_return == before.overall[-1].expected_return
    assert after.overall[-1].annual_return != before.overall[-1].annual_return


@pytest.mark.parametrize("column", ["total_pymnt", "loan_status", "last_fico_range_high", "funded_amnt_inv"])
def test_a_strategy_cannot_filter_on_what_was_written_after_the_listing(history, folder, column):
    assert column in madeup.history_rows(1)[0]
    options = with_fields(OPTIONS, strategy={"budget": 400, "filters": {column: {"not_in": ["0"]}}})
    with pytest.raises(InputError, match=column):
        backtest(history, options, cache_folder=folder)


def test_an_account_buys_the_same_until_its_notes_futures_part(rows, read, folder):
    options = with_fields(OPTIONS, strategy=STRATEGY, deposit=100)
    parting = parse_month("2011-04")

    def stops_paying(row):
        paying = (
            month_of(row["issue_d"]) >= TRAINED_AT and month_of(row["last_pymnt_d"] or "Jan-2000") >= parting
        )
        return ending(row, "Charged Off", max(parting - 1, month_of(row["issue_d"]))) if paying else row

    before, after = (
        backtest(read(version), options, cache_folder=folder).accounts[0]
        for version in (rows, list(map(stops_paying, rows)))
    )
    assert {purchase.month for purchase in before.purchases} == {"2011-01", "2011-02", "2011-03"}
    assert after.purchases == before.purchases
    assert [month.late for month in after.months[:3]] == [month.late for month in before.months[:3]]
    assert after.months[3].late > 100 + before.months[3].late


def test_one_charge_off_that_was_known_does_change_the_forecasts(rows, read, original, folder):
    place = next(
        place
        for place, row in enumerate(rows)
        if row["issue_d"].endswith("2009") and shown(row) > TRAINED_AT + madeup.LAG
    )
    changed = [*rows]
    changed[place] = ending(rows[place], "Charged Off", TRAINED_AT - madeup.LAG - 2)
    forecast = decisions(read(changed), OPTIONS, folder)[0].probability
    assert not np.array_equal(forecast, original[0].probability)


def test_a_payoff_without_a_date_is_not_known_before_the_term_ends(read):
    rows = madeup.history_rows(300, platform="prosper", first="2010-06", last="2010-12", as_of="2015-01")
    undated = {"ClosedDate": None, "LP_CustomerPayments": None}
    history = read([row | undated for row in rows if row["LoanStatus"] == "Completed"])
    assert (history.known_at(TRAINED_AT).status == RUNNING).all()
    assert (history.known_at(parse_month("2014-01")).status != RUNNING).all()
