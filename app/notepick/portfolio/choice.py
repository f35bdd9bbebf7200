"""Which loans to buy and how much of each, with a reason for every other loan and for any cash left."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from notepick.bundle.risk import Risk
from notepick.errors import InputError
from notepick.ingest import Holdings
from notepick.loans.columns import Loans
from notepick.numeric import Bools, Floats, Ints
from notepick.portfolio.filters import failures
from notepick.portfolio.limits import Groups, limit_groups
from notepick.portfolio.moments import Moments, loan_moments
from notepick.portfolio.optimiser import Optimiser
from notepick.portfolio.room import NOTE, Room, slack
from notepick.schemas.portfolio import PortfolioOptions
from notepick.scoring.scorer import Assessment

FEWEST_LOANS = 40  # unless `max_per_loan` says otherwise

UNPROFITABLE = "It is not expected to beat the risk-free rate."
OUTRANKED = "Other loans serve the objective better."

Bars = Iterable[tuple[Bools, str]]
"""Sets of loans that cannot be bought, each with its reason. A loan gets the first that applies."""


@dataclass(frozen=True)
class Choice:
    """Arrays have one entry for each loan."""

    amounts: Floats  # dollars
    reasons: list[str]  # why it is not bought; empty if it is
    offered: Bools  # could have been bought, whatever the investor's wishes
    cash_reason: str | None
    frontier: list[Floats]  # the amounts of efficient portfolios, if asked for
    warnings: list[str]
    moments: Moments


def max_per_loan(options: PortfolioOptions) -> float:
    return options.max_per_loan or max(float(NOTE), options.budget / FEWEST_LOANS)


def choose(
    loans: Loans,
    assessment: Assessment,
    risk: Risk,
    options: PortfolioOptions,
    *,
    threshold: float | None = None,
    holdings: Holdings | None = None,
    unorderable: Bars = (),
) -> Choice:
    """`threshold` is the policy's for the options' `beta` or `precision`."""
    if threshold is None and (options.beta or options.precision):
        raise ValueError("beta and precision need their policy's threshold")
    if options.max_volatility is not None and options.objective != "max_return":
        raise InputError("max_volatility needs the objective max_return.")
    moments = loan_moments(loans, assessment.outcomes, risk, options.risk_free_rate)
    groups = limit_groups(loans, options, holdings)
    on_offer = np.fmin(loans.role("available"), loans.role("amount"))

    reasons = np.full(len(loans), "", dtype=object)
    offered = _bar(reasons, [*unorderable, *_off_offer(on_offer, assessment, options)])
    wishes = _unwanted(loans, assessment, options, threshold, holdings)
    rows = np.flatnonzero(_bar(reasons, [*wishes, *groups.unknown, (~(moments.mean > 0), UNPROFITABLE)]))

    caps = (np.minimum(on_offer[rows], max_per_loan(options)) // NOTE).astype(np.int64)
    room = Room(int(options.budget // NOTE), caps, groups.of_loan[rows], groups.notes)
    notes, frontier = _optimise(moments.take(rows), room, options)

    def dollars(notes: Ints) -> Floats:
        amounts = np.zeros(len(loans))
        amounts[rows] = NOTE * notes
        return amounts

    full = slack(room, notes)[room.groups] == 0
    binding = np.unique(room.groups[full & (notes < caps)[:, None]]).tolist()
    cash_reason = _cash_reason(
        options.budget, notes, room, [groups.names[group] for group in binding], reasons
    )
    reasons[rows[notes == 0]] = _passed_over(room, groups, full)[notes == 0]
    return Choice(
        dollars(notes),
        reasons.tolist(),
        offered,
        cash_reason,
        list(map(dollars, frontier)),
        groups.warnings,
        moments,
    )


def _bar(reasons: np.ndarray, bars: Bars) -> Bools:
    """Write each barred loan's reason, and return the loans that are still free."""
    free: Bools = reasons == ""
    for barred, reason in bars:
        reasons[free & barred] = reason
        free &= ~barred
    return free


def _off_offer(on_offer: Floats, assessment: Assessment, options: PortfolioOptions) -> Bars:
    yield on_offer <= 0, "It is not open for bids."
    yield on_offer < NOTE, "Less than one note of it is left."
    if not options.extrapolate:
        yield assessment.extrapolated, "The bundle never saw such a term or rate, and extrapolate is not set."


def _unwanted(
    loans: Loans,
    assessment: Assessment,
    options: PortfolioOptions,
    threshold: float | None,
    holdings: Holdings | None,
) -> Iterator[tuple[Bools, str]]:
    if holdings is not None:
        held = set(holdings.ids)
        yield np.array([name in held for name in loans.ids], dtype=bool), "It is already held."
    yield from failures(loans, options.filters)
    if threshold is not None:
        yield (
            assessment.default_probability >= threshold,
            "Its default probability is over the policy's threshold.",
        )


def _optimise(moments: Moments, room: Room, options: PortfolioOptions) -> tuple[Ints, list[Ints]]:
    notes = np.zeros_like(room.caps)
    rows = np.flatnonzero((room.limits[room.groups] > 0).all(axis=1))
    if room.total == 0 or len(rows) == 0:
        return notes, []

    def placed(some: Ints) -> Ints:
        every = notes.copy()
        every[rows] = some
        return every

    optimiser = Optimiser.of(moments.take(rows), room.take(rows))
    sharpe = options.objective == "max_sharpe"
    best = optimiser.max_sharpe() if sharpe else optimiser.max_return(options.max_volatility)
    return placed(best), list(map(placed, optimiser.frontier())) if options.frontier else []


def _passed_over(room: Room, groups: Groups, full: Bools) -> np.ndarray:
    reasons = np.full(
        len(full), OUTRANKED if room.total else "The budget is less than one note.", dtype=object
    )
    texts = np.array([f"The limit on {name} has no room for it." for name in groups.names], dtype=object)
    for field in range(full.shape[1]):
        reasons[full[:, field]] = texts[room.groups[full[:, field], field]]
    return reasons


def _cash_reason(
    budget: float, notes: Ints, room: Room, binding: list[str], barred: np.ndarray
) -> str | None:
    if notes.sum() == room.total:
        return f"What is left is less than one ${NOTE} note." if budget - NOTE * room.total >= 0.005 else None
    causes = []
    if binding:
        more = f" and {len(binding) - 10} more" if len(binding) > 10 else ""
        causes.append(f"These limits have no room for another note: {', '.join(binding[:10])}{more}.")
    if capped := int((notes == room.caps).sum()):
        causes.append(f"{_listings(capped)} bought up to max_per_loan, or to all that is left.")
    counts = Counter(barred.tolist())
    del counts[""]
    if counts.pop(UNPROFITABLE, 0):
        causes.append("No further loan is expected to beat the risk-free rate.")
    causes += [
        f"{_listings(count)} skipped: {reason[0].lower()}{reason[1:]}" for reason, count in counts.items()
    ]
    return " ".join(causes) or "There is no usable listing."


def _listings(count: int) -> str:
    return "1 listing is" if count == 1 else f"{count:,} listings are"
