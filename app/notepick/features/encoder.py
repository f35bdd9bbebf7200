"""Loans to the numbers that models see."""

from collections.abc import Callable
from itertools import accumulate, chain, repeat
from typing import NamedTuple

import numpy as np

from notepick.bundle.encoding import INSTALMENT, Encoding, Input, View
from notepick.errors import BundleError
from notepick.features.words import LONGEST_WORD, first_words, stem
from notepick.loans.cashflows import instalment
from notepick.loans.columns import Layout, Loans
from notepick.memo import Memo
from notepick.numeric import Bools, Floats, Ints, compiled

KNOWN, OUTSIDE, UNKNOWN, UNSEEN = range(4)
"""An input was given; or lay beyond the training range; or was not given; or was a label not learnt."""

_NONE, _PAYMENT = -1, -2
_BLOCK = 64
_SHORT_TEXT = 60  # characters; such texts, like job titles, repeat
_KNOT, _SCORE, _SLOPE, _RANGE = range(4)


class Features(NamedTuple):
    """Words are sparse: those of loan i's text j are `words[starts[k]:starts[k + 1]]`, k = i × texts + j."""

    values: Floats  # [loan, input], near mean 0 and variance 1
    states: Ints  # [loan, input or text]
    starts: Ints
    words: Ints
    tfidf: Floats

    @property
    def missing(self) -> Bools:
        return self.states >= UNKNOWN


class Encoder:
    """An encoding, bound to today's columns of its platform."""

    def __init__(self, encoding: Encoding, layout: Layout) -> None:
        self.encoding, self.layout = encoding, layout
        try:
            self._sources = _sources(encoding.inputs, layout)
            tables = [_table(one, encoding, layout) for one in encoding.inputs]
        except (KeyError, ValueError) as error:
            raise BundleError(
                f"This bundle uses a field or label unknown to this release: {error}"
            ) from error
        self._table = _padded(tables)
        self._rate_unit = layout.rate_unit
        self._numberers = {field: _numberer(encoding, field) for field in encoding.vocabulary}
        self.word_texts = np.repeat(  # the text that each word belongs to
            np.arange(len(self._numberers)), [*map(len, encoding.vocabulary.values())]
        )

    def encode(self, loans: Loans) -> Features:
        """Scale every input, impute those that are missing, and weigh each text's words by TF-IDF."""
        texts = [
            map(number, loans.texts.get(field) or repeat(None, len(loans)))
            for field, number in self._numberers.items()
        ]
        words = list(chain.from_iterable(zip(*texts, strict=True)))
        return Features(
            *_encode(
                loans.numbers,
                self._sources,
                self._rate_unit,
                self._table,
                self.encoding.imputation,
                np.fromiter(accumulate(map(len, words), initial=0), np.int64, len(words) + 1),
                np.fromiter(chain.from_iterable(words), np.int32) - 1,
                self.encoding.idf,
                len(texts),
            )
        )

    def view(self, features: Features, view: View) -> Floats:
        """Build the matrix [loan, column] that one model sees."""
        return _view(*features, view.inputs, view.words, view.word_shares, view.word_scores, self.word_texts)


def raw_values(loans: Loans, one: Input) -> Floats:
    """Compute an input before it is scaled."""
    core = [Input(loans.layout.roles[role]) for role in ("rate", "term", "amount")]
    return _raw(loans.numbers, _sources([*core, one], loans.layout), loans.layout.rate_unit)[:, -1]


def _numberer(encoding: Encoding, field: str) -> Callable[[str | None], list[int]]:
    """Make the function from a text to the numbers of its known stems, counted from 1."""
    numbers = {known: number for number, (of, known) in enumerate(encoding.words, 1) if of == field}
    by_word = Memo(lambda word: numbers.get(stem(word)), 50_000, LONGEST_WORD).__getitem__

    def numbered(text: str) -> list[int]:
        return list(filter(None, map(by_word, first_words(text))))

    by_text = Memo(numbered, 100_000, _SHORT_TEXT)
    return lambda text: [] if not text else by_text[text] if len(text) <= _SHORT_TEXT else numbered(text)


def _sources(inputs: list[Input], layout: Layout) -> Ints:
    indices = {"": _NONE, INSTALMENT: _PAYMENT, **layout.index}
    return np.array([(indices[one.field], indices[one.over or ""]) for one in inputs], dtype=np.int64)


def _table(one: Input, encoding: Encoding, layout: Layout) -> Floats:
    """An input's knots and scores, with labels as today's codes. A label that was not learnt scores NaN."""
    if one.label is not None:
        choices = layout.by_name[one.field].choices
        scores = np.full(len(choices), np.nan)
        for other in encoding.inputs:
            if other.field == one.field:
                scores[choices.index(str(other.label))] = one.scores[other is one]
        return np.array([np.arange(len(choices)), scores])
    if one.field in encoding.ranks:
        codes = [layout.by_name[one.field].choices.index(label) for label in encoding.ranks[one.field]]
        return np.array([np.interp(one.knots, np.arange(len(codes)), codes), one.scores])
    return np.array([one.knots, one.scores])


def _padded(tables: list[Floats]) -> Floats:
    """[input, row, knot]. All are as long, so that finding a value's knot takes no branch."""
    padded = np.zeros((len(tables), 4, 16 * -(-max(table.shape[1] for table in tables) // 16)))
    padded[:, _KNOT] = np.inf
    for rows, (knots, scores) in zip(padded, tables, strict=True):
        rows[_KNOT, : len(knots)], rows[_SCORE, : len(knots)] = knots, scores
        rows[_SLOPE, : len(knots) - 1] = np.nan_to_num(np.diff(scores) / np.diff(knots))
        rows[_RANGE, :2] = knots[[0, -1]] + abs(knots[[0, -1]]) * [-1e-6, 1e-6]
    return padded


@compiled
def _raw(numbers: Floats, sources: Ints, rate_unit: float) -> Floats:
    raw = np.empty((len(numbers), len(sources)))
    rate, term, amount = sources[0, 0], sources[1, 0], sources[2, 0]
    for loan in range(len(numbers)):
        payment = numbers[loan, amount] * instalment(numbers[loan, rate] * rate_unit, numbers[loan, term])
        for index in range(len(sources)):
            top, bottom = sources[index, 0], sources[index, 1]
            value = payment if top == _PAYMENT else numbers[loan, top]
            # One is added because an income or a credit limit can be zero.
            raw[loan, index] = value if bottom == _NONE else value / (abs(numbers[loan, bottom]) + 1)
    return raw


@compiled
def _encode(
    numbers: Floats,
    sources: Ints,
    rate_unit: float,
    table: Floats,
    imputation: Floats,
    starts: Ints,
    words: Ints,
    idf: Floats,
    texts: int,
) -> tuple[Floats, Ints, Ints, Ints, Floats]:
    inputs = len(sources)
    starts, words, tfidf = _tfidf(starts, words, idf)
    values = np.empty((len(numbers), inputs), dtype=np.float32)
    states = np.zeros((len(numbers), inputs + texts), dtype=np.int8)
    for loan in range(len(numbers)):
        if loan % _BLOCK == 0:
            raw = _raw(numbers[loan : loan + _BLOCK], sources, rate_unit)
        for index in range(inputs):
            value, knot = raw[loan % _BLOCK, index], -1
            for later in range(table.shape[2]):
                knot += table[index, _KNOT, later] <= value
            knot = max(knot, 0)
            past, slope = value - table[index, _KNOT, knot], table[index, _SLOPE, knot]
            score = table[index, _SCORE, knot] + max(past, 0.0) * slope
            if np.isnan(value) or np.isnan(score):
                states[loan, index] = UNKNOWN if np.isnan(value) else UNSEEN
                score = imputation[index, -1]
                for core in range(min(index, imputation.shape[1] - 1)):
                    score += imputation[index, core] * values[loan, core]
            elif not table[index, _RANGE, 0] <= value <= table[index, _RANGE, 1]:
                states[loan, index] = OUTSIDE
            values[loan, index] = score
        for text in range(texts):
            if starts[loan * texts + text] == starts[loan * texts + text + 1]:
                states[loan, inputs + text] = UNKNOWN
    return values, states, starts, words, tfidf


@compiled
def _tfidf(starts: Ints, words: Ints, idf: Floats) -> tuple[Ints, Ints, Floats]:
    """(1 + log count) × idf for each distinct known word of each text, scaled to length 1."""
    new_starts, distinct = np.zeros_like(starts), np.empty_like(words)
    tfidf, counts, size = np.empty(len(words)), np.zeros(len(idf), np.int32), 0
    for text in range(len(starts) - 1):
        for word in words[starts[text] : starts[text + 1]]:
            distinct[size] = word
            size += counts[word] == 0
            counts[word] += 1
        distinct[new_starts[text] : size].sort()
        squares = 0.0
        for at in range(new_starts[text], size):
            tfidf[at] = (1 + np.log(counts[distinct[at]])) * idf[distinct[at]]
            squares += tfidf[at] ** 2
            counts[distinct[at]] = 0
        for at in range(new_starts[text], size):
            tfidf[at] /= np.sqrt(squares)
        new_starts[text + 1] = size
    return new_starts, distinct[:size], tfidf[:size]


@compiled
def _view(
    values: Floats,
    states: Ints,
    starts: Ints,
    words: Ints,
    tfidf: Floats,
    inputs: Ints,
    flagged: Ints,
    shares: Floats,
    word_scores: Floats,
    word_texts: Ints,
) -> Floats:
    texts = states.shape[1] - values.shape[1]
    matrix = np.zeros((len(values), len(inputs) + len(flagged) + (len(word_scores) > 0)), dtype=np.float32)
    for loan in range(len(values)):
        for index in range(len(inputs)):
            matrix[loan, index] = values[loan, inputs[index]]
        for index in range(len(flagged)):
            text = loan * texts + word_texts[flagged[index]]
            if starts[text] < starts[text + 1]:
                used = 0
                for at in range(starts[text], starts[text + 1]):
                    used += words[at] == flagged[index]
                matrix[loan, len(inputs) + index] = used - shares[index]
        if len(word_scores):
            for at in range(starts[loan * texts], starts[(loan + 1) * texts]):
                matrix[loan, -1] += tfidf[at] * word_scores[words[at]]
    return matrix
