"""A history to a bundle, step by step."""

from collections.abc import Callable, Sequence
from datetime import date
from itertools import count
from typing import get_args

import msgspec
import numpy as np

from notepick.bundle.archive import named
from notepick.bundle.parts import Bundle
from notepick.errors import InputError
from notepick.features.encoder import Encoder
from notepick.loans.history import CHARGE_OFF_LAG, History
from notepick.loans.months import month_name
from notepick.numeric import Bools, Ints
from notepick.schemas.models import Evidence, ModelEvidence
from notepick.schemas.score import ModelName
from notepick.training.blend import MOST_FOR_TREES
from notepick.training.calibration import gap_weights, with_gap_shifts
from notepick.training.encoding import fit_encoding
from notepick.training.evidence import measure
from notepick.training.folds import FOLDS, MOST_IN_FOLDS, Fitted, fit_blend, fit_paper_model
from notepick.training.payments import recovery_rate, with_payoff_months
from notepick.training.profile import fit_profile
from notepick.training.risk import fit_risk
from notepick.training.sample import Sample
from notepick.training.young_terms import following_blend

ALL: tuple[ModelName, ...] = get_args(ModelName)
Progress = Callable[[str, int, int], None]

FEWEST_LOANS, FEWEST_DEFAULTS = 500, 50
FEWEST_OF_A_TERM = 50
MOST_FOR_CLASSIFIERS = 60_000


def train(
    history: History,
    today: date,
    seed: int = 0,
    models: Sequence[ModelName] = ALL,
    progress: Progress | None = None,
) -> Bundle:
    """The same history and seed give the same bundle. `blend` is always fitted, as it holds the timing."""

    def ticker(step: str, total: int = FOLDS + 1) -> Callable[[], None]:
        report, done = progress or (lambda *_: None), count(1)
        report(step, 0, total)
        return lambda: report(step, next(done), total)

    rng = np.random.default_rng(seed)
    recovery, notes = recovery_rate(history)
    history, undated = with_payoff_months(history, rng)
    rows, terms, left_out = _teachable(history)
    rows, layout = rng.permutation(rows), history.loans.layout
    notes += undated + left_out

    tick = ticker("Encoding", 2)
    first = history.take(rows[:MOST_IN_FOLDS])
    encoding = fit_encoding(first.loans, first.observed().defaulted)
    tick()
    sample = Sample.of(history, Encoder(encoding, layout)).take(rows)
    tick()

    # Today's listings carry the platform's grade, so loans from before it existed teach but do not calibrate.
    judged = ~np.isnan(history.loans.role("sub_grade")[rows])
    if not _enough(sample.life.defaulted[:MOST_IN_FOLDS][judged[:MOST_IN_FOLDS]]):
        judged[:] = True
    elif not judged.all():
        notes.append(
            f"{(~judged).sum():,} loans have no grade. "
            "They are learnt from, but calibration and evidence use the rest."
        )

    blend, timing, effects = fit_blend(sample, layout, terms, judged, seed, ticker("Fitting blend"))
    fits: dict[ModelName, Fitted] = {"blend": blend}
    evidence: dict[ModelName, ModelEvidence] = {"blend": _evidence(blend, history, rows)}
    ended = np.flatnonzero(sample.life.window == sample.term_months)[:MOST_FOR_CLASSIFIERS]
    young: list[int] = []
    if classifiers := [name for name in ALL if name in models and name != "blend"]:
        finished = sample.take(ended)
        if _enough(finished.life.defaulted[judged[ended]]):
            notes.append(f"{', '.join(classifiers)} learnt from {len(ended):,} loans whose term had ended.")
            for name in classifiers:
                fits[name] = fit_paper_model(
                    name, finished, terms, judged[ended], seed, ticker(f"Fitting {name}")
                )
                evidence[name] = _evidence(fits[name], history, rows[ended])
            lost = finished.term_months[finished.life.defaulted & judged[ended]]
            young = [term for term in terms if (lost == term).sum() < FEWEST_DEFAULTS]
            notes += [
                f"Fewer than {FEWEST_DEFAULTS} of those are {term}-month defaults, so at that term they are "
                "calibrated on blend's probabilities."
                for term in young
            ]
        else:
            notes.append(f"Too few terms have ended to fit {', '.join(classifiers)}.")
    if len(rows) > MOST_IN_FOLDS:
        notes.append(
            f"The encoder, calibration and evidence use a random {MOST_IN_FOLDS:,} loans, the boosted trees "
            f"up to {MOST_FOR_TREES:,}, and the linear hazards all."
        )
    notes.append(
        f"The terms learnt are {', '.join(map(str, terms))} months. "
        "For any other, the hazard of one of these is extended."
    )

    tick = ticker("Measuring risk", 2)
    forecast = history.take(rows[blend.rows])
    risk = fit_risk(forecast, blend.probability, blend.seen, seed)
    tick()
    bundle = Bundle(
        platform=layout.platform,
        version="",
        encoding=encoding,
        gap_weights=gap_weights(sample.take(np.arange(len(first))), layout, effects),
        timing=timing,
        effects=effects,
        models={name: fit.model for name, fit in fits.items()},
        recovery_rate=recovery,
        risk=risk,
        profile=fit_profile(first.loans, encoding, blend.probability),
        evidence=Evidence(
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
    for term in young:
        bundle = following_blend(bundle, history.loans, term)
    bundle = with_gap_shifts(bundle, first.loans.take(judged[:MOST_IN_FOLDS]))
    tick()
    return named(bundle, today)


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


def _evidence(fit: Fitted, history: History, rows: Ints) -> ModelEvidence:
    evidence = measure(history.take(rows[fit.rows]), fit.probability, fit.seen)
    newest = month_name(int(history.issued[rows].max()))
    return msgspec.structs.replace(evidence, settings=fit.settings, trained_through=newest)
