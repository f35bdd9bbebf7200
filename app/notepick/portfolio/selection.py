"""Which loans to buy and how much of each, with a reason for every other loan and for any cash left."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from notepick.errors import InputError
from notepick.ingest import Holdings
from notepick.loans.columns import Loans
from notepick.numeric import Bools, Floats, Ints
from notepick.portfolio.constraints import NOTE, Constraints, slack
from notepick.portfolio.filters import Groups, failures, limit_groups
from notepick.portfolio.optimiser import Optimiser
from notepick.risk.factors import Moments, Pool, loan_moments
from notepick.schemas.portfolio import PortfolioOptions
from notepick.scoring.scorer import Assessment, Scorer

FEWEST_LOANS = 40  # unless `max_per_loan` says otherwise

UNPROFITABLE = "It is not expected to beat the risk-free rate."
OVER_THRESHOLD = "Its default probability is over the policy's threshold."
OUTRANKED = "Other loans serve the objective better."

Exclusions = Iterable[tuple[Bools, str]]
"""Sets of loans that cannot be bought, each with its reason. A loan gets the first that applies."""


@dataclass(frozen=True)
class Selection:
    """Arrays have one entry for each loan."""

    amounts: Floats  # dollars
    reasons: list[str]  # why it is not bought; empty if it is
    offered: Bools  # could have been bought, whatever the investor's filters
    cash_reason: str | None
    frontier: list[Floats]  # the amounts of efficient portfolios, if asked for
    warnings: list[str]
    pool: Pool
    moments: Moments
    max_per_loan: float


def select(
    loans: Loans,
    scorer: Scorer,
    options: PortfolioOptions,
    holdings: Holdings | None = None,
    *,
    assessment: Assessment | None = None,
    unorderable: Exclusions = (),
) -> Selection:
    """Choose what to buy. `assessment` is the scorer's of these loans, if the caller has it."""
    assessment = assessment or scorer.assess(loans, options.model)
    if options.max_volatility is not None and options.objective != "max_return":
        raise InputError("max_volatility needs the objective max_return.")
    pool = Pool.of(loans, assessment.outcomes, scorer.bundle.risk)
    moments, groups = loan_moments(pool, options.risk_free_rate), limit_groups(loans, options, holdings)
    max_per_loan = options.max_per_loan or max(float(NOTE), options.budget / FEWEST_LOANS)
    on_offer = np.fmin(loans.role("available"), loans.role("amount"))

    reasons = np.full(len(loans), "", dtype=object)
    offered = _exclude(reasons, [*unorderable, *_off_offer(on_offer, assessment, options)])
    unwanted = _unwanted(loans, scorer, assessment, options, holdings)
    rows = np.flatnonzero(
        _exclude(reasons, [*unwanted, *groups.unknown, (~(moments.mean > 0), UNPROFITABLE)])
    )

    caps = (np.minimum(on_offer[rows], max_per_loan) // NOTE).astype(np.int64)
    constraints = Constraints(int(options.budget // NOTE), caps, groups.of_loan[rows], groups.notes)
    notes, frontier = _optimise(moments.take(rows), constraints, options)

    def dollars(notes: Ints) -> Floats:
        amounts = np.zeros(len(loans))
        amounts[rows] = NOTE * notes
        return amounts

    full = slack(constraints, notes)[constraints.groups] == 0
    binding = np.unique(constraints.groups[full & (notes < caps)[:, None]]).tolist()
    limits = [groups.names[group] for group in binding]
    cash_reason = _cash_reason(options.budget, notes, constraints, limits, reasons)
    reasons[rows[notes == 0]] = _passed_over(constraints, groups, full)[notes == 0]
    amounts, *points = map(dollars, (notes, *frontier))
    return Selection(
        amounts, reasons.tolist(), offered, cash_reason, points, groups.warnings, pool, moments, max_per_loan
    )


def _exclude(reasons: np.ndarray, exclusions: Exclusions) -> Bools:
    """Write each excluded loan's reason, and return the loans that are still free."""
    free: Bools = reasons == ""
    for excluded, reason in exclusions:
        reasons[free & excluded] = reason
        free &= ~excluded
    return free


def _off_offer(on_offer: Floats, assessment: Assessment, options: PortfolioOptions) -> Exclusions:
    yield on_offer <= 0, "It is not open for bids."
    yield on_offer < NOTE, "Less than one note of it is left."
    if not options.extrapolate:
        yield assessment.extrapolated, "The bundle never saw such a term or rate, and extrapolate is not set."


def _unwanted(
    loans: Loans, scorer: Scorer, assessment: Assessment, options: PortfolioOptions, holdings: Holdings | None
) -> Exclusions:
    if holdings is not None:
        held = set(holdings.ids)
        yield np.array([name in held for name in loans.ids], dtype=bool), "It is already held."
    yield from failures(loans, options.filters)
    if options.beta or options.precision:
        policy = scorer.policy(options.model, options.beta, options.precision)
        yield assessment.expected_return <= 0, UNPROFITABLE
        yield ~assessment.recommended(policy, options.extrapolate), OVER_THRESHOLD


def _optimise(
    moments: Moments, constraints: Constraints, options: PortfolioOptions
) -> tuple[Ints, list[Ints]]:
    notes = np.zeros_like(constraints.caps)
    rows = np.flatnonzero((constraints.limits[constraints.groups] > 0).all(axis=1))
    if constraints.total == 0 or len(rows) == 0:
        return notes, []

    def placed(some: Ints) -> Ints:
        every = notes.copy()
        every[rows] = some
        return every

    optimiser = Optimiser.of(moments.take(rows), constraints.take(rows))
    sharpe = options.objective == "max_sharpe"
    best = optimiser.max_sharpe() if sharpe else optimiser.max_return(options.max_volatility)
    return placed(best), list(map(placed, optimiser.frontier())) if options.frontier else []


def _passed_over(constraints: Constraints, groups: Groups, full: Bools) -> np.ndarray:
    reasons = np.full(
        len(full), OUTRANKED if constraints.total else "The budget is less than one note.", dtype=object
    )
    texts = np.array([f"The limit on {name} has no room for it." for name in groups.names], dtype=object)
    for field in range(full.shape[1]):
        reasons[full[:, field]] = texts[constraints.groups[full[:, field], field]]
    return reasons


def _cash_reason(
    budget: float, notes: Ints, constraints: Constraints, binding: list[str], excluded: np.ndarray
) -> str | None:
    if notes.sum() == constraints.total:
        return (
            f"What is left is less than one ${NOTE} note."
            if budget - NOTE * constraints.total >= 0.005
            else None
        )
    causes = []
    if binding:
        more = f" and {len(binding) - 10} more" if len(binding) > 10 else ""
        causes.append(f"These limits have no room for another note: {', '.join(binding[:10])}{more}.")
    if capped := int((notes == constraints.caps).sum()):
        causes.append(f"{_listings(capped)} bought up to max_per_loan, or to all that is left.")
    counts = Counter(excluded.tolist())
    del counts[""]
    if counts.pop(UNPROFITABLE, 0):
        causes.append("No further loan is expected to beat the risk-free rate.")
    causes += [
        f"{_listings(count)} skipped: {reason[0].lower()}{reason[1:]}" for reason, count in counts.items()
    ]
    return " ".join(causes) or "There is no usable listing."


def _listings(count: int) -> str:
    return "1 listing is" if count == 1 else f"{count:,} listings are"
