"""What the encoder learnt. Columns and labels go by name, so a field table may grow."""

import numpy as np
from msgspec import Struct

from notepick.bundle.checks import indexes, numbers, require

INSTALMENT = "instalment"
"""Stands as an input's field for the monthly payment, computed from amount, rate and term."""

CORE_INPUTS = 3
"""The first inputs are rate, term and amount, which every valid loan has."""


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
    fill: np.ndarray  # [input, core inputs and a constant]: what to expect of an unknown input
    ranks: dict[str, list[str]]  # the labels that a ranked field's codes stood for
    vocabulary: dict[str, list[str]]  # each text field's stems; words are numbered through all of them
    idf: np.ndarray

    def __post_init__(self) -> None:
        require(len(self.inputs) >= CORE_INPUTS, "the list of inputs")
        numbers(self.fill, len(self.inputs), CORE_INPUTS + 1)
        numbers(self.idf, sum(map(len, self.vocabulary.values())))

    @property
    def words(self) -> list[tuple[str, str]]:
        return [(field, stem) for field, stems in self.vocabulary.items() for stem in stems]


class View(Struct, frozen=True):
    """What one model sees: some inputs, whether each of some words was used, then a score for all words."""

    inputs: np.ndarray
    words: np.ndarray
    word_shares: np.ndarray  # subtracted from a word's flag, so that having no text is neutral
    word_scores: np.ndarray  # for every word, to be summed by TF-IDF; or empty, for no such column

    @property
    def width(self) -> int:
        return len(self.inputs) + len(self.words) + bool(len(self.word_scores))

    def check(self, encoding: Encoding) -> None:
        indexes(self.inputs, None, len(encoding.inputs))
        indexes(self.words, None, len(encoding.idf))
        numbers(self.word_shares, len(self.words))
        numbers(self.word_scores, len(encoding.idf) if self.word_scores.size else 0)
