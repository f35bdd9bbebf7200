"""Walk forward through a history's cohorts: train on what was known, then choose and forecast."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from notepick.errors import BundleError, InputError
from notepick.loans.history import RUNNING, History
from notepick.loans.months import month_name, parse_month
from notepick.numeric import Floats, Ints
from notepick.research.backtest.strategies import STRATEGIES, Market
from notepick.risk.factors import Pool
from notepick.risk.simulation import MAX_DRAWS, simulate
from notepick.schemas.portfolio import PathOptions
from notepick.schemas.research import BacktestOptions, LeftOut, Strategy
from notepick.scoring.scorer import Assessment, Scorer
from notepick.training.pipeline import train

SIMULATED: tuple[Strategy, ...] = ("max_return", "max_sharpe")


class Cohort(NamedTuple):
    """The loans of one issue month and term."""

    month: int
    term: int
    rows: Ints  # in the history

    def left_out(self, reason: str) -> LeftOut:
        return LeftOut(month=month_name(self.month), term=self.term, loans=len(self.rows), reason=reason)


class Decision(NamedTuple):
    """What each strategy bought in a cohort, and what was forecast, in the order of `cohort.rows`."""

    cohort: Cohort
    trained_at: int
    assessment: Assessment
    amounts: dict[Strategy, Floats]  # [run, loan]
    quantiles: dict[Strategy, dict[str, float]]


def cohorts(history: History, options: BacktestOptions) -> list[Cohort]:
    """Group the loans of the period, in order of month."""
    first, last = int(history.issued.min()), int(history.issued.max())
    start = first if options.start is None else parse_month(options.start)
    end = last if options.end is None else parse_month(options.end)
    loans = pd.DataFrame({"month": history.issued, "term": history.loans.term_months})
    groups = loans[loans.month.between(start, end)].groupby(["month", "term"])
    if not groups.ngroups:
        raise InputError(
            f"No loan was issued from {month_name(start)} to {month_name(end)}. This history runs from "
            f"{month_name(first)} to {month_name(last)}."
        )
    return [Cohort(int(month), int(term), group.index.to_numpy()) for (month, term), group in groups]


def exclusion(history: History, cohort: Cohort, options: BacktestOptions) -> str | None:
    """Say why a cohort cannot be tested.

    It goes whole: the loans that finish first, or whose payments are on record, are no fair sample.
    """
    rows = cohort.rows
    if (history.as_of[rows] < cohort.month + cohort.term).any():
        return "The term had not ended when the statuses were recorded."
    if (history.status[rows] == RUNNING).any():
        return "Some loans are unfinished."
    if np.isnan(history.received[rows] + history.recovered[rows]).any():
        return "Some loans' payments or recoveries are missing."
    if round(options.share * len(rows)) == 0:
        return "There are too few loans for the share to come to one note."
    return None


def decisions(
    history: History, cohorts: Sequence[Cohort], options: BacktestOptions
) -> Iterator[Decision | LeftOut]:
    """Decide each cohort. Training months and seeds follow the calendar, not the period asked for."""
    for month, period in groupby(
        cohorts, lambda cohort: cohort.month - cohort.month % options.retrain_months
    ):
        today = date(month // 12, month % 12 + 1, 1)
        try:
            scorer = Scorer(train(history.known_at(month), today, options.seed, models=(options.model,)))
            scorer.reference(options.model)
        except BundleError:
            raise
        except InputError as error:
            reason = f"No {options.model} model could be trained in {month_name(month)}. {error}"
            yield from (cohort.left_out(reason) for cohort in period)
            continue
        for cohort in period:
            if cohort.term in scorer.bundle.evidence.terms:
                yield _decide(history, cohort, month, scorer, options)
            else:
                yield cohort.left_out("The model had not yet seen this term.")


def _decide(
    history: History, cohort: Cohort, trained_at: int, scorer: Scorer, options: BacktestOptions
) -> Decision:
    rng = np.random.default_rng([options.seed, cohort.month, cohort.term])
    cohort = cohort._replace(rows=rng.permutation(cohort.rows))
    # What is left on offer in an issued loan's row was written after its funding.
    loans = history.loans.take(cohort.rows).without([history.loans.layout.roles["available"]])
    market = Market(loans, scorer.assess(loans, options.model), scorer, options, rng)
    amounts = {name: strategy(market) for name, strategy in STRATEGIES.items()}
    quantiles = {name: _simulate(market, amounts[name][0]) for name in SIMULATED if amounts[name].any()}
    return Decision(cohort, trained_at, market.assessment, amounts, quantiles)


def _simulate(market: Market, amounts: Floats) -> dict[str, float]:
    options = PathOptions(paths=min(PathOptions().paths, MAX_DRAWS // int(np.count_nonzero(amounts))))
    pool = Pool.of(market.loans, market.assessment.outcomes, market.scorer.bundle.risk)
    return simulate(pool, amounts, options).quantiles
