"""Listings and options to scores: the response of `POST /v1/score`, or columns for a large file."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import msgspec
import numpy as np
from pydantic_core import to_jsonable_python

from notepick.errors import Message, code_of
from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.returns import excess_returns
from notepick.schemas.score import RISK_FREE_RATE, ScoreOptions, ScoreResponse
from notepick.scoring.reasons import main_reasons
from notepick.scoring.scorer import Assessment, Scorer
from notepick.scoring.warnings import extrapolation_warning, input_warnings, state_rows

ScoreColumns = dict[str, list[Any]]
"""By the name of a field of `Result`, a value for each valid listing."""


_ISSUED = Message(
    "already_issued",
    "Rows with a loan's status or payments are scored as they stood when listed, but cannot be bought.",
)


class PlainScoreResponse(ScoreResponse):
    """The same JSON from a dict for each `Result`. A model for each would cost more than the scoring."""

    results: list[Any]

    def to_json(self) -> bytes:
        """Encode with msgspec, which is quicker than pydantic at rows of no declared type."""
        return msgspec.json.encode(vars(self), enc_hook=to_jsonable_python)


def score(scorer: Scorer, listings: Listings, options: ScoreOptions, request_id: str) -> ScoreResponse:
    """Score one request's listings, with typed results."""
    return ScoreResponse(**dict(score_together(scorer, [(request_id, listings)], options)[0]))


def score_together(
    scorer: Scorer, requests: Sequence[tuple[str, Listings]], options: ScoreOptions
) -> list[PlainScoreResponse]:
    """Build a response for each (request id, listings). A loan's score does not depend on the others."""
    model = scorer.reference(options.model)
    policy = scorer.policy(options.model, options.beta, options.precision)
    columns = score_columns(scorer, [listings for _, listings in requests], options)
    rows = iter(_as_rows(columns))
    unseen, responses = ("unseen_term" in codes for codes in columns["warning_codes"]), []
    for request_id, listings in requests:
        results = list(islice(rows, len(listings.loans)))
        picked = [result["default_probability"] for result in results if result["recommend"]]
        if listings.errors:
            scored, errors = iter(results), listings.errors
            results = [
                {"id": id_, "error": errors[row]} if row in errors else next(scored)
                for row, id_ in enumerate(listings.ids)
            ]
        warnings = score_warnings(scorer, listings)
        if not options.extrapolate and (left_out := sum(islice(unseen, len(listings.loans)))):
            text = f"{left_out:,} of {len(listings.loans):,} listings have a term that the model never saw"
            warnings.append(Message("unseen_terms_left_out", f"{text}, so they are not recommended."))
        responses.append(
            PlainScoreResponse(
                request_id=request_id,
                model=model,
                policy=policy,
                expected_precision=1 - sum(picked) / len(picked) if picked else None,
                warnings=warnings,
                warning_codes=[code_of(warning) for warning in warnings],
                results=results,
            )
        )
    return responses


def score_warnings(scorer: Scorer, listings: Listings) -> list[str]:
    """Gather the warnings that concern a request as a whole."""
    issued = any(reason.code == _ISSUED.code for reason in listings.unbuyable.values())
    return [_ISSUED, *scorer.warnings(listings)] if issued else scorer.warnings(listings)


def score_columns(scorer: Scorer, batch: Sequence[Listings], options: ScoreOptions) -> ScoreColumns:
    """Score the valid listings of a batch, in order. Rows with the same warnings share one tuple."""
    loans = Loans.joined([listings.loans for listings in batch])
    assessment = scorer.assess(loans, options.model)
    policy = scorer.policy(options.model, options.beta, options.precision)
    grade = loans.layout.roles.get("sub_grade")
    columns: ScoreColumns = {
        "id": [],
        "default_probability": assessment.default_probability.tolist(),
        "recommend": assessment.recommended(policy, options.extrapolate).tolist(),
        "expected_return": assessment.expected_return.tolist(),
        "warnings": [],
        "warning_codes": [],
        "annual_rate": assessment.outcomes.annual_rate.round(12).tolist(),
        "term_months": assessment.outcomes.term_months.tolist(),
        "grade": loans.labels(grade) if grade else [None] * len(loans),
    }
    if (given := ~np.isnan(assessment.platform_return)).any():
        columns["platform_return"] = np.where(given, assessment.platform_return.round(12), None).tolist()  # type: ignore[call-overload]
        columns["uses_platform_return"] = np.where(given, assessment.uses_platform_return, None).tolist()  # type: ignore[call-overload]
    # A row's warnings follow from the state of each input, and from its term if that is extrapolated.
    terms = (assessment.outcomes.term_months * assessment.extrapolated).tolist()
    causes = zip(state_rows(assessment.features.states), terms, strict=True)
    for listings in batch:
        _add_warnings(
            columns, scorer, listings, list(islice(causes, len(listings.loans))), options.extrapolate
        )
    return columns | _explanations(scorer, loans, assessment) if options.explain else columns


def _add_warnings(
    columns: ScoreColumns, scorer: Scorer, listings: Listings, causes: list[tuple[bytes, int]], accepted: bool
) -> None:
    """Append one request's ids and warnings, and withdraw the recommendation of what cannot be bought."""
    texts, codes = {}, {}
    for cause in set(causes):
        states, term = cause
        warnings = input_warnings(scorer, states, listings.spelling)
        if term:
            warnings.append(extrapolation_warning(scorer, term, accepted))
        texts[cause], codes[cause] = tuple(map(str, warnings)), _codes(warnings)
    start, rows = len(columns["id"]), listings.valid_rows
    columns["id"] += [listings.ids[row] for row in rows]
    columns["warnings"] += map(texts.get, causes)
    columns["warning_codes"] += map(codes.get, causes)
    # A history is scored to see what would have been recommended, so its rows keep their flag.
    closed = {row: reason for row, reason in listings.unbuyable.items() if reason.code != _ISSUED.code}
    for row in (closed.keys() | listings.row_warnings.keys()) - listings.errors.keys():
        index, own = start + bisect_left(rows, row), listings.row_warnings.get(row, [])
        if row in closed:
            own, columns["recommend"][index] = list(dict.fromkeys([closed[row], *own])), False
        columns["warnings"][index] = (*map(str, own), *columns["warnings"][index])
        columns["warning_codes"][index] = (*_codes(own), *columns["warning_codes"][index])


def _codes(warnings: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(code_of, warnings))


def _as_rows(columns: ScoreColumns) -> list[dict[str, Any]]:
    """Turn columns into dicts, which leave out a field that has no value as `Result` does."""
    rows: list[dict[str, Any]] = [{} for _ in columns["id"]]
    for name, column in columns.items():
        for row, value in zip(rows, column, strict=True):
            if value is not None:
                row[name] = value
    return rows


def _explanations(scorer: Scorer, loans: Loans, assessment: Assessment) -> ScoreColumns:
    outcomes = assessment.outcomes
    chances = np.hstack([outcomes.default, outcomes.payoff])
    returns = np.hstack(excess_returns(outcomes, RISK_FREE_RATE))
    spread = returns - (chances * returns).sum(axis=1, keepdims=True)
    curves = zip(outcomes.default.tolist(), outcomes.term_months.tolist(), strict=True)
    return {
        "volatility": np.sqrt((chances * spread**2).sum(axis=1)).tolist(),
        "default_curve": [curve[:term] for curve, term in curves],
        "reasons": list(main_reasons(scorer, loans, assessment)),
    }
