"""The best order: solve the continuous relaxation, round it, and improve it by local search.

The relaxation is one convex quadratic programme, in factor form, for PIQP. The account is scaled to a size
k, and what it holds, every cap and every limit are shares of k. With λ the risk aversion, the programme
minimises λ variance / 2 − (1 − λ) mean. When k is free, the solution has the greatest Sharpe ratio
(Schaible's transformation); when k is fixed, it is a point of the efficient frontier.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import piqp
from scipy import sparse

from notepick.errors import InputError
from notepick.numeric import Floats, Ints
from notepick.portfolio.constraints import Constraints
from notepick.portfolio.local_search import CAPPED_VOLATILITY, MEAN_VARIANCE, SHARPE, Objective, Problem
from notepick.risk.factors import Moments, Position

MIN_AVERSION = 1e-5  # it breaks ties in return, and keeps the programme strictly convex
FRONTIER_POINTS = 16
BISECTIONS = 12
SCALE = 100.0  # k when it is fixed. It puts the best Sharpe ratio near a risk aversion of a half
FIRST_LOANS, LATER_LOANS = 300, 1000  # the most that enter the programme in one round
SHORTFALL = 1 / 2000  # of the notes that limits allow, which a large order may miss to save an integer search
OPTIMALITY_GAP = 1e-4  # an order this near the relaxation's objective is not worth a local search

# Lots added to each cap and limit, in turn. Limits that leave cash are all met exactly, so the problem has
# no interior and the solver can fail. Less than a lot gives it one, and rounding down takes that back.
TOLERANCES = (0.0, 1e-4, 1e-2, 0.5)


class Relaxation(NamedTuple):
    rows: Ints  # the loans that entered the programme; no other is worth holding
    units: Floats  # in each of them


class Optimiser:
    """Finds orders for a problem in which every loan's mean is above zero, and at least one lot fits.

    Every order invests the most that fits, to within one whole loan or SHORTFALL. The Sharpe ratio is blind
    to size, and left to itself would buy a few of the best loans and keep the rest of the budget.
    """

    def __init__(
        self,
        moments: Moments,
        constraints: Constraints,
        held: Position | None = None,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        # No answer depends on the means' scale, but the solver's tolerances do. An account expected to lose
        # counts as breaking even, since more risk would raise a negative Sharpe ratio.
        held, scale = held or Position.empty(moments), 0.1 / moments.mean.max()
        held = held._replace(mean=min(max(held.mean, 0.0) * scale, 100 * held.amount))
        moments = moments._replace(mean=moments.mean * scale)
        self._ratios, self._checkpoint = moments.mean / np.sqrt(moments.variances()), checkpoint
        self._by_ratio, nothing = np.argsort(-self._ratios, kind="stable"), np.zeros_like(constraints.caps)
        shortfall = int(SHORTFALL * constraints.fill(nothing, self._by_ratio).sum())
        self._greedy = constraints.fill(constraints.pack(nothing, self._ratios, shortfall), self._by_ratio)
        self._invested, largest = int(self._greedy.sum()), int(constraints.lots.max())
        self._size = self._invested + held.amount
        least = self._invested - max(largest - 1, shortfall * (self._invested < constraints.total))
        self.problem = Problem(moments, constraints, held, max(least, 1))
        self._solved: dict[float, Relaxation] = {}

    def max_sharpe(self) -> Ints:
        """Find the order that gives the account the greatest Sharpe ratio."""
        return self._best(Objective(SHARPE), self.relax(), restarts=True)

    def max_return(self, max_volatility: float | None = None) -> Ints:
        """Find the order with the greatest mean, by bisection on risk aversion if volatility is capped."""
        riskiest = self._efficient(MIN_AVERSION, restarts=True)
        if max_volatility is None or self._volatility(riskiest) <= max_volatility:
            return riskiest
        within = self._efficient(1.0, restarts=True)
        if (lowest := self._volatility(within)) > max_volatility:
            raise InputError(
                f"A volatility of {100 * max_volatility:g}% is out of reach. The steadiest "
                f"{'account' if self.problem.held.amount else 'portfolio'} that these listings allow has "
                f"{math.ceil(lowest * 1e4) / 100:g}%. Accept that, or spread more money over more loans.",
                code="volatility_out_of_reach",
            )
        too_low, enough = MIN_AVERSION, 1.0
        for _ in range(BISECTIONS):
            units = self._efficient(aversion := (too_low + enough) / 2)
            if self._volatility(units) <= max_volatility:
                within, enough = units, aversion
            else:
                too_low = aversion
        objective = Objective(CAPPED_VOLATILITY, max_volatility=max_volatility * (1 - 1e-12))
        return self.problem.improve(objective, within, restarts=True)

    def frontier(self) -> list[Ints]:
        """Trace the efficient frontier by rising volatility, each point with a higher mean than the last."""
        orders = {aversion: self._efficient(aversion) for aversion in (MIN_AVERSION, 1.0)}
        points = {aversion: self.problem.account(units).per_unit() for aversion, units in orders.items()}
        while len(points) < FRONTIER_POINTS:
            aversions = sorted(points)
            curve = np.array([points[aversion] for aversion in aversions])
            gaps = np.abs(np.diff(curve, axis=0)) @ (1 / (np.ptp(curve, axis=0) + 1e-12))
            # Whole notes leave some gaps that no risk aversion fills, so a gap counts less once it is split.
            widest = int(np.argmax((gaps + 1e-12) * np.diff(aversions) ** 0.2))
            aversion = (aversions[widest] + aversions[widest + 1]) / 2
            orders[aversion] = self._efficient(aversion)
            points[aversion] = self.problem.account(orders[aversion]).per_unit()
        kept: list[float] = []
        for aversion in sorted(points, key=lambda aversion: points[aversion][1]):
            if not kept or points[aversion][0] > points[kept[-1]][0]:
                kept.append(aversion)
        return [orders[aversion] for aversion in kept]

    def relax(self, aversion: float | None = None) -> Relaxation:
        """Solve the relaxation by column generation; with no risk aversion, for the greatest Sharpe ratio.

        In a large release few loans get any weight, and often no cap binds. So solve for the promising loans,
        add those that the dual prices show to be worth holding, and the caps if one is broken, and repeat.
        """
        moments, caps = self.problem.moments, self.problem.constraints.caps
        chosen, capped, most, priority = self._greedy > 0, aversion is not None, FIRST_LOANS, self._ratios
        gap = 0.0
        if aversion is not None:
            if aversion in self._solved:
                return self._solved[aversion]
            below = max((known for known in self._solved if known < aversion), default=None)
            above = min((known for known in self._solved if known > aversion), default=None)
            if below is None or above is None:
                priority = moments.mean ** (1 - aversion) * moments.variances() ** (-aversion / 2)
            else:  # the solutions on either side hold most of this one's loans, and are feasible
                chosen, priority, gap = np.zeros_like(chosen), np.zeros_like(priority), OPTIMALITY_GAP
                for rows, units in (self._solved[below], self._solved[above]):
                    chosen[rows[units > 1e-6]] = True
        while True:
            self._checkpoint()
            entering = np.flatnonzero(~chosen & (priority > 1e-9))
            if len(entering) > most:
                entering = entering[np.argpartition(-priority[entering], most)[:most]]
            chosen[entering] = True
            rows = np.flatnonzero(chosen)
            units, gains = self._solve(rows, aversion, capped, gap)
            priority, most = gains / np.sqrt(moments.specific_variance), max(LATER_LOANS, len(rows))
            if not capped and (units > caps[rows]).any():
                capped = True
            elif not (~chosen & (priority > 1e-9)).any():
                if aversion is not None:
                    self._solved[aversion] = Relaxation(rows, units)
                return Relaxation(rows, units)

    def _efficient(self, aversion: float, restarts: bool = False) -> Ints:
        objective = Objective(MEAN_VARIANCE, 1 - aversion, aversion / 2 * SCALE / self._size)
        return self._best(objective, self.relax(aversion), restarts)

    def _best(self, objective: Objective, relaxation: Relaxation, restarts: bool) -> Ints:
        """Round the relaxation, and search from the best of that and the greedy picks."""
        rows = np.union1d(relaxation.rows, np.flatnonzero(self._greedy))
        exact = np.bincount(np.searchsorted(rows, relaxation.rows), relaxation.units, len(rows))
        problem, greedy = self.problem.take(rows), self._greedy[rows]
        constraints, nothing, lots = problem.constraints, np.zeros_like(rows), problem.constraints.lots
        by_ratio = np.argsort(-self._ratios[rows])
        down = np.minimum((exact // lots).astype(np.int64) * lots, constraints.caps)
        down = constraints._replace(caps=down).fill(nothing, by_ratio)  # the solver's error can pass a limit
        # Rounding up the loans that the relaxation split usually fills the order, and is a small search.
        up = constraints._replace(total=self._invested) if lots.max() == 1 else constraints
        shortfall = self._invested - problem.least
        for step in (lots * (exact - down > 1e-4), lots):
            rounded = up._replace(caps=np.minimum(down + step, up.caps)).pack(
                down, (exact - down) / lots, shortfall
            )
            if rounded.sum() >= problem.least:
                break
        starts = (rounded, constraints._replace(caps=lots).fill(nothing, by_ratio), greedy)
        full = [units for units in starts if units.sum() >= problem.least]
        best = max(full, key=lambda units: problem.evaluate(objective, units))
        # Against the order's own share of the objective, so that a small order for a large account counts.
        bound = problem.evaluate(objective, exact)
        gap = OPTIMALITY_GAP * abs(bound) * self._invested / self._size
        if lots.max() > 1 or bound - problem.evaluate(objective, best) > gap:
            best = problem.improve(objective, best, restarts)
        units = np.zeros_like(self._greedy)
        units[rows] = best
        return self.problem.constraints.fill(units, self._by_ratio)

    def _volatility(self, units: Ints) -> float:
        return self.problem.account(units).per_unit()[1]

    def _solve(self, rows: Ints, aversion: float | None, capped: bool, gap: float) -> tuple[Floats, Floats]:
        """Solve for these rows. Returns their units, and what a little more of any other loan would gain.

        The variables are the scaled amounts y, the account's exposures to clusters and to model risk, and k.
        The gains are zero if together they could close no more than a relative `gap` in the objective.
        """
        risk, reward, fixed = (1.0, 1.0, 0.0) if aversion is None else (aversion, 1 - aversion, 1.0)
        moments, constraints, held, _ = self.problem.take(rows)
        loans, clusters, y = len(rows), len(moments.cluster_covariance), np.arange(len(rows))
        others, share = clusters + 2, held.scaled(1 / self._size)

        rest = np.zeros((others, loans + others))
        rest[:clusters, loans:-2] = risk * moments.cluster_covariance
        rest[-2, -2], rest[-1, -1] = risk, risk * share.specific_variance
        quadratic = _matrix(y[:, None], risk * moments.specific_variance, rest)
        linear = -reward * np.concatenate([moments.mean, np.zeros(others - 1), [share.mean]])
        lowest, highest = np.full((2, loans + others), [[-np.inf], [np.inf]])
        lowest[:loans] = 0

        # Each of the other variables is a sum over y. A last row fixes k, or says that 0 is 0.
        rest, totals = -np.eye(others, others + 1), np.zeros(others + 1)
        rest[-1] = [*share.on_clusters, share.on_model, -self._invested / self._size, fixed]
        totals[-1] = fixed * SCALE
        sums = np.column_stack([moments.cluster, np.full((loans, 2), [clusters, clusters + 1])])
        terms = np.column_stack([moments.loading, moments.loading * moments.model_risk, np.ones(loans)])
        equalities = _matrix(sums, terms, rest)

        members, most = constraints.groups, constraints.limits
        if capped and not fixed:
            members, most = np.column_stack([members, len(most) + y]), np.append(most, constraints.caps)
        rest = np.zeros((others, len(most)))
        for tolerance in np.multiply(TOLERANCES, constraints.lots.min()):
            rest[-1] = -(most + tolerance) / self._size
            if fixed:
                highest[:loans] = (constraints.caps + tolerance) * SCALE / self._size
            solver, shares = piqp.SparseSolver(), _matrix(members, np.ones(members.size), rest)
            # It is feasible by construction, and the test for the opposite misfires when limits are tight.
            solver.settings.eps_primal_inf, solver.settings.infeasibility_threshold = 1e-30, 1e30
            solver.setup(
                quadratic,
                linear,
                equalities,
                totals,
                shares,
                h_u=np.zeros(len(most)),
                x_l=lowest,
                x_u=highest,
            )
            status, result = solver.solve(), solver.result
            # Near a linear programme it can stall just short of its tolerance, at a point as good to round.
            if status == piqp.PIQP_SOLVED or result.info.primal_res < 1e-6:
                break
        else:
            raise ArithmeticError(f"The portfolio solver stopped with {status}.")

        amounts, everyone = np.maximum(result.x[:loans], 0), self.problem
        account = held.scaled(result.x[-1] / self._size).plus(moments, amounts)
        gains = (
            reward * everyone.moments.mean - risk * everyone.moments.covariances(0.0, account) - result.y[-2]
        )
        for groups in everyone.constraints.groups.T:
            gains -= result.z_u[groups]
        gains[rows] = 0
        gains = np.maximum(gains, 0)
        at_most = gains**2 @ (1 / everyone.moments.specific_variance) / (2 * risk)  # by weak duality
        if at_most < gap * (reward * account.mean + risk * account.variance) * self._invested / self._size:
            gains[:] = 0
        return amounts * (self._invested / amounts.sum()), gains


def _matrix(rows: Ints, values: Floats, rest: Floats) -> sparse.csc_matrix:
    """Stack a column for each loan, with its `values` at its `rows`, and the dense columns `rest`."""
    filled = rest != 0
    ends = np.concatenate([np.arange(len(rows) + 1) * rows.shape[1], rows.size + filled.sum(axis=1).cumsum()])
    indices = np.concatenate([rows.ravel(), filled.nonzero()[1]])
    arrays = np.concatenate([values.ravel(), rest[filled]]), indices.astype(np.int32), ends.astype(np.int32)
    return sparse.csc_matrix(arrays, shape=(rest.shape[1], len(ends) - 1))
