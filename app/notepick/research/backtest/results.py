"""Open the outcomes of decisions already made, and measure each strategy and the forecasts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import log_loss, roc_auc_score

from notepick.loans.cashflows import expected_flows
from notepick.loans.history import DEFAULTED, History
from notepick.loans.returns import annual_irr
from notepick.numeric import Floats
from notepick.platforms import PLATFORMS
from notepick.portfolio.constraints import NOTE
from notepick.research.backtest.strategies import buy_first
from notepick.research.backtest.walk_forward import Decision
from notepick.schemas.research import Accuracy, BacktestOptions, Interval, Result, Strategy

RESAMPLES = 2000

FEWEST_MONTHS = 6
"""With fewer, even the span from the worst month to the best is not a 95% interval."""


def settle(history: History, decision: Decision, options: BacktestOptions) -> pd.DataFrame:
    """Tabulate what each strategy's notes paid, with a row for each run. Cash is an array by month of age."""
    cohort, assessment, outcomes = decision.cohort, decision.assessment, history.take(decision.cohort.rows)
    cash = outcomes.realised_flows(PLATFORMS[outcomes.loans.layout.platform].fee)
    expected, budget = expected_flows(assessment.outcomes), round(options.share * len(outcomes))
    oracle = buy_first(np.argsort(-cash.sum(axis=1), kind="stable"), budget, outcomes.loans)
    frames, bought = [], decision.amounts.copy()
    bought["oracle"] = oracle
    for name, amounts in bought.items():
        if amounts.any():
            invested, quantiles = amounts.sum(axis=1), decision.quantiles.get(name)
            returns = annual_irr(amounts @ cash / invested[:, None])
            columns = {
                "strategy": name,
                "run": range(len(amounts)),
                "invested": invested,
                "filled": invested >= NOTE * budget,
                "cash": list(amounts @ cash),
                "expected_cash": list(amounts @ expected),
                "defaults": amounts @ (outcomes.status == DEFAULTED),
                "expected_defaults": amounts @ assessment.default_probability,
                "annual_return": returns,
                "inside_90": quantiles["0.05"] <= returns[0] <= quantiles["0.95"] if quantiles else np.nan,
                "inside_50": quantiles["0.25"] <= returns[0] <= quantiles["0.75"] if quantiles else np.nan,
            }
            frames.append(pd.DataFrame(columns))
    return pd.concat(frames).assign(month=cohort.month, term=cohort.term)


def strategy_result(
    ledger: pd.DataFrame, name: Strategy, term: int | None, options: BacktestOptions
) -> Result:
    """Pool one strategy's rows of `settle`. For one with many runs, each figure is the median."""
    own = ledger[ledger.strategy == name].sort_values(["run", "month", "term"])
    market, first = ledger[ledger.strategy == "equal_weight"], own[own.run == 0]
    unfilled = len(market) - first.filled.sum()
    if own.empty:
        return Result(term=term, strategy=name, cohorts_unfilled=unfilled)
    market = first[["month", "term"]].merge(market)
    months = first.month.nunique()
    weights = month_weights(months, options.seed)[:, first.month.factorize()[0]]
    pooled = pooled_returns(own, "cash", weights)
    gains = pooled - pooled_returns(market, "cash", weights)

    returns = own.annual_return.to_numpy().reshape(-1, len(first))
    spread = returns.std(axis=1, ddof=1) if len(first) > 1 else None
    excess = returns.mean(axis=1) - options.risk_free_rate
    totals = own.assign(paid=own.cash.map(np.sum)).groupby("run")[["paid", "defaults", "expected_defaults"]]
    shares = totals.sum().median() / first.invested.sum()
    simulated = first.inside_90.notna().all()
    return Result(
        term=term,
        strategy=name,
        annual_return=float(np.median(pooled[:, 0])),
        interval=interval(pooled[:, 1:], months),
        advantage=np.median(gains[:, 0]),
        advantage_interval=interval(gains[:, 1:], months),
        expected_return=float(np.median(pooled_returns(own, "expected_cash", weights[:1]))),
        dollars_per_dollar=shares.paid,
        spread=None if spread is None else np.median(spread),
        sharpe=None if spread is None or not spread.all() else np.median(excess / spread),
        notes=round(first.invested.sum() / NOTE),
        cohorts=len(first),
        cohorts_won=int(np.median((returns > market.annual_return.to_numpy() + 1e-9).sum(axis=1))),
        cohorts_unfilled=unfilled,
        predicted_default_rate=shares.expected_defaults,
        default_rate=shares.defaults,
        inside_90=first.inside_90.sum() if simulated else None,
        inside_50=first.inside_50.sum() if simulated else None,
    )


def month_weights(months: int, seed: int) -> Floats:
    """Draw bootstrap counts [resample, month], under a first row that takes each month once.

    Whole months are drawn, since a month's loans share a model and an economy.
    """
    drawn = np.random.default_rng(seed).multinomial(months, np.full(months, 1 / months), RESAMPLES)
    return np.vstack([np.ones(months), drawn])


def pooled_returns(ledger: pd.DataFrame, column: str, weights: Floats) -> Floats:
    """Compute the IRR [run, resample] of cohorts' cash lined up by age, for weights [resample, cohort]."""
    cash = np.zeros((len(ledger), max(map(len, ledger[column]))))
    for row, own in zip(cash, ledger[column], strict=True):
        row[: len(own)] = own
    cohorts = weights.shape[1]
    weights = weights / (weights @ ledger.invested.to_numpy()[:cohorts])[:, None]
    return np.array([annual_irr(weights @ run) for run in cash.reshape(-1, cohorts, cash.shape[1])])


def interval(resampled: Floats, months: int) -> Interval | None:
    """Take percentiles of [run, resample], widened to Student's t: on few months they are too narrow."""
    if months < FEWEST_MONTHS:
        return None
    tail = stats.norm.sf(np.sqrt(months / (months - 1)) * stats.t.isf(0.025, months - 1))
    low, high = np.median(np.quantile(resampled, [tail, 1 - tail], axis=1), axis=1)
    return float(low), float(high)


def accuracy(history: History, decisions: Sequence[Decision], term: int | None) -> Accuracy:
    """Measure the forecasts of every loan in these cohorts, bought or not."""
    rows = np.concatenate([decision.cohort.rows for decision in decisions])
    probability = np.concatenate([decision.assessment.default_probability for decision in decisions])
    defaulted, grade = history.status[rows] == DEFAULTED, history.loans.role("sub_grade")[rows]
    ranked = 0 < defaulted.mean() < 1
    return Accuracy(
        term=term,
        loans=len(rows),
        auc=roc_auc_score(defaulted, probability) if ranked else None,
        # Only if every loan has a grade, so that the two AUCs are of the same loans.
        grade_auc=roc_auc_score(defaulted, grade) if ranked and not np.isnan(grade).any() else None,
        log_loss=log_loss(defaulted, probability, labels=[False, True]),
        predicted_default_rate=probability.mean(),
        default_rate=defaulted.mean(),
    )
