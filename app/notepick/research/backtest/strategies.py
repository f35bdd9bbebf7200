"""Ways to spend one cohort's budget. Each gives the amounts bought [run, loan], and none sees an outcome."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from notepick.errors import InputError
from notepick.loans.cashflows import expected_flows
from notepick.loans.columns import Loans
from notepick.numeric import Floats, Ints
from notepick.portfolio.constraints import NOTE
from notepick.portfolio.selection import select
from notepick.schemas.portfolio import PortfolioOptions
from notepick.schemas.research import BacktestOptions, Strategy
from notepick.scoring.scorer import Assessment, Scorer

SEEDS = 100  # the runs of a strategy that rests on chance
MDP_OFFERS = 5


class Market(NamedTuple):
    """All that an investor could know. The loans are in random order, which breaks every tie."""

    loans: Loans
    assessment: Assessment
    scorer: Scorer
    options: BacktestOptions
    rng: np.random.Generator

    @property
    def notes(self) -> int:
        return round(self.options.share * len(self.loans))


def buy_first(ranking: Ints, notes: int, loans: Loans) -> Floats:
    """Buy one note in each of the first loans of a ranking."""
    return float(NOTE) * np.bincount(ranking[:notes], minlength=len(loans))[None]


def equal_weight(market: Market) -> Floats:
    return np.full((1, len(market.loans)), float(NOTE))


def random(market: Market) -> Floats:
    draws = (market.rng.choice(len(market.loans), market.notes, replace=False) for _ in range(SEEDS))
    return np.vstack([buy_first(drawn, market.notes, market.loans) for drawn in draws])


def highest_rate(market: Market) -> Floats:
    return buy_first(np.argsort(-market.loans.annual_rate, kind="stable"), market.notes, market.loans)


def safest_grade(market: Market) -> Floats:
    loans = market.loans
    return buy_first(np.lexsort((loans.annual_rate, loans.role("sub_grade"))), market.notes, loans)


def recommended(market: Market) -> Floats:
    """Buy a fair sample of the recommended loans, since a precision is a promise about that pool."""
    try:
        policy = market.scorer.policy(market.options.model, precision=market.options.precision)
    except InputError:  # this model cannot promise so much
        return np.zeros((1, len(market.loans)))
    return buy_first(np.flatnonzero(market.assessment.recommended(policy)), market.notes, market.loans)


def optimised(objective: Literal["max_return", "max_sharpe"], market: Market) -> Floats:
    options = PortfolioOptions(
        budget=NOTE * market.notes,
        max_per_loan=NOTE,
        objective=objective,
        risk_free_rate=market.options.risk_free_rate,
    )
    return select(market.loans, market.scorer, options, assessment=market.assessment).amounts[None]


def mdp(market: Market) -> Floats:
    """Make the plan's first purchase. Later listings are not yet known, so it plans with this month's."""
    flows, months = expected_flows(market.assessment.outcomes), market.loans.term_months.max()
    first, _ = solve_mdp(flows, market.rng.integers(len(flows), size=(SEEDS, months, MDP_OFFERS)))
    return np.where(first[:, None] == np.arange(len(flows)), float(NOTE * market.notes), 0.0)


def solve_mdp(flows: Floats, offers: Ints) -> tuple[Ints, Floats]:
    """Solve the portfolio paper's Markov decision process exactly, by backward induction.

    Each month all the cash goes into one of the loans in `offers` [run, month, offer], whose expected cash
    is `flows` [loan, month of age]. The paper met 2^m successors for m loans held. But the goal, expected
    final cash, is linear in the stakes, so the worth of a dollar in each month is the whole value function.
    Returns each run's first purchase, and its final cash for each dollar at the start.
    """
    (runs, months, _), ages = offers.shape, flows.shape[1]
    worth = np.ones((runs, months + ages))
    for month in reversed(range(months)):
        values = np.einsum("roa,ra->ro", flows[offers[:, month]], worth[:, month + 1 : month + 1 + ages])
        worth[:, month] = values.max(axis=1)
    return offers[np.arange(runs), 0, values.argmax(axis=1)], worth[:, 0]


STRATEGIES: dict[Strategy, Callable[[Market], Floats]] = {
    "equal_weight": equal_weight,
    "random": random,
    "highest_rate": highest_rate,
    "safest_grade": safest_grade,
    "recommended": recommended,
    "max_return": partial(optimised, "max_return"),
    "max_sharpe": partial(optimised, "max_sharpe"),
    "mdp": mdp,
}
