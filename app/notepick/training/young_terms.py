"""Probabilities for a term of which the classifiers saw few loans end.

They learn from ended terms alone, which in a recent history are all short. Left alone, they would give a long
loan a short one's chance of default and count all of its interest.
"""

import msgspec
import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from notepick.bundle.parts import Bundle, Classifier, Model
from notepick.loans.columns import Loans
from notepick.numeric import Floats
from notepick.scoring.scorer import Scorer

_MOST_LOANS = 4000


def following_blend(bundle: Bundle, loans: Loans, term_months: int) -> Bundle:
    """Calibrate each classifier's term on `blend`'s probabilities, which learn from running loans too."""
    rows = np.flatnonzero(loans.term_months == term_months)
    loans = loans.take(rows[:: 1 + len(rows) // _MOST_LOANS])
    scorer, models = Scorer(bundle), dict(bundle.models)
    wanted, place = scorer.assess(loans).default_probability, bundle.timing.terms.index(term_months)
    for name, model in bundle.models.items():
        if isinstance(model.core, Classifier):
            slope, level = _line(logit(scorer.assess(loans, name).default_probability), wanted)
            slopes, intercepts = model.calibration.slopes.copy(), model.calibration.intercepts.copy()
            slopes[place], intercepts[place] = slope * slopes[place], slope * intercepts[place] + level
            calibration = msgspec.structs.replace(model.calibration, slopes=slopes, intercepts=intercepts)
            models[name] = Model(model.core, calibration)
    return msgspec.structs.replace(bundle, models=models)


def _line(log_odds: Floats, wanted: Floats) -> tuple[float, float]:
    """Logistic regression on chances: each loan counts partly as a default and partly as repaid."""
    x, defaulted = np.tile(log_odds, 2)[:, None], np.repeat([True, False], len(wanted))
    fit = LogisticRegression(solver="newton-cholesky").fit(x, defaulted, np.append(wanted, 1 - wanted))
    return float(fit.coef_[0, 0]), float(fit.intercept_[0])
