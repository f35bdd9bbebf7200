import numpy as np

from notepick.loans.history import CHARGE_OFF_LAG, DEFAULTED, RUNNING


def test_an_earlier_view_shows_a_charge_off_only_after_the_lag(history):
    month = int(np.median(history.issued)) + 6
    then, now = history.known_at(month), history.take(history.issued < month)
    shown = (now.status == DEFAULTED) & (now.issued + now.last_payment_age + CHARGE_OFF_LAG < month)
    assert 0 < shown.sum() < (now.status == DEFAULTED).sum()
    assert np.array_equal(then.status == DEFAULTED, shown)
    running = then.status == RUNNING
    assert not then.end_age[running].any()
    assert np.isnan(then.received[running]).all()
    assert np.isnan(then.recovered).all()


def test_censoring_does_not_bias_the_early_default_rate(history):
    month = int(np.median(history.issued)) + 12
    then, now = history.known_at(month).observed(), history.take(history.issued < month)
    truth = (now.status == DEFAULTED) & (now.end_age <= then.window)
    assert truth.sum() > 50
    assert 0.95 <= then.defaulted.sum() / truth.sum() <= 1
