"""Loans to learn from, loans to report on, and what the service's training makes of the first."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from notepick.bundle.encoding import View
from notepick.errors import InputError
from notepick.features.encoder import Encoder
from notepick.loans.history import CHARGE_OFF_LAG, DEFAULTED, RUNNING, History
from notepick.numeric import Bools, Floats, Ints
from notepick.platforms import PLATFORMS
from notepick.progress import Progress
from notepick.schemas.score import ModelName
from notepick.scoring.probability import classifier_scores
from notepick.scoring.scorer import Scorer
from notepick.training.classifiers import classifier_inputs, fit_classifier
from notepick.training.pipeline import train
from notepick.training.sample import Sample

FEWEST_LOANS, FEWEST_DEFAULTS = 1500, 150
MOST_LOANS = 90_000

CALIBRATED: tuple[ModelName, ...] = ("mlr", "blend")
"""These choose loans at a precision, which takes out-of-fold evidence. The others only rank."""

RANKING: tuple[ModelName, ...] = ("nb", "rf", "svm")


@dataclass(frozen=True)
class Part:
    """Loans whose term has ended, in random order. `x` is what the four classifiers see."""

    history: History
    sample: Sample
    x: Floats

    def __len__(self) -> int:
        return len(self.x)

    @property
    def defaulted(self) -> Bools:
        return self.sample.life.defaulted

    @cached_property
    def flows(self) -> Floats | None:
        """Net cash [loan, month], unless some is unknown: the loans that have it are no fair sample."""
        history = self.history
        recovered = history.recovered[history.status == DEFAULTED]
        if (history.status == RUNNING).any() or np.isnan(history.received.sum() + recovered.sum()):
            return None
        return history.realised_flows(PLATFORMS[history.loans.layout.platform].fee)


@dataclass(frozen=True)
class Split:
    training: Part
    held: Part
    view: View
    scorer: Scorer
    risks: dict[ModelName, Floats]  # of the held-out loans; probabilities for the CALIBRATED models
    seed: int
    notes: list[str]

    @property
    def graded(self) -> bool:
        return not np.isnan(self.training.history.loans.role("sub_grade")).any()


def divide(history: History, seed: int) -> tuple[History, History, list[str]]:
    """A random two thirds and the rest. Outcomes play no part in where a loan goes."""
    life = history.observed()
    kept = life.window == history.loans.term_months
    if not _enough(life.defaulted[kept]):
        raise InputError(
            f"The study needs {FEWEST_LOANS:,} loans whose term ended {CHARGE_OFF_LAG} or more months before "
            f"the status date, with {FEWEST_DEFAULTS} defaults and as many others. This history has "
            f"{kept.sum():,}, with {life.defaulted[kept].sum():,} defaults."
        )
    left_out = {"have a term that had not ended, so only their early endings are known": ~kept}
    graded = ~np.isnan(history.loans.role("sub_grade"))
    if _enough(life.defaulted[kept & graded]):
        left_out["have no grade to compare with"] = kept & ~graded
        kept = kept & graded
    notes = [
        f"{rows.sum():,} loans are left out: they {why}." for why, rows in left_out.items() if rows.any()
    ]
    if kept.sum() > MOST_LOANS:
        notes.append(f"A random {MOST_LOANS:,} of the {kept.sum():,} usable loans are studied.")
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(kept))[:MOST_LOANS]
    return history.take(rows[len(rows) // 3 :]), history.take(rows[: len(rows) // 3]), notes


def prepare(history: History, today: date, seed: int, progress: Progress) -> Split:
    learning, testing, notes = divide(history, seed)
    scorer = Scorer(train(learning, today, seed, CALIBRATED, progress))
    sample = Sample.of(learning, scorer.encoder)
    view, x = classifier_inputs(sample)
    training, held = Part(learning, sample, x), _part(testing, scorer.encoder, view)
    risks = {name: scorer.assess(testing.loans, name).default_probability for name in CALIBRATED}
    for name in RANKING:
        progress(f"Fitting {name}", 0, 1)
        classifier, _ = fit_classifier(name, sample, seed)
        risks[name] = classifier_scores(classifier, held.sample.seen_by(classifier.view))
        progress(f"Fitting {name}", 1, 1)
    return Split(training, held, view, scorer, risks, seed, notes)


def safest(risk: Floats, share: float) -> Ints:
    """Ties go by row order, which is random."""
    return np.argsort(risk, kind="stable")[: round(share * len(risk))]


def _part(history: History, encoder: Encoder, view: View) -> Part:
    sample = Sample.of(history, encoder)
    return Part(history, sample, sample.seen_by(view))


def _enough(defaulted: Bools) -> bool:
    return len(defaulted) >= FEWEST_LOANS and min(defaulted.sum(), (~defaulted).sum()) >= FEWEST_DEFAULTS
