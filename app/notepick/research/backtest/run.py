"""A history to a back-test."""

from typing import get_args

import pandas as pd

from notepick.errors import InputError
from notepick.loans.history import History
from notepick.loans.months import month_name
from notepick.progress import Progress
from notepick.research.backtest.results import accuracy, settle, strategy_result
from notepick.research.backtest.summary import findings, omissions
from notepick.research.backtest.walk_forward import cohorts, decisions, exclusion
from notepick.schemas.research import Backtest, BacktestOptions, CohortResult, LeftOut, Strategy


def backtest(history: History, options: BacktestOptions, progress: Progress = lambda *_: None) -> Backtest:
    """Measure what each strategy would have earned, choosing with only what was known at the time."""
    testable, left_out, decided = [], [], []
    for cohort in cohorts(history, options):
        if reason := exclusion(history, cohort, options):
            left_out.append(cohort.left_out(reason))
        else:
            testable.append(cohort)
    progress("Walking forward", 0, len(testable))
    for done, decision in enumerate(decisions(history, testable, options), 1):
        if isinstance(decision, LeftOut):
            left_out.append(decision)
        else:
            decided.append(decision)
        progress("Walking forward", done, len(testable))
    left_out.sort(key=lambda cohort: (cohort.month, cohort.term))
    if not decided:
        raise InputError(f"No month can be back-tested. {' '.join(omissions(left_out))}")

    ledger, names = pd.concat(settle(history, decision, options) for decision in decided), get_args(Strategy)
    by_term = dict(list(ledger.groupby("term")))
    results = [strategy_result(rows, name, term, options) for term, rows in by_term.items() for name in names]
    by_year = ledger.assign(year=ledger.month // 12).groupby(["term", "year"])
    returns = ledger.groupby(["month", "term", "strategy"]).annual_return.median()
    return Backtest(
        platform=history.loans.layout.platform,
        options=options,
        sources=list(history.sources),
        findings=findings(results, left_out),
        results=results,
        overall=[strategy_result(ledger, name, None, options) for name in names],
        by_year=[
            strategy_result(rows, name, term, options).model_copy(update={"year": int(year)})
            for (term, year), rows in by_year
            for name in names
            if name not in ("random", "mdp", "oracle")
        ],
        accuracy_by_year=[
            accuracy(
                history, [d for d in decided if (d.cohort.term, d.cohort.month // 12) == (term, year)], term
            ).model_copy(update={"year": int(year)})
            for (term, year), _ in by_year
        ],
        accuracy=[
            accuracy(
                history, [decision for decision in decided if term in (decision.cohort.term, None)], term
            )
            for term in [*by_term, None]
        ],
        cohorts=[
            CohortResult(
                month=month_name(cohort.month),
                term=cohort.term,
                loans=len(cohort.rows),
                trained_at=month_name(trained_at),
                returns=returns[cohort.month, cohort.term].to_dict(),
                quantiles=quantiles,
            )
            for cohort, trained_at, _, _, quantiles in decided
        ],
        left_out=left_out,
    )
