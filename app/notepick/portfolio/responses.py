"""Listings and options to the responses of `POST /v1/portfolio` and `POST /v1/simulate`."""

from collections import Counter
from itertools import chain

import numpy as np

from notepick.errors import InputError
from notepick.ingest import Holdings
from notepick.loans.cashflows import Outcomes, expected_flows
from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.returns import annual_irr
from notepick.numeric import Bools, Floats
from notepick.portfolio.selection import Exclusions, Selection, select
from notepick.risk.factors import Moments, Pool, loan_moments, mean_and_volatility
from notepick.risk.simulation import hazard_multiplier, simulate
from notepick.schemas.portfolio import (
    Allocation,
    EqualWeight,
    PathOptions,
    Performance,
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


def build_portfolio(
    scorer: Scorer, listings: Listings, holdings: Holdings | None, options: PortfolioOptions, id: str
) -> PortfolioResponse:
    """Choose what to buy, and simulate it beside equal weighting."""
    loans = listings.loans
    hazard_multiplier(scorer.bundle.risk, options)  # refuses a missing scenario even if nothing is bought
    policy = None
    if options.beta or options.precision:
        policy = scorer.policy(options.model, options.beta, options.precision)
    assessment = scorer.assess(loans, options.model)
    selection = select(
        loans, scorer, options, holdings, assessment=assessment, unorderable=_unorderable(loans)
    )
    amounts, outcomes = selection.amounts, assessment.outcomes
    allocations, invested = _allocations(listings, assessment, amounts), float(amounts.sum())
    response = PortfolioResponse(
        id=id,
        model=scorer.reference(options.model),
        options=options.model_copy(update={"max_per_loan": selection.max_per_loan}),
        policy=policy,
        warnings=[
            *_warnings(scorer, listings, assessment, amounts),
            *(holdings.warnings if holdings else ()),
            *selection.warnings,
        ],
        allocations=allocations,
        invested=invested,
        cash=round(options.budget - invested, 2) + 0.0,
        cash_reason=selection.cash_reason,
        mix=_mix(loans, amounts),
        orders=scorer.platform.order_bodies([(item.id, int(item.amount)) for item in allocations]),
        skipped=_skipped(listings, selection),
    )
    if options.frontier:
        response.frontier = [_performance(outcomes, selection.moments, point) for point in selection.frontier]
    if not invested:
        return response
    response.simulation, count = simulate(selection.pool, amounts, options), int(selection.offered.sum())
    even = selection.offered * (invested / count)
    paths = min(options.paths, max(EQUAL_WEIGHT_PATHS, EQUAL_WEIGHT_DRAWS // count))
    response.equal_weight = EqualWeight(
        loans=count,
        simulation=simulate(selection.pool, even, options.model_copy(update={"paths": paths})),
        **dict(_performance(outcomes, selection.moments, even)),
    )
    return response.model_copy(update=dict(_performance(outcomes, selection.moments, amounts)))


def simulate_allocations(scorer: Scorer, listings: Listings, options: SimulateOptions) -> SimulateResponse:
    """Simulate amounts that the caller chose."""
    loans, amounts = listings.loans, _amounts(listings, options)
    assessment = scorer.assess(loans, options.model)
    pool = Pool.of(loans, assessment.outcomes, scorer.bundle.risk)
    return SimulateResponse(
        model=scorer.reference(options.model),
        options=PathOptions(**{name: getattr(options, name) for name in PathOptions.model_fields}),
        warnings=_warnings(scorer, listings, assessment, amounts),
        allocations=_allocations(listings, assessment, amounts),
        invested=round(float(amounts.sum()), 2),
        mix=_mix(loans, amounts),
        simulation=simulate(pool, amounts, options),
        **dict(_performance(pool.outcomes, loan_moments(pool, options.risk_free_rate), amounts)),
    )


def _unorderable(loans: Loans) -> Exclusions:
    # An order gives an id as a number, so leading zeros do not make it another.
    first = {name.lstrip("0"): index for index, name in reversed(list(enumerate(loans.ids))) if name}
    repeated: Bools = np.ones(len(loans), dtype=bool)
    repeated[list(first.values())] = False
    yield np.array([name is None for name in loans.ids], dtype=bool), "It has no id, so it cannot be ordered."
    yield repeated, "An earlier listing has the same id."


def _amounts(listings: Listings, options: SimulateOptions) -> Floats:
    """Match amounts to valid listings. A listing's own id wins over another's row number, then the first."""
    own = listings.loans.ids
    named = sorted(
        enumerate(listings.valid_rows), key=lambda pair: (own[pair[0]] is None, pair), reverse=True
    )
    indices = {listings.ids[row]: index for index, row in named}
    amounts = np.zeros(len(own))
    for allocation in options.allocations:
        name = str(allocation.id)
        if name not in indices:
            errors = [error.message for row, error in listings.errors.items() if listings.ids[row] == name]
            cause = f"cannot be scored: {errors[0]}" if errors else "is not among the listings."
            raise InputError(f"allocations: {name[:100]!r} {cause}")
        if amounts[indices[name]]:
            raise InputError(f"allocations: {name[:100]!r} is there twice. Give it item amount.")
        amounts[indices[name]] = allocation.amount
    return amounts


def _performance(outcomes: Outcomes, moments: Moments, amounts: Floats) -> Performance:
    held = np.flatnonzero(amounts)
    flows = amounts[held] @ expected_flows(outcomes.take(held)) / amounts.sum()
    mean, volatility = mean_and_volatility(moments, amounts)
    irr = float(annual_irr(flows[None])[0])
    return Performance(
        expected_return=irr, excess_return=mean, volatility=volatility, sharpe=mean / volatility
    )


def _allocations(listings: Listings, assessment: Assessment, amounts: Floats) -> list[Allocation]:
    held, rows = np.flatnonzero(amounts), listings.valid_rows
    loans = listings.loans.take(held)
    columns = {
        "id": [listings.ids[rows[index]] for index in held.tolist()],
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


def _skipped(listings: Listings, selection: Selection) -> list[Skipped]:
    reasons = dict(zip(listings.valid_rows, selection.reasons, strict=True))
    for row, error in listings.errors.items():
        reasons[row] = f"It cannot be scored: {f'{error.field}: ' if error.field else ''}{error.message}"
    return [Skipped(id=name, reason=reasons[row]) for row, name in enumerate(listings.ids) if reasons[row]]


def _warnings(scorer: Scorer, listings: Listings, assessment: Assessment, amounts: Floats) -> list[str]:
    """List the request's warnings, then a digest of those that scoring gives the loans bought."""
    held, rows = np.flatnonzero(amounts), listings.valid_rows
    terms = assessment.outcomes.term_months[held[assessment.extrapolated[held]]].tolist()
    extended = Counter(extrapolation_warning(scorer, term, accepted=True) for term in terms)
    found = [
        *scorer.warnings(listings),
        *(f"{n} of {len(held)} loans: {text}" for text, n in extended.items()),
    ]

    states = state_rows(assessment.features.states[held])
    by_state = {state: input_warnings(scorer.encoder, state, listings.spelling) for state in set(states)}
    each = [
        [*listings.row_warnings.get(rows[index], ()), *by_state[state]]
        for index, state in zip(held.tolist(), states, strict=True)
    ]
    for text, count in Counter(chain.from_iterable(each)).most_common(1):
        found.append(
            f"{sum(map(bool, each))} of {len(held)} loans have warnings, which scoring lists. "
            f"The commonest, on {count}: {text}"
        )
    return found
