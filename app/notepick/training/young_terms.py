"""Probabilities for a term that the history has hardly shown.

Left alone, a model would give a long loan a short one's chance of default and count all of its interest.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from notepick.bundle.parts import Bundle, Calibration, Model
from notepick.loans.columns import Loans
from notepick.numeric import Floats
from notepick.schemas.score import ModelName
from notepick.scoring.scorer import Scorer

_MOST_LOANS = 4000


def following_shorter(bundle: Bundle, loans: Loans, term_months: int, shorter: int, trust: float) -> Bundle:
    """Raise `blend` at this term toward the `shorter` term's hazard run on. A `trust` of 1 would leave it."""
    loans, timing, place = _of_term(loans, term_months), bundle.timing, [bundle.timing.terms.index(shorter)]
    default, prepayment = (
        replace(one, baseline=one.baseline[place]) for one in (timing.default, timing.prepayment)
    )
    alone = replace(
        bundle,
        timing=replace(timing, terms=[shorter], default=default, prepayment=prepayment),
        models={name: Model(one.core, _at(one.calibration, place)) for name, one in bundle.models.items()},
    )
    own, extended = (Scorer(one).assess(loans).default_probability for one in (bundle, alone))
    if extended.mean() <= own.mean():
        return bundle
    return _recalibrated(bundle, ["blend"], loans, trust * own + (1 - trust) * extended)


def following_blend(bundle: Bundle, loans: Loans, term_months: int) -> Bundle:
    """The classifiers learn from ended terms alone. Calibrate them on `blend`, which sees running loans."""
    loans, classifiers = _of_term(loans, term_months), [name for name in bundle.models if name != "blend"]
    return _recalibrated(bundle, classifiers, loans, Scorer(bundle).assess(loans).default_probability)


def _of_term(loans: Loans, term_months: int) -> Loans:
    rows = np.flatnonzero(loans.term_months == term_months)
    return loans.take(rows[:: 1 + len(rows) // _MOST_LOANS])


def _at(calibration: Calibration, places: list[int]) -> Calibration:
    return replace(calibration, slopes=calibration.slopes[places], intercepts=calibration.intercepts[places])


def _recalibrated(bundle: Bundle, names: Sequence[ModelName], loans: Loans, wanted: Floats) -> Bundle:
    """The loans are of one term, and only that term changes."""
    scorer, models = Scorer(bundle), dict(bundle.models)
    place = bundle.timing.terms.index(loans.term_months[0])
    for name in names:
        slope, level = _line(logit(scorer.assess(loans, name).default_probability), wanted)
        calibration = models[name].calibration
        slopes, intercepts = calibration.slopes.copy(), calibration.intercepts.copy()
        slopes[place], intercepts[place] = slope * slopes[place], slope * intercepts[place] + level
        models[name] = Model(models[name].core, replace(calibration, slopes=slopes, intercepts=intercepts))
    return replace(bundle, models=models)


def _line(log_odds: Floats, wanted: Floats) -> tuple[float, float]:
    """Logistic regression on chances: each loan counts partly as a default and partly as repaid."""
    x, defaulted = np.tile(log_odds, 2)[:, None], np.repeat([True, False], len(wanted))
    fit = LogisticRegression(solver="newton-cholesky").fit(x, defaulted, np.append(wanted, 1 - wanted))
    return float(fit.coef_[0, 0]), float(fit.intercept_[0])
