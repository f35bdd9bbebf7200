"""The two papers' ways of choosing a few words."""

from typing import NamedTuple

import numpy as np

from notepick.numeric import Floats, Ints
from notepick.training.sample import Sample


class WordRanks(NamedTuple):
    """Each word's rank by mean TF-IDF among defaulted and among repaid loans; 1 is the highest."""

    defaulted: Ints
    repaid: Ints
    borrowers: Ints


def top_words(sample: Sample, count: int = 20) -> Ints:
    """The portfolio paper's choice: the first text's words with the highest total TF-IDF."""
    totals = sample.tfidf.sum(axis=0)
    words = np.flatnonzero(sample.word_texts == 0)
    return words[np.argsort(-totals[words], kind="stable")[:count]]


def word_ranks(sample: Sample) -> WordRanks:
    tfidf, defaulted = sample.tfidf, sample.life.defaulted
    borrowers = np.bincount(sample.features.words, minlength=sample.word_count)
    return WordRanks(_ranks(tfidf[defaulted].sum(axis=0)), _ranks(tfidf[~defaulted].sum(axis=0)), borrowers)


def rank_differences(sample: Sample) -> Floats:
    """The scoring paper's measure of a word: how much higher it ranks among defaulted loans than repaid ones.

    A rare word's rank is mostly noise, so the difference is taken in logs and shrunk.
    """
    defaulted, repaid, borrowers = word_ranks(sample)
    return np.asarray(np.log((repaid + 20) / (defaulted + 20)) * borrowers / (borrowers + 100))


def _ranks(totals: Floats) -> Ints:
    return np.argsort(np.argsort(-totals, kind="stable")) + 1
