"""Walk forward through a history's cohorts: train on what was known, then choose and forecast."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from notepick.bundle import archive
from notepick.errors import InputError, Message
from notepick.loans.cashflows import Outcomes
from notepick.loans.columns import Loans
from notepick.loans.history import RUNNING, History
from notepick.loans.months import month_name, parse_month
from notepick.loans.returns import annual_irr
from notepick.numeric import Floats, Ints
from notepick.research.backtest.cache import Cache
from notepick.research.backtest.strategies import STRATEGIES, Market
from notepick.risk.factors import Pool
from notepick.risk.simulation import MAX_DRAWS, QUANTILES, simulate_paths
from notepick.schemas.portfolio import PathOptions
from notepick.schemas.research import BacktestOptions, LeftOut, Strategy
from notepick.scoring.scorer import Scorer

SIMULATED: tuple[Strategy, ...] = ("max_return", "max_sharpe")
PATHS = PathOptions().paths

MOST_TERMS = 5
"""A history with more terms than this has too few loans in each, so its cohorts are whole months."""

EVERY_TERM = 0
UNSEEN_TERM = Message("unseen_term", "The model had not yet seen this term.")

Scorers = Callable[[int], Scorer]
"""Gives the model that was trained when a month began."""


class Cohort(NamedTuple):
    """The loans of one issue month and term."""

    month: int
    term: int  # or EVERY_TERM
    rows: Ints  # in the history

    def trained_at(self, options: BacktestOptions) -> int:
        """Training follows the calendar, so that a month's result does not depend on the period tested."""
        return self.month - self.month % options.retrain_months

    def left_out(self, reason: Message) -> LeftOut:
        month, loans = month_name(self.month), len(self.rows)
        return LeftOut(month=month, term=self.term or None, loans=loans, reason=reason, code=reason.code)


class Decision(NamedTuple):
    """What each strategy bought in a cohort, and what was forecast, in the order of `cohort.rows`."""

    cohort: Cohort
    probability: Floats
    outcomes: Outcomes
    amounts: dict[Strategy, Floats]  # [run, loan]
    unfilled: set[Strategy]  # those that found too few loans for their budget
    quantiles: dict[Strategy, dict[str, float]]


def cohorts(history: History, options: BacktestOptions) -> tuple[list[Cohort], list[LeftOut]]:
    """Group the loans of the period by month and term. Returns the testable cohorts, and the rest."""
    first, last = int(history.issued.min()), int(history.issued.max())
    start = first if options.start is None else parse_month(options.start)
    end = last if options.end is None else parse_month(options.end)
    terms = history.loans.term_months
    loans = pd.DataFrame({"month": history.issued, "term": terms, "as_of": history.as_of})
    if loans.term.nunique() > MOST_TERMS:
        loans["term"] = EVERY_TERM
    loans["ended"] = loans.month + terms <= loans.groupby(["month", "term"]).as_of.transform("min")
    groups = loans[loans.month.between(start, end)].groupby(["month", "term", "ended"])
    if not groups.ngroups:
        raise InputError(
            f"No loan was issued from {month_name(start)} to {month_name(end)}. This history runs from "
            f"{month_name(first)} to {month_name(last)}.",
            code="empty_period",
        )
    testable, left_out = [], []
    for (month, term, ended), group in groups:
        cohort = Cohort(int(month), int(term), group.index.to_numpy())
        if reason := _exclusion(history, cohort.rows, ended, options):
            left_out.append(cohort.left_out(reason))
        else:
            testable.append(cohort)
    return testable, left_out


def _exclusion(history: History, rows: Ints, ended: bool, options: BacktestOptions) -> Message | None:
    """A cohort goes whole: the loans that finish first are no fair sample of the rest."""
    if not ended:
        return Message("term_not_ended", "The term had not ended when the statuses were recorded.")
    if (history.status[rows] == RUNNING).any():
        return Message("unfinished_loans", "Some loans are unfinished.")
    if round(options.share * len(rows)) == 0:
        return Message("too_few_loans", "There are too few loans for the share to come to one note.")
    return None


def scorer_at(history: History, month: int, options: BacktestOptions, cache: Cache) -> Scorer:
    """Train a model on the history as it stood when `month` began, or load the one trained before."""

    def trained() -> bytes:
        from notepick.training.pipeline import train  # whose imports a cached run need not wait for

        today = date(month // 12, month % 12 + 1, 1)
        return archive.dumps(train(history.known_at(month), today, options.seed, models=(options.model,)))

    scorer = Scorer(cache.fetch([month, options.model, options.seed], trained, archive.loads))
    scorer.reference(options.model)  # refuses a model that these loans could not teach
    return scorer


def shuffled(cohort: Cohort, options: BacktestOptions) -> tuple[Cohort, np.random.Generator]:
    """Put a cohort in random order, so that no tie is broken by a file that is sorted by outcome."""
    rng = np.random.default_rng([options.seed, cohort.month, cohort.term])
    return cohort._replace(rows=rng.permutation(cohort.rows)), rng


def as_listed(history: History, rows: Ints) -> Loans:
    """Take loans as an investor saw them. What an issued loan has left on offer was written after funding."""
    loans, available = history.loans.take(rows), history.loans.layout.roles.get("available")
    return loans.without([available]) if available else loans


def decide(
    history: History,
    cohort: Cohort,
    scorer: Scorer,
    options: BacktestOptions,
    names: Iterable[Strategy] = STRATEGIES,
    simulated: Sequence[Strategy] = SIMULATED,
) -> Decision | LeftOut:
    """Let the built-in strategies spend their budget on a cohort."""
    cohort, rng = shuffled(cohort, options)
    loans = as_listed(history, cohort.rows)
    assessment = scorer.assess(loans, options.model)
    if assessment.extrapolated.all():
        return cohort.left_out(UNSEEN_TERM)
    market = Market(loans, assessment, scorer, options, rng)
    amounts = {name: STRATEGIES[name](market) for name in names}
    pool = Pool.of(loans, assessment.outcomes, scorer.bundle.risk)
    return Decision(
        cohort,
        assessment.default_probability,
        assessment.outcomes,
        amounts,
        unfilled={name for name, runs in amounts.items() if not market.is_filled(runs[0])},
        quantiles={name: quantiles(pool, amounts[name][0]) for name in simulated if amounts[name].any()},
    )


def quantiles(pool: Pool, amounts: Floats, paths: int = PATHS) -> dict[str, float]:
    """Simulate the return of a purchase, as a portfolio's response does."""
    options = PathOptions(paths=min(paths, MAX_DRAWS // int(np.count_nonzero(amounts))))
    found = np.quantile(annual_irr(simulate_paths(pool, amounts, options).cash), QUANTILES)
    return dict(zip(map(str, QUANTILES), found.tolist(), strict=True))
