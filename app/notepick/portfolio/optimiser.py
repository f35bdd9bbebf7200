"""The best whole notes: solve the continuous relaxation, round it, and improve it by local search.

The relaxation is one convex quadratic programme, in factor form, for PIQP. With y the amounts, k their sum
and λ the risk aversion, it minimises λ variance(y) / 2 − (1 − λ) mean(y), where every cap and limit is a
share of k. When k is free, the solution has the greatest Sharpe ratio (Schaible's transformation); when k is
fixed, it is a point of the efficient frontier.
"""

from dataclasses import dataclass

import numpy as np
import piqp
from scipy import sparse

from notepick.errors import InputError
from notepick.numeric import Floats, Ints
from notepick.portfolio.constraints import Constraints, fill, pack
from notepick.portfolio.local_search import (
    CAPPED_VARIANCE,
    MEAN_VARIANCE,
    SHARPE,
    Objective,
    evaluate,
    improve,
)
from notepick.risk.factors import Moments, covariances, mean_and_volatility, variances

MIN_AVERSION = 1e-5  # it breaks ties in return, and keeps the programme strictly convex
FRONTIER_POINTS = 16
BISECTIONS = 12
SCALE = 100.0  # k when it is fixed. It puts the best Sharpe ratio near a risk aversion of a half
FIRST_LOANS, LATER_LOANS = 300, 2000  # the most that enter the programme in one round

# Notes added to each cap and limit, in turn. Limits that leave cash are all met exactly, so the problem has
# no interior and the solver can fail. Less than a note gives it one, and rounding down takes that back.
TOLERANCES = (0.0, 1e-4, 1e-2, 0.5)


@dataclass(frozen=True)
class Optimiser:
    """Every answer holds the most notes that fit. The Sharpe ratio is blind to size, and left to itself
    would buy a few of the best loans and keep the rest of the budget."""

    moments: Moments
    constraints: Constraints
    greedy: Ints  # by each loan's own ratio

    @classmethod
    def of(cls, moments: Moments, constraints: Constraints) -> "Optimiser":
        """Set up a problem in which every loan's mean is above zero, and at least one note fits."""
        # No answer depends on the means' scale, but the solver's tolerances do.
        moments = moments._replace(mean=moments.mean * (0.1 / moments.mean.max()))
        greedy = pack(constraints, np.zeros_like(constraints.caps), _sharpe_ratios(moments))
        return cls(moments, constraints._replace(total=int(greedy.sum())), greedy)

    def weights(self, aversion: float | None = None) -> Floats:
        """Solve the relaxation by column generation; with no risk aversion, for the greatest Sharpe ratio.

        In a large release few loans get any weight, and often no cap binds. So solve for the promising loans,
        add those that the dual prices show to be worth holding, and the caps if one is broken, and repeat.
        """
        moments, constraints = self.moments, self.constraints
        chosen, capped, most, priority = (
            self.greedy > 0,
            aversion is not None,
            FIRST_LOANS,
            _sharpe_ratios(moments),
        )
        while True:
            entering = np.flatnonzero(~chosen & (priority > 1e-9))
            if len(entering) > most:
                entering = entering[np.argpartition(-priority[entering], most)[:most]]
            chosen[entering] = True
            weights, gains = _solve(moments, constraints, np.flatnonzero(chosen), aversion, capped)
            priority, most = gains / np.sqrt(moments.specific_variance), max(LATER_LOANS, int(chosen.sum()))
            if not capped and (weights > constraints.caps / constraints.total).any():
                capped = True
            elif not (~chosen & (priority > 1e-9)).any():
                return weights

    def max_sharpe(self) -> Ints:
        """Find the notes with the greatest Sharpe ratio."""
        one_each = self.constraints._replace(caps=np.minimum(self.constraints.caps, 1))
        spread = fill(one_each, np.zeros_like(self.greedy), np.argsort(-_sharpe_ratios(self.moments)))
        return self._best(Objective(SHARPE), self._rounded(self.weights()), spread)

    def max_return(self, max_volatility: float | None = None) -> Ints:
        """Find the notes with the greatest mean, by bisection on risk aversion if volatility is capped."""
        riskiest = self._efficient(MIN_AVERSION)
        if max_volatility is None or self._volatility(riskiest) <= max_volatility:
            return riskiest
        within = self._efficient(1.0)
        if (lowest := self._volatility(within)) > max_volatility:
            raise InputError(
                f"max_volatility {max_volatility:g} cannot be met: the steadiest portfolio of these listings "
                f"has {np.ceil(lowest * 1e5) / 1e5:g}. Raise it, or spread a larger budget over more loans."
            )
        too_low, enough = MIN_AVERSION, 1.0
        for _ in range(BISECTIONS):
            notes = self._efficient(aversion := (too_low + enough) / 2)
            if self._volatility(notes) <= max_volatility:
                within, enough = notes, aversion
            else:
                too_low = aversion
        cap = (max_volatility * self.constraints.total) ** 2 * (1 - 1e-12)
        return improve(
            Objective(CAPPED_VARIANCE, 1.0, cap),
            self.moments,
            variances(self.moments),
            self.constraints,
            within,
        )

    def frontier(self) -> list[Ints]:
        """Trace the efficient frontier by rising volatility, each point with a higher mean than the last."""
        aversions, found = [MIN_AVERSION, 1.0], [self._efficient(MIN_AVERSION), self._efficient(1.0)]
        while len(found) < FRONTIER_POINTS:
            points = np.array([mean_and_volatility(self.moments, notes) for notes in found])
            gaps = np.abs(np.diff(points, axis=0)) @ (1 / (np.ptp(points, axis=0) + 1e-12))
            # Whole notes leave some gaps that no risk aversion fills, so a gap counts less once it is split.
            widest = int(np.argmax(gaps * np.diff(aversions) ** 0.2))
            aversions.insert(widest + 1, (aversions[widest] + aversions[widest + 1]) / 2)
            found.insert(widest + 1, self._efficient(aversions[widest + 1]))
        kept: list[Ints] = []
        for notes in sorted(found, key=self._volatility):
            if not kept or self.moments.mean @ notes > self.moments.mean @ kept[-1]:
                kept.append(notes)
        return kept

    def _efficient(self, aversion: float) -> Ints:
        objective = Objective(MEAN_VARIANCE, 1 - aversion, aversion / 2 * SCALE / self.constraints.total)
        return self._best(objective, self._rounded(self.weights(aversion)))

    def _rounded(self, weights: Floats) -> Ints:
        exact = weights * self.constraints.total
        down = exact.astype(np.int64)
        return pack(
            self.constraints._replace(caps=np.minimum(down + 1, self.constraints.caps)), down, exact - down
        )

    def _best(self, objective: Objective, *starts: Ints) -> Ints:
        full = [notes for notes in (*starts, self.greedy) if notes.sum() == self.constraints.total]
        start = max(full, key=lambda notes: evaluate(objective, self.moments, notes))
        return improve(objective, self.moments, variances(self.moments), self.constraints, start)

    def _volatility(self, notes: Ints) -> float:
        return mean_and_volatility(self.moments, notes)[1]


def _sharpe_ratios(moments: Moments) -> Floats:
    return moments.mean / np.sqrt(variances(moments))


def _solve(
    moments: Moments, constraints: Constraints, rows: Ints, aversion: float | None, capped: bool
) -> tuple[Floats, Floats]:
    """Solve for these rows. Returns the weights, and what a little more of each loan would gain.

    The variables are y, then its exposure to each cluster and to model risk, then k.
    """
    risk, reward, fixed = (1.0, 1.0, 0.0) if aversion is None else (aversion, 1 - aversion, 1.0)
    mean, specific_variance, loading, model_risk, cluster, covariance = moments.take(rows)
    loans, clusters, y = len(rows), len(covariance), np.arange(len(rows))
    others = clusters + 2

    rest = np.zeros((others, loans + others))
    rest[:clusters, loans:-2], rest[-2, -2] = risk * covariance, risk
    quadratic = _matrix(y[:, None], risk * specific_variance, rest)
    linear, lowest = np.zeros(loans + others), np.full(loans + others, -np.inf)
    linear[:loans], lowest[:loans] = -reward * mean, 0.0

    # Each of the other variables is a sum over y. A last row fixes k, or says that 0 is 0.
    rest, totals = -np.eye(others, others + 1), np.zeros(others + 1)
    rest[-1, -1], totals[-1] = fixed, fixed * SCALE
    sums = np.column_stack([cluster, np.full((loans, 2), [clusters, clusters + 1])])
    equalities = _matrix(sums, np.column_stack([loading, loading * model_risk, np.ones(loans)]), rest)

    members, most = constraints.groups[rows], constraints.limits
    if capped:
        members, most = np.column_stack([members, len(most) + y]), np.append(most, constraints.caps[rows])
    rest = np.zeros((others, len(most)))
    for tolerance in TOLERANCES:
        rest[-1] = -(most + tolerance) / constraints.total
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

    amounts = np.zeros(len(constraints.caps))
    amounts[rows] = np.maximum(result.x[:loans], 0)
    prices = result.y[-2] + result.z_u[constraints.groups].sum(axis=1)
    return amounts / amounts.sum(), reward * moments.mean - risk * covariances(moments, amounts) - prices


def _matrix(rows: Ints, values: Floats, rest: Floats) -> sparse.csc_matrix:
    """Stack a column for each loan, with its `values` at its `rows`, and the dense columns `rest`."""
    filled = rest != 0
    ends = np.concatenate([np.arange(len(rows) + 1) * rows.shape[1], rows.size + filled.sum(axis=1).cumsum()])
    indices = np.concatenate([rows.ravel(), filled.nonzero()[1]])
    arrays = np.concatenate([values.ravel(), rest[filled]]), indices.astype(np.int32), ends.astype(np.int32)
    return sparse.csc_matrix(arrays, shape=(rest.shape[1], len(ends) - 1))
