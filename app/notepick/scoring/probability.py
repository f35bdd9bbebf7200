"""A model's score, and the calibrated probability that it stands for."""

import numpy as np

from notepick.bundle.parts import Blend, Calibration, Classifier
from notepick.bundle.predictors import Trees
from notepick.features.encoder import UNKNOWN, UNSEEN, Features
from notepick.numeric import Floats, Ints, compiled
from notepick.scoring.hazards import default_chances
from notepick.scoring.predictors import predict, text_effects

SUREST = 0.001
"""No history of consumer loans supports a probability nearer than this to 0 or 1."""


def blend_scores(
    blend: Blend, features: Features, x: Floats, odds: Floats, prepay: Floats, term: Ints
) -> Floats:
    """The log odds of default within the term, with the other members scaling the linear hazard."""
    return _blend(
        predict(blend.trees, x), predict(blend.network, x), text_effects(blend, features), odds, prepay, term
    )


def classifier_scores(classifier: Classifier, x: Floats) -> Floats:
    scores = predict(classifier.predictor, x)
    return _log_odds(scores) if isinstance(classifier.predictor, Trees) else scores


def calibrated(
    calibration: Calibration, scores: Floats, known: Ints, states: Ints, gap_weights: Floats
) -> Floats:
    slopes, intercepts, shifts = calibration.slopes, calibration.intercepts, calibration.gap_shifts
    return _calibrated(scores, slopes, intercepts, known, states, gap_weights, shifts)


@compiled
def _blend(trees: Floats, network: Floats, texts: Floats, odds: Floats, prepay: Floats, term: Ints) -> Floats:
    return _log_odds(default_chances(odds, prepay, term, trees + network + texts.sum(axis=1)))


@compiled
def _log_odds(chances: Floats) -> Floats:
    bounded = np.minimum(np.maximum(chances, SUREST), 1 - SUREST)
    log_odds: Floats = np.log(bounded / (1 - bounded))
    return log_odds


@compiled
def _calibrated(
    scores: Floats,
    slopes: Floats,
    intercepts: Floats,
    known: Ints,
    states: Ints,
    weights: Floats,
    shifts: Floats,
) -> Floats:
    probability = np.empty(len(scores))
    for loan in range(len(scores)):
        log_odds = slopes[known[loan]] * scores[loan] + intercepts[known[loan]]
        for place in range(states.shape[1]):
            if states[loan, place] == UNKNOWN or states[loan, place] == UNSEEN:
                for gap in range(len(shifts)):
                    log_odds += weights[place, gap] * shifts[gap]
        probability[loan] = min(max(1 / (1 + np.exp(-log_odds)), SUREST), 1 - SUREST)
    return probability
