"""A history to a back-test."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from notepick.errors import BundleError, InputError, Message
from notepick.ingest import assume_payments
from notepick.loans.history import History
from notepick.loans.months import month_name
from notepick.progress import Progress
from notepick.research.backtest.cache import Cache
from notepick.research.backtest.results import accuracy, forecasts, settle, strategy_results
from notepick.research.backtest.strategies import STRATEGIES, oracle
from notepick.research.backtest.summary import findings, omissions
from notepick.research.backtest.walk_forward import Cohort, Scorers, cohorts, decide, scorer_at
from notepick.research.backtest.yours import with_yours
from notepick.schemas.research import Backtest, BacktestOptions, CohortResult, LeftOut, Strategy

BUILT_IN: list[Strategy] = [*STRATEGIES, "oracle"]
BY_YEAR = [name for name in BUILT_IN if name not in ("random", "mdp", "oracle")]

MOST_LOANS_IN_PARALLEL = 500_000
"""A longer history is trained on once at a time, so that the back-test needs no more memory than training."""


class _Tested(NamedTuple):
    result: CohortResult
    ledger: pd.DataFrame
    forecasts: pd.DataFrame


def backtest(
    history: History,
    options: BacktestOptions,
    progress: Progress = lambda *_: None,
    cache_folder: Path | None = None,
) -> Backtest:
    """Measure what each strategy would have earned, choosing with only what was known at the time.

    Models, the built-in strategies' results and the count of strategies tried are kept in `cache_folder`.
    """
    platform = history.loans.layout.platform
    if (named := (options.strategy or {}).get("platform", platform)) != platform:
        raise InputError(
            f"The strategy is for {named}, and these loans are {platform}'s.", code="wrong_platform"
        )
    cache = Cache(cache_folder, history)
    # Models learn from the history as it was read, since the payments assumed here draw on later loans.
    scorers = lru_cache(None)(partial(scorer_at, history, options=options, cache=cache))
    history, assumptions = assume_payments(history)
    # Threads of linear algebra add up in another order, which would tie the last digits to the core count.
    with threadpool_limits(1, user_api="blas"):
        tested = cache.fetch(
            options.model_dump(exclude={"strategy", "starting_sum", "deposit"}),
            lambda: _test_built_in(history, options, scorers, progress).model_dump_json().encode(),
            Backtest.model_validate_json,
        )
        tested.options, tested.sources = options, list(history.sources)
        tested.findings += assumptions
        return tested if options.strategy is None else with_yours(tested, history, scorers, cache, progress)


def _test_built_in(
    history: History, options: BacktestOptions, scorers: Scorers, progress: Progress
) -> Backtest:
    testable, left_out = cohorts(history, options)
    periods = [list(period) for _, period in groupby(testable, lambda cohort: cohort.trained_at(options))]
    jobs = -1 if len(history) <= MOST_LOANS_IN_PARALLEL else 1
    parallel = Parallel(jobs, prefer="threads", return_as="generator")
    tested: list[_Tested] = []
    progress("Walking forward", 0, len(periods))
    # The last period has the most to learn from, so it starts first.
    tasks = (delayed(_test_period)(history, period, options, scorers) for period in reversed(periods))
    for done, period in enumerate(parallel(tasks), 1):
        tested[:0] = [cohort for cohort in period if isinstance(cohort, _Tested)]
        left_out += [cohort for cohort in period if isinstance(cohort, LeftOut)]
        progress("Walking forward", done, len(periods))
    left_out.sort(key=lambda cohort: (cohort.month, cohort.term or 0))
    if not tested:
        raise InputError(
            f"No month can be back-tested. {' '.join(omissions(left_out))}", code="nothing_to_test"
        )

    ledger, loans = pd.concat(part.ledger for part in tested), pd.concat(part.forecasts for part in tested)
    results = strategy_results(ledger, BUILT_IN, options, ["term"])
    by_term = [row for row in accuracy(loans, ["term"]) if row.term]
    return Backtest(
        platform=history.loans.layout.platform,
        currency=history.loans.layout.currency,
        options=options,
        sources=[],
        findings=findings(results, left_out),
        results=results,
        overall=strategy_results(ledger, BUILT_IN, options),
        by_year=strategy_results(ledger, BY_YEAR, options, ["term", "year"]),
        accuracy=[*by_term, *accuracy(loans)],
        accuracy_by_year=list(accuracy(loans, ["term", "year"])),
        cohorts=[part.result for part in tested],
        left_out=left_out,
    )


def _test_period(
    history: History, period: Sequence[Cohort], options: BacktestOptions, scorers: Scorers
) -> list[_Tested | LeftOut]:
    """Test the cohorts that share a model."""
    month = period[0].trained_at(options)
    try:
        scorer = scorers(month)
    except BundleError:
        raise
    except InputError as error:
        reason = Message(
            error.code, f"No {options.model} model could be trained in {month_name(month)}. {error}"
        )
        return [cohort.left_out(reason) for cohort in period]
    tested: list[_Tested | LeftOut] = []
    for cohort in period:
        if isinstance(decision := decide(history, cohort, scorer, options), LeftOut):
            tested.append(decision)
            continue
        decision.amounts["oracle"] = oracle(history.take(decision.cohort.rows), options.share)
        ledger = settle(history, [decision])
        result = CohortResult(
            month=month_name(cohort.month),
            term=cohort.term or None,
            loans=len(cohort.rows),
            trained_at=month_name(month),
            returns=ledger.groupby("strategy", sort=False).annual_return.median().dropna().to_dict(),
            quantiles=decision.quantiles,
        )
        tested.append(_Tested(result, ledger, forecasts(history, decision)))
    return tested
