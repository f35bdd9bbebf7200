"""Listings and options to the reply of `POST /v1/score`."""

import numpy as np

from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.returns import RISK_FREE_RATE, excess_returns
from notepick.numeric import Bools, Floats, compiled
from notepick.schemas.score import Result, ScoreOptions, ScoreReply
from notepick.scoring.cautions import extrapolation_warning, input_warnings
from notepick.scoring.reasons import main_reasons
from notepick.scoring.scorer import Assessment, Scorer


def score(scorer: Scorer, listings: Listings, options: ScoreOptions, request_id: str) -> ScoreReply:
    policy = scorer.policy(options.model, options.beta, options.precision)
    loans = listings.loans
    assessment = scorer.assess(loans, options.model)
    probability, expected, outcomes, extrapolated, _ = assessment
    recommend, rate, picked, repaid = _flags(
        probability, expected, outcomes.annual_rate, extrapolated, policy.threshold, options.extrapolate
    )
    results = list(
        map(
            Result,
            [listings.ids[row] for row in listings.valid_rows] if listings.errors else listings.ids,
            probability.tolist(),
            recommend.tolist(),
            expected.tolist(),
            _warnings(scorer, listings, assessment, options.extrapolate),
            rate.tolist(),
            outcomes.term_months.tolist(),
            loans.labels(loans.layout.roles["sub_grade"]),
        )
    )
    if options.explain:
        _explain(results, scorer, loans, assessment)
    if listings.errors:
        scored = iter(results)
        results = [
            Result(name, error=listings.errors[row]) if row in listings.errors else next(scored)
            for row, name in enumerate(listings.ids)
        ]
    precision = repaid / picked if picked else None
    return ScoreReply(
        request_id, scorer.reference(options.model), policy, precision, scorer.warnings(listings), results
    )


@compiled
def _flags(
    probability: Floats, expected: Floats, rate: Floats, extrapolated: Bools, threshold: float, accepted: bool
) -> tuple[Bools, Floats, int, float]:
    """The flags; the rates, less the noise of dividing by 100; the loans flagged, and how many will repay."""
    recommend = (probability < threshold) & (expected > 0) & (accepted | ~extrapolated)
    return recommend, np.rint(rate * 1e12) / 1e12, int(recommend.sum()), (recommend * (1 - probability)).sum()


def _warnings(scorer: Scorer, listings: Listings, assessment: Assessment, accepted: bool) -> list[list[str]]:
    warnings = input_warnings(scorer.encoder, assessment.features.states, listings.spelling)
    if listings.row_warnings:
        for place, row in enumerate(listings.valid_rows):
            warnings[place][:0] = listings.row_warnings.get(row, ())
    for place in assessment.extrapolated.nonzero()[0]:
        warnings[place].append(
            extrapolation_warning(scorer, assessment.outcomes.term_months[place], accepted)
        )
    return warnings


def _explain(results: list[Result], scorer: Scorer, loans: Loans, assessment: Assessment) -> None:
    outcomes = assessment.outcomes
    chances = np.hstack([outcomes.default, outcomes.payoff])
    returns = np.hstack(excess_returns(*outcomes, RISK_FREE_RATE))
    spread = returns - (chances * returns).sum(axis=1, keepdims=True)
    volatilities = np.sqrt((chances * spread**2).sum(axis=1)).tolist()
    details = zip(
        results, volatilities, outcomes.default, main_reasons(scorer, loans, assessment), strict=True
    )
    for result, volatility, curve, reasons in details:
        result.volatility, result.reasons = volatility, reasons
        result.default_curve = curve[: result.term_months].tolist()
