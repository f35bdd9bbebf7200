"""A model's score, and the calibrated probability that it stands for."""

import numpy as np
from scipy.special import expit, logit

from notepick.bundle.parts import Blend, Calibration, Classifier
from notepick.bundle.predictors import Trees
from notepick.features.encoder import UNKNOWN, UNSEEN, Features
from notepick.numeric import Floats, Ints
from notepick.scoring.hazards import default_chances
from notepick.scoring.predictors import predict, text_effects

SUREST = 0.001
"""No history of consumer loans supports a probability nearer than this to 0 or 1."""


def blend_scores(
    blend: Blend, features: Features, x: Floats, odds: Floats, prepay: Floats, term: Ints
) -> Floats:
    """The log odds of default within the term, with the other members scaling the linear hazard."""
    members = predict(blend.trees, x) + predict(blend.network, x) + text_effects(blend, features).sum(axis=1)
    return _log_odds(default_chances(odds, prepay, term, members))


def classifier_scores(classifier: Classifier, x: Floats) -> Floats:
    scores = predict(classifier.predictor, x)
    return _log_odds(scores) if isinstance(classifier.predictor, Trees) else scores


def calibrated(
    calibration: Calibration, scores: Floats, known: Ints, states: Ints, gap_weights: Floats
) -> Floats:
    missing = ((states == UNKNOWN) | (states == UNSEEN)).astype(np.float64)
    shifts = np.einsum("ij,j->i", missing, gap_weights @ calibration.gap_shifts)
    log_odds = calibration.slopes[known] * scores + calibration.intercepts[known] + shifts
    return np.asarray(np.clip(expit(log_odds), SUREST, 1 - SUREST))


def _log_odds(chances: Floats) -> Floats:
    return np.asarray(logit(np.clip(chances, SUREST, 1 - SUREST)))
