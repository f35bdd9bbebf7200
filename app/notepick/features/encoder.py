"""Loans to the numbers that models see."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from notepick.bundle.encoding import CORE_INPUTS, INSTALMENT, Encoding, Input, View
from notepick.errors import BundleError
from notepick.features.words import LONGEST_WORD, first_words, is_word, stem
from notepick.loans.cashflows import instalment
from notepick.loans.columns import Layout, Loans
from notepick.memo import Memo
from notepick.numeric import Bools, Floats, Ints, compiled

KNOWN, UNKNOWN, OUTSIDE, UNSEEN = range(4)
"""An input was given; or not; or lay beyond the training range; or was a label too rare to learn."""

_NONE, _PAYMENT = -1, -2
_BLOCK = 64
_KNOT, _SCORE, _SLOPE, _RANGE = range(4)


class Features(NamedTuple):
    """Words are sparse: those of loan i's text j are `words[starts[k]:starts[k + 1]]`, k = i × texts + j."""

    values: Floats  # [loan, input], near mean 0 and variance 1
    states: Ints  # [loan, input or text]
    starts: Ints
    words: Ints
    tfidf: Floats

    @property
    def lacking(self) -> Bools:
        return np.asarray((self.states == UNKNOWN) | (self.states == UNSEEN))


class Encoder:
    """An encoding, bound to today's columns of its platform."""

    def __init__(self, encoding: Encoding, layout: Layout) -> None:
        self.encoding = encoding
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
        self._word_texts = np.repeat(
            np.arange(len(self._numberers)), [*map(len, encoding.vocabulary.values())]
        )

    def encode(self, loans: Loans) -> Features:
        starts, words = [0], list[int]()
        texts = [(loans.texts.get(field), number) for field, number in self._numberers.items()]
        for row in range(len(loans)):
            for cells, number in texts:
                if cells and (text := cells[row]):
                    words += map(number, first_words(text))
                starts.append(len(words))
        return Features(
            *_encode(
                loans.numbers,
                self._sources,
                self._rate_unit,
                self._table,
                self.encoding.fill,
                np.array(starts, dtype=np.int64),
                np.fromiter(words, np.int32, len(words)),
                self.encoding.idf,
                len(texts),
            )
        )

    def view(self, features: Features, view: View) -> Floats:
        return _view(*features, view.inputs, view.words, view.word_shares, view.word_scores, self._word_texts)


def raw_values(loans: Loans, one: Input) -> Floats:
    """An input before it is mapped to a score."""
    core = [Input(loans.layout.roles[role]) for role in ("rate", "term", "amount")]
    return _raw(loans.numbers, _sources([*core, one], loans.layout), loans.layout.rate_unit)[:, -1]


def _numberer(encoding: Encoding, field: str) -> Callable[[str], int]:
    """A word of this text to the number of its stem, or _NONE."""
    numbers = {known: number for number, (of, known) in enumerate(encoding.words) if of == field}
    return Memo(
        lambda word: numbers.get(stem(word), _NONE) if is_word(word) else _NONE, 50_000, LONGEST_WORD
    ).__getitem__


def _sources(inputs: list[Input], layout: Layout) -> Ints:
    places = {"": _NONE, INSTALMENT: _PAYMENT, **layout.index}
    return np.array([(places[one.field], places[one.over or ""]) for one in inputs], dtype=np.int64)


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
        for place in range(len(sources)):
            top, bottom = sources[place, 0], sources[place, 1]
            value = payment if top == _PAYMENT else numbers[loan, top]
            # One is added because an income or a credit limit can be zero.
            raw[loan, place] = value if bottom == _NONE else value / (abs(numbers[loan, bottom]) + 1)
    return raw


@compiled
def _encode(
    numbers: Floats,
    sources: Ints,
    rate_unit: float,
    table: Floats,
    fill: Floats,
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
        for place in range(inputs):
            value, knot = raw[loan % _BLOCK, place], -1
            for later in range(table.shape[2]):
                knot += table[place, _KNOT, later] <= value
            knot = max(knot, 0)
            past, slope = value - table[place, _KNOT, knot], table[place, _SLOPE, knot]
            score = table[place, _SCORE, knot] + max(past, 0.0) * slope
            if np.isnan(value) or np.isnan(score):
                states[loan, place] = UNKNOWN if np.isnan(value) else UNSEEN
                score = fill[place, CORE_INPUTS]
                for core in range(CORE_INPUTS):
                    score += fill[place, core] * values[loan, core]
            elif not table[place, _RANGE, 0] <= value <= table[place, _RANGE, 1]:
                states[loan, place] = OUTSIDE
            values[loan, place] = score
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
            if word != _NONE:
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
    seen = np.zeros((len(values), len(inputs) + len(flagged) + (len(word_scores) > 0)), dtype=np.float32)
    for loan in range(len(values)):
        for place in range(len(inputs)):
            seen[loan, place] = values[loan, inputs[place]]
        for place in range(len(flagged)):
            text = loan * texts + word_texts[flagged[place]]
            if starts[text] < starts[text + 1]:
                used = 0
                for at in range(starts[text], starts[text + 1]):
                    used += words[at] == flagged[place]
                seen[loan, len(inputs) + place] = used - shares[place]
        if len(word_scores):
            for at in range(starts[loan * texts], starts[(loan + 1) * texts]):
                seen[loan, -1] += tfidf[at] * word_scores[words[at]]
    return seen
