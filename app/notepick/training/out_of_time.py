"""Out-of-time validation: fit on earlier loans, forecast later ones, and learn how forecasts wear."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from notepick.bundle.parts import AGE_BANDS, MAX_DRIFT_YEARS, CompetingRisks, Decay, Hazard
from notepick.loans.history import History
from notepick.numeric import Bools, Floats, Ints
from notepick.schemas.score import ModelName
from notepick.scoring.probability import bounded_probability
from notepick.training.fitting import Fit
from notepick.training.hazards import SurvivalData, hazard_share, survival_data
from notepick.training.regression import binomial_loss, chance_so_far
from notepick.training.sample import Sample

PRIOR = Decay(retention=0.8, fade=0.08, drift=0.04)
"""What is assumed until a history shows otherwise. It is LendingClub's experience from 2010 to 2015."""

RETENTION_DEVIATION, FADE_DEVIATION, DRIFT_DEVIATION = 0.08, 0.03, 0.04
VINTAGE_DEVIATION = 0.15  # of one year's log-odds about the trend

_SPLITS = (0.25, 0.5, 0.75)  # the share of the defaults that come before each split
_MIN_DEFAULTS = 24  # to fit on
_MIN_KNOWN_DEFAULTS = 100  # to fit on only what was known at the time
_MIN_TERM_DEFAULTS = 10  # for a fit to be judged on a term
_CREDIBLE_EVENTS = 50


class Split(NamedTuple):
    """`later` holds rows of the whole sample. `position` is where they begin, in order of issue."""

    training: Sample
    later: Ints
    position: int


class Forecasts(NamedTuple):
    """Loans forecast by fits that had not seen them. A loan appears once for each such fit."""

    rows: Ints
    split: Ints  # the fit that made the forecast
    period: Ints  # the last split before the loan
    age_years: Floats
    price: Floats  # the prior's log-odds
    own: dict[ModelName, Floats]  # each model's, before its decay


def order_of_issue(sample: Sample) -> Ints:
    """Rank loans by issue month. Those of one month stay in their random order."""
    return np.argsort(np.argsort(sample.issued, kind="stable"))


def splits(sample: Sample, history: History) -> Iterator[Split]:
    """Divide the loans in time. Each fit knows only the outcomes known at its date, if those are enough.

    A split needs both outcomes on both sides.
    """
    position, defaults = order_of_issue(sample), sample.observed.defaulted & sample.graded
    ends = np.sort(position[defaults])
    for count in (int(share * len(ends)) for share in _SPLITS):
        if count < _MIN_DEFAULTS:
            continue
        start = int(ends[count])
        month = int(sample.issued[position == start][0])
        then = replace(sample.take(sample.issued < month), observed=history.known_at(month).observed())
        if (then.observed.defaulted & then.graded).sum() >= _MIN_KNOWN_DEFAULTS:
            training = then.take(then.observed.window > 0)
        else:
            training = sample.take(position < start)
        by_term = np.bincount(training.term_index, training.observed.defaulted, len(sample.terms))
        learnt = by_term >= min(_MIN_TERM_DEFAULTS, by_term.max())
        later = (position >= start) & sample.graded
        # Where a lender has changed its terms, only those that the fit hardly saw are left to judge it on.
        if (defaults & later & learnt[sample.term_index]).sum() >= _MIN_TERM_DEFAULTS:
            later &= learnt[sample.term_index]
        if not (training.observed.defaulted.all() or defaults[later].all()):
            yield Split(training, np.flatnonzero(later), start)


def forecast(sample: Sample, divisions: Sequence[Split], fits: Sequence[Fit]) -> Forecasts:
    """Score the loans after each split with the fit made before it."""
    pairs = [(fit, sample.take(split.later)) for split, fit in zip(divisions, fits, strict=True)]
    rows = np.concatenate([split.later for split in divisions])
    return Forecasts(
        rows=rows,
        split=np.repeat(np.arange(len(fits)), [len(split.later) for split in divisions]),
        period=np.searchsorted([split.position for split in divisions], order_of_issue(sample)[rows], "right")
        - 1,
        age_years=np.concatenate([fit.prior.age_years(later.issued.astype(float)) for fit, later in pairs]),
        price=np.concatenate([fit.log_odds(fit.prior.model, later) for fit, later in pairs]),
        own={
            name: np.concatenate([fit.log_odds(fit.models[name], later) for fit, later in pairs])
            for name in fits[0].models
        },
    )


class Validated(NamedTuple):
    """A model's decay, and the forecasts that judge it: each later loan's, by the newest fit before it."""

    decay: Decay
    rows: Ints
    probability: Floats
    observed_share: Floats


def validate(name: ModelName, forecasts: Forecasts, sample: Sample, hazards: CompetingRisks) -> Validated:
    """Learn a model's decay. Each period is judged with the decay learnt from the periods before it."""
    rows, split, period, age, price, own = *forecasts[:-1], forecasts.own[name]
    by_window, by_term = (
        hazard_share(hazards, sample, months)[rows] for months in (sample.observed.window, sample.term_months)
    )
    defaulted, weights = sample.observed.defaulted[rows], 1 / np.bincount(rows)[rows]
    vintage = np.unique(split * 10_000 + sample.issued[rows] // 12, return_inverse=True)[1]

    def decay_before(end: int) -> Decay:
        def fitted(used: Bools) -> Decay:
            return fit_decay(
                price[used],
                own[used],
                age[used],
                defaulted[used],
                by_window[used],
                weights[used],
                vintage[used],
            )

        # An old fit's level reflects the economy of its own years, so the drift is the newest fit's.
        earlier = period < end
        drift = fitted(earlier & (split == split[earlier].max(initial=0))).drift
        return msgspec.structs.replace(fitted(earlier), drift=drift)

    log_odds, newest = np.zeros(len(rows)), split == period
    for index in np.unique(period):
        log_odds[period == index] = decay_before(index).log_odds(price, own, age)[period == index]
    log_odds = logit(bounded_probability(log_odds[newest]))
    probability, so_far = (chance_so_far(log_odds, share[newest]) for share in (by_term, by_window))
    return Validated(decay_before(len(_SPLITS)), rows[newest], probability, so_far / probability)


def fit_decay(
    price: Floats,
    own: Floats,
    age: Floats,
    defaulted: Bools,
    exposure: Floats,
    weights: Floats,
    vintage: Ints,
) -> Decay:
    """Update the prior decay with forecasts' outcomes. `vintage` groups one fit's forecasts of one year."""
    if not len(price):
        return PRIOR
    years = np.minimum(age, MAX_DRIFT_YEARS)
    log_odds, observed = PRIOR.log_odds(price, own, age) - PRIOR.rise(age), weights * exposure
    loans, actual = np.bincount(vintage, observed) + 1e-9, np.bincount(vintage, weights * defaulted)
    expected = np.bincount(vintage, weights * chance_so_far(log_odds, exposure))

    # A vintage's error so far is a multiple of its hazard, which is carried through to its lifetime rate.
    so_far = np.clip(expected / (np.bincount(vintage, weights) + 1e-9), 1e-6, 0.9)
    multiple = np.log1p(-np.minimum(so_far * (actual + 1) / (expected + 1), 0.99)) / np.log1p(-so_far)
    lifetime = logit(np.clip(np.bincount(vintage, observed * expit(log_odds)) / loans, 1e-4, 0.9))
    errors = logit(np.minimum(chance_so_far(lifetime, multiple), 0.99)) - lifetime

    # A few good years are no evidence against the next bad ones, so a history can only raise the drift.
    precision = 1 / (VINTAGE_DEVIATION**2 + 1 / (expected + 1e-9))
    ages = np.bincount(vintage, observed * years) / loans
    information = precision @ ages**2 + DRIFT_DEVIATION**-2
    drift = (precision @ (ages * errors) + PRIOR.drift * DRIFT_DEVIATION**-2) / information

    loss = binomial_loss(defaulted, weights, exposure, price + errors[vintage])
    mean, deviation = np.array([PRIOR.retention, PRIOR.fade]), np.array([RETENTION_DEVIATION, FADE_DEVIATION])

    def objective(parameters: Floats) -> tuple[float, Floats]:
        retention, fade = parameters
        departure, distance = np.exp(-fade * age) * (own - price), (parameters - mean) / deviation
        value, slopes = loss(retention * departure)
        gradient = np.array([slopes @ departure, -retention * (slopes * age) @ departure])
        return value + distance @ distance / 2, gradient + distance / deviation

    # Nor can a few years show that a model will last longer than is usual.
    retention, fade = minimize(
        objective, mean, jac=True, method="L-BFGS-B", bounds=[(0, 1), (PRIOR.fade, 1)]
    ).x
    return Decay(float(retention), float(fade), float(np.clip(drift, PRIOR.drift, 1)))


def with_timing_drift(
    final: CompetingRisks, sample: Sample, divisions: Sequence[Split], fits: Sequence[Fit]
) -> CompetingRisks:
    """Carry forward half the out-of-time error in prepayments and in the first year's share of defaults."""
    defaults, prepayments = np.zeros((2, 2, len(AGE_BANDS) - 1))
    for split, fit in zip(divisions, fits, strict=True):
        later = sample.take(split.later)
        price, (at_risk, prepayable) = later.matrix(final.view), survival_data(later)
        defaults += _actual_and_expected(fit.hazards.default, at_risk, price) / len(fits)
        prepayments += _actual_and_expected(fit.hazards.prepayment, prepayable, price) / len(fits)
    first_year = np.array(AGE_BANDS[1:]) <= 12
    level = (defaults[0].sum() + 1) / (defaults[1].sum() + 1)
    early, late = (
        _ratio(*(defaults[:, bands].sum(axis=1) * [1, level])) for bands in (first_year, ~first_year)
    )
    baseline = final.default.baseline.copy()
    baseline[:, :12] *= np.sqrt(early / late)
    prepayment = final.prepayment.baseline * np.sqrt(_ratio(*prepayments.sum(axis=1)))
    return msgspec.structs.replace(
        final,
        default=Hazard(baseline, final.default.weights),
        prepayment=Hazard(prepayment, final.prepayment.weights),
    )


def _actual_and_expected(hazard: Hazard, data: SurvivalData, price: Floats) -> Floats:
    expected = data.exposures(hazard.baseline) * np.exp(price @ hazard.weights)
    return np.array([data.events_by_band().sum(axis=0), expected.sum(axis=0)])


def _ratio(actual: float, expected: float) -> float:
    return (actual + _CREDIBLE_EVENTS) / (expected + _CREDIBLE_EVENTS)
