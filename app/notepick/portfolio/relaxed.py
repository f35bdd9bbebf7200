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

FIRST_LOANS = 300


def relaxed_weights(moments: Moments, room: Room, feasible: Ints, caution: float | None = None) -> Floats:
    """Weights that add up to 1, where 1 is `room.total` notes, as many as `feasible` holds. With no
    `caution`, they have the greatest Sharpe ratio.

    Few loans of a large release get any weight. So solve for the promising ones, add those that the
    solution's prices show to be worth holding, and repeat until none is: that is the optimum over all.
    """
    risk, reward = (1.0, 1.0) if caution is None else (caution, 1 - caution)
    chosen = feasible > 0
    merit = moments.mean / np.sqrt(variances(moments))
    while True:
        entering = np.flatnonzero(~chosen & (merit > 1e-9))
        most = max(FIRST_LOANS, int(chosen.sum()))
        if len(entering) > most:
            entering = entering[np.argpartition(-merit[entering], most)[:most]]
        chosen[entering] = True
        rows, amounts = np.flatnonzero(chosen), np.zeros(len(chosen))
        amounts[rows], price, group_prices = _solve(moments.take(rows), room.take(rows), caution)
        cost = risk * covariances(moments, amounts) + price + group_prices[room.groups].sum(axis=1)
        merit = (reward * moments.mean - cost) / np.sqrt(moments.own_variance)
        if not (~chosen & (merit > 1e-9)).any():
            return amounts / float(amounts.sum())


def _solve(moments: Moments, room: Room, caution: float | None) -> tuple[Floats, float, Floats]:
    """The amounts, and the prices of the budget and of each group's limit.

    The variables are y, then its exposure to each cluster and to the edge, then k.
    """
    risk, reward, fixed = (1.0, 1.0, 0.0) if caution is None else (caution, 1 - caution, 1.0)
    loans, clusters, groups = len(moments.mean), len(moments.cluster_covariance), len(room.limits)
    y, exposures, k = np.arange(loans), loans + np.arange(clusters + 1), loans + clusters + 1
    upper = np.triu_indices(clusters)
    quadratic = _matrix(
        (k + 1, k + 1),
        (y, y, risk * moments.own_variance),
        (loans + upper[0], loans + upper[1], risk * moments.cluster_covariance[upper]),
        (k - 1, k - 1, risk),
    )
    equalities = _matrix(
        (clusters + 3, k + 1),
        (moments.cluster, y, moments.loading),
        (clusters, y, moments.loading * moments.edge),
        (clusters + 1, y, 1.0),
        (np.arange(clusters + 2), np.append(exposures, k), -1.0),
        (clusters + 2, k, fixed),
    )
    inequalities = _matrix(
        (groups + loans, k + 1),
        (room.groups, y[:, None], 1.0),
        (groups + y, y, 1.0),
        (np.arange(groups + loans), k, -np.append(room.limits, room.caps) / room.total),
    )
    linear, lowest, totals = np.zeros(k + 1), np.full(k + 1, -np.inf), np.zeros(clusters + 3)
    linear[y], lowest[y], totals[-1] = -reward * moments.mean, 0.0, fixed * SCALE

    solver = piqp.SparseSolver()
    # The problem is feasible by construction, and the test for the opposite misfires when limits are tight.
    solver.settings.eps_primal_inf, solver.settings.infeasibility_threshold = 1e-30, 1e30
    solver.setup(
        quadratic, linear, equalities, totals, inequalities, h_u=np.zeros(groups + loans), x_l=lowest
    )
    status, result = solver.solve(), solver.result
    # Near a linear programme it can stall just short of its tolerance, at a point that is as good to round.
    if status != piqp.PIQP_SOLVED and not result.info.primal_res < 1e-6:
        raise ArithmeticError(f"The portfolio solver stopped with {status}.")
    return np.maximum(result.x[:loans], 0), float(result.y[-2]), np.array(result.z_u[:groups])


def _matrix(
    shape: tuple[int, int], *blocks: tuple[Ints | int, Ints | int, Floats | float]
) -> sparse.csc_matrix:
    """Each block is (rows, columns, values), broadcast together."""
    parts = zip(*(np.broadcast_arrays(*block) for block in blocks), strict=True)
    rows, columns, values = (np.concatenate(part, axis=None) for part in parts)
    return sparse.csc_matrix((values, (rows, columns)), shape)
