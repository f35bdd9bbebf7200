"""Competing monthly hazards to each loan's chances of default and payoff, month by month.

With default odds x and prepayment chance q in a month, a running loan defaults with chance x / (1 + x),
and otherwise is paid off with chance q. `term_index` picks each loan's reference term.
"""

from typing import NamedTuple

import numpy as np

from notepick.bundle.parts import AGE_BANDS, CompetingRisks
from notepick.numeric import Bools, Floats, Ints, compiled

BANDS = np.repeat(np.arange(len(AGE_BANDS) - 1), np.diff(AGE_BANDS))
"""The age band of each month."""


class HazardCurves(NamedTuple):
    """The shape of each loan's life, before its default hazard is scaled to its probability."""

    odds: Floats  # [loan, month], of default
    prepay: Floats  # [loan, month]
    reference_term: Ints
    term: Ints

    @classmethod
    def of(cls, hazards: CompetingRisks, x: Floats, term_index: Ints, term_months: Ints) -> "HazardCurves":
        odds, prepay = monthly_hazards(hazards, x, term_index, term_months)
        return cls(odds, prepay, np.array(hazards.terms)[term_index], term_months)

    def take(self, rows: Bools) -> "HazardCurves":
        return HazardCurves._make(array[rows] for array in self)


def monthly_hazards(
    hazards: CompetingRisks, x: Floats, term_index: Ints, term_months: Ints
) -> tuple[Floats, Floats]:
    """Compute default odds and prepayment chances [loan, month], as far as the longest term in use."""
    months = max(term_months.max(initial=1), hazards.terms[term_index.max(initial=0)])
    odds, prepay = (
        hazard.baseline[term_index, :months]
        * np.exp(np.einsum("ij,jk->ik", x, hazard.weights))[:, BANDS[:months]]
        for hazard in (hazards.default, hazards.prepayment)
    )
    return odds, np.minimum(prepay, 0.9)


@compiled
def _default_chance(odds: Floats, prepay: Floats, months: int, multiplier: float) -> tuple[float, float]:
    """The chance of default within `months`, and its derivative by the multiplier's logarithm."""
    running, running_slope, chance, slope = 1.0, 0.0, 0.0, 0.0
    for month in range(months):
        survives = 1 / (1 + multiplier * odds[month])
        defaults = 1 - survives
        chance += running * defaults
        slope += running * defaults * (running_slope + survives)
        running *= survives * (1 - prepay[month])
        running_slope -= defaults
    return chance, slope


@compiled
def default_chances(odds: Floats, prepay: Floats, months: Ints, log_multipliers: Floats) -> Floats:
    """Each loan's chance of default within its `months`."""
    chances = np.empty(len(odds))
    for loan in range(len(odds)):
        chances[loan] = _default_chance(
            odds[loan], prepay[loan], months[loan], np.exp(log_multipliers[loan])
        )[0]
    return chances


@compiled
def _multiplier(odds: Floats, prepay: Floats, months: int, probability: float) -> float:
    """Newton's method on -log(1 - chance), which is nearly proportional to the multiplier."""
    multiplier, target = 1.0, -np.log1p(-probability)
    for _ in range(100):
        chance, slope = _default_chance(odds, prepay, months, multiplier)
        rest = max(1 - chance, 1e-12)
        step = (target + np.log(rest)) * rest / slope
        multiplier *= min(max(1 + step, 0.05), 20.0)
        if abs(step) < 1e-5:  # and the error left is about its square
            break
    return multiplier


@compiled
def chances_by_month(
    odds: Floats,
    prepay: Floats,
    reference_term: Ints,
    term: Ints,
    probability: Floats,
    default_multiplier: float = 1.0,
    prepayment_multiplier: float = 1.0,
) -> tuple[Floats, Floats, Floats]:
    """Default and payoff chances [loan, month], and the lifetime chance of default.

    The default hazard is scaled to give `probability` over `reference_term`. Where the loan's own term
    differs, the same hazard is extended or stops early, so a longer term is never safer.
    """
    default, payoff, lifetime = np.zeros(odds.shape), np.zeros(odds.shape), probability.copy()
    for loan in range(len(odds)):
        multiplier, running = (
            _multiplier(odds[loan], prepay[loan], reference_term[loan], probability[loan]),
            1.0,
        )
        longer, last = term[loan] > reference_term[loan], term[loan] - 1
        for month in range(term[loan]):
            survives = 1 / (1 + multiplier * odds[loan, month])
            if default_multiplier != 1:
                survives **= default_multiplier
            # Payoffs surge as a term nears its end, which for a longer loan it does not.
            early = min(prepay[loan, month], prepay[loan, last]) if longer else prepay[loan, month]
            early = min(early * prepayment_multiplier, 1.0)
            default[loan, month] = running * (1 - survives)
            payoff[loan, month] = running * survives * (1.0 if month == last else early)
            running *= survives * (1 - early)
        if term[loan] != reference_term[loan] or default_multiplier != 1 or prepayment_multiplier != 1:
            lifetime[loan] = default[loan].sum()
    return default, payoff, lifetime
