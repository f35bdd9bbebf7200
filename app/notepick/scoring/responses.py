"""Listings and options to the response of `POST /v1/score`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.returns import excess_returns
from notepick.schemas.score import RISK_FREE_RATE, Result, ScoreOptions, ScoreResponse
from notepick.scoring.cautions import extrapolation_warning, input_warnings, state_rows
from notepick.scoring.reasons import main_reasons
from notepick.scoring.scorer import Assessment, Scorer


def score(scorer: Scorer, listings: Listings, options: ScoreOptions, request_id: str) -> ScoreResponse:
    return score_together(scorer, [(request_id, listings)], options)[0]


def score_together(
    scorer: Scorer, requests: Sequence[tuple[str, Listings]], options: ScoreOptions
) -> list[ScoreResponse]:
    """A response for each (request id, listings). A loan's score does not depend on the others."""
    model = scorer.reference(options.model)
    policy = scorer.policy(options.model, options.beta, options.precision)
    loans = Loans.joined([listings.loans for _, listings in requests])
    assessment = scorer.assess(loans, options.model)
    probability, expected, outcomes, extrapolated, features = assessment
    results = [
        Result(
            id="",
            default_probability=default_probability,
            recommend=recommend,
            expected_return=expected_return,
            annual_rate=rate,
            term_months=term,
            grade=grade,
        )
        for default_probability, recommend, expected_return, rate, term, grade in zip(
            probability.tolist(),
            assessment.recommended(policy, options.extrapolate).tolist(),
            expected.tolist(),
            outcomes.annual_rate.round(12).tolist(),
            outcomes.term_months.tolist(),
            loans.labels(loans.layout.roles["sub_grade"]),
            strict=True,
        )
    ]
    if options.explain:
        _explain(results, scorer, loans, assessment)
    facts = zip(results, state_rows(features.states), extrapolated.tolist(), strict=True)
    responses = []
    for request_id, listings in requests:
        own, precision = _placed(facts, scorer, listings, options.extrapolate)
        responses.append(
            ScoreResponse(
                request_id=request_id,
                model=model,
                policy=policy,
                expected_precision=precision,
                warnings=scorer.warnings(listings),
                results=own,
            )
        )
    return responses


def _placed(
    facts: Iterator[tuple[Any, bytes, bool]], scorer: Scorer, listings: Listings, extrapolate: bool
) -> tuple[list[Result], float | None]:
    """One request's rows, each valid one taking the next result; and the precision expected of its picks."""
    results, picked, repaid = [], 0, 0.0
    errors, row_warnings, cautions = listings.errors, listings.row_warnings, {}
    for row, name in enumerate(listings.ids):
        if row in errors:
            results.append(Result(id=name, error=errors[row]))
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
    returns = np.hstack(excess_returns(outcomes, RISK_FREE_RATE))
    spread = returns - (chances * returns).sum(axis=1, keepdims=True)
    volatilities = np.sqrt((chances * spread**2).sum(axis=1)).tolist()
    details = zip(
        results, volatilities, outcomes.default, main_reasons(scorer, loans, assessment), strict=True
    )
    for result, volatility, curve, reasons in details:
        result.volatility, result.reasons = volatility, reasons
        result.default_curve = curve[: result.term_months].tolist()
