"""Monte Carlo: what a portfolio may earn or lose, with one random number for each loan and path.

A loan's life is settled by its ending: a default or a payoff, and the month. So a path needs only the
instalments that stop, and the lump sums that come, in each month.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from notepick.bundle.risk import RECESSION, Risk
from notepick.errors import TooLargeError
from notepick.loans.cashflows import RECOVERY_DELAY, Outcomes, expected_flows, schedule
from notepick.loans.returns import annual_irr
from notepick.numeric import Floats, Ints, compiled
from notepick.risk.factors import Pool
from notepick.schemas.portfolio import Histogram, MonthlyCash, PathOptions, Profit, Simulation

MAX_DRAWS = 500_000_000  # paths × loans in one simulation
QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
TAIL = 0.05
BINS = 40
BLOCK = 128  # paths drawn together, few enough that their sums stay in the processor's cache


class Paths(NamedTuple):
    """Cash per unit invested."""

    cash: Floats  # [path, month], from the kindest market to the worst
    expected_cash: Floats  # [month], exact

    def cash_by_month(self, invested: float) -> MonthlyCash:
        """Summarise each month's cash by its mean and its 5% and 95% quantiles."""
        months, tail = self.cash.T.copy(), round(TAIL * len(self.cash))
        months.sort()
        bands = np.vstack([self.expected_cash, months[:, tail], months[:, -1 - tail]])
        expected, low, high = (invested * bands).round(2).tolist()
        return MonthlyCash(expected=expected, low=low, high=high)


def simulate(pool: Pool, amounts: Floats, options: PathOptions) -> Simulation:
    """Simulate a portfolio's yearly IRR. There is an amount for each loan, and at least one is above zero."""
    return summarise([(simulate_paths(pool, amounts, options), amounts.sum())], pool.risk, options)


def summarise(parts: Sequence[tuple[Paths, float]], risk: Risk, options: PathOptions) -> Simulation:
    """Describe the returns of one or more sums invested, whose paths were drawn with these options."""
    paths, invested = parts[0][0], float(sum(amount for _, amount in parts))
    if len(parts) > 1:
        months = max(len(part.expected_cash) for part, _ in parts)
        paths = Paths(np.zeros((options.paths, months), np.float32), np.zeros(months))
        for (cash, expected_cash), amount in parts:
            paths.cash[:, : len(expected_cash)] += np.float32(amount / invested) * cash
            paths.expected_cash[: len(expected_cash)] += amount / invested * expected_cash
    returns = annual_irr(paths.cash)
    ranked, tail = np.sort(returns), round(TAIL * len(returns))
    profits = invested * (np.sort(paths.cash.sum(axis=1)).astype(np.float64) - 1)
    return Simulation(
        paths=options.paths,
        seed=options.seed,
        stress=hazard_multiplier(risk, options),
        expected_return=float(annual_irr(paths.expected_cash[None])[0]),
        mean=float(returns.mean()),
        standard_deviation=float(returns.std(ddof=1)),
        # Neighbouring paths have nearly the same market, so their differences hold all the sampling error.
        standard_error=float(np.sqrt(np.mean(np.diff(returns) ** 2) / 2 / len(returns))),
        quantiles=dict(zip(map(str, QUANTILES), np.quantile(ranked, QUANTILES).tolist(), strict=True)),
        loss_probability=float(np.mean(returns < 0)),
        expected_shortfall=float(ranked[:tail].mean()),
        profit=Profit(
            expected=round(invested * (paths.expected_cash.sum() - 1), 2),
            low=round(profits[tail], 2),
            high=round(profits[-1 - tail], 2),
            expected_shortfall=round(profits[:tail].mean(), 2),
        ),
        histogram=_histogram(ranked),
        cash_by_month=paths.cash_by_month(invested),
    )


def simulate_paths(pool: Pool, amounts: Floats, options: PathOptions, stream: int = 0) -> Paths:
    """Draw a portfolio's cash by month on each path, under the options' stress.

    With one seed, all streams meet the same shocks but each has its own luck, so their cash can be added.
    """
    held = np.flatnonzero(amounts)
    if len(held) * options.paths > MAX_DRAWS:
        raise TooLargeError(
            f"{len(held):,} loans are too many to simulate on {options.paths:,} paths. "
            f"Set paths to {MAX_DRAWS // len(held):,} or fewer.",
            code="too_many_paths",
        )
    if len(held) < len(amounts):
        pool, amounts = pool.take(held), amounts[held]
    if (multiplier := hazard_multiplier(pool.risk, options)) is not None:
        pool = pool._replace(outcomes=stressed(pool.outcomes, multiplier))
    weights = amounts / amounts.sum()
    cash = _draw_cash(pool, weights, options.paths, options.seed, stream)
    return Paths(cash, (weights @ expected_flows(pool.outcomes))[: cash.shape[1]])


def hazard_multiplier(risk: Risk, options: PathOptions) -> float | None:
    """Resolve `stress` to a multiplier of default hazards."""
    if options.stress != "recession":
        return options.stress
    return risk.recession or RECESSION


def stressed(outcomes: Outcomes, multiplier: float) -> Outcomes:
    """Multiply each month's default hazard. The survivors pay off as often as before."""
    # Summed from the end, so that a month in which every survivor pays off leaves exactly nothing.
    running = np.maximum((outcomes.default + outcomes.payoff)[:, ::-1].cumsum(axis=1)[:, ::-1], 1e-300)
    survives = (1 - outcomes.default / running) ** multiplier
    prepays = np.minimum(outcomes.payoff / np.maximum(running - outcomes.default, 1e-300), 1)
    running = np.ones_like(running)
    running[:, 1:] = np.cumprod(survives * (1 - prepays), axis=1)[:, :-1]
    return outcomes._replace(default=running * (1 - survives), payoff=running * survives * prepays)


def _histogram(ranked: Floats) -> Histogram:
    beyond = len(ranked) // 1000  # a few far paths would squeeze the rest into a bin or two
    edges = np.linspace(ranked[beyond] - 1e-4, ranked[-1 - beyond] + 1e-4, BINS + 1)
    counts = np.diff(np.searchsorted(ranked, edges[1:-1]), prepend=0, append=len(ranked))
    return Histogram(edges=edges.round(6).tolist(), shares=(counts / len(ranked)).tolist())


def _draw_cash(pool: Pool, weights: Floats, paths: int, seed: int, stream: int) -> Floats:
    """Draw cash [path, month]. The market is stratified, which takes it out of the sampling error."""
    outcomes, risk, random = pool.outcomes, pool.risk, np.random.default_rng(seed)
    spread = np.sqrt(np.log1p(risk.market_volatility**2))
    market = np.exp(spread * ndtri((np.arange(paths) + random.random(paths)) / paths) - spread**2 / 2)
    root = np.linalg.cholesky(risk.cluster_covariance)
    shocks = (market * (1 + root @ random.standard_normal((len(root), paths)))).astype(np.float32)
    model_shocks = (market * risk.model_volatility * random.standard_normal(paths)).astype(np.float32)

    probability, keys = (
        outcomes.default.sum(axis=1),
        random.integers(2**64, size=len(weights), dtype=np.uint64),
    )
    keys += np.uint64(stream << 40)
    cash = np.zeros((paths, outcomes.term_months.max() + RECOVERY_DELAY), np.float32)
    for term in np.unique(outcomes.term_months).tolist():
        rows = np.flatnonzero(outcomes.term_months == term)
        chances = np.stack([outcomes.default[rows, :term], outcomes.payoff[rows, :term]], axis=1)
        payments = _payments(outcomes.take(rows), term, weights[rows])
        factors = (probability[rows], pool.residual[rows], pool.cluster[rows], shocks, model_shocks)
        _add_cash(cash, keys[rows], *factors, _alias_tables(chances), *payments)
    return cash


@compiled
def _payments(outcomes: Outcomes, term: int, amounts: Floats) -> tuple[Floats, Floats, Floats]:
    """Compute each loan's mean instalment, the instalments' shape by month, and each ending's lump sum.

    A fee on the balance makes net instalments rise slightly. Loans of a term share their mean shape.
    """
    rate = outcomes.annual_rate
    level, shape = np.empty(len(rate), np.float32), np.zeros(term)
    lumps = np.empty((len(rate), 2 * term), np.float32)
    for loan in range(len(rate)):
        regular, final, balance = schedule(rate[loan], term, outcomes.fee)
        level[loan] = amounts[loan] * regular.mean()
        for month in range(term):
            shape[month] += amounts[loan] * regular[month]
            lumps[loan, month] = amounts[loan] * outcomes.recovery_rate * balance[month]
            lumps[loan, term + month] = amounts[loan] * final[month]
    return level, shape / shape.mean(), lumps


@compiled
def _alias_tables(chances: Floats) -> Ints:
    """Build Walker's alias tables [loan, ending] for the month, given a default and given a payoff.

    An entry holds its chance of being kept in the upper 22 bits, and the ending that replaces it below.
    """
    loans, _, term = chances.shape
    tables = np.empty((loans, 2 * term), np.uint32)
    scaled, order = np.empty(term), np.empty(term, np.int64)
    for loan in range(loans):
        for kind in range(2):
            total = chances[loan, kind].sum()
            light, heavy = 0, term  # `order` holds the months under the mean, then the others
            for month in range(term):
                scaled[month] = chances[loan, kind, month] * term / total if total > 0 else 1.0
                tables[loan, kind * term + month] = kind * term + month
                if scaled[month] < 1:
                    order[light], light = month, light + 1
                else:
                    order[heavy - 1], heavy = month, heavy - 1
            for index in range(term):
                if index >= heavy or heavy == term:
                    break
                month, alias = order[index], order[heavy]
                tables[loan, kind * term + month] = (int(scaled[month] * 2**22) << 10) + kind * term + alias
                scaled[alias] -= 1 - scaled[month]
                heavy += scaled[alias] < 1
    return tables


@compiled
def random_bits(counter: np.uint64) -> np.uint64:
    """Draw from SplitMix64, which keeps no state, so the processor draws several numbers at once."""
    bits = counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def _add_cash(
    cash: Floats,
    keys: Ints,
    probability: Floats,
    residual: Floats,
    cluster: Ints,
    shocks: Floats,
    model_shocks: Floats,
    aliases: Ints,
    level: Floats,
    shape: Floats,
    lumps: Floats,
) -> None:
    """Add loans of one term. Endings are numbered from 0: a default in each month, then a payoff in each."""
    term = len(shape)
    sums = np.empty((BLOCK, 2 * term), np.complex64)  # instalments that stop + 1j × lump sums, side by side
    slots, coins = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32)
    for first in range(0, len(cash), BLOCK):
        sums[:] = 0
        model = model_shocks[first : first + BLOCK]
        for loan in range(len(keys)):
            p, local = probability[loan], shocks[cluster[loan], first : first + BLOCK]
            floor, slope = np.float32(p * p * 2**31), np.float32(p * (1 - p) * 2**31)
            exposure, key = np.float32(residual[loan]), keys[loan] + np.uint64(first)
            for path in range(len(local)):
                bits = random_bits(key + np.uint64(path))
                chance = floor + slope * (local[path] + exposure * model[path])
                repaid = np.float32(np.int32(bits >> np.uint64(33))) >= chance
                month = (bits & np.uint64(2**32 - 1)) * np.uint64(term)  # its fraction is a second uniform
                slots[path] = (month >> np.uint64(32)) + np.uint64(term * repaid)
                coins[path] = month | np.uint64(1023)
            alias, lump, instalment = aliases[loan], lumps[loan], level[loan]
            for path in range(len(local)):
                entry = alias[slots[path]]
                slots[path] = slots[path] if coins[path] < entry else entry & np.uint32(1023)
            for path in range(len(local)):
                sums[path, slots[path]] += np.complex64(complex(instalment, lump[slots[path]]))
        for path in range(len(model)):
            row, running = cash[first + path], 0.0
            for back in range(term - 1, -1, -1):
                default, payoff = sums[path, back], sums[path, term + back]
                row[back] += running * shape[back] + payoff.imag
                row[back + RECOVERY_DELAY] += default.imag
                running += default.real + payoff.real
