"""Encoded loans with their observed outcomes: what every fit takes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from notepick.bundle.encoding import View
from notepick.features.encoder import Encoder, Features
from notepick.loans.history import History, Observed
from notepick.numeric import Bools, Floats, Ints

HALF_LIFE_MONTHS = 48
"""A loan counts half as much as one issued this much later."""


@dataclass(frozen=True)
class Sample:
    encoder: Encoder
    features: Features
    observed: Observed
    terms: list[int]  # the reference terms
    term_index: Ints
    term_months: Ints  # each loan's own
    issued: Ints
    graded: Bools  # today's listings have a grade, so only such loans calibrate and validate a model

    @classmethod
    def of(cls, history: History, encoder: Encoder, terms: list[int], graded: Bools) -> "Sample":
        loans = history.loans
        term_index = np.searchsorted(terms, loans.term_months)
        features = encoder.encode(loans.with_terms(np.array(terms)[term_index]))
        return cls(
            encoder,
            features,
            history.observed(),
            terms,
            term_index,
            loans.term_months,
            history.issued,
            graded,
        )

    def __len__(self) -> int:
        return len(self.issued)

    def take(self, rows: Ints | Bools) -> "Sample":
        values, states, starts, words, tfidf = self.features
        texts = states.shape[1] - values.shape[1]
        kept = (np.arange(len(self))[rows, None] * texts + np.arange(texts)).ravel()
        shape = len(starts) - 1, max(len(self.encoder.encoding.idf), 1)
        by_text = sparse.csr_array((tfidf, words, starts), shape=shape)[kept]
        starts, words = by_text.indptr.astype(np.int64), by_text.indices.astype(np.int32)
        return replace(
            self,
            features=Features(values[rows], states[rows], starts, words, by_text.data),
            observed=Observed._make(array[rows] for array in self.observed),
            term_index=self.term_index[rows],
            term_months=self.term_months[rows],
            issued=self.issued[rows],
            graded=self.graded[rows],
        )

    @cached_property
    def weights(self) -> Floats:
        return recency_weights(self.issued, self.observed.defaulted)

    @property
    def has_text(self) -> Bools:
        """[loan, text]"""
        return np.asarray(~self.features.missing[:, self.features.values.shape[1] :])

    @property
    def tfidf(self) -> sparse.csr_array:
        """[loan, word]"""
        features, texts = self.features, len(self.encoder.encoding.vocabulary)
        starts, shape = (
            features.starts[np.arange(len(self) + 1) * texts],
            (len(self), len(self.encoder.word_texts)),
        )
        return sparse.csr_array((features.tfidf, features.words, starts), shape=shape)

    def matrix(self, view: View) -> Floats:
        return self.encoder.view(self.features, view)


def recency_weights(issued: Ints, counted: Bools) -> Floats:
    """Weigh later vintages more. The weights of the `counted` loans add up to their effective sample size."""
    weights = 0.5 ** ((issued.max() - issued) / HALF_LIFE_MONTHS)
    return np.asarray(
        weights * weights[counted].sum() / (weights[counted] ** 2).sum() if counted.any() else weights
    )
