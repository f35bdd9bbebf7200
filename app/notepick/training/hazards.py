"""Monthly hazards of default and prepayment by term, age and price, from finished and censored loans alike.

A loan's exposure in an age band is the baseline hazard summed over its months at risk there, so a Poisson
regression needs a row for each band, not each month.
"""

from typing import NamedTuple

import numpy as np

from notepick.bundle.encoding import View
from notepick.bundle.parts import AGE_BANDS, LONGEST_TERM, CompetingRisks, Hazard
from notepick.numeric import Bools, Floats, Ints
from notepick.scoring.hazards import BANDS, monthly_hazards
from notepick.training.regression import Coefficients, fit_linear, poisson_loss
from notepick.training.sample import Sample

_CREDIBLE_EVENTS = 20
_BAND_DEVIATION = 0.05  # of the price's effect in one age band, about its effect in all
_PRICES = np.linspace(-3, 3, 25)  # the values of the price input at which default curves are tabulated


class SurvivalData(NamedTuple):
    term_index: Ints
    months: Ints  # at risk
    event: Bools  # this hazard struck, in the last of those months

    def events_by_band(self) -> Bools:
        return np.asarray(
            np.eye(len(AGE_BANDS) - 1, dtype=bool)[BANDS[self.months - 1]] & self.event[:, None]
        )

    def exposures(self, baseline: Floats) -> Floats:
        """Sum the baseline over each loan's months at risk [loan, band]."""
        total = np.pad(np.cumsum(baseline, axis=1), ((0, 0), (1, 0)))
        return np.diff(total[self.term_index[:, None], np.minimum(self.months[:, None], AGE_BANDS)], axis=1)


def survival_data(sample: Sample) -> tuple[SurvivalData, SurvivalData]:
    """List the months at risk of default, and of prepayment: those without a default, but for the last."""
    observed = sample.observed
    prepayable = np.minimum(observed.months - observed.defaulted, sample.term_months - 1)
    return (
        SurvivalData(sample.term_index, observed.months, observed.defaulted),
        SurvivalData(sample.term_index, prepayable, observed.prepaid),
    )


def fit_competing_risks(sample: Sample) -> CompetingRisks:
    """Fit both hazards on the price alone, so that a borrower's facts move only the level of the risk."""
    view = View.of([sample.encoder.encoding.price_input])
    price = sample.matrix(view)[:, 0]
    default, prepayment = (
        fit_hazard(price, data, sample.terms, sample.weights) for data in survival_data(sample)
    )
    return CompetingRisks(view, sample.terms, default, prepayment)


def fit_hazard(x: Floats, data: SurvivalData, terms: list[int], weights: Floats) -> Hazard:
    """Fit a baseline, then one input's effect in each age band, then the baseline given those effects."""
    bands = len(AGE_BANDS) - 1
    exposure = (
        data.exposures(_fit_baseline(data, terms, np.ones((len(x), bands)), weights)) * weights[:, None]
    )
    loan, band = np.nonzero(exposure)
    events = data.events_by_band()[loan, band] * weights[loan]
    in_band = np.eye(bands, dtype=np.float32)[band]
    design = np.column_stack([x[loan], x[loan, None] * in_band, in_band])
    prior = Coefficients.free(1, 1).followed_by(
        Coefficients.free(bands, _BAND_DEVIATION), Coefficients.free(bands, 1)
    )
    fit = fit_linear(design, poisson_loss(events, exposure[loan, band]), prior, events.sum())
    effects = fit[0] + fit[None, 1 : 1 + bands]
    return Hazard(_fit_baseline(data, terms, np.exp(x[:, None] * effects), weights), effects)


def cumulative_default(hazards: CompetingRisks, sample: Sample, months: Ints) -> Floats:
    """Compute each loan's chance of default within `months`, from its term and price alone."""
    index, price = np.indices((len(hazards.terms), len(_PRICES))).reshape(2, -1)
    odds, prepay = monthly_hazards(hazards, _PRICES[price, None], index, np.array(hazards.terms)[index])
    running = np.cumprod((1 - prepay) / (1 + odds), axis=1)
    table = np.pad(np.cumsum(running / (1 - prepay) * odds, axis=1), ((0, 0), (1, 0)))
    nearest = np.searchsorted((_PRICES[1:] + _PRICES[:-1]) / 2, sample.matrix(hazards.view)[:, 0])
    return np.asarray(table[sample.term_index * len(_PRICES) + nearest, months])


def hazard_share(hazards: CompetingRisks, sample: Sample, months: Ints) -> Floats:
    """Find the share of each loan's cumulative hazard, over its reference term, that lies within `months`."""
    part, whole = (
        np.log1p(-np.minimum(cumulative_default(hazards, sample, end), 1 - 1e-9))
        for end in (months, np.array(sample.terms)[sample.term_index])
    )
    return np.asarray(part / whole)


def _fit_baseline(data: SurvivalData, terms: list[int], risk: Floats, weights: Floats) -> Floats:
    """Divide events by relative risk [loan, band] at each age, smoothed, for each term.

    Where a term has few loans at risk, it takes the pooled hazard of the first year, and after that the
    level of the mature months. So the hazard runs on past the oldest age observed, never falling to zero.
    """
    cells = data.term_index * (LONGEST_TERM + 1) + data.months

    def by_age(values: Floats | Bools) -> Floats:
        totals = np.bincount(cells, values * weights, len(terms) * (LONGEST_TERM + 1)).astype(np.float64)
        return totals.reshape(len(terms), -1)[:, 1:]

    def shrunk(events: Floats, exposure: Floats, prior: Floats | float) -> Floats:
        return (events + _CREDIBLE_EVENTS) / (exposure + _CREDIBLE_EVENTS / prior)

    events = by_age(data.event)
    reaching = np.array([np.cumsum(by_age(band)[:, ::-1], axis=1)[:, ::-1] for band in risk.T])
    at_risk = reaching[BANDS, :, np.arange(LONGEST_TERM)].T
    ages = np.arange(1, LONGEST_TERM + 1)
    kernel = np.exp(-0.5 * ((ages[:, None] - ages) / np.minimum(0.2 * ages, 2.0)) ** 2)
    overall = (events.sum() + 0.5) / (at_risk.sum() + 0.5)
    mature = shrunk(events[:, 6:24].sum(), at_risk[:, 6:24].sum(), overall)
    first_year = shrunk(events.sum(axis=0) @ kernel, at_risk.sum(axis=0) @ kernel, mature)
    baseline = shrunk(events @ kernel, at_risk @ kernel, np.where(ages <= 12, first_year, mature))
    return np.where(ages <= np.array(terms)[:, None], baseline, mature)
