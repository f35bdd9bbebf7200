"""Each model fitted, then calibrated on forecasts for loans that it had not seen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from notepick.bundle.parts import Blend, Classifier, Model, Timing
from notepick.loans.columns import Layout
from notepick.numeric import Bools, Floats, Ints
from notepick.schemas.score import ModelName
from notepick.scoring.hazards import chances_by_month, monthly_hazards
from notepick.scoring.probability import SUREST, blend_scores, classifier_scores
from notepick.training.blend import fit_members, member_weights
from notepick.training.calibration import fit_calibration
from notepick.training.classifiers import Settings, fit_classifier
from notepick.training.evidence import seen_shares
from notepick.training.sample import Sample
from notepick.training.words import top_words

FOLDS = 5
MOST_IN_FOLDS = 150_000


class Fitted(NamedTuple):
    """`probability` and `seen` are out of fold, for the sample's `rows`."""

    model: Model
    settings: Settings
    rows: Ints
    probability: Floats
    seen: Floats


def fit_blend(
    sample: Sample, layout: Layout, terms: list[int], judged: Bools, seed: int, tick: Callable[[], None]
) -> tuple[Fitted, Timing, Floats]:
    """Also gives the timing, and each input's effect on the linear hazard."""
    inputs = sample.encoder.encoding.inputs
    view = sample.view(np.arange(len(inputs)), top_words(sample), np.empty(0))
    changing = {column.name for column in layout.columns if column.timing}
    changes = [one.field in changing and not one.over for one in inputs]
    timed = np.flatnonzero(changes + [True] * len(view.words))
    folds = _folds(sample)
    held = [sample.take(rows) for _, rows in folds]
    members = []
    for rows, _ in folds:
        members.append(fit_members(sample.take(rows), view, timed, terms, seed))
        tick()
    rows = np.concatenate([rows for _, rows in folds])
    pairs = list(zip(members, held, strict=True))
    weights = member_weights(
        np.vstack([fit.scores(part) for fit, part in pairs])[judged[rows]],
        np.concatenate([fit.exposure(part) for fit, part in pairs])[judged[rows]],
        sample.life.defaulted[rows][judged[rows]],
    )
    scores, seen = [], []
    for fit, part in pairs:
        timing, blend = fit.weighted(weights, sample.word_texts)
        x, term = part.seen_by(view), part.term_months
        odds, prepay = monthly_hazards(timing, x, np.searchsorted(terms, term), term)
        scores.append(blend_scores(blend, part.features, x, odds, prepay, term))
        seen.append(
            seen_shares(chances_by_month(odds, prepay, term, term, expit(scores[-1]))[0], part.life.window)
        )
    final = fit_members(sample, view, timed, terms, seed)
    tick()
    timing, blend = final.weighted(weights, sample.word_texts)
    names = ["linear", "trees", "network", *sample.encoder.encoding.vocabulary]
    settings = {f"{name}_weight": weight for name, weight in zip(names, weights.tolist(), strict=True)}
    fitted = _calibrate(
        blend, settings, sample, terms, judged, rows, np.concatenate(scores), np.concatenate(seen)
    )
    return fitted, timing, final.default.weights[: len(inputs)]


def fit_paper_model(
    name: ModelName, sample: Sample, terms: list[int], judged: Bools, seed: int, tick: Callable[[], None]
) -> Fitted:
    """Every loan's term has ended. Each fold chooses its own words and settings."""
    folds, scores = _folds(sample), []
    for rows, held in folds:
        classifier, _ = fit_classifier(name, sample.take(rows), seed)
        scores.append(classifier_scores(classifier, sample.take(held).seen_by(classifier.view)))
        tick()
    classifier, settings = fit_classifier(name, sample, seed)
    tick()
    rows = np.concatenate([held for _, held in folds])
    return _calibrate(
        classifier, settings, sample, terms, judged, rows, np.concatenate(scores), np.ones(len(rows))
    )


def _folds(sample: Sample) -> list[tuple[Ints, Ints]]:
    """(fitted, held out) rows, with the defaults dealt evenly. The sample is already in random order."""
    defaulted = sample.life.defaulted[:MOST_IN_FOLDS]
    fold = np.where(defaulted, np.cumsum(defaulted), np.cumsum(~defaulted)) % FOLDS
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(FOLDS)]


def _calibrate(
    core: Blend | Classifier,
    settings: Settings,
    sample: Sample,
    terms: list[int],
    judged: Bools,
    rows: Ints,
    scores: Floats,
    seen: Floats,
) -> Fitted:
    rows, scores, seen = rows[judged[rows]], scores[judged[rows]], seen[judged[rows]]
    known = np.searchsorted(terms, sample.term_months[rows])
    calibration = fit_calibration(scores, known, len(terms), sample.life.defaulted[rows], seen)
    probability = np.clip(
        expit(calibration.slopes[known] * scores + calibration.intercepts[known]), SUREST, 1 - SUREST
    )
    return Fitted(Model(core, calibration), settings, rows, probability, seen)
