"""Scores to probabilities, and the allowance for facts that a listing lacks."""

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from notepick.bundle.parts import GAPS, Bundle, Calibration, Model
from notepick.loans.columns import Layout, Loans
from notepick.numeric import Bools, Floats, Ints
from notepick.scoring.scorer import Scorer
from notepick.training.sample import Sample

_LEVEL_PENALTY = 1 / 0.15**2
_SLOPE_PENALTY = 1 / 0.08**2
_GAP_LOANS = 4000


def fit_calibration(scores: Floats, known: Ints, terms: int, defaulted: Bools, seen: Floats) -> Calibration:
    """Platt's scaling with a shrunken level and slope for each term.

    A running loan counts as `seen` of a trial, so expected and actual defaults to date come out equal.
    """
    centre, spread = scores.mean(), scores.std() or 1.0
    standard, of_term = (scores - centre) / spread, np.eye(terms)[known]
    x = np.column_stack([standard, np.ones(len(scores)), standard[:, None] * of_term, of_term])
    penalties = np.repeat([1.0, 0.01, _SLOPE_PENALTY, _LEVEL_PENALTY], [1, 1, terms, terms])

    def loss(theta: Floats) -> tuple[float, Floats]:
        log_odds = x @ theta
        value = seen @ np.logaddexp(0, log_odds) - log_odds[defaulted].sum() + penalties @ theta**2 / 2
        return value, (seen * expit(log_odds) - defaulted) @ x + penalties * theta

    bounds = [(0, 3), (-10, 3), *[(None, None)] * 2 * terms]
    theta = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    slopes, levels = theta[:2, None] + theta[2:].reshape(2, terms)
    slopes = np.maximum(slopes, 0) / spread
    return Calibration(slopes, levels - slopes * centre, np.zeros(len(GAPS)))


def gap_fields(layout: Layout) -> dict[str, set[str]]:
    """The fields of each kind of gap. Amount, term and rate are never missing."""
    fields: dict[str, set[str]] = {gap: set() for gap in GAPS}
    required = {layout.roles[role] for role in ("amount", "term", "rate")}
    for column in layout.columns:
        if column.name == layout.roles["sub_grade"]:
            fields["grade"].add(column.name)
        elif column.name not in required:
            fields["text" if column.kind == "text" else "bureau" if column.bureau else "application"].add(
                column.name
            )
    return fields


def gap_weights(sample: Sample, layout: Layout, effects: Floats) -> Floats:
    """Each input's share of its kind of gap, by the variance that it brings to the hazard."""
    encoding = sample.encoder.encoding
    names = [{one.field, one.over} for one in encoding.inputs] + [{text} for text in encoding.vocabulary]
    variance = np.append(effects**2 * sample.features.values.var(axis=0), sample.written.mean(axis=0))
    weights = (
        np.array([[bool(used & fields) for fields in gap_fields(layout).values()] for used in names])
        * variance[:, None]
    )
    return np.asarray(weights / np.maximum(weights.sum(axis=0), 1e-12))


def with_gap_shifts(bundle: Bundle, loans: Loans) -> Bundle:
    """Make each model's mean probability the same whichever kind of fact is withheld.

    An unknown input is filled with its expected value, but the mean of a convex risk is above the risk of
    the mean. The shifts are solved on copies of the same loans, so a real history's gaps teach nothing.
    """
    scorer, loans = Scorer(bundle), loans.take(np.arange(min(len(loans), _GAP_LOANS)))
    kinds = list(gap_fields(loans.layout).values())
    copies = [loans, *(loans.without(fields) for fields in (*kinds, set().union(*kinds)))]
    models = {}
    for name, model in bundle.models.items():
        log_odds, gaps = [], []
        for copy in copies:
            assessment = scorer.assess(copy, name)
            log_odds.append(logit(assessment.default_probability.mean()))
            gaps.append(assessment.features.lacking.mean(axis=0) @ bundle.gap_weights)
        more, lower = np.array(gaps[1:]) - gaps[0], log_odds[0] - np.array(log_odds[1:])
        trusted = more.T * [*np.ones(len(GAPS)), len(GAPS)]  # the bare copy lacks every kind at once
        shifts = np.linalg.solve(trusted @ more + 1e-4 * np.eye(len(GAPS)), trusted @ lower)
        calibration = Calibration(
            model.calibration.slopes, model.calibration.intercepts - shifts @ gaps[0], shifts
        )
        models[name] = Model(model.core, calibration)
    return msgspec.structs.replace(bundle, models=models)
