"""Open the outcomes of decisions already made, and measure each strategy and the forecasts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from notepick.loans.cashflows import expected_flows
from notepick.loans.history import DEFAULTED, History
from notepick.loans.returns import annual_irr
from notepick.numeric import Floats
from notepick.research.backtest.walk_forward import Decision
from notepick.schemas.research import Accuracy, BacktestOptions, Interval, Result, Strategy

RESAMPLES = 2000
MOST_UNGRADED = 0.02

FEWEST_MONTHS = 6
"""With fewer, even the span from the worst month to the best is not a 95% interval."""


def settle(history: History, decisions: Iterable[Decision]) -> pd.DataFrame:
    """Make the ledger: what each strategy's notes paid, with a row for each cohort and run.

    `cash` and `expected_cash` hold arrays by month of age.
    """
    return pd.DataFrame(row for decision in decisions for row in _ledger_rows(history, decision))


def _ledger_rows(history: History, decision: Decision) -> Iterator[dict[str, Any]]:
    (month, term, rows), layout = decision.cohort, history.loans.layout
    issued = history.take(rows)
    flows, expected = issued.realised_flows(layout.fee), expected_flows(decision.outcomes)
    for name, amounts in decision.amounts.items():
        invested, cash, quantiles = amounts.sum(axis=1), amounts @ flows, decision.quantiles.get(name)
        returns = annual_irr(cash / invested[:, None]) if amounts.any() else [np.nan]
        for run, bought in enumerate(amounts):
            yield {
                "month": month,
                "year": month // 12,
                "term": term,
                "strategy": name,
                "run": run,
                "invested": invested[run],
                "notes": np.count_nonzero(bought) if layout.whole_loans else invested[run] / layout.note,
                "unfilled": name in decision.unfilled,
                "cash": cash[run],
                "paid": cash[run].sum(),
                "expected_cash": bought @ expected,
                "defaults": bought @ (issued.status == DEFAULTED),
                "expected_defaults": bought @ decision.probability,
                "annual_return": returns[run],
                "inside_90": quantiles["0.05"] <= returns[run] <= quantiles["0.95"] if quantiles else None,
                "inside_50": quantiles["0.25"] <= returns[run] <= quantiles["0.75"] if quantiles else None,
            }


def strategy_results(
    ledger: pd.DataFrame, names: Sequence[Strategy], options: BacktestOptions, by: Sequence[str] = ()
) -> list[Result]:
    """Pool each strategy's rows of the ledger: all together, or `by` term and year."""
    return [_result(rows, name, keys, options) for keys, rows in _groups(ledger, by) for name in names]


def _groups(frame: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    for values, rows in frame.groupby(list(by)) if by else [((), frame)]:
        yield {"term": None} | {key: int(value) or None for key, value in zip(by, values, strict=True)}, rows


def _result(ledger: pd.DataFrame, name: Strategy, keys: dict[str, Any], options: BacktestOptions) -> Result:
    own = ledger[ledger.strategy == name].sort_values(["run", "month", "term"])
    unfilled, own = own.unfilled[own.run == 0].sum(), own[own.invested > 0]
    if own.empty:
        return Result(**keys, strategy=name, cohorts_unfilled=unfilled)
    first = own[own.run == 0]
    market = first[["month", "term"]].merge(ledger[ledger.strategy == "equal_weight"])
    months = first.month.nunique()
    weights = month_weights(months, options.seed)[:, first.month.factorize()[0]]
    pooled = _pooled_returns(own, "cash", weights)
    gains = pooled - _pooled_returns(market, "cash", weights)

    returns = own.annual_return.to_numpy().reshape(-1, len(first))
    spread = returns.std(axis=1, ddof=1) if len(first) > 1 else None
    excess = returns.mean(axis=1) - options.risk_free_rate
    totals = own.groupby("run")[["invested", "notes", "paid", "defaults", "expected_defaults"]].sum()
    shares, simulated = totals.div(totals.invested, axis=0).median(), first.inside_90.notna().all()
    return Result(
        **keys,
        strategy=name,
        annual_return=float(np.median(pooled[:, 0])),
        interval=interval(pooled[:, 1:], months),
        advantage=float(np.median(gains[:, 0])),
        advantage_interval=interval(gains[:, 1:], months),
        expected_return=float(np.median(_pooled_returns(own, "expected_cash", weights[:1]))),
        dollars_per_dollar=shares.paid,
        spread=None if spread is None else np.median(spread),
        sharpe=None if spread is None or not spread.all() else np.median(excess / spread),
        notes=round(totals.notes.median()),
        cohorts=len(first),
        cohorts_won=int(np.median((returns > market.annual_return.to_numpy() + 1e-9).sum(axis=1))),
        cohorts_unfilled=unfilled,
        predicted_default_rate=shares.expected_defaults,
        default_rate=shares.defaults,
        inside_90=first.inside_90.astype(int).sum() if simulated else None,
        inside_50=first.inside_50.astype(int).sum() if simulated else None,
    )


def month_weights(months: int, seed: int) -> Floats:
    """Draw bootstrap counts [resample, month], under a first row that takes each month once.

    Whole months are drawn, since a month's loans share a model and an economy.
    """
    drawn = np.random.default_rng(seed).multinomial(months, np.full(months, 1 / months), RESAMPLES)
    return np.vstack([np.ones(months), drawn])


def _pooled_returns(ledger: pd.DataFrame, column: str, weights: Floats) -> Floats:
    """The IRR [run, resample] of the cohorts' cash lined up by age, for weights [resample, cohort]."""
    cash, cohorts = np.zeros((len(ledger), max(map(len, ledger[column])))), weights.shape[1]
    for row, own in zip(cash, ledger[column], strict=True):
        row[: len(own)] = own
    invested = ledger.invested.to_numpy().reshape(-1, cohorts)
    runs = zip(cash.reshape(len(invested), cohorts, -1), invested, strict=True)
    return np.array([annual_irr(weights @ cash / (weights @ outlay)[:, None]) for cash, outlay in runs])


def interval(resampled: Floats, months: int) -> Interval | None:
    """Take percentiles of [run, resample], widened to Student's t: on few months they are too narrow."""
    if months < FEWEST_MONTHS:
        return None
    tail = ndtr(np.sqrt(months / (months - 1)) * stdtrit(months - 1, 0.025))
    low, high = np.median(np.quantile(resampled, [tail, 1 - tail], axis=1), axis=1)
    return float(low), float(high)


def luck_margin(error: float, months: int, tries: int) -> float:
    """Widen the margin of a 95% interval so that it holds for the best of many tries (Šidák's correction)."""
    return float(error * stdtrit(months - 1, 0.975 ** (1 / tries)) / stdtrit(months - 1, 0.975))


def forecasts(history: History, decision: Decision) -> pd.DataFrame:
    """Set each loan's forecast beside its grade and outcome."""
    month, term, rows = decision.cohort
    grade, defaulted = history.loans.role("sub_grade")[rows], history.status[rows] == DEFAULTED
    columns = {"probability": decision.probability, "grade": grade, "defaulted": defaulted}
    return pd.DataFrame({"term": term, "year": month // 12, **columns})


def grade_ranks(grades: Floats) -> Floats | None:
    """Rank the odd loan without a grade in the middle, so that the grade's AUC is of the model's loans."""
    missing = np.isnan(grades)
    return np.where(missing, np.nanmedian(grades), grades) if missing.mean() <= MOST_UNGRADED else None


def accuracy(loans: pd.DataFrame, by: Sequence[str] = ()) -> Iterator[Accuracy]:
    """Measure `forecasts`: all together, or `by` term and year."""
    from sklearn.metrics import log_loss, roc_auc_score  # which a cached run need not wait for

    for keys, rows in _groups(loans, by):
        ranked = rows.defaulted.nunique() == 2
        grades = grade_ranks(rows.grade.to_numpy())
        yield Accuracy(
            **keys,
            loans=len(rows),
            auc=roc_auc_score(rows.defaulted, rows.probability) if ranked else None,
            grade_auc=roc_auc_score(rows.defaulted, grades) if ranked and grades is not None else None,
            log_loss=log_loss(rows.defaulted, rows.probability, labels=[False, True]),
            predicted_default_rate=rows.probability.mean(),
            default_rate=rows.defaulted.mean(),
        )
