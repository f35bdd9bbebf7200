"""Draw a portfolio's cash by month on many paths, with one random number for each loan and path.

A loan's life is settled by its ending: a default or a payoff, and the month. So a path needs only the
instalments that stop, and the lump sums that come, in each month.
"""

import numpy as np
from scipy.special import ndtri

from notepick.bundle.risk import Risk
from notepick.loans.cashflows import RECOVERY_DELAY, Outcomes, schedule
from notepick.loans.columns import Loans
from notepick.numeric import Floats, Ints, compiled
from notepick.portfolio.exposures import clusters_of, surprises

BLOCK = 128  # paths drawn together, few enough that their sums stay in the processor's cache


def draw_cash(loans: Loans, outcomes: Outcomes, amounts: Floats, risk: Risk, paths: int, seed: int) -> Floats:
    """Cash received [path, month]. Paths run from the kindest market to the worst, one in each of
    `paths` equally likely slices of it, which takes the market's share out of the sampling error."""
    random = np.random.default_rng(seed)
    spread = np.sqrt(np.log1p(risk.market_volatility**2))
    market = np.exp(spread * ndtri((np.arange(paths) + random.random(paths)) / paths) - spread**2 / 2)
    root = np.linalg.cholesky(risk.cluster_covariance)
    shocks = (market * (1 + root @ random.standard_normal((len(root), paths)))).astype(np.float32)
    edge = (market * risk.edge_volatility * random.standard_normal(paths)).astype(np.float32)

    probability = outcomes.default.sum(axis=1)
    cluster, surprise = clusters_of(risk, loans), surprises(risk.price_weights, loans, probability)
    keys = random.integers(2**64, size=len(loans), dtype=np.uint64)
    cash = np.zeros((paths, outcomes.term_months.max() + RECOVERY_DELAY), np.float32)
    for term in np.unique(outcomes.term_months).tolist():
        rows = np.flatnonzero(outcomes.term_months == term)
        chances = np.stack([outcomes.default[rows, :term], outcomes.payoff[rows, :term]], axis=1)
        payments = _payments(outcomes.take(rows), term, amounts[rows])
        odds = (probability[rows], surprise[rows], cluster[rows], shocks, edge)
        _add_cash(cash, keys[rows], *odds, _alias_tables(chances), *payments)
    return cash


@compiled
def _payments(outcomes: Outcomes, term: int, amounts: Floats) -> tuple[Floats, Floats, Floats]:
    """Each loan's mean instalment, the instalments' shape over the months, and the lump sum of each ending.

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
    """Walker's alias method for the month, given a default and given a payoff: [loan, ending].

    An entry holds its chance of being kept in the upper 22 bits, and the ending that replaces it below.
    """
    loans, _, term = chances.shape
    tables = np.empty((loans, 2 * term), np.uint32)
    scaled, order = np.empty(term), np.empty(term, np.int64)
    for loan in range(loans):
        for way in range(2):
            total = chances[loan, way].sum()
            light, heavy = 0, term  # `order` holds the months under the mean, then the others
            for month in range(term):
                scaled[month] = chances[loan, way, month] * term / total if total > 0 else 1.0
                tables[loan, way * term + month] = way * term + month
                if scaled[month] < 1:
                    order[light], light = month, light + 1
                else:
                    order[heavy - 1], heavy = month, heavy - 1
            for place in range(term):
                if place >= heavy or heavy == term:
                    break
                month, donor = order[place], order[heavy]
                tables[loan, way * term + month] = (int(scaled[month] * 2**22) << 10) + way * term + donor
                scaled[donor] -= 1 - scaled[month]
                heavy += scaled[donor] < 1
    return tables


@compiled
def random_bits(counter: np.uint64) -> np.uint64:
    """The SplitMix64 generator. It keeps no state, so the processor draws several numbers at once."""
    bits = counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def _add_cash(
    cash: Floats,
    keys: Ints,
    probability: Floats,
    surprise: Floats,
    cluster: Ints,
    shocks: Floats,
    edge: Floats,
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
        edges = edge[first : first + BLOCK]
        for loan in range(len(keys)):
            p, local = probability[loan], shocks[cluster[loan], first : first + BLOCK]
            floor, slope = np.float32(p * p * 2**31), np.float32(p * (1 - p) * 2**31)
            tilt, key = np.float32(surprise[loan]), keys[loan] + np.uint64(first)
            for path in range(len(local)):
                bits = random_bits(key + np.uint64(path))
                chance = floor + slope * (local[path] + tilt * edges[path])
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
        for path in range(len(edges)):
            row, running = cash[first + path], 0.0
            for back in range(term - 1, -1, -1):
                default, payoff = sums[path, back], sums[path, term + back]
                row[back] += running * shape[back] + payoff.imag
                row[back + RECOVERY_DELAY] += default.imag
                running += default.real + payoff.real
