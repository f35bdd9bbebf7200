import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor

from notepick.scoring.predictors import predict
from notepick.training.classifiers import fit_mlr, fit_nb, fit_rf, fit_svm
from notepick.training.network import fit_networks, network_arrays
from notepick.training.trees import boosted_arrays


@pytest.fixture(scope="module")
def xy():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 6)).astype(np.float32)
    x[:, 0] = x[:, 0].round()
    return x, rng.random(3000) < expit(-1.8 + x[:, :3] @ [0.6, -0.4, 0.3])


@pytest.mark.parametrize("beta", [1.0, 3.3])
def test_mlr_solves_the_papers_equations(xy, beta):
    # The paper's y is 1 for repaid, and its classes are balanced by taking as many of each.
    x, defaulted = xy
    rows = np.concatenate([np.flatnonzero(defaulted), np.flatnonzero(~defaulted)[: defaulted.sum()]])
    design, y = np.column_stack([x[rows], np.ones(len(rows))]), 1.0 - defaulted[rows]
    theta, weight = np.zeros(7), y + beta - beta * y
    for _ in range(20):
        h = expit(design @ theta)
        hessian = -(design.T * weight * h * (1 - h)) @ design
        theta -= np.linalg.solve(hessian, (y - weight * h) @ design)
    ours = fit_mlr(x[rows], defaulted[rows], beta=beta).predictor
    assert [*ours.weights, ours.intercept] == pytest.approx(-theta, abs=1e-4)


def _svm(fit, x):
    kernel, model = fit.estimator
    return model.decision_function(kernel.transform(x.astype(float)))


def _nb(fit, x):
    return np.diff(fit.estimator.predict_log_proba((x[:, :, None] > fit.predictor.edges).sum(axis=2)))[:, 0]


@pytest.mark.parametrize(
    ("fit", "peer"),
    [
        (fit_mlr, lambda fit, x: fit.estimator.decision_function(x.astype(float))),
        (fit_svm, _svm),
        (fit_nb, _nb),
        (fit_rf, lambda fit, x: fit.estimator.predict_proba(x)[:, 1]),
    ],
)
def test_arrays_score_as_scikit_learn_does(xy, fit, peer):
    x, y = xy
    fitted = fit(x[:2000], y[:2000], 0)
    assert predict(fitted.predictor, x) == pytest.approx(peer(fitted, x), abs=1e-6)


def test_boosted_arrays_score_as_scikit_learn_does(xy):
    x, y = xy
    model = HistGradientBoostingRegressor(loss="poisson", max_iter=30).fit(x, y)
    assert predict(boosted_arrays(model, x), x) + np.log(y.mean()) == pytest.approx(
        np.log(model.predict(x)), abs=1e-6
    )


def test_the_network_equals_scikit_learns_and_finds_an_interaction():
    rng = np.random.default_rng(0)
    x, exposure = rng.normal(size=(20_000, 4)).astype(np.float32), rng.uniform(0.05, 0.2, 20_000)
    truth = 0.5 * np.tanh(x[:, 0] * x[:, 1])
    models = fit_networks(x, rng.random(len(x)) < exposure * np.exp(truth), exposure, 0)
    served = predict(network_arrays(models), x)
    assert served == pytest.approx(np.mean([np.log(model.predict(x)) for model in models], axis=0), abs=1e-6)
    assert np.corrcoef(served, truth)[0, 1] > 0.6
