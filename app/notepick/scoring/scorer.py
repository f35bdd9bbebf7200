"""A loaded bundle, ready to assess loans."""

from typing import NamedTuple

import numpy as np

from notepick.bundle.parts import LONGEST_TERM, Blend, Bundle
from notepick.errors import BundleError, InputError
from notepick.features.encoder import Encoder, Features
from notepick.loans.cashflows import Fee, Outcomes, expected_flows
from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.months import parse_month
from notepick.loans.returns import annual_irr
from notepick.numeric import Bools, Floats
from notepick.platforms import Platform, platform_to_serve
from notepick.schemas.score import Assumptions, ModelName, ModelRef, Policy
from notepick.scoring.hazards import chances_by_month, monthly_hazards
from notepick.scoring.policy import choose_policy
from notepick.scoring.probability import blend_scores, calibrated, classifier_scores

STALE_MONTHS = 24
_AS_LEARNT = Assumptions()

RATE_MARGIN = 0.05
"""Past the highest rate seen plus this, a loan's interest would be counted and its risk would not."""


class Assessment(NamedTuple):
    default_probability: Floats
    expected_return: Floats
    outcomes: Outcomes
    extrapolated: Bools  # a term that the bundle never saw, or a rate far above any that it saw
    features: Features

    def recommended(self, policy: Policy, extrapolate: bool = False) -> Bools:
        """Flag the loans under the policy's threshold that are expected to make money."""
        passes = (self.default_probability < policy.threshold) & (self.expected_return > 0)
        return np.asarray(passes & (extrapolate | ~self.extrapolated))


class Scorer:
    def __init__(self, bundle: Bundle, platform: Platform | None = None) -> None:
        self.bundle, self.platform = bundle, platform_to_serve(bundle.platform, bundle.definition, platform)
        layout = self.platform.layout
        self.encoder = Encoder(bundle.encoding, layout)
        self._fee = Fee(*map(float, self.platform.fee))
        self._terms = np.array(bundle.timing.terms)
        self._highest_rate = bundle.encoding.inputs[0].knots[-1] * layout.rate_unit + RATE_MARGIN
        self._newest = parse_month(bundle.evidence.issued_through)
        self._references = {
            name: ModelRef(
                platform=bundle.platform,
                version=bundle.version,
                name=name,
                trained_through=evidence.trained_through,
            )
            for name, evidence in bundle.evidence.models.items()
        }
        self._policies: dict[tuple[str, float | None, float | None], Policy] = {}
        self._replay()

    def reference(self, model: ModelName) -> ModelRef:
        if model not in self._references:
            raise InputError(
                f"Version {self.bundle.version} has no {model} model, which needs loans whose term has "
                f"ended. It has: {', '.join(self._references)}."
            )
        return self._references[model]

    def policy(self, model: ModelName, beta: float | None = None, precision: float | None = None) -> Policy:
        policy = self._policies.get((model, beta, precision))
        if policy is None:
            self.reference(model)
            policy = choose_policy(self.bundle.evidence.models[model], beta, precision)
            if len(self._policies) > 256:
                self._policies.clear()
            self._policies[model, beta, precision] = policy
        return policy

    def assess(
        self, loans: Loans, model: ModelName = "blend", assumptions: Assumptions | None = None
    ) -> Assessment:
        """Forecast each loan's defaults, payoffs and return. A loan's result never depends on the others."""
        assumptions = assumptions or _AS_LEARNT
        self.reference(model)
        bundle, layout = self.bundle, loans.layout
        if layout.platform != bundle.platform:
            raise InputError(
                f"These loans are {layout.platform}'s, and {bundle.version} is for {bundle.platform}."
            )
        rate, term = loans.annual_rate, loans.term_months
        known = np.minimum(np.searchsorted(self._terms, term), len(self._terms) - 1)
        known_term = self._terms[known]  # the next longer term seen in training, or the longest
        extrapolated = (known_term != term) | (rate > self._highest_rate)
        if extrapolated.any():
            loans = loans.without(())
            loans.role("term")[:] = known_term
        features = self.encoder.encode(loans)
        x = self.encoder.view(features, bundle.timing.view)
        odds, prepay = monthly_hazards(bundle.timing, x, known, term)
        core, calibration = bundle.models[model].core, bundle.models[model].calibration
        if isinstance(core, Blend):
            scores = blend_scores(core, features, x, odds, prepay, known_term)
        else:
            scores = classifier_scores(core, self.encoder.view(features, core.view))
        probability = calibrated(calibration, scores, known, features.states, bundle.gap_weights)
        default, payoff, probability = chances_by_month(
            odds,
            prepay,
            known_term,
            term,
            probability,
            float(assumptions.default_multiplier),
            float(assumptions.prepayment_multiplier),
        )
        fee = self._fee if assumptions.fee is None else self._fee.at(assumptions.fee)
        recovery_rate = (
            bundle.recovery_rate if assumptions.recovery_rate is None else assumptions.recovery_rate
        )
        outcomes = Outcomes(rate, term, default, payoff, fee, recovery_rate)
        return Assessment(probability, annual_irr(expected_flows(outcomes)), outcomes, extrapolated, features)

    def warnings(self, listings: Listings) -> list[str]:
        gap = np.fmax.reduce(listings.loans.role("listed"), initial=0) - self._newest
        if gap < STALE_MONTHS:
            return listings.warnings
        return [
            *listings.warnings,
            f"These listings are {gap / 12:.0f} years newer than the bundle's data, which ends in "
            f"{self.bundle.evidence.issued_through}. A model's edge fades: train on a newer history.",
        ]

    def _replay(self) -> None:
        """Prove every model on made-up loans before it serves. This also loads the compiled loops."""
        layout, inputs = self.platform.layout, self.bundle.encoding.inputs
        numbers = np.full((4, len(layout.index)), np.nan)
        loans = Loans(layout, [None] * 4, numbers, {})
        for row, end in enumerate((0, -1)):
            for one in inputs:
                if one.over is None and one.label is None and one.field in layout.index:
                    loans[one.field][row] = one.knots[end]
        loans.role("amount")[:] = 10_000
        loans.role("rate")[:] = 0.12 / layout.rate_unit
        loans.role("term")[:] = [self._terms[0], self._terms[-1], 1, LONGEST_TERM]
        for model in self.bundle.models:
            probability, returns, outcomes, *_ = self.assess(loans, model)
            if not (np.isfinite(returns).all() and np.allclose(outcomes.default.sum(axis=1), probability)):
                raise BundleError(f"This bundle's {model} model gives impossible answers on test listings.")
