"""A history to a bundle, step by step."""

from collections.abc import Callable, Sequence
from contextlib import ContextDecorator
from datetime import date
from itertools import count
from typing import get_args

import numpy as np
from threadpoolctl import threadpool_limits

from notepick.bundle.archive import named
from notepick.bundle.parts import Bundle
from notepick.errors import InputError
from notepick.features.encoder import Encoder
from notepick.loans.history import CHARGE_OFF_LAG, History
from notepick.loans.months import month_name
from notepick.numeric import Bools, Floats, Ints
from notepick.progress import Progress
from notepick.schemas.score import ModelName
from notepick.schemas.validation import ModelValidation, ValidationReport
from notepick.training.blend import MOST_FOR_TREES
from notepick.training.calibration import gap_weights, with_gap_shifts
from notepick.training.encoding import fit_encoding
from notepick.training.evidence import measure
from notepick.training.folds import FOLDS, MOST_IN_FOLDS, Fitted, fit_blend, fit_paper_model
from notepick.training.leakage import refuse_leaks
from notepick.training.payments import recovery_rate, with_payoff_months
from notepick.training.profile import fit_profile
from notepick.training.risk import fit_risk
from notepick.training.sample import Sample
from notepick.training.young_terms import following_blend, following_shorter

ALL: tuple[ModelName, ...] = get_args(ModelName)

FEWEST_LOANS, FEWEST_DEFAULTS = 500, 50
FEWEST_OF_A_TERM = 50
MOST_FOR_CLASSIFIERS = 60_000
MOST_LOANS = 1_500_000
"""This keeps training on LendingClub's whole history within 6 GB."""

# Threads add up in another order, and those last digits would make the model depend on the number of cores.
_one_blas_thread: ContextDecorator = threadpool_limits.wrap(limits=1, user_api="blas")


@_one_blas_thread
def train(
    history: History,
    today: date,
    seed: int = 0,
    models: Sequence[ModelName] = ALL,
    progress: Progress | None = None,
) -> Bundle:
    """The same history and seed give the same bundle. `blend` is always fitted, as it holds the timing."""

    rng, layout = np.random.default_rng(seed), history.loans.layout
    recovery, notes = recovery_rate(history)
    history, undated = with_payoff_months(history, rng)
    rows, terms, left_out = _teachable(history)
    refuse_leaks(history)
    rows = rng.permutation(rows)[:MOST_LOANS]

    tick = _ticker(progress, "Encoding", 2)
    first = history.take(rows[:MOST_IN_FOLDS])
    encoding = fit_encoding(first.loans, first.observed().defaulted)
    tick()
    sample = Sample.of(history, Encoder(encoding, layout)).take(rows)
    tick()
    if not np.ptp(sample.features.values[:MOST_IN_FOLDS], axis=0).any():
        raise InputError("Every loan has the same amount, term and rate, so there is nothing to learn from.")
    judged, ungraded = _judged(history.loans.role("sub_grade")[rows], sample.life.defaulted)
    notes += undated + left_out + ungraded

    blend, timing, effects = fit_blend(
        sample, layout, terms, judged, seed, _ticker(progress, "Fitting blend")
    )
    fits: dict[ModelName, Fitted] = {"blend": blend}
    evidence: dict[ModelName, ModelValidation] = {"blend": _evidence(blend, history, rows)}

    ended = np.flatnonzero(sample.life.window == sample.term_months)[:MOST_FOR_CLASSIFIERS]
    classifiers, young, more = _classifiers(models, sample.take(ended[judged[ended]]), len(ended), terms)
    for name in classifiers:
        tick = _ticker(progress, f"Fitting {name}")
        fits[name] = fit_paper_model(name, sample.take(ended), terms, judged[ended], seed, tick)
        evidence[name] = _evidence(fits[name], history, rows[ended])
    unproven, few = _unproven(sample, terms)
    notes += few + more + _scope(len(rows), terms)

    tick = _ticker(progress, "Measuring risk", 2)
    risk = fit_risk(history.take(rows[blend.rows]), blend.probability, blend.seen, seed)
    tick()
    bundle = Bundle(
        platform=layout.platform,
        definition=layout.definition,
        version="",
        encoding=encoding,
        gap_weights=gap_weights(sample.take(np.arange(len(first))), layout, effects),
        timing=timing,
        effects=effects,
        models={name: fit.model for name, fit in fits.items()},
        recovery_rate=recovery,
        risk=risk,
        profile=fit_profile(first.loans, encoding, blend.probability),
        evidence=ValidationReport(
            loans=len(rows),
            issued_from=month_name(int(history.issued[rows].min())),
            issued_through=month_name(int(history.issued[rows].max())),
            sources=list(history.sources),
            terms=terms,
            fields=[
                *dict.fromkeys(one.field for one in encoding.inputs if one.over is None),
                *encoding.vocabulary,
            ],
            recovery_rate=recovery,
            models=evidence,
            notes=notes,
        ),
    )
    for term, shorter, trust in unproven:
        bundle = following_shorter(bundle, history.loans, term, shorter, trust)
    for term in young:
        bundle = following_blend(bundle, history.loans, term)
    bundle = with_gap_shifts(bundle, first.loans.take(judged[:MOST_IN_FOLDS]))
    tick()
    return named(bundle, today)


def _ticker(progress: Progress | None, step: str, total: int = FOLDS + 1) -> Callable[[], None]:
    report, done = progress or (lambda *_: None), count(1)
    report(step, 0, total)
    return lambda: report(step, next(done), total)


def _enough(defaulted: Bools) -> bool:
    return len(defaulted) >= FEWEST_LOANS and min(defaulted.sum(), (~defaulted).sum()) >= FEWEST_DEFAULTS


def _teachable(history: History) -> tuple[Ints, list[int], list[str]]:
    """The rows old enough to have shown a default, in terms common enough to learn."""
    life, term = history.observed(), history.loans.term_months
    watched = life.window > 0
    seen_terms, counts = np.unique(term[watched], return_counts=True)
    terms = seen_terms[counts >= FEWEST_OF_A_TERM]
    kept = watched & np.isin(term, terms)
    if not _enough(life.defaulted[kept]):
        raise InputError(
            f"Training needs {FEWEST_LOANS} loans over {CHARGE_OFF_LAG} months old, with {FEWEST_DEFAULTS} "
            f"defaults and as many others. This history has {kept.sum():,}, "
            f"with {life.defaulted[kept].sum():,} defaults."
        )
    reasons = {
        "are too new for a charge-off to have shown": (~watched).sum(),
        f"have a term shared by fewer than {FEWEST_OF_A_TERM} loans": (watched & ~kept).sum(),
    }
    notes = [f"{loans:,} loans {why}, and teach nothing." for why, loans in reasons.items() if loans]
    return np.flatnonzero(kept), terms.tolist(), notes


def _judged(grades: Floats, defaulted: Bools) -> tuple[Bools, list[str]]:
    """The loans to calibrate on. Today's listings have a grade, so older loans without one only teach."""
    graded = ~np.isnan(grades)
    if graded.all() or not _enough(defaulted[:MOST_IN_FOLDS][graded[:MOST_IN_FOLDS]]):
        return np.ones_like(graded), []
    return graded, [
        f"{(~graded).sum():,} loans have no grade. "
        "They are learnt from, but calibration and evidence use the rest."
    ]


def _classifiers(
    models: Sequence[ModelName], judged: Sample, ended: int, terms: list[int]
) -> tuple[list[ModelName], list[int], list[str]]:
    """Those that the judged loans with ended terms can support, and the terms too young to calibrate."""
    names: list[ModelName] = [name for name in ALL if name in models and name != "blend"]
    if not names:
        return [], [], []
    if not _enough(judged.life.defaulted):
        return [], [], [f"Too few terms have ended to fit {', '.join(names)}."]
    lost = judged.term_months[judged.life.defaulted]
    young = [term for term in terms if (lost == term).sum() < FEWEST_DEFAULTS]
    notes = [f"{', '.join(names)} learnt from {ended:,} loans whose term had ended."]
    notes += [
        f"Fewer than {FEWEST_DEFAULTS} of those are {term}-month defaults, so at that term they are "
        "calibrated on blend's probabilities."
        for term in young
    ]
    return names, young, notes


def _unproven(sample: Sample, terms: list[int]) -> tuple[list[tuple[int, int, float]], list[str]]:
    """Each term with few defaults, the next shorter one that has enough, and its own share of enough."""
    found, notes, shorter = [], [], None
    for term in terms:
        defaults = int(sample.life.defaulted[sample.term_months == term].sum())
        if defaults >= FEWEST_DEFAULTS:
            shorter = term
        elif shorter:
            found.append((term, shorter, defaults / FEWEST_DEFAULTS))
            notes.append(
                f"The {term}-month loans have shown only {defaults} defaults, so where the {shorter}-month "
                "hazard run on is riskier, it partly stands in."
            )
    return found, notes


def _scope(loans: int, terms: list[int]) -> list[str]:
    sampled = (
        f"The encoder, calibration and evidence use a random {MOST_IN_FOLDS:,} loans, the trees and networks "
        f"up to {MOST_FOR_TREES:,}, and the linear hazards up to {MOST_LOANS:,}."
    )
    learnt = (
        f"The terms learnt are {', '.join(map(str, terms))} months. "
        "For any other, the hazard of one of these is extended."
    )
    return [sampled, learnt] if loans > MOST_IN_FOLDS else [learnt]


def _evidence(fit: Fitted, history: History, rows: Ints) -> ModelValidation:
    evidence = measure(history.take(rows[fit.rows]), fit.probability, fit.seen)
    newest = month_name(int(history.issued[rows].max()))
    return evidence.model_copy(update={"settings": fit.settings, "trained_through": newest})
