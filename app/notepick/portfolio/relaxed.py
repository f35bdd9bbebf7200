"""The best weights if notes could be split: one convex quadratic programme, in factor form, for PIQP.

With y the amounts and k their sum, it minimises caution × variance(y) / 2 − (1 − caution) × mean(y), where
every cap and limit is a share of k. When k is free, the solution has the greatest Sharpe ratio (Schaible's
transformation); when k is fixed, it is a point of the efficient frontier.
"""

import numpy as np
import piqp
from scipy import sparse

from notepick.numeric import Floats, Ints
from notepick.portfolio.moments import Moments, covariances, variances
from notepick.portfolio.room import Room

SCALE = 100.0
"""k when it is fixed. It puts the best Sharpe ratio near the middle of the range of `caution`."""

FIRST_LOANS, LATER_LOANS = 300, 2000  # the most that enter in one round

EASES = (0.0, 1e-4, 1e-2, 0.5)
"""Notes added to each cap and limit, in turn. Limits that leave cash are all met exactly, so the problem has
no interior and the solver can fail. Less than a note gives it one, and rounding down takes that back."""


def relaxed_weights(moments: Moments, room: Room, feasible: Ints, caution: float | None = None) -> Floats:
    """Weights that add up to 1, where 1 is `room.total` notes, as many as `feasible` holds. With no
    `caution`, they have the greatest Sharpe ratio.

    In a large release few loans get any weight, and often no cap binds. So solve for the promising loans,
    add those that the solution's prices show to be worth holding, and the caps if it breaks one, and repeat
    until nothing is added: that is the optimum of the whole problem.
    """
    chosen, capped, most = feasible > 0, caution is not None, FIRST_LOANS
    merit, cap_shares = moments.mean / np.sqrt(variances(moments)), room.caps / room.total
    while True:
        entering = np.flatnonzero(~chosen & (merit > 1e-9))
        if len(entering) > most:
            entering = entering[np.argpartition(-merit[entering], most)[:most]]
        chosen[entering] = True
        weights, gains = _solve(moments, room, np.flatnonzero(chosen), caution, capped)
        merit, most = gains / np.sqrt(moments.own_variance), max(LATER_LOANS, int(chosen.sum()))
        if not capped and (weights > cap_shares).any():
            capped = True
        elif not (~chosen & (merit > 1e-9)).any():
            return weights


def _solve(
    moments: Moments, room: Room, rows: Ints, caution: float | None, capped: bool
) -> tuple[Floats, Floats]:
    """The best weights in these rows, and what a little more of any loan would gain at the solution's prices.

    The variables are y, then its exposure to each cluster and to the edge, then k.
    """
    risk, reward, fixed = (1.0, 1.0, 0.0) if caution is None else (caution, 1 - caution, 1.0)
    mean, own_variance, loading, edge, cluster, covariance = moments.take(rows)
    loans, clusters, y = len(rows), len(covariance), np.arange(len(rows))
    others = clusters + 2

    rest = np.zeros((others, loans + others))
    rest[:clusters, loans:-2], rest[-2, -2] = risk * covariance, risk
    quadratic = _matrix(y[:, None], risk * own_variance, rest)
    linear, lowest = np.zeros(loans + others), np.full(loans + others, -np.inf)
    linear[:loans], lowest[:loans] = -reward * mean, 0.0

    # Each of the other variables is a sum over y. A last row fixes k, or says that 0 is 0.
    rest, totals = -np.eye(others, others + 1), np.zeros(others + 1)
    rest[-1, -1], totals[-1] = fixed, fixed * SCALE
    sums = np.column_stack([cluster, np.full((loans, 2), [clusters, clusters + 1])])
    equalities = _matrix(sums, np.column_stack([loading, loading * edge, np.ones(loans)]), rest)

    members, most = room.groups[rows], room.limits
    if capped:
        members, most = np.column_stack([members, len(most) + y]), np.append(most, room.caps[rows])
    rest = np.zeros((others, len(most)))
    for ease in EASES:
        rest[-1] = -(most + ease) / room.total
        shares = _matrix(members, np.ones(members.size), rest)
        solver = piqp.SparseSolver()
        # It is feasible by construction, and the test for the opposite misfires when limits are tight.
        solver.settings.eps_primal_inf, solver.settings.infeasibility_threshold = 1e-30, 1e30
        solver.setup(quadratic, linear, equalities, totals, shares, h_u=np.zeros(len(most)), x_l=lowest)
        status, result = solver.solve(), solver.result
        # Near a linear programme it can stall just short of its tolerance, at a point as good to round.
        if status == piqp.PIQP_SOLVED or result.info.primal_res < 1e-6:
            break
    else:
        raise ArithmeticError(f"The portfolio solver stopped with {status}.")

    amounts = np.zeros(len(room.caps))
    amounts[rows] = np.maximum(result.x[:loans], 0)
    prices = result.y[-2] + result.z_u[room.groups].sum(axis=1)
    return amounts / amounts.sum(), reward * moments.mean - risk * covariances(moments, amounts) - prices


def _matrix(rows: Ints, values: Floats, rest: Floats) -> sparse.csc_matrix:
    """A column for each loan, with its `values` at its `rows`; then the dense columns `rest[column]`."""
    filled = rest != 0
    ends = np.concatenate([np.arange(len(rows) + 1) * rows.shape[1], rows.size + filled.sum(axis=1).cumsum()])
    indices = np.concatenate([rows.ravel(), filled.nonzero()[1]])
    arrays = np.concatenate([values.ravel(), rest[filled]]), indices.astype(np.int32), ends.astype(np.int32)
    return sparse.csc_matrix(arrays, shape=(rest.shape[1], len(ends) - 1))
