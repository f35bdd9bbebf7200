"""Listings and options to the reply of `POST /v1/score`."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.returns import RISK_FREE_RATE, excess_returns
from notepick.numeric import Bools, Floats, compiled
from notepick.schemas.score import Result, ScoreOptions, ScoreReply
from notepick.scoring.cautions import extrapolation_warning, input_warnings, state_rows
from notepick.scoring.reasons import main_reasons
from notepick.scoring.scorer import Assessment, Scorer


def score(scorer: Scorer, listings: Listings, options: ScoreOptions, request_id: str) -> ScoreReply:
    return score_together(scorer, [(request_id, listings)], options)[0]


def score_together(
    scorer: Scorer, requests: Sequence[tuple[str, Listings]], options: ScoreOptions
) -> list[ScoreReply]:
    """A reply for each (request id, listings). A loan's score does not depend on the others."""
    model = scorer.reference(options.model)
    policy = scorer.policy(options.model, options.beta, options.precision)
    loans = Loans.joined([listings.loans for _, listings in requests])
    assessment = scorer.assess(loans, options.model)
    probability, expected, outcomes, extrapolated, features = assessment
    recommend, rate = _flags(
        probability, expected, outcomes.annual_rate, extrapolated, policy.threshold, options.extrapolate
    )
    results = list(
        map(
            Result,
            repeat(""),
            probability.tolist(),
            recommend.tolist(),
            expected.tolist(),
            repeat(None),
            rate.tolist(),
            outcomes.term_months.tolist(),
            loans.labels(loans.layout.roles["sub_grade"]),
        )
    )
    if options.explain:
        _explain(results, scorer, loans, assessment)
    facts = zip(results, state_rows(features.states), extrapolated.tolist(), strict=True)
    replies = []
    for request_id, listings in requests:
        own, precision = _placed(facts, scorer, listings, options.extrapolate)
        replies.append(ScoreReply(request_id, model, policy, precision, scorer.warnings(listings), own))
    return replies


@compiled
def _flags(
    probability: Floats, expected: Floats, rate: Floats, extrapolated: Bools, threshold: float, accepted: bool
) -> tuple[Bools, Floats]:
    """Also gives the rates, less the noise of turning a percentage into a fraction."""
    recommend = (probability < threshold) & (expected > 0) & (accepted | ~extrapolated)
    return recommend, np.rint(rate * 1e12) / 1e12


def _placed(
    facts: Iterator[tuple[Any, bytes, bool]], scorer: Scorer, listings: Listings, extrapolate: bool
) -> tuple[list[Result], float | None]:
    """One request's rows, each valid one taking the next result; and the precision expected of its picks."""
    results, picked, repaid = [], 0, 0.0
    errors, row_warnings, cautions = listings.errors, listings.row_warnings, {}
    for row, name in enumerate(listings.ids):
        if row in errors:
            results.append(Result(name, error=errors[row]))
            continue
        result, state, extrapolated = next(facts)
        if state not in cautions:
            cautions[state] = input_warnings(scorer.encoder, state, listings.spelling)
        result.id, result.warnings = name, [*row_warnings.get(row, ()), *cautions[state]]
        if extrapolated:
            result.warnings.append(extrapolation_warning(scorer, result.term_months, extrapolate))
        if result.recommend:
            picked, repaid = picked + 1, repaid + 1 - result.default_probability
        results.append(result)
    return results, repaid / picked if picked else None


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
