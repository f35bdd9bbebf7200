"""A history to a back-test."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from sklearn.metrics import roc_auc_score

from notepick.errors import InputError
from notepick.loans.history import History
from notepick.loans.months import month_name
from notepick.numeric import Bools, Floats
from notepick.progress import Progress
from notepick.research.backtest.cohorts import cohorts, flaw
from notepick.research.backtest.decisions import decisions
from notepick.research.backtest.figures import result
from notepick.research.backtest.findings import findings, omissions
from notepick.research.backtest.ledger import Ledger, settle
from notepick.schemas.research import Accuracy, Backtest, BacktestOptions, CohortResult, LeftOut, Strategy


def backtest(history: History, options: BacktestOptions, progress: Progress = lambda *_: None) -> Backtest:
    sound, left_out, ledgers = [], [], []
    for cohort in cohorts(history, options):
        if reason := flaw(history, cohort):
            left_out.append(cohort.left_out(reason))
        else:
            sound.append(cohort)
    progress("Walking forward", 0, len(sound))
    for done, decision in enumerate(decisions(history, sound, options), 1):
        if isinstance(decision, LeftOut):
            left_out.append(decision)
        else:
            ledgers.append(settle(history, decision))
        progress("Walking forward", done, len(sound))
    left_out.sort(key=lambda one: (one.month, one.term))
    if not ledgers:
        raise InputError(f"No month can be back-tested. {' '.join(omissions(left_out))}")

    terms = sorted({ledger.cohort.term for ledger in ledgers})
    groups = {term: [ledger for ledger in ledgers if ledger.cohort.term == term] for term in terms}
    names = get_args(Strategy)
    results = [result(group, term, name, options) for term, group in groups.items() for name in names]
    return Backtest(
        platform=history.loans.layout.platform,
        options=options,
        sources=list(history.sources),
        findings=findings(results, left_out),
        results=results,
        overall=[result(ledgers, None, name, options) for name in names],
        accuracy=[_accuracy(history, group, term) for term, group in [*groups.items(), (None, ledgers)]],
        cohorts=list(map(_cohort_result, ledgers)),
        left_out=left_out,
    )


def _cohort_result(ledger: Ledger) -> CohortResult:
    month, term, rows, _ = ledger.cohort
    returns = {name: float(np.median(account.returns())) for name, account in ledger.accounts.items()}
    return CohortResult(
        month=month_name(month),
        term=term,
        loans=len(rows),
        trained_at=month_name(ledger.trained_at),
        returns=returns,
        quantiles=ledger.quantiles,
    )


def _accuracy(history: History, ledgers: Sequence[Ledger], term: int | None) -> Accuracy:
    probability = np.concatenate([ledger.probability for ledger in ledgers])
    defaulted = np.concatenate([ledger.defaulted for ledger in ledgers])
    grade = history.loans.role("sub_grade")[np.concatenate([ledger.cohort.rows for ledger in ledgers])]
    return Accuracy(
        term=term,
        loans=len(defaulted),
        auc=_auc(probability, defaulted),
        grade_auc=_auc(grade, defaulted),
        predicted_default_rate=float(probability.mean()),
        default_rate=float(defaulted.mean()),
    )


def _auc(risk: Floats, defaulted: Bools) -> float | None:
    """None unless every loan has a rank, so that two AUCs side by side are of the same loans."""
    if np.isnan(risk).any() or defaulted.all() or not defaulted.any():
        return None
    return float(roc_auc_score(defaulted, risk))
