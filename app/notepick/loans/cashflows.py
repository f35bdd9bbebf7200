"""What an investor receives per unit lent. Scoring, simulation and back-tests all start at `schedule`.

Index t of any monthly array is the month at whose end the loan is t + 1 months old.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from notepick.numeric import Bools, Floats, Ints, compiled

RECOVERY_DELAY = 12
"""Months from the first missed instalment to the recovery. Histories give recoveries no date."""


class Fee(NamedTuple):
    """A platform's service fee."""

    of_payments: float = 0.0  # the share of each payment
    of_balance: float = 0.0  # the yearly share of the outstanding principal
    capped_months: float = 0.0  # until this age a payoff is charged as one regular instalment

    def at(self, rate: float) -> "Fee":
        """Charge another rate in the same way."""
        return self._replace(of_balance=rate) if self.of_balance else self._replace(of_payments=rate)


class Schedule(NamedTuple):
    """One loan's amortisation by month. Payments are net of fees."""

    regular: Floats  # the instalment
    final: Floats  # the payment that pays the loan off
    balance: Floats  # at the month's start


class Outcomes(NamedTuple):
    """Each loan's chances of ending in each way and month. A row of `default` plus `payoff` sums to 1."""

    annual_rate: Floats
    term_months: Ints
    default: Floats  # [loan, month]: this month's instalment and all later ones go unpaid
    payoff: Floats  # [loan, month]: the whole balance is paid; in the term's last month, on schedule
    fee: Fee
    recovery_rate: float  # the share of a defaulted balance that is recovered, net of collection fees

    def take(self, rows: Ints | Bools) -> "Outcomes":
        rate, term, default, payoff, fee, recovery_rate = self
        return Outcomes(rate[rows], term[rows], default[rows], payoff[rows], fee, recovery_rate)


@register_jitable
def instalment(annual_rate: Any, term_months: Any) -> Any:
    """Compute the level monthly payment per unit lent, for numbers or arrays."""
    rate = np.maximum(annual_rate / 12, 1e-15)
    return rate / -np.expm1(-term_months * np.log1p(rate))


def scheduled_balance(annual_rate: Floats, term_months: Ints | Floats, months_paid: Ints | Floats) -> Floats:
    """Compute the principal per unit lent that is outstanding after so many regular instalments."""
    months_left = np.maximum(term_months - months_paid, 1e-12)
    return np.asarray(instalment(annual_rate, term_months) / instalment(annual_rate, months_left))


@compiled
def _net(payment: float, regular: float, balance: float, month: int, fee: Fee) -> float:
    charged = min(payment, regular) if month < fee.capped_months else payment
    return float(payment - min(payment, fee.of_payments * charged + fee.of_balance / 12 * balance))


@compiled
def schedule(annual_rate: float, term_months: int, fee: Fee) -> Schedule:
    """Amortise one loan."""
    arrays = np.empty((3, term_months))
    result = Schedule(arrays[0], arrays[1], arrays[2])
    regular, balance = instalment(annual_rate, term_months), 1.0
    for month in range(term_months):
        owed = balance * (1 + annual_rate / 12)
        result.regular[month] = _net(regular, regular, balance, month, fee)
        result.final[month] = _net(owed, regular, balance, month, fee)
        result.balance[month] = balance
        balance = owed - regular
    return result


@compiled
def expected_flows(outcomes: Outcomes) -> Floats:
    """Compute expected net cash [loan, month]. With one certain outcome a loan, it is that outcome's cash."""
    rate, term, default, payoff, fee, recovery_rate = outcomes
    flows = np.zeros((len(rate), default.shape[1] + RECOVERY_DELAY))
    for loan in range(len(rate)):
        regular, final, balance = schedule(rate[loan], term[loan], fee)
        survival = 1.0
        for month in range(term[loan]):
            survival -= default[loan, month] + payoff[loan, month]
            flows[loan, month] += survival * regular[month] + payoff[loan, month] * final[month]
            flows[loan, month + RECOVERY_DELAY] += default[loan, month] * recovery_rate * balance[month]
    return flows


@compiled
def dated_payments(rate: Floats, term: Ints, received: Floats, last_age: Ints, fee: Fee) -> Floats:
    """Spread each loan's total `received` over its months, as net cash [loan, month].

    Regular instalments are paid while the total lasts, and the payment at `last_age` takes what is left.
    """
    flows = np.zeros((len(rate), max(term.max(), last_age.max()) + RECOVERY_DELAY))
    for loan in range(len(rate)):
        balance, regular = schedule(rate[loan], term[loan], fee).balance, instalment(rate[loan], term[loan])
        left = received[loan]
        for month in range(last_age[loan]):
            payment = left if month == last_age[loan] - 1 else min(regular, left)
            flows[loan, month] = _net(payment, regular, balance[min(month, term[loan] - 1)], month, fee)
            left -= payment
    return flows
