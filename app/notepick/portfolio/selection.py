"""Which loans to buy and how much of each, with a reason for every other loan and for any cash left."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from notepick.errors import InputError, Message, counted
from notepick.loans.columns import Layout, Loans
from notepick.money import format_money
from notepick.numeric import Bools, Floats, Ints
from notepick.portfolio.constraints import Constraints
from notepick.portfolio.filters import Exclusions, failures
from notepick.portfolio.holdings import Held, listing_key
from notepick.portfolio.limits import Limits, find_limits
from notepick.portfolio.optimiser import Optimiser
from notepick.risk.factors import Moments, Pool, Position, add_holdings, loan_moments
from notepick.schemas.portfolio import PortfolioOptions
from notepick.scoring.scorer import Assessment, Scorer

# The default cap for one loan is the budget over SPREAD. A large account may take more, the account over
# ACCOUNT_SPREAD, as long as that leaves the order FEWEST_LOANS.
SPREAD, ACCOUNT_SPREAD, FEWEST_LOANS = 40, 200, 10
CENT = 0.01

UNPROFITABLE = Message("below_risk_free_rate", "It is not expected to beat the risk-free rate.")
NO_PLATFORM_RETURN = Message(
    "no_platform_return",
    "It lacks the platform's record of returns, so it cannot be compared with the listings that have one. "
    "It is bought only if you choose to extrapolate.",
)
OUTRANKED = Message("outranked", "Other loans serve your objective better.")


class Reasons:
    """Why each loan is not bought. A loan keeps the first reason that it is given."""

    def __init__(self, count: int) -> None:
        self.messages: list[Message] = []
        self.indices = np.full(count, -1)  # into `messages`; -1 for a loan that has none

    def exclude(self, exclusions: Iterable[tuple[Bools | Ints, Message]]) -> Bools:
        """Give loans their reasons. Returns the loans that still have none."""
        for loans, message in exclusions:
            rows = np.flatnonzero(loans) if loans.dtype == bool else loans
            if len(rows := rows[self.indices[rows] < 0]):
                self.indices[rows] = len(self.messages)
                self.messages.append(message)
        return np.asarray(self.indices < 0)

    def counts(self) -> list[tuple[Message, int]]:
        """Count the loans that have each reason, the commonest first."""
        counts = Counter[Message]()
        for message, count in zip(self.messages, np.bincount(self.indices + 1)[1:].tolist(), strict=True):
            counts[message] += count
        return counts.most_common()

    def tolist(self) -> list[Message | None]:
        messages = [*self.messages, None]
        return [messages[index] for index in self.indices.tolist()]


@dataclass(frozen=True)
class Selection:
    """Arrays have one entry for each loan."""

    amounts: Floats
    reasons: Reasons
    unavailable: list[tuple[Message, int]]  # how many could not be bought under any strategy, and why
    offered: Bools  # the others
    cash_reason: Message | None
    frontier: list[Floats]  # the amounts of efficient orders, if asked for
    alternative: Floats | None  # with them, those of the other objective
    warnings: list[Message]
    max_per_loan: float | None
    limits: Limits
    assessment: Assessment
    pool: Pool
    moments: Moments
    held: Position  # the notes and bids that have a forecast


def select(
    loans: Loans,
    scorer: Scorer,
    options: PortfolioOptions,
    held: Held | None = None,
    *,
    assessment: Assessment | None = None,
    unbuyable: Iterable[tuple[Bools | Ints, Message]] = (),
    checkpoint: Callable[[], None] = lambda: None,
) -> Selection:
    """Choose what to buy. `held` includes any pending bids, and `options.pending` is not read.

    `assessment` is the scorer's of these loans under the options, if the caller has it. `checkpoint` is
    called between steps, and may raise to abandon the work.
    """
    layout, held = loans.layout, held or Held.nothing(loans.layout)
    if options.max_volatility is not None and options.objective != "max_return":
        raise InputError("A cap on volatility needs the objective max_return.", code="invalid_option")
    assessment = assessment or scorer.assess(loans, options.model, options.assumptions)
    checkpoint()
    pool = Pool.of(loans, assessment.outcomes, scorer.bundle.risk)
    moments, limits = loan_moments(pool, options.risk_free_rate), find_limits(loans, scorer, options, held)
    position = Position.empty(moments)
    for forecast in held.forecasts:
        position = add_holdings(position, *forecast, options.risk_free_rate)

    unit, max_per_loan = CENT if layout.whole_loans else layout.note, _max_per_loan(layout, options, held)
    share = options.max_loan_share or layout.max_loan_share
    on_offer = np.fmin(loans.role("available"), loans.role("amount"))
    caps = _units(
        np.minimum(np.minimum(on_offer, share * loans.role("amount")), max_per_loan or np.inf), unit
    )
    lots = np.maximum(_units(on_offer, unit), 1) if layout.whole_loans else np.ones_like(caps)

    reasons, warnings = Reasons(len(loans)), list(limits.warnings)
    offered = reasons.exclude([*unbuyable, *_off_offer(on_offer, unit, assessment, options)])
    unavailable = reasons.counts()
    too_large = Message("over_cap", "The least that can be bought of it is over your cap for one loan.")
    reasons.exclude([*_already_held(loans, held), *failures(loans, scorer, options.filters, warnings)])
    reasons.exclude([*_hurdles(scorer, assessment, options), (~(moments.mean > 0), UNPROFITABLE)])
    rows = np.flatnonzero(reasons.exclude([*limits.unknown, (caps < lots, too_large)]))

    total = int(_units(np.array(options.budget), unit))
    constraints = Constraints(total, caps[rows], lots[rows], limits.of_loan[rows], _units(limits.spare, unit))
    orders = _optimise(moments.take(rows), constraints, position.scaled(1 / unit), options, checkpoint)
    amounts = np.zeros((len(orders), len(loans)))
    amounts[:, rows] = (unit * np.array(orders)).round(2)

    cash, units = round(options.budget - amounts[0].sum(), 2), orders[0]
    full = constraints.slack(units)[constraints.groups] < constraints.lots[:, None]
    cash_reason = _cash_reason(layout, cash, constraints, units, full, limits, reasons) if cash > 0 else None
    reasons.exclude((rows[loans], why) for loans, why in _passed_over(constraints, units, full, limits))
    return Selection(
        amounts=amounts[0],
        reasons=reasons,
        unavailable=unavailable,
        offered=offered,
        cash_reason=cash_reason,
        frontier=list(amounts[2:]),
        alternative=amounts[1] if len(amounts) > 1 else None,
        warnings=warnings,
        max_per_loan=max_per_loan,
        limits=limits,
        assessment=assessment,
        pool=pool,
        moments=moments,
        held=position,
    )


def _units(money: Floats, unit: float) -> Ints:
    """Count the whole units in sums of money, without losing one to a binary fraction such as 0.1."""
    return np.asarray(money / unit * (1 + 1e-14)).astype(np.int64)


def _max_per_loan(layout: Layout, options: PortfolioOptions, held: Held) -> float | None:
    if layout.whole_loans:  # a default cap would rule out the larger loans altogether
        return options.max_per_loan
    if options.max_per_loan is None:
        account = options.budget + float(held.amounts.sum())
        cap = max(options.budget / SPREAD, min(account / ACCOUNT_SPREAD, options.budget / FEWEST_LOANS))
        return max(layout.note, round(cap, 2))
    if options.max_per_loan < layout.note:
        note = format_money(layout.note, layout.currency)
        raise InputError(f"The cap for one loan must be at least one note, {note}.", code="invalid_option")
    return options.max_per_loan


def _off_offer(
    on_offer: Floats, unit: float, assessment: Assessment, options: PortfolioOptions
) -> Exclusions:
    yield on_offer <= 0, Message("closed_listing", "This listing is closed to bids.")
    yield on_offer < unit, Message("nearly_funded", "Less than one note of it is left.")
    if not options.extrapolate:
        text = "The model never saw such a term or rate, so it is bought only if you choose to extrapolate."
        yield assessment.extrapolated, Message("extrapolated", text)
        # An old model's own level can be far kinder than the record, and the optimiser would favour those.
        if assessment.uses_platform_return.any():
            yield np.isnan(assessment.platform_return), NO_PLATFORM_RETURN


def _already_held(loans: Loans, held: Held) -> Exclusions:
    for ids, message in (
        (held.loans.ids[: held.notes], Message("already_held", "You already hold a note in it.")),
        (held.loans.ids[held.notes :], Message("already_bid", "You have already bid on this listing.")),
    ):
        if keys := {listing_key(id) for id in ids if id}:
            yield np.array([listing_key(id or "") in keys for id in loans.ids], dtype=bool), message


def _hurdles(scorer: Scorer, assessment: Assessment, options: PortfolioOptions) -> Exclusions:
    if (most := options.max_default_probability) is not None:
        text = f"Its chance of default is over your limit of {100 * most:.4g}%."
        yield assessment.default_probability > most, Message("over_max_default_probability", text)
    if (least := options.min_return) is not None:
        text = f"Its expected return is under your minimum of {100 * least:.4g}%."
        yield assessment.expected_return < least, Message("under_min_return", text)
    if options.beta or options.precision:
        policy = scorer.policy(options.model, options.beta, options.precision)
        text = f"Its chance of default is not under {policy.threshold:.1%}, your bar for a recommended loan."
        yield assessment.expected_return <= 0, UNPROFITABLE
        yield ~assessment.recommended(policy, options.extrapolate), Message("not_recommended", text)


def _optimise(
    moments: Moments,
    constraints: Constraints,
    held: Position,
    options: PortfolioOptions,
    checkpoint: Callable[[], None],
) -> list[Ints]:
    """Find the best order, and with `frontier` the other objective's and then the frontier's."""
    fits = (constraints.limits[constraints.groups] >= constraints.lots[:, None]).all(axis=1)
    rows = np.flatnonzero(fits & (constraints.lots <= constraints.total))
    if len(rows) == 0:
        return [np.zeros_like(constraints.caps)]
    optimiser = Optimiser(moments.take(rows), constraints.take(rows), held, checkpoint)
    sharpe = options.objective == "max_sharpe"
    found = [optimiser.max_sharpe() if sharpe else optimiser.max_return(options.max_volatility)]
    if options.frontier:
        found += [optimiser.max_return() if sharpe else optimiser.max_sharpe(), *optimiser.frontier()]
    orders = np.zeros((len(found), len(constraints.caps)), np.int64)
    orders[:, rows] = found
    return list(orders)


def _passed_over(constraints: Constraints, units: Ints, full: Bools, limits: Limits) -> Exclusions:
    yield (
        constraints.lots > constraints.total,
        Message("over_budget", "The budget is too small to buy any of it."),
    )
    for groups, is_full in zip(constraints.groups.T, full.T & (units == 0), strict=True):
        for group in np.unique(groups[is_full]).tolist():
            if limits.groups[group].share is not None:
                text = f"Your limit on {limits.groups[group].title} has no room for it."
                yield is_full & (groups == group), Message("limit_full", text)
    yield units == 0, OUTRANKED


def _cash_reason(
    layout: Layout,
    cash: float,
    constraints: Constraints,
    units: Ints,
    full: Bools,
    limits: Limits,
    reasons: Reasons,
) -> Message:
    """Name what stopped the next purchase: the budget, or else the limits, or else the loans running out."""
    if not layout.whole_loans and units.sum() == constraints.total:
        note = format_money(layout.note, layout.currency, cents=layout.note % 1 > 0)
        return Message("under_one_note", f"What is left is less than one {note} note.")
    wanted = units < constraints.caps
    affordable = wanted & (constraints.lots <= constraints.total - units.sum())
    if wanted.any() and not affordable.any():
        return Message("under_one_loan", "What is left is less than any other loan worth buying.")
    capped = 0 if layout.whole_loans else int((~wanted & ~full.any(axis=1)).sum())
    causes = (
        [f"{counted(capped, 'listing is', 'listings are')} bought up to the cap for one loan."]
        if capped
        else []
    )
    if affordable.any():
        titles = [
            limits.groups[group].title for group in np.unique(constraints.groups[full & affordable[:, None]])
        ]
        more = f" and {len(titles) - 10} more" if len(titles) > 10 else ""
        text = f"These limits have no room for more: {', '.join(titles[:10])}{more}."
        return Message("limits_full", " ".join([text, *causes]))
    if reasons.messages and all(message is UNPROFITABLE for message in reasons.messages):
        causes.append("No further loan is expected to beat the risk-free rate.")
    else:
        causes += [skipped(count, message) for message, count in reasons.counts()[:6]]
    if not causes and not units.any():
        return Message("no_listings", "There is no usable listing.")
    return Message("no_more_loans", " ".join(causes) or "Every loan on offer is bought.")


def because(count: int, reason: str) -> str:
    """Turn a reason that listings share into a clause: "each because it is closed"."""
    return f"{'each ' * (count > 1)}because {reason[0].lower()}{reason[1:]}"


def skipped(count: int, reason: str) -> str:
    return f"{counted(count, 'listing is', 'listings are')} skipped, {because(count, reason)}"
