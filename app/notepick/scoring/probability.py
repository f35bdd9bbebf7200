"""A model's calibrated log-odds of default within the reference term."""

import numpy as np
from scipy.special import expit, logit

from notepick.bundle.parts import Classifier, CompetingRisks, HazardBlend, Model
from notepick.bundle.predictors import Trees
from notepick.features.encoder import Encoder, Features
from notepick.numeric import Floats, Ints
from notepick.scoring.hazards import default_chances, monthly_hazards
from notepick.scoring.predictors import predict, text_effects

MIN_PROBABILITY = 0.001
"""No history of consumer loans supports a probability nearer than this to 0 or 1."""


def bounded_probability(log_odds: Floats) -> Floats:
    return np.asarray(np.minimum(np.maximum(expit(log_odds), MIN_PROBABILITY), 1 - MIN_PROBABILITY))


def calibrated_log_odds(
    model: Model,
    encoder: Encoder,
    features: Features,
    term_index: Ints,
    hazards: CompetingRisks,
    missing_weights: Floats,
) -> Floats:
    """Score encoded loans with one model, before any allowance for its age."""
    core, calibration = model.core, model.calibration
    if isinstance(core, HazardBlend):
        x, term = encoder.view(features, hazards.view), np.array(hazards.terms)[term_index]
        members = predict(core.trees, x) + predict(core.network, x) + text_effects(core, features).sum(axis=1)
        scores = _log_odds(default_chances(*monthly_hazards(hazards, x, term_index, term), term, members))
    else:
        scores = classifier_scores(core, encoder.view(features, core.view))
    shifts = np.einsum("ij,j->i", features.missing, missing_weights @ calibration.missing_shifts)
    return np.asarray(calibration.slopes[term_index] * scores + calibration.intercepts[term_index] + shifts)


def classifier_scores(classifier: Classifier, x: Floats) -> Floats:
    """Score rows of the classifier's view. A forest's probability is turned into log-odds."""
    scores = predict(classifier.predictor, x)
    return _log_odds(scores) if isinstance(classifier.predictor, Trees) else scores


def _log_odds(chances: Floats) -> Floats:
    return np.asarray(logit(np.clip(chances, MIN_PROBABILITY, 1 - MIN_PROBABILITY)))
