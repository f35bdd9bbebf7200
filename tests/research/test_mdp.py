"""The solver against a search of every state, action and successor."""

from itertools import product

import numpy as np
import pytest

from notepick.loans.cashflows import Fee, Outcomes, expected_flows
from notepick.research.backtest.strategies import solve_mdp

TERM, FEE, RECOVERY = 3, 0.01, 0.1


def made_up_loans(rng, count):
    """Each loan's rate, and its chances of [default, payoff] at each age, given that it is still running."""
    hazards = rng.uniform(0, [0.06, 0.5], (count, TERM, 2))
    hazards[:, -1, 1] = 1 - hazards[:, -1, 0]
    return rng.uniform(0.2, 0.9, count), hazards


def successors(holding, rates, hazards):
    """(chance, cash now, recovery after the end, the holding if it lives on)."""
    loan, age, balance, instalment = holding
    owed, (default, payoff) = balance * (1 + rates[loan] / 12), hazards[loan, age]
    yield default, 0, RECOVERY * balance, None
    yield payoff, (1 - FEE) * owed, 0, None
    if age < TERM - 1:
        yield 1 - default - payoff, (1 - FEE) * instalment, 0, (loan, age + 1, owed - instalment, instalment)


def action_values(portfolio, cash, month, offers, rates, hazards):
    """Expected final cash after each purchase open in this state, with the best play from then on."""

    def after_a_month(portfolio, kept):
        value = 0.0
        for fates in product(*(successors(holding, rates, hazards) for holding in portfolio)):
            chances, payments, recoveries, holdings = zip(*fates, strict=True)
            state = [holding for holding in holdings if holding], kept + sum(payments), month + 1
            value += np.prod(chances) * (sum(recoveries) + max(action_values(*state, offers, rates, hazards)))
        return value

    if month >= len(offers):
        return [after_a_month(portfolio, cash) if portfolio else cash]
    monthly = rates / 12
    instalments = monthly / (1 - (1 + monthly) ** -TERM)
    return [
        after_a_month([*portfolio, (loan, 0, cash, cash * instalments[loan])], 0) for loan in offers[month]
    ]


@pytest.mark.parametrize("seed", range(8))
def test_backward_induction_agrees_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    rates, hazards = made_up_loans(rng, 7)
    offers = np.array([rng.choice(7, 3, replace=False) for _ in range(3)])
    running = np.cumprod(np.pad(1 - hazards.sum(axis=2), ((0, 0), (1, 0)), constant_values=1), axis=1)[:, :-1]
    default, payoff = running * hazards[..., 0], running * hazards[..., 1]
    flows = expected_flows(Outcomes(rates, np.full(7, TERM), default, payoff, Fee(FEE), RECOVERY))

    (first,), (value,) = solve_mdp(flows, offers[None])

    values = action_values([], 1.0, 0, offers, rates, hazards)
    assert value == pytest.approx(max(values), rel=1e-10)
    assert first == offers[0, np.argmax(values)]


def test_a_quick_small_gain_beats_a_slow_larger_one_only_if_it_can_be_reinvested():
    quick_then_slow = np.array([[1.05, 0, 0], [0, 0, 1.1]])
    assert solve_mdp(quick_then_slow, np.array([[[0, 1]]]))[0].tolist() == [1]
    assert solve_mdp(quick_then_slow, np.array([[[0, 1], [0, 1]]]))[0].tolist() == [0]
