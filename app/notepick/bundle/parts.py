"""A bundle and its parts. Stored keys never change, so some differ from their fields' names."""

import numpy as np
from msgspec import Struct, field

from notepick.bundle.checks import numbers, require
from notepick.bundle.encoding import Encoding, View
from notepick.bundle.predictors import Network, Predictor, Trees
from notepick.bundle.risk import Risk
from notepick.numeric import Floats
from notepick.schemas.score import ModelName
from notepick.schemas.validation import ValidationReport

LONGEST_TERM = 120

AGE_BANDS = (0, 6, 12, 24, LONGEST_TERM)
"""An input's effect on a hazard is constant between these ages, in months."""

FIELD_GROUPS = ("grade", "bureau", "application", "text")
"""The kinds of fact that a listing may lack."""

MAX_DRIFT_YEARS = 5
"""No history shows a trend in default rates lasting longer, so none is extrapolated further."""


class Hazard(Struct, frozen=True):
    """A monthly hazard: the baseline for the loan's term and age, times exp(inputs · weights)."""

    baseline: np.ndarray  # [term, month], extended to the longest term
    weights: np.ndarray  # [input, age band]

    def check(self, terms: int, width: int) -> None:
        numbers(self.baseline, terms, LONGEST_TERM)
        numbers(self.weights, width, len(AGE_BANDS) - 1)
        require((self.baseline > 0).all(), "a baseline hazard")


class CompetingRisks(Struct, frozen=True):
    """The hazards of default and prepayment, which spread every model's probability over the months."""

    view: View
    terms: list[int]  # the reference terms; a loan takes the next longer one, or the longest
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


class HazardBlend(Struct, frozen=True, tag="blend"):
    """Format 1's `blend`: what trees, a network and words add to the log of the default hazard."""

    trees: Trees  # of the hazards' view
    network: Network  # of that view's inputs, without its words
    word_weights: np.ndarray
    text_means: np.ndarray  # taken off where a text is present, so that having none is neutral


class Calibration(Struct, frozen=True):
    """Log-odds of default = the term's slope × score + its intercept + the shifts for what is missing."""

    slopes: np.ndarray
    intercepts: np.ndarray
    missing_shifts: np.ndarray = field(name="gap_shifts")  # [field group]

    def check(self, terms: int) -> None:
        numbers(self.slopes, terms)
        numbers(self.intercepts, terms)
        numbers(self.missing_shifts, len(FIELD_GROUPS))


class Decay(Struct, frozen=True):
    """How a model's forecasts wear with its age, as measured out of time."""

    retention: float  # the share of its departure from the price that holds, at age 0
    fade: float  # the yearly rate at which that share falls
    drift: float  # the yearly rise in the log-odds of default at a given price

    def __post_init__(self) -> None:
        require(0 <= self.retention <= 1 and 0 <= self.fade <= 1 and 0 <= self.drift <= 1, "a model's decay")

    def rise(self, age_years: Floats) -> Floats:
        return np.asarray(self.drift * np.minimum(age_years, MAX_DRIFT_YEARS))

    def log_odds(self, price: Floats, own: Floats, age_years: Floats) -> Floats:
        """Average the price's log-odds with the model's own, so that what is monotonic in both stays so."""
        retained = self.retention * np.exp(-self.fade * age_years)
        return np.asarray(price + retained * (own - price) + self.rise(age_years))


class Model(Struct, frozen=True):
    core: Classifier | HazardBlend
    calibration: Calibration
    decay: Decay | None = None  # format 1 has none


class Prior(Struct, frozen=True):
    """The default rate usual at the platform's price: its grade or, without one, the interest rate."""

    model: Model
    vintage: float  # the mean issue month of the defaults learnt from; a model's age counts from it

    def age_years(self, months: Floats) -> Floats:
        return np.asarray(np.maximum(months - self.vintage, 0) / 12)


class Histogram(Struct, frozen=True):
    """Shares of the known values, by `np.searchsorted(edges, value, side="right")`."""

    edges: np.ndarray
    shares: np.ndarray

    def __post_init__(self) -> None:
        numbers(self.edges, None)
        numbers(self.shares, len(self.edges) + 1)


class Bundle(Struct, frozen=True, kw_only=True):
    platform: str
    version: str
    encoding: Encoding
    missing_weights: np.ndarray = field(name="gap_weights")  # [input or text, field group]: its share of it
    hazards: CompetingRisks = field(name="timing")
    models: dict[ModelName, Model]
    recovery_rate: float
    risk: Risk
    profile: dict[str, Histogram]
    validation: ValidationReport = field(name="evidence")
    prior: Prior | None = None  # format 1 has none
    roll_rates: list[float] | None = None  # by delinquency bucket, where the history showed them
    definition: str | None = None  # the TOML of a platform that a user added

    def __post_init__(self) -> None:
        encoding, hazards = self.encoding, self.hazards
        hazards.view.check(encoding)
        numbers(self.missing_weights, len(encoding.inputs) + len(encoding.vocabulary), len(FIELD_GROUPS))
        require(0 <= self.recovery_rate <= 1, "the recovery rate")
        rolls = self.roll_rates
        require(rolls is None or (len(rolls) == 4 and all(0 < rate < 1 for rate in rolls)), "the roll rates")
        require(
            "blend" in self.models and self.models.keys() == self.validation.models.keys(), "the model list"
        )
        for name, model in self.models.items():
            require(self.validation.models[name].cuts, "a model's validation report")
            require((model.decay is None) == (self.prior is None), "a model's decay")
        for model in [*self.models.values(), *([self.prior.model] if self.prior else [])]:
            model.calibration.check(len(hazards.terms))
            if isinstance(model.core, HazardBlend):
                model.core.trees.check(hazards.view.width)
                model.core.network.check(len(hazards.view.inputs))
                numbers(model.core.word_weights, len(encoding.idf))
                numbers(model.core.text_means, len(encoding.vocabulary))
            else:
                model.core.view.check(encoding)
                model.core.predictor.check(model.core.view.width)
