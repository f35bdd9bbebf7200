"""Linear models with a normal prior and a sign constraint on each weight."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from notepick.numeric import Bools, Floats

Loss = Callable[[Floats], tuple[float, Floats]]
"""From each row's score to the total loss, and its derivative by each score."""


class Coefficients(NamedTuple):
    """The prior of each weight. A sign of 1 keeps it at or above zero, -1 at or below, and 0 frees it."""

    mean: Floats
    deviation: Floats
    sign: Floats

    @classmethod
    def free(cls, count: int, deviation: float) -> "Coefficients":
        return cls(np.zeros(count), np.full(count, float(deviation)), np.zeros(count))

    def followed_by(self, *others: "Coefficients") -> "Coefficients":
        return Coefficients(*map(np.concatenate, zip(self, *others, strict=True)))


def chance_so_far(log_odds: Floats, share: Floats | float) -> Floats:
    """Turn lifetime log-odds into the chance of default within `share` of the cumulative hazard."""
    return np.asarray(-np.expm1(-share * np.logaddexp(0, log_odds)))


def binomial_loss(
    outcomes: Floats | Bools, weights: Floats, share: Floats | float = 1.0, offset: Floats | float = 0.0
) -> Loss:
    """Logistic regression for censored loans, under proportional hazards. An outcome may be a chance.

    Each row was observed for `share` of its cumulative hazard. At 1, this is the plain logistic loss.
    """
    events = weights * outcomes

    def loss(scores: Floats) -> tuple[float, Floats]:
        scores = scores + offset
        hazard = share * np.logaddexp(0, scores) + 1e-100
        chances = -np.expm1(-hazard)
        value = (weights - events) @ hazard - events @ np.log(chances)
        return float(value), share * expit(scores) * (weights - events / chances)

    return loss


def poisson_loss(events: Floats, exposure: Floats) -> Loss:
    def loss(scores: Floats) -> tuple[float, Floats]:
        expected = exposure * np.exp(np.minimum(scores, 20))
        return expected.sum() - events @ scores, expected - events

    return loss


def squared_hinge_loss(positive: Bools, weights: Floats) -> Loss:
    """A support vector machine's loss, with a margin of 2 so that its weights are on the log-odds scale."""
    side = np.where(positive, 1.0, -1.0)

    def loss(scores: Floats) -> tuple[float, Floats]:
        shortfall = np.maximum(2 - side * scores, 0)
        return weights @ shortfall**2 / 8, -weights * side * shortfall / 4

    return loss


def fit_linear(x: Floats, loss: Loss, prior: Coefficients, events: float) -> Floats:
    """Find the weights of greatest posterior density. `events` is about how many the rows hold."""
    # Scaling by the curvature lets L-BFGS treat rare labels and common inputs alike.
    scale = 1 / np.sqrt(events * np.einsum("ij,ij->j", x, x) / max(len(x), 1) + prior.deviation**-2)

    def objective(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * scale
        value, slopes = loss((x @ weights.astype(x.dtype)).astype(np.float64))
        distance = (weights - prior.mean) / prior.deviation
        gradient = slopes.astype(x.dtype) @ x + distance / prior.deviation
        return value + distance @ distance / 2, gradient * scale

    bounds = Bounds(np.where(prior.sign > 0, 0, -np.inf), np.where(prior.sign < 0, 0, np.inf))
    options = {"ftol": 1e-9, "gtol": 1e-3, "maxiter": 300}
    fit = minimize(objective, prior.mean / scale, method="L-BFGS-B", jac=True, bounds=bounds, options=options)
    return np.asarray(fit.x * scale)
