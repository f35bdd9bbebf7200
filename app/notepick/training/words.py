"""A loan's words as one score."""

import numpy as np

from notepick.numeric import Bools, Floats
from notepick.training.sample import Sample

_FOLDS = 5
_WORD_DEVIATION = 0.2  # the prior of a word's effect on the log of the default rate
_UNIT = 0.1  # of a text's effect, which makes its score about as large as any other input


def fit_word_scores(sample: Sample, expected: Floats) -> tuple[Floats, Floats]:
    """Score each word by its loans' actual against `expected` defaults, shrunk. Also scores each loan.

    Loans are compared within a year of issue and the texts that they have. So having a text is no signal, nor
    is a word that only young loans use, such as a job in a field that once held employers. A loan's score
    comes from other loans, or it would hold the loan's own outcome and be trusted too much.
    """
    tfidf, defaulted = sample.tfidf, sample.observed.defaulted
    group = np.unique(np.column_stack([sample.issued // 12, sample.has_text]), axis=0, return_inverse=True)[1]
    expected = expected * (np.bincount(group, defaulted) / np.bincount(group, expected))[group]
    excess, information, squares = (
        sample.weights * (defaulted - expected),
        sample.weights * expected,
        tfidf**2,
    )

    def scores(rows: Bools) -> Floats:
        return np.asarray((excess * rows) @ tfidf / ((information * rows) @ squares + _WORD_DEVIATION**-2))

    fold, by_loan = np.arange(len(sample)) % _FOLDS, np.zeros(len(sample))
    for held_out in range(_FOLDS):
        by_loan[fold == held_out] = (tfidf @ scores(fold != held_out))[fold == held_out]
    return scores(fold >= 0) / _UNIT, by_loan / _UNIT
