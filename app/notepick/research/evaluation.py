"""Versions measured on loans that none of them learnt from, with a verdict that allows for noise."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from notepick.errors import InputError
from notepick.ingest import assume_payments
from notepick.loans.history import CHARGE_OFF_LAG, History
from notepick.loans.months import month_name, parse_month
from notepick.numeric import Bools, Floats
from notepick.research.backtest.results import grade_ranks, settle, strategy_results
from notepick.research.backtest.walk_forward import Decision, cohorts, decide
from notepick.schemas.research import (
    BacktestOptions,
    Comparison,
    Evaluation,
    Interval,
    Result,
    Strategy,
    Verdict,
    VersionResult,
)
from notepick.schemas.score import ModelName, Policy
from notepick.scoring.scorer import Scorer
from notepick.training.validation import Forecasts, censored_auc, observed_shares

FEWEST_DEFAULTS = 30
JACKKNIFE_GROUPS = 20
LOANS_AT_ONCE = 20_000
BOUGHT: list[Strategy] = ["equal_weight", "safest_grade", "highest_rate", "max_sharpe", "max_return"]

TOLERATED = (0.9, 1.1)
"""Predicted over actual defaults. On enough loans any model is measurably off, and a little is no fault."""


class _Measured(NamedTuple):
    result: VersionResult
    aucs: Floats  # see `_jackknifed_auc`
    losses: Floats  # by loan


def split_holdout(history: History, months: int) -> tuple[History, History]:
    """Keep the newest months of issue out of training. Refuses, before any training, too few to report on."""
    first = int(history.issued.max()) - months + 1
    training, held = history.take(history.issued < first), history.take(history.issued >= first)
    if not len(training):
        span = history.issued.max() - history.issued.min() + 1
        message = (
            f"This history covers {span} months of issue, so holding out {months} leaves nothing to learn."
        )
        raise InputError(message, code="holdout_too_long")
    observed = held.observed()
    loans, defaults = (observed.window > 0).sum(), observed.defaulted.sum()
    if min(defaults, loans - defaults) < FEWEST_DEFAULTS:
        raise InputError(
            f"The loans issued from {month_name(first)} on have shown {defaults:,} defaults, and a report on "
            f"them needs {FEWEST_DEFAULTS} and as many other loans. Hold out more months.",
            code="holdout_too_short",
        )
    return training, held


def evaluate(
    history: History,
    scorer: Scorer,
    active: Scorer | None,
    model: ModelName = "blend",
    against: Scorer | None = None,
) -> Evaluation:
    """Measure a version on later loans, beside `against` or else the active version, on the same loans."""
    other = against or active or scorer
    scorers, remarks = list({s.bundle.version: s for s in (scorer, other)}.values()), []
    try:
        newer, left_out = _out_of_time(history, scorers)
    except InputError:
        if against:
            raise
        # The active one may have seen loans that are still a fair test of the other.
        scorers, remarks = (
            [scorer],
            ["The active version learnt from loans as new as these, so it is left out."],
        )
        newer, left_out = _out_of_time(history, scorers)
    grades = grade_ranks(newer.loans.role("sub_grade"))
    grade_aucs = None if grades is None else _jackknifed_auc(grades, newer)
    active_version = active.bundle.version if active else None
    paid, assumptions = assume_payments(newer)
    measured = [
        _measure(newer, own, model, grade_aucs, own.bundle.version == active_version, returns)
        for own, returns in zip(scorers, _realised_returns(paid, scorers, model), strict=True)
    ]
    versions, comparison = (
        [own.result for own in measured],
        _compare(*measured) if len(measured) > 1 else None,
    )
    verdict, findings = judge(versions, comparison)
    if active is None and not against:
        verdict, remarks = (
            "undecided",
            ["No version is active for this platform, so there is none to compare with."],
        )
    unended = "No month of these loans has run its full course, so no realised return is given."
    findings += assumptions if versions[0].returns else [unended]
    return Evaluation(
        platform=scorer.bundle.platform,
        model=model,
        sources=list(history.sources),
        loans=len(newer),
        defaults=int(newer.observed().defaulted.sum()),
        issued_from=month_name(int(newer.issued.min())),
        issued_through=month_name(int(newer.issued.max())),
        left_out=left_out,
        grade_auc=None if grade_aucs is None else float(grade_aucs[0]),
        versions=versions,
        comparison=comparison,
        verdict=verdict,
        findings=remarks + findings,
    )


def judge(versions: list[VersionResult], comparison: Comparison | None) -> tuple[Verdict, list[str]]:
    """Promote on a clear gain with no clear loss. Otherwise retrain if the active one has a clear fault."""
    version, other = versions[0], versions[-1]
    findings, promote = [], False
    if comparison is not None:
        name = "the active version" if other.active else other.version
        gains = {"AUC": comparison.auc_gain_interval, "log loss": comparison.log_loss_gain_interval}
        better = " and ".join(figure for figure, (low, _) in gains.items() if low > 0)
        worse = " and ".join(figure for figure, (_, high) in gains.items() if high < 0)
        promote = bool(better) and not worse
        if better:
            findings.append(f"{version.version} has a clearly better {better} than {name}.")
        if worse:
            findings.append(f"{version.version} has a clearly worse {worse} than {name}.")
        if not findings:
            findings.append(f"Chance could explain how {version.version} differs from {name}.")
    kept = other if other.active and not promote else version
    faults = list(_faults(kept))
    findings += faults or [f"These loans show no clear fault in {kept.version}."]
    if not other.active:
        return "undecided", findings
    return "promote" if promote else "retrain" if faults else "keep", findings


def _realised_returns(history: History, scorers: list[Scorer], model: ModelName) -> list[list[Result]]:
    """Buy with each version as a back-test would, in the cohorts that have ended and that both can score."""
    options, decided = BacktestOptions(model=model), []
    for cohort in cohorts(history, options)[0]:
        decisions = [decide(history, cohort, scorer, options, BOUGHT, simulated=()) for scorer in scorers]
        ledgers = [settle(history, [decision]) for decision in decisions if isinstance(decision, Decision)]
        if len(ledgers) == len(scorers):
            decided.append(ledgers)
    by_version = [strategy_results(pd.concat(own), BOUGHT, options) for own in zip(*decided, strict=True)]
    return by_version or [[] for _ in scorers]


def _faults(version: VersionResult) -> Iterator[str]:
    if version.auc_over_grade_interval and version.auc_over_grade_interval[1] < 0:
        yield f"{version.version} ranks these loans worse than the grade does. Train on newer loans."
    low, high = version.predicted_over_actual_interval
    if high < TOLERATED[0] or low > TOLERATED[1]:
        effect = "too high" if high < 1 else "too low"
        yield (
            f"{version.version} predicts {version.predicted_over_actual:.2f} times the actual defaults, "
            f"so its expected returns are {effect}. Train on newer loans."
        )


def _out_of_time(history: History, scorers: list[Scorer]) -> tuple[History, dict[str, int]]:
    newest = max(scorers, key=lambda one: one.bundle.validation.issued_through).bundle
    through, observed = newest.validation.issued_through, history.observed()
    newer = history.issued > parse_month(through)
    kept = newer & (observed.window > 0)
    counts = {
        f"issued by {through}, through which {newest.version} was trained": (~newer).sum(),
        f"at most {CHARGE_OFF_LAG} months old, too new for a charge-off to show": (newer & ~kept).sum(),
    }
    defaults = int(observed.defaulted[kept].sum())
    if min(defaults, kept.sum() - defaults) < FEWEST_DEFAULTS:
        raise InputError(
            f"{newest.version} learnt from loans issued through {through}, so only later ones can test it. "
            f"That needs {FEWEST_DEFAULTS} defaults and as many others; this history has {kept.sum():,} "
            f"such loans over {CHARGE_OFF_LAG} months old, with {defaults:,} defaults. Give a newer "
            "history, train with --holdout, or see `notepick backtest`.",
            code="no_later_loans",
        )
    return history.take(kept), {reason: int(count) for reason, count in counts.items() if count}


def _measure(
    history: History,
    scorer: Scorer,
    model: ModelName,
    grade_aucs: Floats | None,
    active: bool,
    returns: list[Result],
) -> _Measured:
    policy = scorer.policy(model)
    forecasts, passed = _forecasts(history, scorer, model, policy)
    probability, observed_share, defaulted = forecasts
    aucs = _jackknifed_auc(probability, history)
    if aucs is None:
        raise InputError(
            "Too few of these loans are of a like age to rank them. Give more loans.", code="too_few_outcomes"
        )
    by_now = np.clip(probability * observed_share, 1e-6, None)
    losses = -np.log(np.where(defaulted, by_now, 1 - by_now))
    # The count of defaults is a sum of unlike coin tosses, whose variance is at most the binomial's.
    actual = stats.binomtest(int(defaulted.sum()), len(defaulted)).proportion_ci(method="wilson")
    predicted = float(by_now.mean())
    result = VersionResult(
        version=scorer.bundle.version,
        active=active,
        trained_through=scorer.bundle.validation.issued_through,
        auc=float(aucs[0]),
        auc_over_grade=None if grade_aucs is None else float(aucs[0] - grade_aucs[0]),
        auc_over_grade_interval=None if grade_aucs is None else _jackknife_interval(aucs - grade_aucs),
        log_loss=float(losses.mean()),
        predicted_over_actual=predicted / float(defaulted.mean()),
        predicted_over_actual_interval=(predicted / float(actual.high), predicted / float(actual.low)),
        share_recommended=float(passed.mean()),
        promised_precision=policy.precision,
        precision=1 - forecasts.default_rate(passed)[0] if passed.any() else None,
        returns=returns,
    )
    return _Measured(result, aucs, losses)


def _forecasts(history: History, scorer: Scorer, model: ModelName, policy: Policy) -> tuple[Forecasts, Bools]:
    observed, parts = history.observed(), []
    for rows in np.array_split(np.arange(len(history)), 1 + len(history) // LOANS_AT_ONCE):
        assessment = scorer.assess(history.loans.take(rows), model)
        share = observed_shares(assessment.outcomes.default, observed.window[rows])
        parts.append([assessment.default_probability, share, assessment.recommended(policy)])
    probability, share, recommended = np.hstack(parts)
    return Forecasts(probability, share, observed.defaulted), recommended > 0


def _compare(version: _Measured, active: _Measured) -> Comparison:
    auc_gains, loss_gains = version.aucs - active.aucs, active.losses - version.losses
    gain, margin = float(loss_gains.mean()), float(stats.norm.isf(0.025) * stats.sem(loss_gains))
    return Comparison(
        auc_gain=float(auc_gains[0]),
        auc_gain_interval=_jackknife_interval(auc_gains),
        log_loss_gain=gain,
        log_loss_gain_interval=(gain - margin, gain + margin),
    )


def _jackknifed_auc(risk: Floats, history: History) -> Floats | None:
    """The AUC, then the AUC without each of some random groups of loans, the same groups in every call."""
    group = np.random.default_rng(0).permutation(len(risk)) % JACKKNIFE_GROUPS
    aucs = [
        censored_auc(np.where(group == one, np.nan, risk), history) for one in range(-1, JACKKNIFE_GROUPS)
    ]
    return None if None in aucs else np.array(aucs)


def _jackknife_interval(values: Floats) -> Interval:
    freedom = JACKKNIFE_GROUPS - 1
    margin = stats.t.isf(0.025, freedom) * np.sqrt(freedom * values[1:].var())
    return float(values[0] - margin), float(values[0] + margin)
