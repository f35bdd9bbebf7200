"""Ways to spend one cohort's budget. Each gives amounts [run, loan], and only `oracle` sees outcomes."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from notepick.errors import InputError
from notepick.loans.cashflows import expected_flows
from notepick.loans.columns import Loans
from notepick.loans.history import History
from notepick.numeric import Floats, Ints
from notepick.portfolio.selection import select
from notepick.schemas.portfolio import PortfolioOptions
from notepick.schemas.research import BacktestOptions, Strategy
from notepick.scoring.scorer import Assessment, Scorer

SEEDS = 100  # the runs of a strategy that rests on chance
MDP_OFFERS = 5
MAX_BUDGET = 100_000_000  # as in a request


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

    def is_filled(self, amounts: Floats) -> bool:
        """Whether a strategy found enough loans for its notes, or for its money."""
        left = share_budget(self.loans, self.options.share) - amounts.sum()
        return bool(np.count_nonzero(amounts) >= self.notes or left < prices(self.loans).max() - 0.005)


def prices(loans: Loans) -> Floats:
    """Give the least that can be bought of each loan: a note, or on some platforms all of it."""
    return loans.role("amount") if loans.layout.whole_loans else np.full(len(loans), loans.layout.note)


def share_budget(loans: Loans, share: float) -> float:
    """Work out the money that buys a note in a share of the loans."""
    return min(round(round(share * len(loans)) * float(prices(loans).mean()), 2), MAX_BUDGET)


def buy_first(ranking: Ints, notes: int, loans: Loans) -> Floats:
    """Buy one note in each of the first loans of a ranking."""
    return prices(loans) * np.bincount(ranking[:notes], minlength=len(loans))[None]


def equal_weight(market: Market) -> Floats:
    return prices(market.loans)[None]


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
        budget=share_budget(market.loans, market.options.share),
        max_per_loan=min(prices(market.loans).max(), MAX_BUDGET),
        objective=objective,
        risk_free_rate=market.options.risk_free_rate,
    )
    return select(market.loans, market.scorer, options, assessment=market.assessment).amounts[None]


def mdp(market: Market) -> Floats:
    """Make the plan's first purchase. Later listings are not yet known, so it plans with this month's."""
    flows, months = expected_flows(market.assessment.outcomes), market.loans.term_months.max()
    first, _ = solve_mdp(flows, market.rng.integers(len(flows), size=(SEEDS, months, MDP_OFFERS)))
    budget = share_budget(market.loans, market.options.share)
    return np.where(first[:, None] == np.arange(len(flows)), budget, 0.0)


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


def oracle(cohort: History, share: float) -> Floats:
    """Buy the loans that turned out to return the most."""
    paid = cohort.realised_flows(cohort.loans.layout.fee).sum(axis=1)
    return buy_first(np.argsort(-paid, kind="stable"), round(share * len(cohort)), cohort.loans)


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
