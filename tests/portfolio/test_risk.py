import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from notepick.loans.columns import Loans
from notepick.loans.history import DEFAULTED, REPAID, History
from notepick.risk.factors import clusters_of, log_odds
from notepick.training.risk import (
    CARD_CYCLE_DEVIATION,
    CARD_CYCLE_PEAK,
    CLUSTER_PRIOR,
    CYCLE_VOLATILITY,
    LEVEL_PRIOR,
    MODEL_PRIOR,
    fit_risk,
)
from tests.portfolio.markets import LAYOUT, made_up_risk


def fitted(count, years, shock=lambda loans, year, residual: 1.0, first_year=2010, observed=1.0):
    """The risk of a history whose defaults follow the predictions, but for `shock`."""
    random = np.random.default_rng(0)
    rate, places = random.uniform(0.06, 0.2, count), random.integers([1000, 3, 2], size=(count, 3))
    loans = Loans(LAYOUT, [None] * count, np.column_stack([np.full(count, 36), rate, places]), {})
    residual, year = random.normal(0, 0.5, count), random.integers(years, size=count)
    p = 1 / (1 + np.exp(-log_odds(rate) - residual))
    defaulted = random.random(count) < observed * (
        p + p * (1 - p) * (shock(loans, year, np.tanh(residual)) - 1)
    )
    issued, age, money = (first_year + year) * 12, np.full(count, 2), np.zeros(count)
    status = np.where(defaulted, DEFAULTED, REPAID)
    history = History(loans, issued, issued + (60 if observed == 1 else 10), status, age, age, money, money)
    return fit_risk(history, p, np.full(count, observed), seed=0)


def measured_volatility(risk):
    return np.sqrt(risk.market_volatility**2 - CYCLE_VOLATILITY**2)


def loans_at(*places):
    return Loans(LAYOUT, [None] * len(places), np.array([[36, 0.1, *place] for place in places]), {})


@pytest.mark.parametrize("swing", [0.1, 0.5])
def test_many_vintages_give_the_market_swing_that_made_them(swing):
    risk = fitted(200_000, 200, lambda loans, year, residual: 1 + swing * (-1) ** year)
    assert measured_volatility(risk) == pytest.approx(swing, abs=0.02)
    assert risk.model_volatility < 0.15


def test_binomial_noise_is_not_taken_for_risk():
    # Each year of 150 loans strays from its prediction by about 0.2 through chance alone.
    assert measured_volatility(fitted(150_000, 1000)) < 0.08


@pytest.mark.parametrize(("count", "observed"), [(50_000, 1.0), (3000, 0.1), (5, 1.0), (1, 0.1)])
def test_one_calm_vintage_leaves_the_priors_nearly_whole(count, observed):
    risk = fitted(count, 1, observed=observed)
    assert measured_volatility(risk) == pytest.approx(LEVEL_PRIOR, rel=0.1)
    assert risk.model_volatility == pytest.approx(MODEL_PRIOR, rel=0.1)
    assert np.sqrt(risk.cluster_covariance.diagonal()) == pytest.approx(CLUSTER_PRIOR, rel=0.15)


def test_model_risk_that_comes_and_goes_is_measured():
    risk = fitted(200_000, 60, lambda loans, year, residual: 1 + 0.6 * residual * (-1) ** year)
    assert risk.model_volatility == pytest.approx(0.6, abs=0.06)
    assert measured_volatility(risk) < 0.15


def test_places_that_move_together_get_a_positive_covariance():
    risk = fitted(400_000, 40, lambda loans, year, _: 1 + 0.4 * np.sign(loans["zip"] - 500) * (-1) ** year)
    east, east_owner, west = clusters_of(risk, loans_at((20, 0, 0), (20, 0, 1), (930, 2, 0)))
    assert len({east, east_owner, west}) == 3
    assert risk.cluster_covariance[east, east_owner] > 0.08
    assert risk.cluster_covariance[east, west] < -0.08


def test_a_loan_without_a_zip_goes_by_its_state_and_one_from_nowhere_goes_with_its_like():
    risk, nan = fitted(5000, 2), np.nan
    by_zip, by_state, no_home, nowhere, nothing = clusters_of(
        risk, loans_at((930, 2, 1), (nan, 2, 1), (930, 2, nan), (nan, nan, 1), (nan, nan, nan))
    )
    assert by_zip == by_state
    assert no_home in risk.cluster_by_zip[850:, :2]
    assert nowhere == nothing
    assert nowhere not in risk.cluster_by_zip


def test_the_credit_cycle_is_that_of_the_federal_reserves_series(real_data):
    rates = pd.read_csv(real_data / "economy/card_charge_offs.csv").iloc[:, 1]
    logs = np.log(rates.rolling(12).mean().dropna())
    measured = logs.std(), np.exp(logs.max() - logs.mean())
    assert measured == pytest.approx((CARD_CYCLE_DEVIATION, CARD_CYCLE_PEAK), rel=0.005)


@pytest.mark.parametrize(
    "change",
    [
        {"market_volatility": float("nan")},
        {"recession": 0.5},
        {"cluster_covariance": -np.eye(12) / 100},
        {"cluster_covariance": np.eye(3) / 100},
        {"cluster_by_zip": np.zeros((10, 3), dtype=int)},
        {"cluster_by_state": np.zeros((4, 3))},
        {"price_weights": np.array([1.0, np.inf, 0.0])},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_damaged_risk_is_refused(change):
    with pytest.raises(ValueError, match=r"not as it must be|positive definite"):
        replace(made_up_risk(), **change)
