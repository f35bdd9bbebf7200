"""The portfolio paper's Markov decision process, solved exactly by backward induction.

A state is the portfolio, the cash and the date. Each month all the cash goes into one of a few loans on
offer; then every loan held pays, is paid off or defaults. The goal is the expected cash at the end.

The paper met 2^m successors for m loans held. But payments are proportional to stakes and the goal is an
expectation, so a state's value is a sum over its dollars, and the best action depends on the date alone.
One number a month, the worth of a dollar in hand, therefore holds the whole value function.
"""

import numpy as np

from notepick.numeric import Floats, Ints, compiled


@compiled
def solve(flows: Floats, offers: Ints) -> tuple[Ints, float]:
    """The loan to buy in each month, and the expected final cash for each dollar at the start.

    `flows` is expected cash [loan, month of age], and `offers` the loans on offer [month, offer]. Cash
    that arrives after the last month's purchase is kept.
    """
    months, ages = len(offers), flows.shape[1]
    worth, plan = np.ones(months + ages), np.zeros(months, dtype=np.int64)
    for month in range(months - 1, -1, -1):
        worth[month] = -np.inf
        for loan in offers[month]:
            value = (flows[loan] * worth[month + 1 : month + 1 + ages]).sum()
            if value > worth[month]:
                worth[month], plan[month] = value, loan
    return plan, float(worth[0])
