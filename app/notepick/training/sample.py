"""Encoded loans with their observed lives: what every fit takes."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from notepick.bundle.encoding import View
from notepick.features.encoder import UNKNOWN, Encoder, Features
from notepick.loans.history import History, Observed
from notepick.numeric import Bools, Floats, Ints


@dataclass(frozen=True)
class Sample:
    encoder: Encoder
    features: Features
    life: Observed
    term_months: Ints
    year: Ints  # of issue

    @classmethod
    def of(cls, history: History, encoder: Encoder) -> "Sample":
        loans = history.loans
        return cls(
            encoder, encoder.encode(loans), history.observed(), loans.term_months, history.issued // 12
        )

    def __len__(self) -> int:
        return len(self.year)

    def take(self, rows: Ints | Bools) -> "Sample":
        values, states, starts, words, tfidf = self.features
        texts = states.shape[1] - values.shape[1]
        kept = (np.arange(len(self))[rows, None] * texts + np.arange(texts)).ravel()
        by_text = sparse.csr_array((tfidf, words, starts), shape=(len(starts) - 1, max(self.word_count, 1)))[
            kept
        ]
        features = Features(
            values[rows],
            states[rows],
            by_text.indptr.astype(np.int64),
            by_text.indices.astype(np.int32),
            by_text.data,
        )
        life = Observed._make(array[rows] for array in self.life)
        return Sample(self.encoder, features, life, self.term_months[rows], self.year[rows])

    @property
    def word_count(self) -> int:
        return len(self.encoder.encoding.idf)

    @property
    def word_texts(self) -> Ints:
        """The text that each word belongs to."""
        sizes = [len(stems) for stems in self.encoder.encoding.vocabulary.values()]
        return np.repeat(np.arange(len(sizes)), np.array(sizes, dtype=np.int64))

    @property
    def written(self) -> Bools:
        """[loan, text]"""
        return np.asarray(self.features.states[:, self.features.values.shape[1] :] != UNKNOWN)

    @property
    def tfidf(self) -> sparse.csr_array:
        """[loan, word]"""
        _, _, starts, words, tfidf = self.features
        firsts = starts[np.arange(len(self) + 1) * self.written.shape[1]]
        return sparse.csr_array((tfidf, words, firsts), shape=(len(self), self.word_count))

    def view(self, inputs: Ints, words: Ints, word_scores: Floats) -> View:
        users = np.bincount(self.features.words, minlength=self.word_count)[words]
        writers = self.written.sum(axis=0)[self.word_texts[words]]
        return View(
            inputs.astype(np.uint32), words.astype(np.uint32), users / np.maximum(writers, 1), word_scores
        )

    def seen_by(self, view: View) -> Floats:
        return self.encoder.view(self.features, view)
