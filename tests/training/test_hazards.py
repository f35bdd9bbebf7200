import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from notepick.loans.history import DEFAULTED
from notepick.training.hazards import SurvivalData, fit_hazard
from notepick.training.validation import censored_auc, lower_bound


@pytest.fixture(scope="module")
def fit():
    """A hazard of 1% a month, observed for 30 months at most. The input's effect reverses at a year."""
    rng = np.random.default_rng(0)
    x, ages = rng.normal(size=60_000).astype(np.float32), np.arange(1, 31)
    hazard = 0.01 * np.exp(np.where(ages <= 12, 0.3, -0.3) * x[:, None])
    events = (rng.random(hazard.shape) < hazard) & (ages <= (window := rng.integers(1, 31, len(x)))[:, None])
    ended = events.any(axis=1)
    data = SurvivalData(
        np.zeros(len(x), dtype=int), np.where(ended, events.argmax(axis=1) + 1, window), ended
    )
    return fit_hazard(x, data, [60], np.ones(len(x)))


def test_censored_loans_give_the_true_hazard(fit):
    assert fit.baseline[0, :24] == pytest.approx(0.01, rel=0.12)


def test_an_effect_can_change_with_age(fit):
    assert fit.weights[0, :3] == pytest.approx([0.3, 0.3, -0.3], abs=0.1)


def test_the_hazard_runs_on_past_the_oldest_age_seen(fit):
    assert fit.baseline[0, 36:] == pytest.approx(0.01, rel=0.12)


def test_the_lower_bound_is_wilsons():
    assert lower_bound(0.95, 400) == pytest.approx(binomtest(380, 400).proportion_ci(0.9, "wilson").low)


def test_the_censored_auc_is_the_plain_one_when_all_terms_have_ended(history):
    ended = history.take(history.observed().window == history.loans.term_months)
    risk = ended.loans.annual_rate
    assert censored_auc(risk, ended) == pytest.approx(roc_auc_score(ended.status == DEFAULTED, risk))
