"""Yearly returns from monthly cash flows."""

import numpy as np

from notepick.loans.cashflows import BALANCE, FINAL, RECOVERY, RECOVERY_DELAY, REGULAR, schedule
from notepick.numeric import Floats, Ints, compiled

RISK_FREE_RATE = 0.03


@compiled
def annual_irr(flows: Floats) -> Floats:
    """The compounded yearly IRR of each row of monthly cash, per dollar paid out a month before the first.

    Newton's method on the monthly discount factor. Cash is never negative, so the value is convex and
    rising in it, and there is one root. A row that returns nothing gives -1.
    """
    returns = np.full(len(flows), -1.0)
    for row in range(len(flows)):
        total = weighted = 0.0
        months = 0
        for month in range(flows.shape[1]):
            if flows[row, month] != 0:
                total += flows[row, month]
                weighted += flows[row, month] * (month + 1)
                months = month + 1
        if total <= 1e-9:
            continue
        # Exact if all cash came at its mean date, and by Jensen's inequality never left of the root.
        factor = total ** (-total / weighted)
        for _ in range(2000):
            value = slope = 0.0
            for month in range(months - 1, -1, -1):
                slope = slope * factor + value
                value = value * factor + flows[row, month]
            step = (value * factor - 1) / (slope * factor + value)
            factor -= step
            if not abs(step) > 1e-8 * factor:
                break
        returns[row] = factor**-12 - 1
    return returns


@compiled
def excess_returns(
    rate: Floats, term: Ints, default: Floats, payoff: Floats, rules: Floats, risk_free_rate: float
) -> tuple[Floats, Floats]:
    """The linear yearly excess return [loan, month] should a loan default, or be paid off, in that month.

    Call as `excess_returns(*outcomes, risk_free_rate)`. It is the outcome's net present value per dollar
    at the risk-free rate, over the discounted dollar-years that the loan is expected to be outstanding.
    Unlike an IRR, it adds up across loans.
    """
    on_default, on_payoff = np.zeros(default.shape), np.zeros(default.shape)
    factor = (1 + risk_free_rate) ** (-1 / 12)
    for loan in range(len(rate)):
        table = schedule(rate[loan], term[loan], rules)
        value, discount, running, dollar_years = -1.0, 1.0, 1.0, 0.0
        for month in range(term[loan]):
            discount *= factor
            dollar_years += running * discount * table[BALANCE, month] / 12
            on_default[loan, month] = value + discount * factor**RECOVERY_DELAY * table[RECOVERY, month]
            on_payoff[loan, month] = value + discount * table[FINAL, month]
            value += discount * table[REGULAR, month]
            running -= default[loan, month] + payoff[loan, month]
        on_default[loan] /= dollar_years
        on_payoff[loan] /= dollar_years
    return on_default, on_payoff
