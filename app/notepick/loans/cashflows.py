"""What an investor receives per dollar lent. Scoring, simulation and back-tests all start at `schedule`.

Index t of any monthly array is the month at whose end the loan is t + 1 months old.
"""

from typing import NamedTuple

import numpy as np

from notepick.loans.history import DEFAULTED, History
from notepick.numeric import Floats, Ints, compiled

RECOVERY_DELAY = 12
"""Months from the first missed instalment to the recovery. Histories give recoveries no date."""

REGULAR, FINAL, RECOVERY, BALANCE = range(4)


class Fee(NamedTuple):
    """A platform's service fee."""

    of_payments: float = 0.0  # the share of each payment
    of_balance: float = 0.0  # the yearly share of the outstanding principal
    capped_months: float = 0.0  # until this age a payoff is charged as one regular instalment


def cash_rules(fee: Fee, recovery: float) -> Floats:
    """Pack the fee and the net share of a defaulted balance that is recovered, for the compiled loops."""
    return np.array([*fee, recovery], dtype=np.float64)


class Outcomes(NamedTuple):
    """Each loan's chances of ending in each way and month. A row of `default` plus `payoff` sums to 1."""

    annual_rate: Floats
    term_months: Ints
    default: Floats  # [loan, month]: this month's instalment and all later ones go unpaid
    payoff: Floats  # [loan, month]: the whole balance is paid; in the term's last month, on schedule
    rules: Floats  # see `cash_rules`

    def take(self, rows: Ints) -> "Outcomes":
        rate, term, default, payoff, rules = self
        return Outcomes(rate[rows], term[rows], default[rows], payoff[rows], rules)


@compiled
def instalment(annual_rate: float, term_months: float) -> float:
    rate = annual_rate / 12
    return rate / (1 - (1 + rate) ** -term_months) if rate > 1e-9 else 1 / term_months


@compiled
def _net(payment: float, regular: float, balance: float, month: int, rules: Floats) -> float:
    charged = min(payment, regular) if month < rules[2] else payment
    return float(payment - min(payment, rules[0] * charged + rules[1] / 12 * balance))


@compiled
def schedule(annual_rate: float, term_months: int, rules: Floats) -> Floats:
    """By month, net of fees: the REGULAR instalment, the FINAL payment of a payoff, the RECOVERY
    that follows a default, and the opening BALANCE."""
    table = np.empty((4, term_months))
    regular, balance = instalment(annual_rate, term_months), 1.0
    for month in range(term_months):
        owed = balance * (1 + annual_rate / 12)
        table[REGULAR, month] = _net(regular, regular, balance, month, rules)
        table[FINAL, month] = _net(owed, regular, balance, month, rules)
        table[RECOVERY, month] = rules[3] * balance
        table[BALANCE, month] = balance
        balance = owed - regular
    return table


@compiled
def opening_balances(rate: Floats, term: Ints, age: Ints) -> Floats:
    """What each loan owes, per dollar lent, before its instalment of that age."""
    return np.array([schedule(rate[i], term[i], np.zeros(4))[BALANCE, age[i] - 1] for i in range(len(rate))])


@compiled
def expected_flows(rate: Floats, term: Ints, default: Floats, payoff: Floats, rules: Floats) -> Floats:
    """Net cash [loan, month]; call as `expected_flows(*outcomes)`. It is linear in the chances, so
    with one certain outcome a loan it gives that outcome's cash."""
    flows = np.zeros((len(rate), default.shape[1] + RECOVERY_DELAY))
    for loan in range(len(rate)):
        table, running = schedule(rate[loan], term[loan], rules), 1.0
        for month in range(term[loan]):
            running -= default[loan, month] + payoff[loan, month]
            flows[loan, month] += running * table[REGULAR, month] + payoff[loan, month] * table[FINAL, month]
            flows[loan, month + RECOVERY_DELAY] += default[loan, month] * table[RECOVERY, month]
    return flows


def realised_flows(history: History, fee: Fee) -> Floats:
    """Net cash [loan, month] of finished loans, adding up to their recorded totals less the fee."""
    loans = history.loans
    return _realised(
        loans.annual_rate,
        loans.term_months,
        history.status == DEFAULTED,
        history.end_age,
        np.maximum(history.last_payment_age, 1),
        history.received,
        history.recovered,
        cash_rules(fee, 0.0),
    )


@compiled
def _realised(
    rate: Floats,
    term: Ints,
    defaulted: Floats,
    end_age: Ints,
    last_age: Ints,
    received: Floats,
    recovered: Floats,
    rules: Floats,
) -> Floats:
    flows = np.zeros((len(rate), max(term.max(), last_age.max()) + RECOVERY_DELAY))
    for loan in range(len(rate)):
        table, regular = schedule(rate[loan], term[loan], rules), instalment(rate[loan], term[loan])
        left = received[loan]
        # Regular instalments while the total lasts; the last payment takes what is left of it.
        for month in range(last_age[loan]):
            payment = left if month == last_age[loan] - 1 else min(regular, left)
            balance = table[BALANCE, min(month, term[loan] - 1)]
            flows[loan, month] = _net(payment, regular, balance, month, rules)
            left -= payment
        if defaulted[loan]:
            flows[loan, max(end_age[loan], last_age[loan]) - 1 + RECOVERY_DELAY] += recovered[loan]
    return flows
