"""Ways to spend one cohort's budget. Only `oracle` is shown an outcome."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from notepick.errors import InputError
from notepick.loans.cashflows import expected_flows
from notepick.loans.columns import Loans
from notepick.numeric import Floats, Ints
from notepick.portfolio.constraints import NOTE
from notepick.portfolio.selection import select
from notepick.research.backtest.mdp import solve
from notepick.schemas.portfolio import PortfolioOptions
from notepick.schemas.research import BacktestOptions, Strategy
from notepick.scoring.scorer import Assessment, Scorer

SEEDS = 100
MDP_OFFERS = 5

Picks = Ints
"""[run, note]: the loan in which each note is bought. A strategy that rests on chance has `SEEDS` runs."""


class Market(NamedTuple):
    """All that an investor could know. The loans are in random order, which breaks every tie."""

    loans: Loans
    assessment: Assessment
    scorer: Scorer
    notes: int
    options: BacktestOptions
    rng: np.random.Generator


def equal_weight(market: Market) -> Picks:
    return np.arange(len(market.loans))[None]


def random(market: Market) -> Picks:
    return np.array([market.rng.choice(len(market.loans), market.notes, replace=False) for _ in range(SEEDS)])


def highest_rate(market: Market) -> Picks:
    return np.argsort(-market.loans.annual_rate, kind="stable")[None, : market.notes]


def safest_grade(market: Market) -> Picks:
    return np.lexsort((market.loans.annual_rate, market.loans.role("sub_grade")))[None, : market.notes]


def recommended(market: Market) -> Picks:
    """A fair sample of the loans that pass, since a precision is a promise about that pool."""
    try:
        threshold = market.scorer.policy(market.options.model, precision=market.options.precision).threshold
    except InputError:  # this model cannot promise so much
        threshold = 0.0
    passed = (market.assessment.default_probability < threshold) & ~market.assessment.extrapolated
    return np.flatnonzero(passed)[None, : market.notes]


def max_return(market: Market) -> Picks:
    return _optimised(market, "max_return")


def max_sharpe(market: Market) -> Picks:
    return _optimised(market, "max_sharpe")


def mdp(market: Market) -> Picks:
    """The plan's first purchase. Later months' listings are not yet known, so this month's stand in."""
    flows, months = expected_flows(market.assessment.outcomes), int(market.loans.term_months[0])
    offers = market.rng.integers(len(flows), size=(SEEDS, months, MDP_OFFERS))
    return np.array([np.full(market.notes, solve(flows, run)[0][0]) for run in offers])


def oracle(realised_flows: Floats, notes: int) -> Picks:
    return np.argsort(-realised_flows.sum(axis=1), kind="stable")[None, :notes]


BLIND: dict[Strategy, Callable[[Market], Picks]] = {
    "equal_weight": equal_weight,
    "random": random,
    "highest_rate": highest_rate,
    "safest_grade": safest_grade,
    "recommended": recommended,
    "max_return": max_return,
    "max_sharpe": max_sharpe,
    "mdp": mdp,
}


def _optimised(market: Market, objective: Literal["max_return", "max_sharpe"]) -> Picks:
    options = PortfolioOptions(
        budget=NOTE * market.notes,
        max_per_loan=NOTE,
        objective=objective,
        risk_free_rate=market.options.risk_free_rate,
    )
    selection = select(market.loans, market.scorer, options, assessment=market.assessment)
    return np.flatnonzero(selection.amounts)[None]
