"""Scores to log-odds, and the allowance for facts that a listing lacks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import expit, logit

from notepick.bundle.encoding import TERM_INPUT
from notepick.bundle.parts import FIELD_GROUPS, Calibration, Classifier
from notepick.features.encoder import Encoder, Features
from notepick.loans.columns import Layout, Loans
from notepick.numeric import Floats, Ints
from notepick.scoring.probability import classifier_scores
from notepick.training.regression import Coefficients, binomial_loss, fit_linear
from notepick.training.sample import Sample

_TERM_LEVEL_DEVIATION = 0.15
_TERM_SLOPE_DEVIATION = 0.08
_CENTRING_LOANS = 2000
_CREDIBLE_DEFAULTS = 50


def fit_calibration(
    core: Classifier, x: Floats, sample: Sample, defaults: Floats, exposure: Floats, usual: Floats
) -> Calibration:
    """Fit Platt scaling, with a level and a slope for each term.

    Each loan was observed for `exposure` of its cumulative hazard. Each term's level is shrunk toward
    `usual`, the log-odds that its hazards imply for the same loans.
    """
    terms, index, weights = len(sample.terms), sample.term_index, sample.weights * sample.graded
    scores, same_loans, centres = classifier_scores(core, x), x[:_CENTRING_LOANS].copy(), np.empty(terms)
    term_input = sample.encoder.encoding.inputs[TERM_INPUT]
    for number, term in enumerate(sample.terms):
        same_loans[:, np.flatnonzero(core.view.inputs == TERM_INPUT)] = np.interp(
            term, term_input.knots, term_input.scores
        )
        centres[number] = classifier_scores(core, same_loans).mean()
    spread = (scores - centres[index]).std() or 1.0
    standard, of_term = (scores - centres[index]) / spread, np.eye(terms)[index]
    design = np.column_stack([standard, np.ones(len(scores)), standard[:, None] * of_term, of_term])
    # Those who borrow for longer tend to be riskier. Until a longer term has shown enough defaults, its level
    # starts up to one deviation higher, and can only rise.
    credibility = np.minimum(np.bincount(index, sample.observed.defaulted, terms) / _CREDIBLE_DEFAULTS, 1)
    sign = ((credibility < 1) & (np.maximum.accumulate(credibility) == 1)).astype(float)
    usual = usual + sign * (1 - credibility) * _TERM_LEVEL_DEVIATION
    prior = Coefficients.free(2, 2).followed_by(
        Coefficients.free(terms, _TERM_SLOPE_DEVIATION)._replace(sign=sign),
        Coefficients.free(terms, _TERM_LEVEL_DEVIATION)._replace(sign=sign),
    )
    loss = binomial_loss(defaults, weights, exposure, usual[index])
    fit = fit_linear(design, loss, prior, float(weights @ defaults))
    slopes, levels = fit[:2, None] + fit[2:].reshape(2, terms)
    slopes = np.maximum(slopes, 0) / spread
    return Calibration(slopes, usual + levels - slopes * centres, np.zeros(len(FIELD_GROUPS)))


def field_groups(layout: Layout) -> dict[str, set[str]]:
    """Sort the fields that a listing may lack into `FIELD_GROUPS`."""
    groups: dict[str, set[str]] = {group: set() for group in FIELD_GROUPS}
    required = {layout.roles[role] for role in ("amount", "term", "rate")}
    for column in layout.columns:
        if column.name == layout.roles.get("sub_grade"):
            groups["grade"].add(column.name)
        elif column.name not in required:
            group = "text" if column.kind == "text" else "bureau" if column.bureau else "application"
            groups[group].add(column.name)
    return groups


def fit_missing_weights(sample: Sample, effects: Floats) -> Floats:
    """Give each input and text its share of its field group, by the variance that it adds to the score."""
    encoding, groups = sample.encoder.encoding, field_groups(sample.encoder.layout).values()
    names = [{one.field, one.over} for one in encoding.inputs] + [{text} for text in encoding.vocabulary]
    variance = np.append(effects**2 * sample.features.values.var(axis=0), sample.has_text.mean(axis=0))
    weights = np.array([[bool(used & fields) for fields in groups] for used in names]) * variance[:, None]
    return np.asarray(weights / np.maximum(weights.sum(axis=0), 1e-12))


class MaskedCopies(NamedTuple):
    """The same loans as they are, without each field group in turn, and without them all."""

    features: list[Features]
    term_index: Ints

    @classmethod
    def of(cls, loans: Loans, encoder: Encoder, terms: list[int]) -> "MaskedCopies":
        groups = list(field_groups(loans.layout).values())
        masks = (set(), *groups, set().union(*groups))
        return cls(
            [encoder.encode(loans.without(mask)) for mask in masks], np.searchsorted(terms, loans.term_months)
        )

    def shifted(
        self, calibration: Calibration, log_odds: Callable[[Features, Ints], Floats], missing_weights: Floats
    ) -> Calibration:
        """Make a model's mean probability the same whichever field group is withheld.

        A missing input is imputed with its expected value, but the mean of a convex risk is above the risk
        of the mean. The shifts are solved on copies, so what a real history lacks is never a signal.
        """
        levels = np.array([logit(expit(log_odds(copy, self.term_index)).mean()) for copy in self.features])
        missing = np.array([copy.missing.mean(axis=0) @ missing_weights for copy in self.features])
        more, lower, groups = missing[1:] - missing[0], levels[0] - levels[1:], len(FIELD_GROUPS)
        weighted = more.T * [*np.ones(groups), groups]  # the last copy lacks every group at once
        shifts = np.linalg.solve(weighted @ more + 1e-4 * np.eye(groups), weighted @ lower)
        return replace(
            calibration, intercepts=calibration.intercepts - shifts @ missing[0], missing_shifts=shifts
        )
