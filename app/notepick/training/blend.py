"""`blend`: a linear hazard, words, boosted trees and a network, weighted by how each did out of fold."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy import sparse
from scipy.optimize import minimize
from sklearn.ensemble import HistGradientBoostingRegressor

from notepick.bundle.encoding import View
from notepick.bundle.parts import Blend, Hazard, Timing
from notepick.bundle.predictors import Trees
from notepick.numeric import Floats, Ints
from notepick.scoring.predictors import predict, text_effects
from notepick.training.donors import with_donated_values
from notepick.training.hazards import HazardFit, Lives, exposures, fit_hazard
from notepick.training.network import fit_networks, network_arrays
from notepick.training.sample import Sample
from notepick.training.trees import boosted_arrays

WORD_PENALTY = 1 / 0.3**2
CONTEXT_PENALTY = 1 / 0.2**2
MOST_FOR_TREES = 400_000


class Members(NamedTuple):
    """The fitted parts of a blend, before they are weighted."""

    view: View
    terms: list[int]
    default: HazardFit
    prepayment: HazardFit
    raw: Blend
    year_effects: dict[int, float]

    def scores(self, sample: Sample) -> Floats:
        """[loan, member]: the linear hazard, the trees, the network, then each text."""
        x = sample.seen_by(self.view)
        return np.column_stack(
            [
                x @ self.default.weights,
                predict(self.raw.trees, x),
                predict(self.raw.network, x),
                text_effects(self.raw, sample.features),
            ]
        )

    def exposure(self, sample: Sample) -> Floats:
        """The defaults to expect of an average loan of the same term and year, watched as long."""
        years = np.array([self.year_effects.get(year, 0.0) for year in sample.year.tolist()])
        return np.asarray(
            exposures(self.default.baseline, _lives(sample, self.terms)[0]).sum(axis=1) * np.exp(years)
        )

    def weighted(self, weights: Floats, word_texts: Ints) -> tuple[Timing, Blend]:
        (linear, trees, network), texts, raw = weights[:3].tolist(), weights[3:], self.raw
        default = Hazard(self.default.baseline, linear * self.default.weights[:, None] + self.default.by_age)
        prepayment = Hazard(
            self.prepayment.baseline, self.prepayment.weights[:, None] + self.prepayment.by_age
        )
        blend = Blend(
            replace(raw.trees, values=raw.trees.values * np.float32(trees)),
            replace(
                raw.network, weights=raw.network.weights * network, intercept=raw.network.intercept * network
            ),
            raw.word_weights * texts[word_texts],
            raw.text_means * texts,
        )
        return Timing(self.view, self.terms, default, prepayment), blend


def fit_members(sample: Sample, view: View, timed: Ints, terms: list[int], seed: int) -> Members:
    """The year of issue and the mere presence of a text are fitted, then dropped.

    So a good or bad year is not credited to the fields, or the words, that happened to come with it.
    """
    x, (defaults, payoffs) = sample.seen_by(view), _lives(sample, terms)
    years, year_places = np.unique(sample.year, return_inverse=True)
    in_year = sparse.csr_array((np.ones(len(x)), (np.arange(len(x)), year_places)))
    tfidf, written = sample.tfidf, sample.written
    extra = sparse.hstack([in_year, tfidf, sparse.csr_array(written, dtype=float)], format="csr")
    penalties = np.repeat(
        [CONTEXT_PENALTY, WORD_PENALTY, CONTEXT_PENALTY], [len(years), tfidf.shape[1], written.shape[1]]
    )
    default = fit_hazard(x, timed, extra, penalties, defaults, terms)
    # The first two are the rate and the term, the only inputs whose effect on prepayment changes with age.
    prepayment = fit_hazard(x, timed[:2], sparse.csr_array((len(x), 0)), np.empty(0), payoffs, terms)
    year_effects, words, _ = np.split(default.extra, np.cumsum([len(years), tfidf.shape[1]]))
    text_totals = np.bincount(sample.word_texts, tfidf.sum(axis=0) * words, written.shape[1])
    exposure = exposures(default.baseline, defaults).sum(axis=1) * np.exp(year_effects[year_places])
    some = np.arange(min(len(x), MOST_FOR_TREES))
    whole = with_donated_values(sample.take(some), np.random.default_rng(seed))[:, view.inputs]
    trees = _fit_trees(whole, defaults.ended[some], exposure[some], seed)
    explained = exposure[some] * np.exp(x[some] @ default.weights + tfidf[some] @ words)
    explained *= defaults.ended[some].sum() / explained.sum()
    network = network_arrays(fit_networks(whole, defaults.ended[some], explained, seed))
    raw = Blend(trees, network, words, text_totals / np.maximum(written.sum(axis=0), 1))
    return Members(
        view, terms, default, prepayment, raw, dict(zip(years.tolist(), year_effects.tolist(), strict=True))
    )


def member_weights(scores: Floats, exposure: Floats, defaulted: np.ndarray) -> Floats:
    """Poisson regression on out-of-fold scores, held near the `plain` weights where defaults are few."""
    plain = np.array([0.0, 0.5, 0.5, 0.0, *np.ones(scores.shape[1] - 3)])
    penalties = np.array([0.0, 1 / 0.15**2, 1 / 0.15**2, *np.full(scores.shape[1] - 2, 1 / 0.4**2)])
    x = np.column_stack([np.ones(len(scores)), scores])

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_risk, gap = x @ weights, weights - plain
        expected = exposure * np.exp(np.minimum(log_risk, 20))
        value = expected.sum() - log_risk[defaulted].sum() + penalties @ gap**2 / 2
        return value, (expected - defaulted) @ x + penalties * gap

    bounds = [(None, None), *[(0, None)] * scores.shape[1]]
    return np.asarray(minimize(loss, plain, jac=True, method="L-BFGS-B", bounds=bounds).x[1:])


def _lives(sample: Sample, terms: list[int]) -> tuple[Lives, Lives]:
    """Lives at risk of default, and of prepayment: in a month with no default, before the term's last."""
    life, known = sample.life, np.searchsorted(terms, sample.term_months)
    open_months = np.minimum(life.months - life.defaulted, sample.term_months - 1)
    return Lives(known, life.months, life.defaulted), Lives(known, open_months, life.prepaid)


def _fit_trees(x: Floats, defaulted: np.ndarray, exposure: Floats, seed: int) -> Trees:
    """More defaults can bear larger steps and deeper trees."""
    defaults = int(defaulted.sum())
    large = defaults > 20_000
    model = HistGradientBoostingRegressor(
        loss="poisson",
        learning_rate=0.06 if large else 0.04,
        max_iter=int(np.clip(4 * np.sqrt(defaults), 20, 300)),
        max_depth=6 if large else 4,
        min_samples_leaf=max(20, min(len(x) // 150, 300)),
        l2_regularization=20.0,
        max_features=0.25,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )
    return boosted_arrays(model.fit(x, defaulted / exposure, sample_weight=exposure), x[:256])
