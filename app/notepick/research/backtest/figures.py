"""Ledgers to each strategy's figures."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from notepick.loans.returns import annual_irr
from notepick.numeric import Floats, Ints
from notepick.research.backtest.ledger import Account, Ledger
from notepick.schemas.research import BacktestOptions, Interval, Result, Strategy

RESAMPLES = 2000

FEWEST_MONTHS = 6
"""With fewer, even the span from the worst month to the best is not a 95% interval."""


def result(ledgers: Sequence[Ledger], term: int | None, name: Strategy, options: BacktestOptions) -> Result:
    bought = [ledger for ledger in ledgers if name in ledger.accounts]
    filled = sum(ledger.accounts[name].notes >= ledger.cohort.notes for ledger in bought)
    if not bought:
        return Result(term=term, strategy=name, cohorts_unfilled=len(ledgers))
    own = [ledger.accounts[name] for ledger in bought]
    base = [ledger.accounts["equal_weight"] for ledger in bought]
    notes = sum(account.notes for account in own)

    month = np.unique([ledger.cohort.month for ledger in bought], return_inverse=True)[1]
    months = int(month.max()) + 1
    weights = month_weights(months, options.seed)[:, month]
    pooled = pooled_returns(own, weights)
    gains = pooled - pooled_returns(base, weights)

    returns, base_returns = (np.array([one.returns() for one in accounts]) for accounts in (own, base))
    spread = returns.std(axis=0, ddof=1) if len(own) > 1 else None
    excess = returns.mean(axis=0) - options.risk_free_rate
    expected = _stacked([account.expected_cash for account in own]).sum(axis=1) / notes
    return Result(
        term=term,
        strategy=name,
        annual_return=_median(pooled[:, 0]),
        interval=interval(pooled[:, 1:], months),
        advantage=_median(gains[:, 0]),
        advantage_interval=interval(gains[:, 1:], months),
        expected_return=_median(annual_irr(expected)),
        dollars_per_dollar=_median(np.sum([account.cash.sum(axis=1) for account in own], axis=0)) / notes,
        spread=None if spread is None else _median(spread),
        sharpe=None if spread is None or not spread.all() else _median(excess / spread),
        notes=notes,
        cohorts=len(bought),
        cohorts_won=int(_median((returns > base_returns + 1e-9).sum(axis=0))),
        cohorts_unfilled=len(ledgers) - filled,
        predicted_default_rate=_median(np.sum([one.expected_defaults for one in own], axis=0)) / notes,
        default_rate=_median(np.sum([one.defaults for one in own], axis=0)) / notes,
        inside_90=_inside(bought, name, "0.05", "0.95"),
        inside_50=_inside(bought, name, "0.25", "0.75"),
    )


def month_weights(months: int, seed: int) -> Floats:
    """How often each month is drawn [resample, month], under a first row that takes each once.

    Whole months are drawn, since a month's loans share a model and an economy.
    """
    drawn = np.random.default_rng(seed).multinomial(months, np.full(months, 1 / months), RESAMPLES)
    return np.vstack([np.ones(months), drawn])


def pooled_returns(accounts: Sequence[Account], weights: Floats) -> Floats:
    """[run, row of weights]: the IRR of the accounts' cash, lined up by age."""
    notes = weights @ [account.notes for account in accounts]
    runs = _stacked([account.cash for account in accounts])
    return np.array([annual_irr(weights @ cash / notes[:, None]) for cash in runs])


def interval(resampled: Floats, months: int) -> Interval | None:
    """Percentiles of [run, resample], widened to Student's t: plain ones are too narrow on a dozen months."""
    if months < FEWEST_MONTHS:
        return None
    tail = stats.norm.sf(np.sqrt(months / (months - 1)) * stats.t.isf(0.025, months - 1))
    low, high = np.quantile(resampled, [tail, 1 - tail], axis=1)
    return _median(low), _median(high)


def _stacked(cash: Sequence[Floats]) -> Floats:
    """[run, cohort, month of age]."""
    width = max(part.shape[1] for part in cash)
    return np.stack([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in cash], axis=1)


def _inside(ledgers: Sequence[Ledger], name: Strategy, low: str, high: str) -> int | None:
    if name not in ledgers[0].quantiles:
        return None
    return sum(
        bool(one.quantiles[name][low] <= one.accounts[name].returns()[0] <= one.quantiles[name][high])
        for one in ledgers
    )


def _median(runs: Floats | Ints) -> float:
    return float(np.median(runs))
