"""One fit of everything that learns from outcomes: the hazards, the prior and the models."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logit
from threadpoolctl import threadpool_limits

from notepick.bundle.parts import Classifier, CompetingRisks, Model, Prior
from notepick.bundle.predictors import Linear
from notepick.numeric import Floats
from notepick.schemas.score import ModelName
from notepick.scoring.hazards import default_chances, monthly_hazards
from notepick.scoring.probability import calibrated_log_odds
from notepick.training.calibration import MaskedCopies, fit_calibration, fit_missing_weights
from notepick.training.hazards import cumulative_default, fit_competing_risks, hazard_share
from notepick.training.models import CLASSIFIERS, MAX_CLASSIFIER_ROWS, MAX_TREE_ROWS, fit_blend, training_data
from notepick.training.regression import chance_so_far
from notepick.training.sample import Sample


class Fit(NamedTuple):
    hazards: CompetingRisks
    prior: Prior
    models: dict[ModelName, Model]
    missing_weights: Floats

    def log_odds(self, model: Model, sample: Sample) -> Floats:
        return calibrated_log_odds(
            model, sample.encoder, sample.features, sample.term_index, self.hazards, self.missing_weights
        )


def fit_models(sample: Sample, names: Sequence[ModelName], copies: MaskedCopies, seed: int) -> Fit:
    """Fit `blend` and the named classifiers on one core. The sample is in random order."""
    head = sample.take(np.arange(min(len(sample), MAX_TREE_ROWS)))
    hazards = fit_competing_risks(head)
    by_price = cumulative_default(hazards, sample, sample.observed.window)
    exposure = hazard_share(hazards, sample, sample.observed.window)
    view, data = training_data(sample, by_price, exposure, seed)
    with threadpool_limits(1, "openmp"):
        blend = fit_blend(data, seed)
    effects = np.zeros(len(sample.encoder.encoding.inputs))
    effects[view.inputs] = blend.linear.weights[: len(view.inputs)]
    missing_weights = fit_missing_weights(head, effects)

    x, exposure, defaulted = data.x[: len(head)], exposure[: len(head)], head.observed.defaulted.astype(float)
    usual = _usual_log_odds(hazards)

    def calibrated(core: Classifier, x: Floats, defaults: Floats) -> Model:
        plain = Model(core, fit_calibration(core, x, head, defaults, exposure, usual))
        log_odds = partial(
            calibrated_log_odds, plain, sample.encoder, hazards=hazards, missing_weights=missing_weights
        )
        return Model(core, copies.shifted(plain.calibration, log_odds, missing_weights))

    price = calibrated(
        Classifier(hazards.view, Linear(np.ones(1), 0.0)), head.matrix(hazards.view), defaulted
    )
    vintage = float(np.average(head.issued, weights=head.weights * head.graded * defaulted))
    fit = Fit(
        hazards,
        Prior(price, vintage),
        {"blend": calibrated(Classifier(view, blend), x, defaulted)},
        missing_weights,
    )
    # A classifier's fit to its own training outcomes would flatter it, so it is put on blend's scale.
    expected = chance_so_far(fit.log_odds(fit.models["blend"], head), exposure)
    for name, fit_classifier in CLASSIFIERS.items():
        if name in names:
            core = Classifier(view, fit_classifier(data.head(MAX_CLASSIFIER_ROWS), seed))
            fit.models[name] = calibrated(core, x, expected)
    return fit


def _usual_log_odds(hazards: CompetingRisks) -> Floats:
    """Compute the log-odds of default that the hazards imply for each term, at the average price."""
    terms, zeros = np.array(hazards.terms), np.zeros(len(hazards.terms))
    odds, prepay = monthly_hazards(hazards, zeros[:, None], np.arange(len(terms)), terms)
    return np.asarray(logit(default_chances(odds, prepay, terms, zeros)))
