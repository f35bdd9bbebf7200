"""Monthly hazards by penalised Poisson regression, learnt from finished and running loans alike.

A loan's exposure in an age band is the baseline hazard summed over its months at risk there, so a fit
needs one row a loan, however long the loans run.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from notepick.bundle.parts import AGE_BANDS, LONGEST_TERM
from notepick.numeric import Bools, Floats, Ints

_BAND_OF_MONTH = np.repeat(np.arange(len(AGE_BANDS) - 1), np.diff(AGE_BANDS))

# A penalty is one over the square of the effect expected on the log hazard.
INPUT_PENALTY = 1 / 0.08**2
AGE_PENALTY = 1 / 0.05**2

_TRUSTED_EVENTS = 20


class Lives(NamedTuple):
    known: Ints  # the place of each loan's term among the terms
    months: Ints  # at risk
    ended: Bools  # by this hazard, in the last of those months


class HazardFit(NamedTuple):
    baseline: Floats  # [term, month]
    weights: Floats  # [input]
    by_age: Floats  # [input, band], added to `weights`
    extra: Floats  # the weights of the sparse columns


def exposures(baseline: Floats, lives: Lives) -> Floats:
    """[loan, band]"""
    total = np.pad(np.cumsum(baseline, axis=1), ((0, 0), (1, 0)))
    return np.diff(total[lives.known[:, None], np.minimum(lives.months[:, None], AGE_BANDS)], axis=1)


def fit_baseline(lives: Lives, terms: list[int], risk: Floats) -> Floats:
    """Events over relative risk [loan, band] at each age, smoothed, for each term.

    Where a term has few loans at risk, it takes the pooled hazard of the first year, and after that the
    level of the mature months. So the hazard runs on past the oldest age observed, never falling to zero.
    """
    cells = lives.known * (LONGEST_TERM + 1) + lives.months

    def by_age(weights: Floats | Bools) -> Floats:
        totals = np.bincount(cells, weights, len(terms) * (LONGEST_TERM + 1)).astype(np.float64)
        return totals.reshape(len(terms), -1)[:, 1:]

    events = by_age(lives.ended)
    reaching = np.array([np.cumsum(by_age(band)[:, ::-1], axis=1)[:, ::-1] for band in risk.T])
    at_risk = reaching[_BAND_OF_MONTH, :, np.arange(LONGEST_TERM)].T
    ages = np.arange(1, LONGEST_TERM + 1)
    near = np.exp(-0.5 * ((ages[:, None] - ages) / np.minimum(0.2 * ages, 2.0)) ** 2)

    def shrunk(happened: Floats, exposed: Floats, prior: Floats | float) -> Floats:
        return (happened + _TRUSTED_EVENTS) / (exposed + _TRUSTED_EVENTS / prior)

    overall = (events.sum() + 0.5) / (at_risk.sum() + 0.5)
    mature = shrunk(events[:, 6:24].sum(), at_risk[:, 6:24].sum(), overall)
    pooled = np.where(
        ages <= 12, shrunk(events.sum(axis=0) @ near, at_risk.sum(axis=0) @ near, mature), mature
    )
    baseline = shrunk(events @ near, at_risk @ near, pooled)
    return np.where(ages <= np.array(terms)[:, None], baseline, mature)


def fit_hazard(
    x: Floats, timed: Ints, extra: sparse.csr_array, extra_penalties: Floats, lives: Lives, terms: list[int]
) -> HazardFit:
    """The inputs in `timed` get an effect in each age band. Baseline and effects are fitted in turn."""
    bands, timed_x = len(AGE_BANDS) - 1, np.ascontiguousarray(x[:, timed])
    events = (_BAND_OF_MONTH[np.maximum(lives.months - 1, 0), None] == np.arange(bands)) & lives.ended[
        :, None
    ]
    cuts = np.cumsum([x.shape[1], len(timed) * bands, extra.shape[1]])
    penalties = np.concatenate(
        [
            np.full(x.shape[1], INPUT_PENALTY),
            np.full(len(timed) * bands, AGE_PENALTY),
            extra_penalties,
            np.ones(bands),
        ]
    )

    def log_risk(theta: Floats) -> Floats:
        weights, by_age, words, levels = np.split(theta, cuts)
        shared = x @ weights.astype(x.dtype) + extra @ words
        return np.asarray(shared[:, None] + timed_x @ by_age.reshape(-1, bands).astype(x.dtype) + levels)

    def loss(scaled: Floats, exposure: Floats) -> tuple[float, Floats]:
        theta = scaled * scale
        scores = log_risk(theta)
        expected = exposure * np.exp(np.minimum(scores, 20))
        misses = (expected - events).astype(x.dtype)
        total = misses @ np.ones(bands, x.dtype)
        gradient = np.concatenate(
            [total @ x, (timed_x.T @ misses).ravel(), extra.T @ total, misses.sum(axis=0, dtype=float)]
        )
        value = expected.sum() - scores[events].sum() + penalties @ theta**2 / 2
        return value, (gradient + penalties * theta) * scale

    # Scaling by the curvature at the start lets L-BFGS treat rare words and common inputs alike.
    rate, by_band = lives.ended.mean(), events.sum(axis=0)
    spread = np.einsum("ij,ij->j", x, x) / len(x)
    curvature = [
        spread * by_band.sum(),
        np.outer(spread[timed], by_band).ravel(),
        rate * (extra**2).sum(axis=0),
        by_band,
    ]
    scale = 1 / np.sqrt(np.concatenate(curvature) + penalties)
    scaled = np.zeros(len(scale))
    baseline = fit_baseline(lives, terms, np.ones((len(x), bands)))
    for _ in range(2):
        options = {"maxiter": 100, "ftol": 1e-7}
        scaled = minimize(loss, scaled, (exposures(baseline, lives),), "L-BFGS-B", True, options=options).x
        scaled[cuts[-1] :] = 0  # the next baseline takes up the bands' levels
        baseline = fit_baseline(lives, terms, np.exp(log_risk(scaled * scale)))
    weights, timed_weights, words, _ = np.split(scaled * scale, cuts)
    by_age = np.zeros((x.shape[1], bands))
    by_age[timed] = timed_weights.reshape(-1, bands)
    return HazardFit(baseline, weights, by_age, words)
