"""The scoring paper's four classifiers: fitted by scikit-learn, served from arrays. True is a default."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import CategoricalNB
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from notepick.bundle.encoding import View
from notepick.bundle.parts import Classifier
from notepick.bundle.predictors import Bins, Kernel, Linear, Predictor
from notepick.numeric import Bools, Floats
from notepick.schemas.score import ModelName
from notepick.training.sample import Sample
from notepick.training.trees import forest_arrays
from notepick.training.words import rank_differences

Settings = dict[str, float]

SEARCH_LOANS = 8000
LANDMARKS = 128
TREES = 150


class Fit(NamedTuple):
    predictor: Predictor
    estimator: Any  # the scikit-learn object that `predictor` was copied from
    settings: Settings


def fit_mlr(x: Floats, y: Bools, seed: int = 0, beta: float = 1.0) -> Fit:
    """Newton-Raphson on balanced classes, with each default weighted a further β.

    The paper has no penalty. This one is only large enough to give collinear inputs a unique answer.
    """
    weights = {False: 0.5 / (1 - y.mean()), True: beta * 0.5 / y.mean()}
    model = LogisticRegression(solver="newton-cholesky", C=100.0, class_weight=weights, tol=1e-8)
    model.fit(x.astype(np.float64), y)
    return Fit(Linear(model.coef_[0], float(model.intercept_[0])), model, {})


def fit_svm(x: Floats, y: Bools, seed: int) -> Fit:
    """An RBF kernel by Nyström's approximation. Its landmarks are cluster centres, never borrowers."""
    x = x.astype(np.float64)
    small_x, small_y = x[:SEARCH_LOANS], y[:SEARCH_LOANS]
    clusters = KMeans(min(LANDMARKS, len(small_x) // 20), n_init=1, max_iter=20, random_state=seed)
    with threadpool_limits(1):  # so that the centres do not depend on the number of cores
        clusters.fit(small_x)
    landmarks = clusters.cluster_centers_[np.bincount(clusters.labels_, minlength=clusters.n_clusters) >= 10]
    folds = list(StratifiedKFold(3).split(small_x, small_y))
    maps, aucs = {}, {}
    for gamma in np.array([0.05, 0.2, 0.8]) / x.var(axis=0).sum():
        maps[gamma] = Nystroem(gamma=gamma, n_components=len(landmarks), random_state=seed).fit(landmarks)
        mapped = maps[gamma].transform(small_x)
        for c in (0.01, 0.1, 1.0):
            fits = ((_svc(c).fit(mapped[fit], small_y[fit]), held) for fit, held in folds)
            aucs[gamma, c] = sum(
                roc_auc_score(small_y[held], m.decision_function(mapped[held])) for m, held in fits
            )
    gamma, c = max(aucs, key=aucs.__getitem__)
    kernel = maps[gamma]
    model = _svc(c).fit(kernel.transform(x), y)
    weights = kernel.normalization_.T @ model.coef_[0]
    predictor = Kernel(
        np.ascontiguousarray(kernel.components_.T), float(gamma), weights, float(model.intercept_[0])
    )
    return Fit(predictor, (kernel, model), {"C": c, "gamma": float(gamma), "landmarks": len(landmarks)})


def _svc(c: float) -> LinearSVC:
    return LinearSVC(C=c, class_weight="balanced", dual=False, tol=1e-2)


def fit_nb(x: Floats, y: Bools, seed: int = 0, bins: int = 5) -> Fit:
    edges = np.ascontiguousarray(
        np.quantile(x, np.arange(1, bins) / bins, axis=0, method="lower").T, np.float64
    )
    model = CategoricalNB(min_categories=bins, alpha=1.0).fit((x[:, :, None] > edges).sum(axis=2), y)
    ratios = np.array([chances[1] - chances[0] for chances in model.feature_log_prob_])
    return Fit(Bins(edges, ratios, float(np.diff(model.class_log_prior_)[0])), model, {"bins": bins})


def forest_errors(x: Floats, y: Bools, seed: int) -> dict[tuple[int, float], float]:
    """The out-of-bag Brier score by depth and share of inputs tried at a split.

    Counting wrong votes would not tell forests apart, as nearly every loan is likelier to be repaid.
    """
    x, y = x[:SEARCH_LOANS], y[:SEARCH_LOANS]
    return {
        (depth, share): float(
            brier_score_loss(
                y, _forest(x, y, seed, 40, depth, share, oob_score=True).oob_decision_function_[:, 1]
            )
        )
        for depth, share in product((6, 12), (0.1, 0.2))
    }


def fit_rf(x: Floats, y: Bools, seed: int) -> Fit:
    errors = forest_errors(x, y, seed)
    depth, share = min(errors, key=errors.__getitem__)
    model = _forest(x, y, seed, TREES, depth, share)
    return Fit(forest_arrays(model), model, {"trees": TREES, "depth": depth, "input_share": share})


def _forest(
    x: Floats, y: Bools, seed: int, trees: int, depth: int, share: float, oob_score: bool = False
) -> Any:
    return RandomForestClassifier(
        trees,
        max_depth=depth,
        max_features=share,
        min_samples_leaf=max(20, len(x) // 1500),
        max_samples=0.5,
        oob_score=oob_score,
        n_jobs=-1,
        random_state=seed,
    ).fit(x, y)


FITS: dict[ModelName, Callable[[Floats, Bools, int], Fit]] = {
    "mlr": fit_mlr,
    "svm": fit_svm,
    "nb": fit_nb,
    "rf": fit_rf,
}


def fit_classifier(name: ModelName, sample: Sample, seed: int) -> tuple[Classifier, Settings]:
    """`sample` holds loans whose term has ended, in random order."""
    view, x = classifier_inputs(sample)
    fit = FITS[name](x, sample.life.defaulted, seed)
    return Classifier(view, fit.predictor), {key: float(value) for key, value in fit.settings.items()}


def classifier_inputs(sample: Sample) -> tuple[View, Floats]:
    """The view to serve, and the matrix to fit it on.

    These models shrink little, so they see only the inputs that most of their loans have. Each loan's word
    score comes from other loans, or it would hold the loan's own outcome and be trusted too much.
    """
    values, tfidf, part = sample.features.values, sample.tfidf, np.arange(len(sample)) % 5
    common = sample.features.lacking[:, : values.shape[1]].mean(axis=0) <= 0.5
    scores = np.zeros(len(sample))
    for held in range(5):
        scores[part == held] = tfidf[part == held] @ rank_differences(sample.take(part != held))
    scale = 1 / (scores.std() or 1.0)
    inputs = np.flatnonzero(common & (np.ptp(values, axis=0) > 0))
    view = sample.view(inputs, np.empty(0, dtype=np.int64), rank_differences(sample) * scale)
    x = sample.seen_by(view)
    if sample.word_count:
        x[:, -1] = scores * scale
    return view, x
