"""A bundle and its parts."""

import numpy as np
from msgspec import Struct

from notepick.bundle.checks import numbers, require
from notepick.bundle.encoding import Encoding, View
from notepick.bundle.predictors import Network, Predictor, Trees
from notepick.bundle.risk import Risk
from notepick.schemas.score import ModelName
from notepick.schemas.validation import ValidationReport

LONGEST_TERM = 120

AGE_BANDS = (0, 6, 12, 24, LONGEST_TERM)
"""An input's effect on a hazard is constant between these ages, in months."""

GAPS = ("grade", "bureau", "application", "text")
"""The kinds of fact that a listing may lack."""


class Hazard(Struct, frozen=True):
    """A monthly hazard: the baseline for the loan's term and age, times exp(inputs · weights)."""

    baseline: np.ndarray  # [term, month], extended to the longest term
    weights: np.ndarray  # [input, age band]

    def check(self, terms: int, width: int) -> None:
        numbers(self.baseline, terms, LONGEST_TERM)
        numbers(self.weights, width, len(AGE_BANDS) - 1)
        require((self.baseline > 0).all(), "a baseline hazard")


class Timing(Struct, frozen=True):
    """Competing hazards. They give every model's probability its shape over the months."""

    view: View
    terms: list[int]
    default: Hazard
    prepayment: Hazard

    def __post_init__(self) -> None:
        require(self.terms and self.terms == sorted(set(self.terms)), "the list of terms")
        require(self.terms[0] >= 1 and self.terms[-1] <= LONGEST_TERM, "the range of terms")
        self.default.check(len(self.terms), self.view.width)
        self.prepayment.check(len(self.terms), self.view.width)


class Classifier(Struct, frozen=True, tag="classifier"):
    view: View
    predictor: Predictor


class Blend(Struct, frozen=True, tag="blend"):
    """What trees, a network and words add to the log of the default hazard."""

    trees: Trees  # of the timing's view
    network: Network  # of that view's inputs, without its words
    word_weights: np.ndarray
    text_means: np.ndarray  # taken off where a text is present, so that having none is neutral


class Calibration(Struct, frozen=True):
    """Log odds of default = the term's slope × score + its intercept + gap_shifts · the shares unknown."""

    slopes: np.ndarray
    intercepts: np.ndarray
    gap_shifts: np.ndarray


class Model(Struct, frozen=True):
    core: Classifier | Blend
    calibration: Calibration


class Histogram(Struct, frozen=True):
    """Shares of the known values, by `np.searchsorted(edges, value, side="right")`."""

    edges: np.ndarray
    shares: np.ndarray

    def __post_init__(self) -> None:
        numbers(self.edges, None)
        numbers(self.shares, len(self.edges) + 1)


class Bundle(Struct, frozen=True):
    platform: str
    version: str
    encoding: Encoding
    gap_weights: np.ndarray  # [input or text, gap]: how much of a gap its being unknown makes
    timing: Timing
    effects: np.ndarray  # of each input on the log of the default hazard, to give reasons by
    models: dict[ModelName, Model]
    recovery_rate: float
    risk: Risk
    profile: dict[str, Histogram]
    evidence: ValidationReport
    definition: str | None = None  # the TOML of a platform that a user added

    def __post_init__(self) -> None:
        encoding, timing = self.encoding, self.timing
        timing.view.check(encoding)
        numbers(self.gap_weights, len(encoding.inputs) + len(encoding.vocabulary), len(GAPS))
        numbers(self.effects, len(encoding.inputs))
        require(0 <= self.recovery_rate <= 1, "the recovery rate")
        require(
            "blend" in self.models and self.models.keys() == self.evidence.models.keys(), "the model list"
        )
        for name, model in self.models.items():
            require(isinstance(model.core, Blend) == (name == "blend"), "a model's kind")
            require(self.evidence.models[name].cuts, "a model's evidence")
            numbers(model.calibration.slopes, len(timing.terms))
            numbers(model.calibration.intercepts, len(timing.terms))
            numbers(model.calibration.gap_shifts, len(GAPS))
            if isinstance(model.core, Blend):
                model.core.trees.check(timing.view.width)
                model.core.network.check(len(timing.view.inputs))
                numbers(model.core.word_weights, len(encoding.idf))
                numbers(model.core.text_means, len(encoding.vocabulary))
            else:
                model.core.view.check(encoding)
                model.core.predictor.check(model.core.view.width)
