"""A loaded bundle, ready to assess loans."""

from typing import NamedTuple

import numpy as np

from notepick.bundle.encoding import AMOUNT_INPUT, GRADE_INPUT, RATE_INPUT
from notepick.bundle.parts import LONGEST_TERM, Bundle, Model
from notepick.errors import BundleError, InputError, Message
from notepick.features.encoder import KNOWN, Encoder, Features
from notepick.loans.cashflows import Fee, Outcomes, expected_flows
from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.months import parse_month
from notepick.loans.returns import annual_irr
from notepick.numeric import Bools, Floats, Ints
from notepick.platforms import Platform, platform_to_serve
from notepick.schemas.score import Assumptions, ModelName, ModelRef, Policy
from notepick.scoring.hazards import HazardCurves, chances_by_month
from notepick.scoring.platform_return import Anchor, Contracts, log_odds_for_return
from notepick.scoring.policy import choose_policy
from notepick.scoring.probability import bounded_probability, calibrated_log_odds

STALE_MONTHS = 24
"""Listings this much newer than the training loans take their level from the platform's record, if given."""

RATE_MARGIN = 0.05
"""Past the highest rate seen plus this, a loan's interest would be counted and its risk would not."""

_AS_LEARNT = Assumptions()


class Inputs(NamedTuple):
    """All that a model sees of some loans."""

    features: Features
    term_index: Ints  # of the reference term: the next longer one that was learnt, or the longest
    age_years: Floats  # the model's, when each loan was listed
    anchor: Anchor | None = None


class Assessment(NamedTuple):
    default_probability: Floats
    expected_return: Floats
    outcomes: Outcomes
    extrapolated: Bools  # a term that the bundle never saw, or a rate far above any that it saw
    inputs: Inputs
    model: ModelName
    platform_return: Floats  # the platform's own record of returns on such loans; NaN if not given
    uses_platform_return: Bools

    @property
    def features(self) -> Features:
        return self.inputs.features

    def recommended(self, policy: Policy, extrapolate: bool = False) -> Bools:
        """Flag the loans under the policy's threshold that are expected to make money."""
        passes = (self.default_probability < policy.threshold) & (self.expected_return > 0)
        return np.asarray(passes & (extrapolate | ~self.extrapolated))


class Scorer:
    """Serves one bundle, whose every model it first proves on made-up loans."""

    def __init__(self, bundle: Bundle, platform: Platform | None = None) -> None:
        self.bundle, self.platform = bundle, platform_to_serve(bundle.platform, bundle.definition, platform)
        layout = self.platform.layout
        self.encoder = Encoder(bundle.encoding, layout)
        self._fee = Fee(*map(float, self.platform.fee))
        self._terms, months = np.array(bundle.hazards.terms), np.arange(LONGEST_TERM + 1)
        self._term_indices = np.minimum(np.searchsorted(self._terms, months), len(self._terms) - 1)
        self._unseen_terms = ~np.isin(months, bundle.validation.terms)
        self._highest_rate = bundle.encoding.inputs[RATE_INPUT].knots[-1] * layout.rate_unit + RATE_MARGIN
        self._newest = parse_month(bundle.validation.issued_through)
        self._trained = parse_month(bundle.version[:7]) if bundle.prior else self._newest
        self._references = {
            name: ModelRef(
                platform=bundle.platform,
                version=bundle.version,
                name=name,
                trained_through=report.trained_through,
            )
            for name, report in bundle.validation.models.items()
        }
        self._policies: dict[tuple[str, float | None, float | None], Policy] = {}
        self._replay()

    def reference(self, model: ModelName) -> ModelRef:
        """Identify a model for a response, or refuse one that this version lacks."""
        if model not in self._references:
            raise InputError(
                f"Version {self.bundle.version} has no {model} model. It has: {', '.join(self._references)}.",
                code="no_such_model",
            )
        return self._references[model]

    def policy(self, model: ModelName, beta: float | None = None, precision: float | None = None) -> Policy:
        """Find the threshold for a β or a precision target."""
        policy = self._policies.get((model, beta, precision))
        if policy is None:
            self.reference(model)
            policy = choose_policy(self.bundle.validation.models[model], beta, precision)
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
                f"These loans are {layout.platform}'s, and {bundle.version} is for {bundle.platform}.",
                code="wrong_platform",
            )
        rate, term, listed = loans.annual_rate, loans.term_months, self._listed(loans)
        record, anchored = loans.role("platform_return") * layout.rate_unit, self._anchored(loans, listed)
        inputs = self._inputs(loans, listed, anchored)
        x = self.encoder.view(inputs.features, bundle.hazards.view)
        curves = HazardCurves.of(bundle.hazards, x, inputs.term_index, term)
        if anchored.any():
            typical = self._typical(loans.take(anchored))
            usual = self.log_odds(self._inputs(typical, listed[anchored], anchored[anchored]), model)
            contracts = Contracts(rate[anchored], self._fee, bundle.recovery_rate)
            level = log_odds_for_return(record[anchored], curves.take(anchored), contracts, usual)
            inputs = inputs._replace(anchor=Anchor(anchored, usual, level))
        default, payoff, probability = chances_by_month(
            *curves,
            bounded_probability(self.log_odds(inputs, model)),
            float(assumptions.default_multiplier),
            float(assumptions.prepayment_multiplier),
        )
        fee = self._fee if assumptions.fee is None else self._fee.at(assumptions.fee)
        recovery = bundle.recovery_rate if assumptions.recovery_rate is None else assumptions.recovery_rate
        outcomes = Outcomes(rate, term, default, payoff, fee, recovery)
        extrapolated = (self._unseen_terms[term] | (rate > self._highest_rate)) & ~anchored
        returns = annual_irr(expected_flows(outcomes))
        return Assessment(probability, returns, outcomes, extrapolated, inputs, model, record, anchored)

    def log_odds(self, inputs: Inputs, model: ModelName) -> Floats:
        """Compute the log-odds of default within the reference term, allowing for the model's age."""
        own, prior = self._calibrated(self.bundle.models[model], inputs), self.bundle.prior
        if prior is None or (decay := self.bundle.models[model].decay) is None:
            return own
        log_odds = decay.log_odds(self._calibrated(prior.model, inputs), own, inputs.age_years)
        return inputs.anchor.applied(log_odds) if inputs.anchor else log_odds

    def warnings(self, listings: Listings) -> list[str]:
        """Gather the warnings about these listings as a whole."""
        listed = self._listed(listings.loans)
        dated = ~np.isnan(listings.loans.role("listed"))
        if listed.max(initial=0) - self._newest < STALE_MONTHS:
            return [*listings.warnings]
        anchored, warnings = self._anchored(listings.loans, listed), list[str](listings.warnings)
        through = self.bundle.validation.issued_through
        if anchored.any():
            which = "every listing" if anchored.all() else f"{anchored.sum():,} of {len(anchored):,} listings"
            warnings.append(
                Message(
                    "platform_return_used",
                    f"The model's loans end in {through}, so the level of risk of {which} "
                    f"comes from {self.platform.title}'s own record of returns.",
                )
            )
        if (months := listed[dated & ~anchored].max(initial=0) - self._newest) >= STALE_MONTHS:
            warnings.append(
                Message(
                    "old_model",
                    f"These listings are {months / 12:.0f} years newer than the model's loans, which end in "
                    f"{through}. A model trained on a newer history would know more about them.",
                )
            )
        return warnings

    def _listed(self, loans: Loans) -> Floats:
        """A listing without a date is no older than the version that scores it."""
        listed = loans.role("listed")
        return np.where(np.isnan(listed), self._trained, listed)

    def _anchored(self, loans: Loans, listed: Floats) -> Bools:
        stale = listed >= (self._newest + STALE_MONTHS if self.bundle.prior else np.inf)
        return np.asarray(stale & ~np.isnan(loans.role("platform_return")))

    def _inputs(self, loans: Loans, listed: Floats, anchored: Bools) -> Inputs:
        term_index, prior = self._term_indices[loans.term_months], self.bundle.prior
        loans = loans.with_terms(self._terms[term_index])
        # Set against its own grade's borrowers, the same borrower would look better under a worse grade.
        # The platform's record already holds the grade, so these are set against borrowers at their rate.
        if regraded := self.bundle.encoding.price_input == GRADE_INPUT and anchored.any():
            loans = loans.without(())
            loans.role("sub_grade")[anchored] = np.nan
        features = self.encoder.encode(loans)
        if regraded:
            features.states[anchored, GRADE_INPUT] = KNOWN
        return Inputs(features, term_index, prior.age_years(listed) if prior else np.zeros(len(loans)))

    def _calibrated(self, model: Model, inputs: Inputs) -> Floats:
        hazards, weights = self.bundle.hazards, self.bundle.missing_weights
        return calibrated_log_odds(model, self.encoder, inputs.features, inputs.term_index, hazards, weights)

    def _typical(self, loans: Loans) -> Loans:
        """Make loans of the same rates and terms, of the average amount, of which nothing else is known."""
        roles, amount = loans.layout.roles, self.bundle.encoding.inputs[AMOUNT_INPUT]
        typical = loans.without(loans.layout.by_name.keys() - {roles["rate"], roles["term"]})
        typical.role("amount")[:] = np.interp(0, amount.scores, amount.knots)
        return typical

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
