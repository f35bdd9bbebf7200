"""What the encoder learnt. Columns and labels go by name, so a field table may grow."""

import numpy as np
from msgspec import Struct
from msgspec import field as stored_as

from notepick.bundle.checks import indexes, numbers, require

INSTALMENT = "instalment"
"""An input's field name for the monthly payment, computed from amount, rate and term."""

RATE_INPUT, TERM_INPUT, AMOUNT_INPUT, GRADE_INPUT = range(4)
REQUIRED_INPUTS = 3
"""The first inputs are those that every valid loan has. With the grade, if it follows, they are the core."""


class Input(Struct, frozen=True, omit_defaults=True):
    """A field, a ratio of two fields, or whether a field holds one label.

    A value is mapped through `knots` to `scores`, straight between them and level outside.
    """

    field: str
    over: str | None = None
    label: str | None = None
    knots: tuple[float, ...] = (0.0, 1.0)
    scores: tuple[float, ...] = (0.0, 1.0)

    def __post_init__(self) -> None:
        require(len(self.knots) == len(self.scores) >= 1, "an input's knots")
        require(self.label is None or len(self.knots) == 2, "a label's knots")
        require((np.diff(self.knots) > 0).all(), "the order of an input's knots")


class Encoding(Struct, frozen=True):
    inputs: list[Input]
    imputation: np.ndarray = stored_as(
        name="fill"
    )  # [input, core inputs and a constant]: for a missing input
    ranks: dict[str, list[str]]  # the labels that a ranked field's codes stood for
    vocabulary: dict[str, list[str]]  # each text field's stems; words are numbered through all of them
    idf: np.ndarray

    def __post_init__(self) -> None:
        numbers(self.imputation, len(self.inputs), None)
        core = self.imputation.shape[1] - 1
        require(REQUIRED_INPUTS <= core <= min(GRADE_INPUT + 1, len(self.inputs)), "the list of inputs")
        numbers(self.idf, sum(map(len, self.vocabulary.values())))

    @property
    def price_input(self) -> int:
        """The input that holds the platform's own view of a loan's risk."""
        return GRADE_INPUT if self.imputation.shape[1] > REQUIRED_INPUTS + 1 else RATE_INPUT

    @property
    def fields(self) -> list[str]:
        return [*dict.fromkeys(one.field for one in self.inputs if one.over is None), *self.vocabulary]

    @property
    def words(self) -> list[tuple[str, str]]:
        return [(name, stem) for name, stems in self.vocabulary.items() for stem in stems]


class View(Struct, frozen=True):
    """What one model sees: some inputs, whether each of some words was used, then a score for all words."""

    inputs: np.ndarray
    words: np.ndarray  # only format 1 has any
    word_shares: np.ndarray  # subtracted from a word's flag, so that having no text is neutral
    word_scores: np.ndarray  # for every word, to be summed by TF-IDF; or empty, for no such column

    @classmethod
    def of(cls, inputs: list[int], word_scores: np.ndarray | None = None) -> "View":
        scores = np.empty(0) if word_scores is None else word_scores
        return cls(np.array(inputs, np.uint32), np.empty(0, np.uint32), np.empty(0), scores)

    @property
    def width(self) -> int:
        return len(self.inputs) + len(self.words) + bool(len(self.word_scores))

    def check(self, encoding: Encoding) -> None:
        indexes(self.inputs, None, len(encoding.inputs))
        indexes(self.words, None, len(encoding.idf))
        numbers(self.word_shares, len(self.words))
        numbers(self.word_scores, len(encoding.idf) if self.word_scores.size else 0)
