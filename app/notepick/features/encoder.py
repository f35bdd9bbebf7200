"""Loans to the numbers that models see."""

from typing import NamedTuple

import numpy as np

from notepick.bundle.encoding import CORE_INPUTS, INSTALMENT, Encoding, Input, View
from notepick.errors import BundleError
from notepick.features.words import stems
from notepick.loans.cashflows import instalment
from notepick.loans.columns import Layout, Loans
from notepick.numeric import Bools, Floats, Ints, compiled

KNOWN, UNKNOWN, OUTSIDE, UNSEEN = range(4)
"""An input was given; or not; or lay beyond the training range; or was a label too rare to learn."""

_NONE, _PAYMENT = -1, -2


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
        self._bounds = np.cumsum([0, *(table.shape[1] for table in tables)])
        self._table = np.ascontiguousarray(np.hstack(tables))
        self._rate_unit = layout.rate_unit
        self._vocabulary: dict[str, dict[str, int]] = {field: {} for field in encoding.vocabulary}
        for number, (field, word) in enumerate(encoding.words):
            self._vocabulary[field][word] = number
        self._word_texts = np.repeat(np.arange(len(self._vocabulary)), [*map(len, self._vocabulary.values())])

    def encode(self, loans: Loans) -> Features:
        starts, words = [0], list[int]()
        texts = [(loans.texts.get(field), known) for field, known in self._vocabulary.items()]
        for row in range(len(loans)):
            for cells, known in texts:
                if cells and (text := cells[row]):
                    words += sorted([known[word] for word in stems(text) if word in known])
                starts.append(len(words))
        return Features(
            *_encode(
                loans.numbers,
                self._sources,
                self._rate_unit,
                self._bounds,
                self._table,
                self.encoding.fill,
                np.array(starts, dtype=np.int64),
                np.array(words, dtype=np.int32),
                self.encoding.idf,
                len(texts),
            )
        )

    def view(self, features: Features, view: View) -> Floats:
        return _view(*features, view.inputs, view.words, view.word_shares, view.word_scores, self._word_texts)


def raw_values(loans: Loans, one: Input) -> Floats:
    """An input before it is mapped to a score."""
    core = [Input(loans.layout.roles[role]) for role in ("rate", "term", "amount")]
    return _raw_column(loans.numbers, _sources([*core, one], loans.layout), loans.layout.rate_unit)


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


@compiled
def _raw(row: Floats, sources: Ints, place: int, rate_unit: float) -> float:
    top, bottom = sources[place, 0], sources[place, 1]
    if top == _PAYMENT:
        value = row[sources[2, 0]] * instalment(row[sources[0, 0]] * rate_unit, row[sources[1, 0]])
    else:
        value = row[top]
    # One is added because an income or a credit limit can be zero.
    return float(value if bottom == _NONE else value / (abs(row[bottom]) + 1))


@compiled
def _raw_column(numbers: Floats, sources: Ints, rate_unit: float) -> Floats:
    return np.array([_raw(row, sources, len(sources) - 1, rate_unit) for row in numbers])


@compiled
def _encode(
    numbers: Floats,
    sources: Ints,
    rate_unit: float,
    bounds: Ints,
    table: Floats,
    fill: Floats,
    starts: Ints,
    words: Ints,
    idf: Floats,
    texts: int,
) -> tuple[Floats, Ints, Ints, Ints, Floats]:
    inputs = len(sources)
    values = np.empty((len(numbers), inputs), dtype=np.float32)
    states = np.zeros((len(numbers), inputs + texts), dtype=np.int8)
    for loan in range(len(numbers)):
        row = numbers[loan]
        for place in range(inputs):
            score = value = _raw(row, sources, place, rate_unit)
            if not np.isnan(value):
                first, last = bounds[place], bounds[place + 1] - 1
                knot = first
                for later in range(first + 1, last + 1):
                    knot += table[0, later] <= value
                score = table[1, knot]
                if knot < last and value > table[0, knot]:
                    along = (value - table[0, knot]) / (table[0, knot + 1] - table[0, knot])
                    score += along * (table[1, knot + 1] - score)
                elif abs(value - table[0, knot]) > 1e-6 * abs(value):
                    states[loan, place] = OUTSIDE
            if np.isnan(score):
                states[loan, place] = UNKNOWN if np.isnan(value) else UNSEEN
                score = fill[place, CORE_INPUTS]
                for core in range(CORE_INPUTS):
                    score += fill[place, core] * values[loan, core]
            values[loan, place] = score
        for text in range(texts):
            if starts[loan * texts + text] == starts[loan * texts + text + 1]:
                states[loan, inputs + text] = UNKNOWN
    new_starts, distinct, tfidf = _tfidf(starts, words, idf)
    return values, states, new_starts, distinct, tfidf


@compiled
def _tfidf(starts: Ints, words: Ints, idf: Floats) -> tuple[Ints, Ints, Floats]:
    """(1 + log count) × idf for each distinct word of each sorted text, scaled to length 1."""
    new_starts, distinct = np.zeros_like(starts), np.empty_like(words)
    tfidf, size = np.empty(len(words)), 0
    for text in range(len(starts) - 1):
        count, squares = 0, 0.0
        for at in range(starts[text], starts[text + 1]):
            count += 1
            if at + 1 == starts[text + 1] or words[at + 1] != words[at]:
                distinct[size], tfidf[size] = words[at], (1 + np.log(count)) * idf[words[at]]
                squares += tfidf[size] ** 2
                size, count = size + 1, 0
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
