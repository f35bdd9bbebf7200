"""Monte Carlo: what a portfolio may earn or lose."""

from typing import NamedTuple

import numpy as np

from notepick.bundle.risk import Risk
from notepick.errors import InputError, TooLargeError
from notepick.loans.cashflows import Outcomes, expected_flows
from notepick.loans.columns import Loans
from notepick.loans.returns import annual_irr
from notepick.numeric import Floats, compiled
from notepick.portfolio.paths import draw_cash
from notepick.schemas.portfolio import Histogram, MonthlyCash, PathOptions, Simulation

MAX_DRAWS = 500_000_000
"""Paths × loans in one simulation."""

QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
TAIL = 0.05
BINS = 40


class Paths(NamedTuple):
    returns: Floats  # each path's yearly IRR
    cash: Floats  # per dollar invested [path, month]
    expected_cash: Floats  # per dollar invested by month, exact


def simulate(
    loans: Loans, outcomes: Outcomes, amounts: Floats, risk: Risk, options: PathOptions
) -> Simulation:
    """`amounts` are dollars, one for each loan; at least one is above zero."""
    returns, cash, expected_cash = simulate_paths(loans, outcomes, amounts, risk, options)
    ranked, tail = np.sort(returns), round(TAIL * len(returns))
    months = cash.T.copy()
    months.sort()
    dollars = amounts.sum() * np.vstack([expected_cash, months[:, tail], months[:, -1 - tail]])
    expected, low, high = dollars.round(2).tolist()
    return Simulation(
        paths=options.paths,
        seed=options.seed,
        stress=hazard_multiplier(risk, options),
        mean=float(returns.mean()),
        standard_deviation=float(returns.std(ddof=1)),
        # Neighbouring paths have nearly the same market, so their differences hold all the sampling error.
        standard_error=float(np.sqrt(np.mean(np.diff(returns) ** 2) / 2 / len(returns))),
        quantiles=dict(zip(map(str, QUANTILES), np.quantile(ranked, QUANTILES).tolist(), strict=True)),
        loss_probability=float(np.mean(returns < 0)),
        expected_shortfall=float(ranked[:tail].mean()),
        histogram=_histogram(ranked),
        cash_by_month=MonthlyCash(expected=expected, low=low, high=high),
    )


def simulate_paths(
    loans: Loans, outcomes: Outcomes, amounts: Floats, risk: Risk, options: PathOptions
) -> Paths:
    held = np.flatnonzero(amounts)
    if len(held) * options.paths > MAX_DRAWS:
        raise TooLargeError(
            f"{len(held):,} loans on {options.paths:,} paths pass the limit of {MAX_DRAWS:,} for "
            f"paths × loans. Set paths to {MAX_DRAWS // len(held):,} or fewer."
        )
    if len(held) < len(amounts):
        loans, outcomes, amounts = loans.take(held), outcomes.take(held), amounts[held]
    if (multiplier := hazard_multiplier(risk, options)) is not None:
        default, payoff = _stressed(outcomes.default, outcomes.payoff, multiplier)
        outcomes = outcomes._replace(default=default, payoff=payoff)
    weights = amounts / amounts.sum()
    cash = draw_cash(loans, outcomes, weights, risk, options.paths, options.seed)
    expected = weights @ expected_flows(outcomes)
    return Paths(annual_irr(cash), cash, expected[: cash.shape[1]])


def hazard_multiplier(risk: Risk, options: PathOptions) -> float | None:
    if options.stress != "recession":
        return options.stress
    if risk.recession is None:
        raise InputError(
            "This version has no recession scenario, which needs graded loans of 2007-2008 that did worse "
            "than other years'. Give `stress` a multiplier of default hazards instead, such as 1.6."
        )
    return risk.recession


@compiled
def _stressed(default: Floats, payoff: Floats, multiplier: float) -> tuple[Floats, Floats]:
    """Raise each month's chance of not defaulting to a power. The survivors pay off as often as before."""
    new_default, new_payoff = np.zeros(default.shape), np.zeros(default.shape)
    for loan in range(len(default)):
        # Summed from the end, so that a month in which every survivor pays off leaves exactly nothing.
        running = np.cumsum((default[loan] + payoff[loan])[::-1])[::-1]
        alive = 1.0
        for month in range(default.shape[1]):
            if running[month] <= 0:
                break
            survive = 1 - default[loan, month] / running[month]
            new_default[loan, month] = alive * (1 - survive**multiplier)
            alive -= new_default[loan, month]
            if survive > 0:
                new_payoff[loan, month] = alive * min(payoff[loan, month] / (running[month] * survive), 1.0)
            alive -= new_payoff[loan, month]
    return new_default, new_payoff


def _histogram(ranked: Floats) -> Histogram:
    beyond = len(ranked) // 1000  # a few far paths would squeeze the rest into a bin or two
    edges = np.linspace(ranked[beyond] - 1e-4, ranked[-1 - beyond] + 1e-4, BINS + 1)
    counts = np.diff(np.searchsorted(ranked, edges[1:-1]), prepend=0, append=len(ranked))
    return Histogram(edges=edges.round(6).tolist(), shares=(counts / len(ranked)).tolist())
