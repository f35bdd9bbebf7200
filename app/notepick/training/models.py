"""The five models, each monotonic in every input that declares a direction. True is a default."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import isotonic_regression
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.naive_bayes import CategoricalNB

from notepick.bundle.encoding import RATE_INPUT, TERM_INPUT, View
from notepick.bundle.predictors import Bins, Ensemble, Linear, Predictor
from notepick.numeric import Bools, Floats, Ints
from notepick.schemas.score import ModelName
from notepick.training.encoding import directions, is_usable
from notepick.training.imputation import matched_values
from notepick.training.regression import Coefficients, Loss, binomial_loss, fit_linear, squared_hinge_loss
from notepick.training.sample import Sample
from notepick.training.trees import boosted_arrays, forest_arrays
from notepick.training.words import fit_word_scores

MAX_TREE_ROWS = 200_000
MAX_CLASSIFIER_ROWS = 60_000

PRIOR_VARIANCE = 0.12
"""Of the log-odds that all the inputs add to the price's. It is shared out among them."""

DIRECTED_SHARE, LABEL_SHARE = 16, 2
"""An input's share of that variance, where an undirected number has 1. Effects with a reason last longer."""

_YEAR_DEVIATION = 0.2
_BINS = 5


class TrainingData(NamedTuple):
    """Rows are in random order, so that the first of them are a fair sample."""

    x: Floats
    matched: Floats  # the first rows of `x`, with real values in place of imputed ones
    defaulted: Bools
    exposure: Floats  # the observed share of the loan's cumulative hazard
    weights: Floats
    years: Floats  # [loan, year of issue], fitted then dropped, so that no field is blamed for a bad year
    prior: Coefficients

    def head(self, rows: int) -> "TrainingData":
        return TrainingData._make([*(array[:rows] for array in self[:-1]), self.prior])

    @property
    def balanced_weights(self) -> Floats:
        """Weigh the two classes equally. A loan without a default counts for as much as was observed."""
        defaults = self.weights[self.defaulted].sum()
        others = self.weights * self.exposure * ~self.defaulted
        return np.asarray(2 * (self.weights * self.defaulted + others * defaults / others.sum()))


def training_data(sample: Sample, expected: Floats, exposure: Floats, seed: int) -> tuple[View, TrainingData]:
    """Choose the inputs that this sample can support, and set the prior of each one's weight.

    `expected` is each loan's chance of a default so far at its price, and `exposure` is as in the result.
    """
    encoding, features, defaulted = sample.encoder.encoding, sample.features, sample.observed.defaulted
    known = ~features.missing
    inputs = [index for index in range(len(encoding.inputs)) if is_usable(known[:, index], defaulted)]
    word_scores, by_loan = fit_word_scores(sample, expected) if sample.has_text.any() else (np.empty(0), None)
    view = View.of(inputs, word_scores)
    x, head = sample.matrix(view), sample.take(np.arange(min(len(sample), MAX_TREE_ROWS)))
    signs = directions(encoding.inputs, sample.encoder.layout)[inputs]
    shares = [LABEL_SHARE if encoding.inputs[index].label else 1 for index in inputs]
    matched = matched_values(head, np.random.default_rng(seed))[:, inputs]
    if by_loan is not None:
        x[:, -1], signs, shares = by_loan, np.append(signs, 1), [*shares, 1]
        matched = np.column_stack([matched, x[: len(head), -1]])

    variances = np.where(signs != 0, DIRECTED_SHARE, shares)
    deviation = np.sqrt(PRIOR_VARIANCE * variances / variances.sum())
    mean, priced = signs * deviation / 3, np.isin(inputs, (TERM_INPUT, encoding.price_input))
    deviation[np.flatnonzero(priced)] = 1.0
    mean[RATE_INPUT] = 0  # beside the grade, the rate may only tell the date
    year = np.unique(sample.issued // 12, return_inverse=True)[1]
    years = np.eye(year.max() + 1, dtype=np.float32)[year]
    prior = Coefficients(mean, deviation, signs)
    return view, TrainingData(x, matched, defaulted, exposure, sample.weights, years, prior)


def fit_blend(data: TrainingData, seed: int) -> Ensemble:
    """Average a logistic regression with boosted trees, which weigh more as defaults grow in number."""
    defaults = int(data.defaulted.sum())
    linear, years = _linear(data, binomial_loss(data.defaulted, data.weights, data.exposure))
    head, large = data.head(MAX_TREE_ROWS), defaults > 20_000
    exposure = head.exposure * np.exp(head.years @ years)
    boosting = HistGradientBoostingRegressor(
        loss="poisson",
        learning_rate=0.1 if large else 0.06,
        max_iter=int(np.clip(2.5 * np.sqrt(defaults), 20, 200)),
        max_depth=5 if large else 4,
        min_samples_leaf=max(20, min(len(head.x) // 150, 300)),
        l2_regularization=20.0,
        max_features=0.25,
        max_bins=63,
        monotonic_cst=data.prior.sign.astype(int),
        early_stopping=False,
        random_state=seed,
    )
    # On a grid of eighths there are few enough values to need no weighted quantiles, which are slow.
    boosting.fit(
        np.round(head.matched.clip(-3.75, 3.75) * 8) / 8,
        head.defaulted / exposure,
        sample_weight=exposure * head.weights,
    )
    trees, share = boosted_arrays(boosting, head.x[:256]), float(np.clip(defaults / 40_000, 0.2, 0.5))
    return Ensemble(
        Linear(linear.weights * (1 - share), 0.0), replace(trees, values=trees.values * np.float32(share))
    )


def fit_mlr(data: TrainingData, seed: int) -> Linear:
    """Fit a logistic regression on balanced classes."""
    return _linear(data, binomial_loss(data.defaulted, data.balanced_weights))[0]


def fit_svm(data: TrainingData, seed: int) -> Linear:
    """Fit a linear support vector machine on balanced classes. An RBF kernel cannot be made monotonic."""
    return _linear(data, squared_hinge_loss(data.defaulted, data.balanced_weights))[0]


def fit_nb(data: TrainingData, seed: int) -> Bins:
    """Fit naive Bayes on quantile bins, pooling neighbouring bins whose risk runs the wrong way."""
    edges = np.array([_bin_edges(column) for column in data.matched.T])
    bins: Ints = (data.matched[:, :, None] > edges).sum(axis=2)
    model = CategoricalNB(min_categories=_BINS).fit(bins, data.defaulted, data.balanced_weights)
    ratios = np.diff(model.feature_log_prob_, axis=1)[:, 0]
    for index in np.flatnonzero(data.prior.sign):
        counts = model.category_count_[index].sum(axis=0) + 1e-9
        ratios[index] = isotonic_regression(
            ratios[index], weights=counts, increasing=data.prior.sign[index] > 0
        ).x
    return Bins(edges, ratios, 0.0)


def _bin_edges(values: Floats) -> Floats:
    """Put an edge halfway from each quantile to the next value, so that an imputed one joins the nearer.

    With the edge on the quantile, a missing purpose would count as every purpose at once.
    """
    distinct = np.unique(values).astype(np.float64)
    below = np.searchsorted(distinct, np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower"))
    return np.asarray((distinct[below] + distinct[np.minimum(below + 1, len(distinct) - 1)]) / 2)


def fit_rf(data: TrainingData, seed: int) -> Predictor:
    """Fit a random forest."""
    forest = RandomForestClassifier(
        100,
        max_depth=9,
        max_features=0.15,
        min_samples_leaf=max(20, len(data.x) // 1500),
        max_samples=0.3,
        monotonic_cst=data.prior.sign.astype(int),
        random_state=seed,
    )
    return forest_arrays(forest.fit(data.matched, data.defaulted, data.balanced_weights))


CLASSIFIERS: dict[ModelName, Callable[[TrainingData, int], Predictor]] = {
    "mlr": fit_mlr,
    "svm": fit_svm,
    "nb": fit_nb,
    "rf": fit_rf,
}


def _linear(data: TrainingData, loss: Loss) -> tuple[Linear, Floats]:
    """Fit the inputs together with the years of issue. Returns the model, and each year's effect."""
    width, years = data.x.shape[1], data.years.shape[1]
    design = np.hstack([data.x, data.years, np.ones((len(data.x), 1), np.float32)])
    prior = data.prior.followed_by(Coefficients.free(years, _YEAR_DEVIATION), Coefficients.free(1, 10))
    weights = fit_linear(design, loss, prior, data.weights[data.defaulted].sum())
    return Linear(weights[:width], float(weights[-1])), weights[width:-1]
