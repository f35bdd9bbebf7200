"""Back-tests beyond LendingClub: other money, whole loans, many terms, no grade, and missing payments."""

import numpy as np
import numpy_financial as npf
import pytest

from notepick.ingest import read_history
from notepick.loans.months import parse_month
from notepick.platforms import added_platform
from notepick.research.backtest.page import backtest_page
from notepick.research.backtest.run import backtest
from notepick.schemas.research import BacktestOptions
from tests import madeup
from tests.platforms import acme
from tests.research.backtesting import find


def level_payments(tape, terms):
    """Give a tape other terms: a loan pays to its end, or defaults after two instalments."""
    rate, lost = tape.Coupon / 1200, tape.State == "Written off"
    paid = np.where(lost, 2, terms)
    start = np.array([parse_month(f"{day[6:]}-{day[3:5]}") for day in tape.Start])
    instalment = npf.pmt(rate, terms, -tape.Principal)
    columns = {
        "Months": terms,
        "State": np.where(lost, "Written off", "Settled"),
        "Paid": (paid * instalment).round(2),
        "Last paid": [f"20/{month % 12 + 1:02d}/{month // 12}" for month in start + paid],
        "Recovered": 0,
    }
    return tape.assign(**columns), start, instalment, paid


def test_whole_loans_in_euros_with_many_terms_and_no_grade(tmp_path):
    kept = [line for line in acme.DEFINITION.splitlines() if not line.startswith(("grade", '"Purpose"'))]
    platform = added_platform("\n".join(kept).replace("note = 10", "whole_loans = true"))
    tape = acme.tape(2500, first="2019-01", last="2021-06")
    tape, issued, instalment, paid = level_payments(
        tape, 6 * np.random.default_rng(0).integers(2, 9, len(tape))
    )
    (tmp_path / "tape.csv").write_bytes(acme.saved(tape))
    history = read_history([tmp_path / "tape.csv"], platform)

    strategy = {"budget": 150_000, "filters": {"Inquiries": {"max": 1}}}
    tested = backtest(history, BacktestOptions(start="2021-01", retrain_months=12, strategy=strategy))

    assert [(cohort.month[-2:], cohort.term) for cohort in tested.cohorts] == [
        (f"0{n}", None) for n in range(1, 7)
    ]
    assert [result.strategy for result in tested.results] == [result.strategy for result in tested.overall]
    new = issued >= parse_month("2021-01")
    cash = [0.99 * instalment[new & (paid > month)].sum() for month in range(48)]
    market = find(tested, None, "equal_weight")
    assert market.notes == new.sum()
    assert market.annual_return == pytest.approx(
        (1 + npf.irr([-tape.Principal[new].sum(), *cash])) ** 12 - 1, abs=1e-4
    )
    assert tested.accuracy[0].auc > 0.5
    assert tested.accuracy[0].grade_auc is None

    loans = tape.set_index("Ref")
    for purchases in (tested.picks, tested.accounts[0].purchases):
        assert len(purchases) >= 10
        assert all(loans.Principal[p.id] == p.amount and loans.Inquiries[p.id] <= 1 for p in purchases)
    page = backtest_page(tested)
    assert "€150,000.00" in page
    assert "$" not in page
    assert "None" not in page


def test_prosper_loans_without_payments_are_kept_so_that_the_return_is_not_biased(tmp_path):
    rows = madeup.history_rows(3000, platform="prosper", first="2007-01", last="2011-06", as_of="2016-01")
    unknown = dict.fromkeys(name for name in rows[0] if name.startswith("LP_"))
    # As in the published file, payments are missing more often for repaid loans than for bad ones.
    patchy = [
        row | unknown if index % (2 if row["LoanStatus"] == "Completed" else 6) == 0 else row
        for index, row in enumerate(rows)
    ]
    results = []
    for name, version in (("whole.csv", rows), ("patchy.csv", patchy)):
        (tmp_path / name).write_bytes(madeup.to_csv(version))
        results.append(
            backtest(read_history([tmp_path / name]), BacktestOptions(start="2011-01", retrain_months=12))
        )
    whole, derived = (find(tested, None, "equal_weight") for tested in results)
    assert derived.notes == whole.notes == sum(row["LoanOriginationDate"] >= "2011" for row in rows)
    assert derived.annual_return == pytest.approx(whole.annual_return, abs=0.003)
    assert ["have no payments" in " ".join(tested.findings) for tested in results] == [False, True]
