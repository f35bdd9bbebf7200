"""Listings and options to the responses of `POST /v1/portfolio` and `POST /v1/simulate`."""

from collections import Counter
from itertools import chain
from typing import TypedDict

import numpy as np

from notepick.errors import InputError
from notepick.ingest import Holdings
from notepick.loans.cashflows import Outcomes, expected_flows
from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.returns import annual_irr
from notepick.numeric import Bools, Floats
from notepick.portfolio.choice import Bars, Choice, choose, max_per_loan
from notepick.portfolio.moments import Moments, loan_moments, mean_and_volatility
from notepick.portfolio.simulation import hazard_multiplier, simulate
from notepick.schemas.portfolio import (
    Allocation,
    EqualWeight,
    FrontierPoint,
    PathOptions,
    PortfolioOptions,
    PortfolioResponse,
    SimulateOptions,
    SimulateResponse,
    Skipped,
)
from notepick.scoring.cautions import extrapolation_warning, input_warnings, state_rows
from notepick.scoring.scorer import Assessment, Scorer

# Over many loans nearly all the risk is the market's, which is sampled evenly, so fewer paths serve as well.
EQUAL_WEIGHT_DRAWS = 2_000_000
EQUAL_WEIGHT_PATHS = 1000


class _Figures(TypedDict):
    expected_return: float
    excess_return: float
    volatility: float
    sharpe: float


def build_portfolio(
    scorer: Scorer, listings: Listings, holdings: Holdings | None, options: PortfolioOptions, id: str
) -> PortfolioResponse:
    loans, risk = listings.loans, scorer.bundle.risk
    hazard_multiplier(risk, options)  # refuses a missing scenario even if nothing is bought
    policy = None
    if options.beta or options.precision:
        policy = scorer.policy(options.model, options.beta, options.precision)
    assessment = scorer.assess(loans, options.model)
    choice = choose(
        loans,
        assessment,
        risk,
        options,
        threshold=policy.threshold if policy else None,
        holdings=holdings,
        unorderable=_unorderable(loans),
    )
    amounts, outcomes = choice.amounts, assessment.outcomes
    allocations, invested = _allocations(listings, assessment, amounts), float(amounts.sum())
    response = PortfolioResponse(
        id=id,
        model=scorer.reference(options.model),
        options=options.model_copy(update={"max_per_loan": max_per_loan(options)}),
        policy=policy,
        warnings=[
            *_warnings(scorer, listings, assessment, amounts),
            *(holdings.warnings if holdings else ()),
            *choice.warnings,
        ],
        allocations=allocations,
        invested=invested,
        cash=round(options.budget - invested, 2) + 0.0,
        cash_reason=choice.cash_reason,
        mix=_mix(loans, amounts),
        orders=scorer.platform.order_bodies([(one.id, int(one.amount)) for one in allocations])
        if invested
        else [],
        skipped=_skipped(listings, choice),
    )
    if options.frontier:
        response.frontier = [
            FrontierPoint(**_figures(outcomes, choice.moments, one)) for one in choice.frontier
        ]
    if not invested:
        return response
    simulation = simulate(loans, outcomes, amounts, risk, options)

    count = int(choice.offered.sum())
    even = choice.offered * (invested / count)
    paths = min(options.paths, max(EQUAL_WEIGHT_PATHS, EQUAL_WEIGHT_DRAWS // count))
    fewer = options.model_copy(update={"paths": paths})
    equal_weight = EqualWeight(
        loans=count,
        simulation=simulate(loans, outcomes, even, risk, fewer),
        **_figures(outcomes, choice.moments, even),
    )
    return response.model_copy(
        update={
            "simulation": simulation,
            "equal_weight": equal_weight,
            **_figures(outcomes, choice.moments, amounts),
        }
    )


def simulate_allocations(scorer: Scorer, listings: Listings, options: SimulateOptions) -> SimulateResponse:
    loans, risk, amounts = listings.loans, scorer.bundle.risk, _amounts(listings, options)
    assessment = scorer.assess(loans, options.model)
    moments = loan_moments(loans, assessment.outcomes, risk, options.risk_free_rate)
    return SimulateResponse(
        model=scorer.reference(options.model),
        options=PathOptions(**{name: getattr(options, name) for name in PathOptions.model_fields}),
        warnings=_warnings(scorer, listings, assessment, amounts),
        allocations=_allocations(listings, assessment, amounts),
        invested=round(float(amounts.sum()), 2),
        mix=_mix(loans, amounts),
        simulation=simulate(loans, assessment.outcomes, amounts, risk, options),
        **_figures(assessment.outcomes, moments, amounts),
    )


def _unorderable(loans: Loans) -> Bars:
    # An order gives an id as a number, so leading zeros do not make it another.
    first = {name.lstrip("0"): place for place, name in reversed(list(enumerate(loans.ids))) if name}
    repeated: Bools = np.ones(len(loans), dtype=bool)
    repeated[list(first.values())] = False
    yield np.array([name is None for name in loans.ids], dtype=bool), "It has no id, so it cannot be ordered."
    yield repeated, "An earlier listing has the same id."


def _amounts(listings: Listings, options: SimulateOptions) -> Floats:
    """Dollars for each valid listing. A listing's own id wins over another's row number, then the first."""
    own = listings.loans.ids
    named = sorted(
        enumerate(listings.valid_rows), key=lambda pair: (own[pair[0]] is None, pair), reverse=True
    )
    places = {listings.ids[row]: place for place, row in named}
    amounts = np.zeros(len(own))
    for allocation in options.allocations:
        name = str(allocation.id)
        if name not in places:
            errors = [error.message for row, error in listings.errors.items() if listings.ids[row] == name]
            cause = f"cannot be scored: {errors[0]}" if errors else "is not among the listings."
            raise InputError(f"allocations: {name[:100]!r} {cause}")
        if amounts[places[name]]:
            raise InputError(f"allocations: {name[:100]!r} is there twice. Give it one amount.")
        amounts[places[name]] = allocation.amount
    return amounts


def _figures(outcomes: Outcomes, moments: Moments, amounts: Floats) -> _Figures:
    held = np.flatnonzero(amounts)
    flows = amounts[held] @ expected_flows(outcomes.take(held)) / amounts.sum()
    mean, volatility = mean_and_volatility(moments, amounts)
    return _Figures(
        expected_return=float(annual_irr(flows[None])[0]),
        excess_return=mean,
        volatility=volatility,
        sharpe=mean / volatility,
    )


def _allocations(listings: Listings, assessment: Assessment, amounts: Floats) -> list[Allocation]:
    held, rows = np.flatnonzero(amounts), listings.valid_rows
    loans = listings.loans.take(held)
    columns = {
        "id": [listings.ids[rows[place]] for place in held.tolist()],
        "amount": amounts[held].tolist(),
        "annual_rate": loans.annual_rate.round(12).tolist(),
        "term_months": loans.term_months.tolist(),
        "grade": loans.labels(loans.layout.roles["sub_grade"]),
        "default_probability": assessment.default_probability[held].tolist(),
        "expected_return": assessment.expected_return[held].tolist(),
    }
    return [Allocation(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def _mix(loans: Loans, amounts: Floats) -> dict[str, float]:
    labels = (*loans.layout.column("grade").choices, "unknown")
    dollars = np.bincount(np.nan_to_num(loans.role("grade"), nan=len(labels) - 1).astype(np.int64), amounts)
    return {label: round(total, 2) for label, total in zip(labels, dollars.tolist(), strict=False) if total}


def _skipped(listings: Listings, choice: Choice) -> list[Skipped]:
    reasons = dict(zip(listings.valid_rows, choice.reasons, strict=True))
    for row, error in listings.errors.items():
        reasons[row] = f"It cannot be scored: {f'{error.field}: ' if error.field else ''}{error.message}"
    return [Skipped(id=name, reason=reasons[row]) for row, name in enumerate(listings.ids) if reasons[row]]


def _warnings(scorer: Scorer, listings: Listings, assessment: Assessment, amounts: Floats) -> list[str]:
    """The payload's own, then a digest of those that scoring gives the loans held."""
    held, rows = np.flatnonzero(amounts), listings.valid_rows
    terms = assessment.outcomes.term_months[held[assessment.extrapolated[held]]].tolist()
    extended = Counter(extrapolation_warning(scorer, term, accepted=True) for term in terms)
    found = [
        *scorer.warnings(listings),
        *(f"{n} of {len(held)} loans: {text}" for text, n in extended.items()),
    ]

    states = state_rows(assessment.features.states[held])
    cautions = {state: input_warnings(scorer.encoder, state, listings.spelling) for state in set(states)}
    each = [
        [*listings.row_warnings.get(rows[place], ()), *cautions[state]]
        for place, state in zip(held.tolist(), states, strict=True)
    ]
    for text, count in Counter(chain.from_iterable(each)).most_common(1):
        found.append(
            f"{sum(map(bool, each))} of {len(held)} loans have warnings, which scoring lists. "
            f"The commonest, on {count}: {text}"
        )
    return found
