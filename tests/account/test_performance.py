from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import poisson_binom

from notepick.account.defaults import chances_by_now, count_interval
from notepick.account.performance import money_weighted_return
from notepick.account.responses import report_account
from notepick.ingest import read_holdings
from notepick.schemas.account import AccountOptions
from tests import madeup
from tests.account.notes import account, amortise, day, holdings, note


def xirr(payments):
    """A spreadsheet's XIRR of (ISO date, amount) pairs."""
    years = np.array([date.fromisoformat(when[:10]).toordinal() for when, _ in payments]) / 365
    amounts = np.array([amount for _, amount in payments])
    return brentq(lambda rate: amounts @ (1 + rate) ** (years.min() - years), -0.9, 1)


def test_a_closed_accounts_return_is_its_xirr(scorer):
    random, notes, payments = np.random.default_rng(3), [], []
    for number in range(80):
        age, paid, rate = int(random.integers(42, 70)), int(random.integers(1, 37)), random.uniform(7, 22)
        status, amount = "Charged Off" if number % 9 == 0 else "Fully Paid", 25 * int(random.integers(1, 5))
        notes.append(note(number, age, status, paid, amount, rate))
        instalment, balance = amortise(amount, rate, 36, paid)
        payments += [(day(age), -amount), *((day(age - n), 0.99 * instalment) for n in range(1, paid + 1))]
        payments.append((day(age - paid), 0.99 * balance * (status == "Fully Paid")))
    totals = account(scorer, notes).totals
    assert totals.realised_return == pytest.approx(xirr(payments), abs=1e-4)
    assert totals.realised_return_at_par == totals.realised_return
    assert (totals.value, totals.expected_return) == (0, None)


@pytest.mark.parametrize("due_this_month", [True, False])
def test_current_notes_at_par_earn_their_rate_less_the_fee_on_any_day_of_the_month(scorer, due_this_month):
    paid = 3 if due_this_month else 2
    instalment, balance = amortise(100, 14.0, 36, paid)
    payments = [(day(3), -100), *((day(3 - n), 0.99 * instalment) for n in range(1, paid + 1))]
    totals = account(scorer, [note(1, 3, paid=paid), note(2, 0)]).totals
    assert totals.realised_return_at_par == pytest.approx(
        xirr([*payments, (day(3 - paid), balance)]), abs=0.002
    )


def test_late_notes_at_par_flatter_an_account(scorer):
    notes = [note(n, 8) for n in range(18)] + [note(n, 8, "Late (31-120 days)", paid=5) for n in (18, 19)]
    totals = account(scorer, notes).totals
    assert totals.realised_return_at_par > 0.12
    assert totals.realised_return < 0.04


@pytest.mark.parametrize(
    ("cash", "expected"),
    [([-100, *[0] * 11, 110], 0.1), ([0, -100, 0], -1), ([0, 0], None), ([-100, *[0] * 11, 1], -0.99)],
)
def test_the_money_weighted_return_of_simple_cash(cash, expected):
    assert money_weighted_return(np.array(cash, float)) == pytest.approx(expected)


@pytest.mark.parametrize(("notes", "highest"), [(30, 0.02), (200, 0.05), (400, 0.3)])
def test_the_interval_is_that_of_the_poisson_binomial_distribution(notes, highest):
    chances = np.random.default_rng(notes).uniform(0, highest, notes)
    exact = np.searchsorted(poisson_binom.pmf(np.arange(notes + 1), chances).cumsum(), [0.05, 0.95])
    assert count_interval(chances, np.ones(notes, int)) == tuple(exact)


def test_notes_in_one_loan_default_together(scorer):
    notes = [note(n, 30, "Fully Paid", paid=9) for n in range(400)]
    apart = account(scorer, notes).defaults
    together = account(scorer, [one | {"loanId": one["loanId"] // 4} for one in notes]).defaults
    assert together.expected == apart.expected
    assert together.high - together.low == pytest.approx(2 * (apart.high - apart.low), abs=2)


@pytest.mark.parametrize(
    ("age", "share", "verdict"),
    [(24, 1, "as_forecast"), (24, 2, "higher"), (24, 0.2, "lower"), (4, 0, "too_early")],
)
def test_the_verdict_follows_the_defaults(scorer, age, share, verdict):
    notes = [note(n, age) for n in range(499)] + [note(499, age, "Fully Paid", paid=1)]
    lost = round(share * account(scorer, notes).defaults.expected)
    notes[:lost] = [note(n, age, "Charged Off", paid=3) for n in range(lost)]
    defaults = account(scorer, notes).defaults
    assert (defaults.actual, defaults.verdict) == (lost, verdict)


def test_a_young_book_defaults_as_a_model_of_its_kind_forecasts(scorer):
    book = read_holdings(madeup.history_csv(6000, 5, "lendingclub", "2011-06", "2012-12", "2013-01"))
    defaults = report_account(scorer, book, AccountOptions(paths=100), "").defaults
    assert defaults.actual == pytest.approx(defaults.expected, rel=0.25)


def test_no_default_is_expected_before_one_can_show_on_any_platform(scorer):
    held = holdings([note(1, 4), note(2, 5)])
    at_issue = scorer.assess(held.loans).outcomes
    held.loans.layout = replace(held.loans.layout, charge_off_lag=3)
    assert chances_by_now(held, at_issue, held.recorded_pd).tolist() == [0, at_issue.default[1, 0]]


def test_the_forecast_recorded_at_purchase_is_the_one_that_is_judged(scorer):
    held = holdings([note(n, 50, "Fully Paid", paid=36) for n in range(100)])
    recorded = held.with_recorded(held.loans.take(np.arange(60)), dict.fromkeys(held.loans.ids[:60], 0.3))
    response = report_account(scorer, recorded, AccountOptions(), "")
    at_purchase = response.defaults_at_purchase
    assert (at_purchase.notes, at_purchase.expected, at_purchase.verdict) == (60, 18, "lower")
    today = report_account(scorer, held, AccountOptions(), "").defaults.expected
    assert response.defaults.expected == pytest.approx(18 + 0.4 * today, abs=0.02)


def test_a_file_of_the_survivors_gives_no_flattering_record(scorer):
    response = account(scorer, [note(n, 24) for n in range(300)])
    assert "open_notes_only" in response.warning_codes
    assert (response.totals.realised_return, response.defaults.verdict) == (None, "unknown")
    assert response.totals.value > 0
