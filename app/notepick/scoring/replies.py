"""Listings and options to the reply of `POST /v1/score`."""

import numpy as np

from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.returns import RISK_FREE_RATE, excess_returns
from notepick.schemas.score import Result, ScoreOptions, ScoreReply
from notepick.scoring.cautions import extrapolation_warning, input_warnings
from notepick.scoring.reasons import main_reasons
from notepick.scoring.scorer import Assessment, Scorer


def score(scorer: Scorer, listings: Listings, options: ScoreOptions, request_id: str) -> ScoreReply:
    policy = scorer.policy(options.model, options.beta, options.precision)
    loans = listings.loans
    assessment = scorer.assess(loans, options.model)
    rows = zip(
        listings.valid_rows,
        assessment.default_probability.tolist(),
        assessment.expected_return.tolist(),
        assessment.outcomes.annual_rate.tolist(),
        assessment.outcomes.term_months.tolist(),
        loans.labels(loans.layout.roles["sub_grade"]),
        assessment.extrapolated.tolist(),
        strict=True,
    )
    states, width = assessment.features.states.tobytes(), assessment.features.states.shape[1]
    cautions: dict[bytes, list[str]] = {}
    results, picked, repaid = list[Result](), 0, 0.0
    for row, probability, expected, rate, term, grade, extrapolated in rows:
        state = states[len(results) * width : (len(results) + 1) * width]
        if state not in cautions:
            cautions[state] = input_warnings(scorer.encoder, state, listings.spelling)
        warnings = [*listings.row_warnings.get(row, ()), *cautions[state]]
        if extrapolated:
            warnings.append(extrapolation_warning(scorer, term, options.extrapolate))
        recommend = (
            probability < policy.threshold and expected > 0 and (options.extrapolate or not extrapolated)
        )
        if recommend:
            picked, repaid = picked + 1, repaid + 1 - probability
        # Twelve places drop the noise of turning a percentage into a fraction.
        results.append(
            Result(
                listings.ids[row], probability, recommend, expected, warnings, round(rate, 12), term, grade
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
