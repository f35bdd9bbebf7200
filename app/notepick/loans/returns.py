"""Yearly returns from monthly cash flows."""

import numpy as np

from notepick.loans.cashflows import RECOVERY_DELAY, Outcomes, schedule
from notepick.numeric import Floats, compiled

_BLOCK = 32


@compiled
def annual_irr(flows: Floats) -> Floats:
    """The compounded yearly IRR of each row of monthly cash, per dollar paid out a month before the first.

    Newton's method on the monthly discount factor. Cash is never negative, so the value is convex and
    rising in it, and there is one root. A row that returns nothing gives -1.
    """
    returns, months = np.empty(len(flows)), flows.shape[1]
    # A block of rows is solved side by side, so that the processor works on several at once.
    cash = np.empty((months, _BLOCK))
    factor, step, value, slope = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    for first in range(0, len(flows), _BLOCK):
        size = min(_BLOCK, len(flows) - first)
        for row in range(size):
            total = weighted = 0.0
            for month in range(months):
                cash[month, row] = flows[first + row, month]
                total += cash[month, row]
                weighted += cash[month, row] * (month + 1)
            # Exact if all cash came at its mean date, and by Jensen's inequality never left of the root.
            factor[row], step[row] = (total ** (-total / weighted), np.inf) if total > 1e-9 else (np.inf, 0.0)
        for _ in range(2000):
            value[:], slope[:], moved = 0, 0, False
            for month in range(months - 1, -1, -1):
                for row in range(size):
                    slope[row] = slope[row] * factor[row] + value[row]
                    value[row] = value[row] * factor[row] + cash[month, row]
            for row in range(size):
                if abs(step[row]) > 1e-8 * factor[row]:
                    step[row] = (value[row] * factor[row] - 1) / (slope[row] * factor[row] + value[row])
                    factor[row] -= step[row]
                    moved |= abs(step[row]) > 1e-8 * factor[row]
            if not moved:
                break
        for row in range(size):
            returns[first + row] = factor[row] ** -12 - 1
    return returns


@compiled
def excess_returns(outcomes: Outcomes, risk_free_rate: float) -> tuple[Floats, Floats]:
    """The linear yearly excess return [loan, month] should a loan default, or be paid off, in that month.

    It is the outcome's net present value per dollar at the risk-free rate, over the discounted dollar-years
    that the loan is expected to be outstanding. Unlike an IRR, it adds up across loans.
    """
    rate, term, default, payoff, fee, recovery_rate = outcomes
    on_default, on_payoff = np.zeros(default.shape), np.zeros(default.shape)
    factor = (1 + risk_free_rate) ** (-1 / 12)
    for loan in range(len(rate)):
        regular, final, balance = schedule(rate[loan], term[loan], fee)
        value, discount, survival, dollar_years = -1.0, 1.0, 1.0, 0.0
        for month in range(term[loan]):
            discount *= factor
            dollar_years += survival * discount * balance[month] / 12
            on_default[loan, month] = (
                value + discount * factor**RECOVERY_DELAY * recovery_rate * balance[month]
            )
            on_payoff[loan, month] = value + discount * final[month]
            value += discount * regular[month]
            survival -= default[loan, month] + payoff[loan, month]
        on_default[loan] /= dollar_years
        on_payoff[loan] /= dollar_years
    return on_default, on_payoff
