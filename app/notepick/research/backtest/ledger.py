"""Open a cohort's outcomes, once its decision is made."""

from typing import NamedTuple

import numpy as np

from notepick.loans.cashflows import expected_flows
from notepick.loans.history import DEFAULTED, History
from notepick.loans.returns import annual_irr
from notepick.numeric import Bools, Floats
from notepick.platforms import PLATFORMS
from notepick.research.backtest.cohorts import Cohort
from notepick.research.backtest.decisions import Decision
from notepick.research.backtest.strategies import Picks, oracle
from notepick.schemas.research import Strategy


class Account(NamedTuple):
    """One strategy's notes in one cohort, summed for each run. Cash is in units of one note's price."""

    notes: int
    cash: Floats  # [run, month of age]
    expected_cash: Floats  # [run, month of age]
    defaults: Floats  # [run]
    expected_defaults: Floats  # [run]

    def returns(self) -> Floats:
        return annual_irr(self.cash / self.notes)


class Ledger(NamedTuple):
    cohort: Cohort
    trained_at: int
    accounts: dict[Strategy, Account]  # of the strategies that bought something
    quantiles: dict[Strategy, dict[str, float]]
    probability: Floats
    defaulted: Bools


def settle(history: History, decision: Decision) -> Ledger:
    cohort, assessment = decision.cohort, decision.assessment
    outcomes = history.take(cohort.rows)
    cash, defaulted = (
        outcomes.realised_flows(PLATFORMS[outcomes.loans.layout.platform].fee),
        outcomes.status == DEFAULTED,
    )
    by_loan = cash, expected_flows(assessment.outcomes), defaulted, assessment.default_probability
    picks: dict[Strategy, Picks] = {**decision.picks, "oracle": oracle(cash, cohort.notes)}
    accounts = {
        name: Account(runs.shape[1], *(np.array([part[run].sum(axis=0) for run in runs]) for part in by_loan))
        for name, runs in picks.items()
        if runs.size
    }
    return Ledger(
        cohort, decision.trained_at, accounts, decision.quantiles, assessment.default_probability, defaulted
    )
