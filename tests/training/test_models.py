import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.naive_bayes import CategoricalNB
from sklearn.svm import LinearSVC

from notepick.scoring.predictors import predict
from notepick.training.models import TrainingData, fit_nb
from notepick.training.regression import (
    Coefficients,
    binomial_loss,
    fit_linear,
    poisson_loss,
    squared_hinge_loss,
)
from notepick.training.trees import boosted_arrays, forest_arrays


@pytest.fixture(scope="module")
def xy():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 6)).astype(np.float32)
    x[:, 0] = x[:, 0].round()
    return x, rng.random(3000) < expit(-1.8 + x[:, :3] @ [0.6, -0.4, 0.3])


def test_each_loss_gives_scikit_learns_weights(xy):
    x, y = xy[0].astype(float), xy[1]
    ones, prior = np.ones(len(y)), Coefficients.free(6, 0.1)
    peers = [
        (binomial_loss(y * 1.0, ones), LogisticRegression(C=0.01, fit_intercept=False, tol=1e-8), 1),
        (poisson_loss(y * 1.0, ones), PoissonRegressor(alpha=100 / len(y), fit_intercept=False, tol=1e-8), 1),
        (squared_hinge_loss(y, ones), LinearSVC(C=0.01 / 8, fit_intercept=False, tol=1e-8), 2),
    ]
    for loss, peer, margin in peers:
        wanted = margin * peer.fit(x, y).coef_.ravel()
        assert fit_linear(x, loss, prior, y.sum()) == pytest.approx(wanted, abs=5e-4)


def test_a_weight_of_the_wrong_sign_is_held_at_zero_and_the_rest_refitted(xy):
    x, y = xy[0].astype(float), xy[1]
    prior = Coefficients.free(6, 0.1)._replace(sign=np.array([1, 1, 0, 0, 0, 0]))
    weights = fit_linear(x, binomial_loss(y * 1.0, np.ones(len(y))), prior, y.sum())
    peer = LogisticRegression(C=0.01, fit_intercept=False, tol=1e-8).fit(np.delete(x, 1, axis=1), y)
    assert weights == pytest.approx(np.insert(peer.coef_[0], 1, 0), abs=5e-4)


def test_unconstrained_naive_bayes_scores_as_scikit_learn_does(xy):
    x, y = xy
    ones = np.ones(len(y))
    data = TrainingData(x, x, y, ones, ones, ones[:, None], Coefficients.free(6, 1))
    ours = fit_nb(data, 0)
    bins = (x[:, :, None] > ours.edges).sum(axis=2)
    peer = CategoricalNB(min_categories=5).fit(bins, y, data.balanced_weights)
    assert predict(ours, x) == pytest.approx(np.diff(peer.predict_log_proba(bins))[:, 0], abs=1e-6)


def test_forest_arrays_score_as_scikit_learn_does(xy):
    x, y = xy
    forest = RandomForestClassifier(20, min_samples_leaf=20, monotonic_cst=[1, -1, 0, 0, 0, 0]).fit(x, y)
    assert predict(forest_arrays(forest), x) == pytest.approx(forest.predict_proba(x)[:, 1], abs=1e-6)


def test_boosted_arrays_score_as_scikit_learn_does_or_are_refused(xy):
    x, y = xy
    model = HistGradientBoostingRegressor(loss="poisson", max_iter=30).fit(x, y)
    assert predict(boosted_arrays(model, x), x) + np.log(y.mean()) == pytest.approx(
        np.log(model.predict(x)), abs=1e-6
    )
    model.predict = lambda rows: np.ones(len(rows))
    with pytest.raises(RuntimeError, match="unknown way"):
        boosted_arrays(model, x)


def test_naive_bayes_does_not_read_an_imputed_value_as_a_rare_fact():
    rng = np.random.default_rng(0)
    rare, ones = rng.random(3000) < 0.1, np.ones(3000)
    x = (rare - 0.1).astype(np.float32)[:, None]
    y = rng.random(3000) < np.where(rare, 0.4, 0.1)
    model = fit_nb(TrainingData(x, x, y, ones, ones, ones[:, None], Coefficients.free(1, 1)), 0)
    without, imputed, with_it = predict(model, np.array([[-0.1], [0], [0.9]], np.float32))
    assert without == imputed < with_it


def test_censored_loans_give_the_weights_that_made_them_even_where_most_would_default():
    rng = np.random.default_rng(0)
    x, share = np.column_stack([rng.normal(size=60_000), np.ones(60_000)]), rng.uniform(0.05, 0.6, 60_000)
    y = rng.random(60_000) > (1 - expit(x @ [1, 0.5])) ** share
    weights = fit_linear(x, binomial_loss(y, np.ones(len(y)), share), Coefficients.free(2, 10), y.sum())
    assert weights == pytest.approx([1, 0.5], abs=0.05)
