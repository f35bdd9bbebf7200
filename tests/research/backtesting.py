"""What the back-test's tests share: its decisions, and made-up loans' true cash."""

import numpy as np
import numpy_financial as npf

from notepick.research.backtest.cache import Cache
from notepick.research.backtest.walk_forward import cohorts, decide, scorer_at


def decisions(history, options, folder=None):
    """Decide each cohort of a period that one model serves."""
    testable, _ = cohorts(history, options)
    scorer = scorer_at(history, testable[0].trained_at(options), options, Cache(folder, history))
    return [decide(history, cohort, scorer, options) for cohort in testable]


def find(tested, term, strategy):
    return next(
        one for one in (*tested.results, *tested.overall) if (one.term, one.strategy) == (term, strategy)
    )


def true_cash(loans):
    """Net cash per dollar by month, from the generator's own record of each loan and the 1% fee."""
    cash = np.zeros(80)
    for loan in loans:
        regular = npf.pmt(loan.rate / 1200, loan.term, -1)
        cash[: loan.paid] += 0.99 * regular
        if loan.state == "repaid":
            balance = npf.fv(loan.rate / 1200, loan.paid, regular, -1)
            cash[loan.paid - 1] += 0.99 * balance
        cash[loan.paid + 12] += 0.82 * loan.recovered / loan.amount
    return cash / len(loans)


def true_return(loans):
    return (1 + npf.irr([-1, *true_cash(loans)])) ** 12 - 1
