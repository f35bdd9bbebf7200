"""Walk forward through the months: train on what was known, then choose and forecast."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from notepick.errors import BundleError, InputError
from notepick.loans.columns import Loans
from notepick.loans.history import History
from notepick.portfolio.constraints import NOTE
from notepick.research.backtest.cohorts import Cohort
from notepick.research.backtest.strategies import BLIND, Market, Picks
from notepick.risk.factors import Pool
from notepick.risk.simulation import MAX_DRAWS, simulate
from notepick.schemas.portfolio import PathOptions
from notepick.schemas.research import BacktestOptions, LeftOut, Strategy
from notepick.scoring.scorer import Assessment, Scorer
from notepick.training.pipeline import train

SIMULATED: tuple[Strategy, ...] = ("max_return", "max_sharpe")


class Decision(NamedTuple):
    """Everything is in the order of `cohort.rows`."""

    cohort: Cohort
    trained_at: int
    assessment: Assessment
    picks: dict[Strategy, Picks]
    quantiles: dict[Strategy, dict[str, float]]


def decisions(
    history: History, cohorts: Sequence[Cohort], options: BacktestOptions
) -> Iterator[Decision | LeftOut]:
    """One for each cohort. Training months and seeds follow the calendar, so no cohort's decision depends
    on which others are tested."""

    @lru_cache(1)
    def scorer_at(month: int) -> Scorer | None:
        today = date(month // 12, month % 12 + 1, 1)
        try:
            scorer = Scorer(train(history.known_at(month), today, options.seed, models=(options.model,)))
        except BundleError:
            raise
        except InputError:
            return None
        return scorer if options.model in scorer.bundle.models else None

    for cohort in cohorts:
        trained_at = cohort.month - cohort.month % options.retrain_months
        scorer = scorer_at(trained_at)
        if scorer is None:
            yield cohort.left_out(f"Too few outcomes were known by then to train {options.model}.")
        elif cohort.term not in scorer.bundle.evidence.terms:
            yield cohort.left_out("The model had not yet seen this term.")
        else:
            yield _decide(history.loans, cohort, trained_at, scorer, options)


def _decide(
    every: Loans, cohort: Cohort, trained_at: int, scorer: Scorer, options: BacktestOptions
) -> Decision:
    rng = np.random.default_rng([options.seed, cohort.month, cohort.term])
    cohort = cohort._replace(rows=rng.permutation(cohort.rows))
    # What is left on offer in an issued loan's row was written after its funding.
    loans = every.take(cohort.rows).without([every.layout.roles["available"]])
    market = Market(loans, scorer.assess(loans, options.model), scorer, cohort.notes, options, rng)
    picks = {name: strategy(market) for name, strategy in BLIND.items()}
    quantiles = {name: _simulated(market, picks[name]) for name in SIMULATED if picks[name].size}
    return Decision(cohort, trained_at, market.assessment, picks, quantiles)


def _simulated(market: Market, picks: Picks) -> dict[str, float]:
    amounts = float(NOTE) * np.bincount(picks[0], minlength=len(market.loans))
    options = PathOptions(paths=min(PathOptions().paths, MAX_DRAWS // picks.size))
    pool = Pool.of(market.loans, market.assessment.outcomes, market.scorer.bundle.risk)
    return simulate(pool, amounts, options).quantiles
