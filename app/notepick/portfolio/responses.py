"""Listings and options to the responses of `POST /v1/portfolio` and `POST /v1/simulate`."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from notepick.errors import InputError, Message, code_of
from notepick.loans.cashflows import Outcomes, expected_flows
from notepick.loans.columns import Loans
from notepick.loans.listings import Listings
from notepick.loans.returns import annual_irr
from notepick.numeric import Floats, Ints
from notepick.portfolio.holdings import Held, listing_key, read_bids, unstated_bids
from notepick.portfolio.selection import Selection, select
from notepick.portfolio.warnings import (
    concentration_warning,
    left_out_warning,
    scoring_warnings,
    uncounted_warnings,
)
from notepick.risk.factors import Moments, Pool, Position, loan_moments
from notepick.risk.simulation import hazard_multiplier, simulate_paths, summarise
from notepick.schemas.portfolio import (
    Account,
    AccountState,
    Allocation,
    Alternative,
    AssumptionsUsed,
    EqualWeight,
    LeftOut,
    PathOptions,
    Performance,
    PortfolioOptions,
    PortfolioResponse,
    SimulateOptions,
    SimulateResponse,
    Skipped,
)
from notepick.schemas.score import Assumptions
from notepick.scoring.scorer import Assessment, Scorer

# Over many loans nearly all the risk is the market's, which is sampled evenly, so fewer paths serve as well.
COMPARISON_DRAWS = 2_000_000
COMPARISON_PATHS = 1000
COMPARISON_LOANS = 10_000  # beyond these, a stratified sample has the same spread to a fraction of a percent

UNSCORED = Message("not_scored", "It cannot be scored.")

_BY_ROW = Message(
    "ordered_by_row",
    "These listings have no ids, so the order names each by its row in this file, counted from 1 below the "
    "header. Loans that you already hold cannot be recognised.",
)


def build_portfolio(
    scorer: Scorer,
    listings: Listings,
    holdings: Held | None,
    options: PortfolioOptions,
    id: str,
    recorded: Callable[[list[str]], Loans] | None = None,
    checkpoint: Callable[[], None] = lambda: None,
) -> PortfolioResponse:
    """Choose what to buy, and simulate it beside equal weighting and within the whole account.

    `recorded` finds earlier listings by id, for pending bids on loans that are no longer listed.
    `checkpoint` is called between steps, and may raise to abandon the work.
    """
    loans, layout, rows = listings.loans, listings.loans.layout, listings.valid_rows
    hazard_multiplier(scorer.bundle.risk, options)  # refuses a missing scenario even if nothing is bought
    held, bids = holdings or Held.nothing(layout), read_bids(options.pending, scorer.platform)
    unstated = unstated_bids(listings, held, bids) if options.limits else {}
    if bids or unstated:
        sources = [loans, recorded(list(bids))] if recorded and bids else [loans]
        held = held.with_bids(bids | unstated, sources, scorer, options)
    # A row's number means nothing in another file, so it cannot keep a pending bid from being repeated.
    by_row = scorer.platform.orders_by_row and not bids and not any(loans.ids)
    selection = select(
        loans, scorer, options, held, unbuyable=_unbuyable(listings, rows, by_row), checkpoint=checkpoint
    )
    amounts, assessment, moments = selection.amounts, selection.assessment, selection.moments
    allocations, invested = _allocations(listings, rows, assessment, amounts), round(float(amounts.sum()), 2)
    left_out = [(UNSCORED, len(listings.errors))] * bool(listings.errors) + selection.unavailable
    warnings = [
        *left_out_warning(left_out, len(listings.ids)),
        *concentration_warning(assessment.outcomes, amounts, float(held.amounts.sum()), layout.currency),
        *scoring_warnings(scorer, listings, rows, assessment, amounts),
        *[_BY_ROW] * by_row,
        *held.warnings,
        *selection.warnings,
        *uncounted_warnings(held, len(unstated)),
    ]
    used = {
        "max_per_loan": selection.max_per_loan,
        "max_loan_share": options.max_loan_share or layout.max_loan_share,
        "pending": [{"id": key, "amount": amount} for key, amount in bids.items()],
    }
    has_policy = options.beta or options.precision
    fields: dict[str, Any] = {}
    if invested:
        checkpoint()
        fields = _figures(selection.pool, moments, amounts, options)
        checkpoint()
        fields["equal_weight"] = _equal_weight(selection, invested, options)
    held_cash = _expected_cash(held.forecasts)
    if options.frontier:
        fields["frontier"] = [
            _performance(
                selection.held.plus(moments, point), _expected_cash([(selection.pool, point)], held_cash)
            )
            for point in selection.frontier
        ]
    if (other := selection.alternative) is not None:
        fields["alternative"] = Alternative(
            objective="max_return" if options.objective == "max_sharpe" else "max_sharpe",
            invested=round(float(other.sum()), 2),
            allocations=_allocations(listings, rows, assessment, other),
            **_figures(selection.pool, moments, other, options),
        )
    if holdings is not None or options.pending:
        checkpoint()
        fields["account"] = _account(loans, selection, held, held_cash, options)
    return PortfolioResponse(
        id=id,
        model=scorer.reference(options.model),
        options=options.model_copy(update=used),
        policy=scorer.policy(options.model, options.beta, options.precision) if has_policy else None,
        assumptions=_assumptions(options, assessment.outcomes, amounts),
        currency=layout.currency,
        warnings=warnings,
        warning_codes=list(map(code_of, warnings)),
        left_out=[LeftOut(listings=count, reason=reason, code=reason.code) for reason, count in left_out],
        allocations=allocations,
        invested=invested,
        cash=round(options.budget - invested, 2) + 0.0,
        cash_reason=selection.cash_reason,
        cash_reason_code=selection.cash_reason.code if selection.cash_reason else None,
        mix=_mix([(loans, amounts)]),
        limits=selection.limits.use(amounts),
        orders=scorer.platform.order_bodies([(item.id, item.amount) for item in allocations]),
        skipped=_skipped(listings, rows, selection),
        **fields,
    )


def simulate_allocations(scorer: Scorer, listings: Listings, options: SimulateOptions) -> SimulateResponse:
    """Simulate amounts that the caller chose."""
    loans, rows = listings.loans, listings.valid_rows
    amounts, currency = _amounts(listings, rows, options), loans.layout.currency
    assessment = scorer.assess(loans, options.model, options.assumptions)
    pool = Pool.of(loans, assessment.outcomes, scorer.bundle.risk)
    moments = loan_moments(pool, options.risk_free_rate)
    warnings = [
        *concentration_warning(pool.outcomes, amounts, 0.0, currency),
        *scoring_warnings(scorer, listings, rows, assessment, amounts),
    ]
    return SimulateResponse(
        model=scorer.reference(options.model),
        options=PathOptions(**{name: getattr(options, name) for name in PathOptions.model_fields}),
        assumptions=_assumptions(options, pool.outcomes, amounts),
        currency=currency,
        warnings=warnings,
        warning_codes=list(map(code_of, warnings)),
        allocations=_allocations(listings, rows, assessment, amounts),
        invested=round(float(amounts.sum()), 2),
        mix=_mix([(loans, amounts)]),
        **_figures(pool, moments, amounts, options),
    )


def _unbuyable(listings: Listings, rows: list[int], by_row: bool) -> Iterator[tuple[Ints, Message]]:
    """Group the valid listings that reading ruled out, and add those that an order could not name."""
    by_reason: dict[Message, list[int]] = {}
    for row, message in listings.unbuyable.items():
        by_reason.setdefault(message, []).append(row)
    for message, ruled_out in by_reason.items():
        yield np.searchsorted(rows, ruled_out), message
    if by_row:
        return
    keys = [id and listing_key(id) for id in listings.loans.ids]
    yield (
        np.flatnonzero([not key for key in keys]),
        Message("no_id", "It has no id, so it cannot be ordered."),
    )
    first = dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))
    repeated = np.delete(np.arange(len(keys)), list(first.values()))
    yield repeated, Message("repeated_listing", "An earlier listing has the same id, written another way.")


def _amounts(listings: Listings, rows: list[int], options: SimulateOptions) -> Floats:
    """Match amounts to valid listings. A listing's own id wins over another's row number, then the first."""
    own = listings.loans.ids
    named = sorted(enumerate(rows), key=lambda pair: (own[pair[0]] is None, pair), reverse=True)
    indices = {listings.ids[row]: index for index, row in named}
    amounts = np.zeros(len(own))
    for allocation in options.allocations:
        name = str(allocation.id)
        if name not in indices:
            errors = [error.message for row, error in listings.errors.items() if listings.ids[row] == name]
            cause = f"cannot be scored: {errors[0]}" if errors else "is not among the listings."
            raise InputError(f"The loan {name[:100]!r} {cause}", code="invalid_allocation")
        if amounts[indices[name]]:
            raise InputError(
                f"The loan {name[:100]!r} is given twice. Give it one amount.", code="invalid_allocation"
            )
        amounts[indices[name]] = allocation.amount
    return amounts


def _expected_cash(parts: Sequence[tuple[Pool, Floats]], start: Floats | None = None) -> Floats:
    """Add up the cash expected by month from amounts in loans."""
    total = np.zeros(0) if start is None else start
    for pool, amounts in parts:
        rows = np.flatnonzero(amounts)
        cash = amounts[rows] @ expected_flows(pool.outcomes.take(rows))
        total, shorter = (cash, total) if len(cash) >= len(total) else (total.copy(), cash)
        total[: len(shorter)] += shorter
    return total


def _performance(position: Position, expected_cash: Floats) -> Performance:
    mean, volatility = position.per_unit()
    return Performance(
        expected_return=float(annual_irr(expected_cash[None] / position.amount)[0]),
        excess_return=mean,
        volatility=volatility,
        sharpe=mean / volatility,
        expected_profit=round(expected_cash.sum() - position.amount, 2),
    )


def _figures(pool: Pool, moments: Moments, amounts: Floats, options: PathOptions) -> dict[str, Any]:
    """Compute the fields of `Performance`, and `simulation`, for amounts in new loans."""
    paths, position = simulate_paths(pool, amounts, options), Position.empty(moments).plus(moments, amounts)
    cash = _expected_cash([(pool, amounts)]) if options.stress else position.amount * paths.expected_cash
    return {
        **dict(_performance(position, cash)),
        "simulation": summarise([(paths, position.amount)], pool.risk, options),
    }


def _assumptions(options: PathOptions, outcomes: Outcomes, amounts: Floats) -> AssumptionsUsed:
    given, rows, fee = options.assumptions or Assumptions(), np.flatnonzero(amounts), outcomes.fee
    early = outcomes.payoff[rows].sum(axis=1) - outcomes.payoff[rows, outcomes.term_months[rows] - 1]
    return AssumptionsUsed(
        default_multiplier=given.default_multiplier,
        prepayment_multiplier=given.prepayment_multiplier,
        prepayment_probability=np.average(early, weights=amounts[rows]) if len(rows) else None,
        recovery_rate=outcomes.recovery_rate,
        fee=fee.of_balance or fee.of_payments,
        fee_basis="balance" if fee.of_balance else "payment",
    )


def _fewer_paths(options: PortfolioOptions, loans: int) -> PortfolioOptions:
    paths = min(options.paths, max(COMPARISON_PATHS, COMPARISON_DRAWS // loans))
    return options.model_copy(update={"paths": paths})


def _equal_weight(selection: Selection, invested: float, options: PortfolioOptions) -> EqualWeight:
    count, pool, moments = int(selection.offered.sum()), selection.pool, selection.moments
    amounts = selection.offered * (invested / count)
    options = _fewer_paths(options, count)
    if count <= COMPARISON_LOANS:
        return EqualWeight(loans=count, **_figures(pool, moments, amounts, options))
    rows = np.flatnonzero(amounts)
    ranked = rows[np.lexsort((moments.mean[rows], pool.outcomes.term_months[rows]))]
    sample = ranked[((np.arange(COMPARISON_LOANS) + 0.5) * count / COMPARISON_LOANS).astype(np.int64)]
    paths = simulate_paths(pool.take(sample), amounts[sample], options)
    exact = _performance(Position.empty(moments).plus(moments, amounts), _expected_cash([(pool, amounts)]))
    return EqualWeight(
        loans=count, simulation=summarise([(paths, invested)], pool.risk, options), **dict(exact)
    )


def _account(
    loans: Loans, selection: Selection, held: Held, held_cash: Floats, options: PortfolioOptions
) -> Account:
    order = [(selection.pool, selection.amounts)] if selection.amounts.any() else []
    parts, before, after = [*held.forecasts, *order], None, None
    options = _fewer_paths(options, max(sum(int(np.count_nonzero(amounts)) for _, amounts in parts), 1))
    drawn = [(simulate_paths(*part, options, stream), part[1].sum()) for stream, part in enumerate(parts)]

    def state(position: Position, cash: Floats, count: int, mix: dict[str, float]) -> AccountState:
        simulation = summarise(drawn[:count], selection.pool.risk, options)
        figures = dict(_performance(position, cash))
        return AccountState(amount=round(position.amount, 2), mix=mix, simulation=simulation, **figures)

    if held.forecasts:
        before = after = state(
            selection.held, held_cash, len(held.forecasts), _mix([(held.loans, held.amounts)])
        )
    if order:
        position = selection.held.plus(selection.moments, selection.amounts)
        mix = _mix([(held.loans, held.amounts), (loans, selection.amounts)])
        after = state(position, _expected_cash(order, held_cash), len(parts), mix)
    return Account(
        notes=held.notes,
        outstanding=round(held.amounts[: held.notes].sum(), 2),
        closed_notes=held.closed,
        sold_notes=held.sold,
        repeated_notes=held.repeated,
        pending_bids=held.bids,
        pending=round(held.amounts[held.notes :].sum(), 2),
        before=before,
        after=after,
    )


def _allocations(
    listings: Listings, rows: list[int], assessment: Assessment, amounts: Floats
) -> list[Allocation]:
    bought = np.flatnonzero(amounts)
    loans, rows = listings.loans.take(bought), [rows[index] for index in bought.tolist()]
    grade = loans.layout.roles.get("sub_grade")
    records, used = (
        assessment.platform_return[bought].round(12).tolist(),
        assessment.uses_platform_return[bought].tolist(),
    )
    columns = {
        "id": [listings.ids[row] for row in rows],
        "amount": amounts[bought].tolist(),
        "annual_rate": loans.annual_rate.round(12).tolist(),
        "term_months": loans.term_months.tolist(),
        "grade": loans.labels(grade) if grade else [None] * len(rows),
        "default_probability": assessment.default_probability[bought].tolist(),
        "expected_return": assessment.expected_return[bought].tolist(),
        "platform_return": [None if math.isnan(record) else record for record in records],
        "uses_platform_return": [
            None if math.isnan(record) else uses for record, uses in zip(records, used, strict=True)
        ],
        "row": rows,
    }
    return [Allocation(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]


def _mix(parts: Sequence[tuple[Loans, Floats]]) -> dict[str, float]:
    layout = parts[0][0].layout
    labels = (*(layout.column("grade").choices if "grade" in layout.roles else ()), "unknown")
    grades = np.nan_to_num(np.concatenate([loans.role("grade") for loans, _ in parts]), nan=len(labels) - 1)
    totals = np.bincount(
        grades.astype(np.int64), np.concatenate([amounts for _, amounts in parts]), len(labels)
    )
    return {label: round(total, 2) for label, total in zip(labels, totals.tolist(), strict=True) if total}


def _skipped(listings: Listings, rows: list[int], selection: Selection) -> list[Skipped]:
    reasons = dict(zip(rows, selection.reasons.tolist(), strict=True))
    for row, error in listings.errors.items():
        reasons[row] = Message(UNSCORED.code, f"{UNSCORED} {error.message}")
    return [
        Skipped(id, reason, reason.code) for row, id in enumerate(listings.ids) if (reason := reasons[row])
    ]
