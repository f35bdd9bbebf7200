"""A loan's words as one score, from the scoring paper's rank differences."""

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from notepick.numeric import Bools, Floats
from notepick.training.sample import Sample

_FOLDS = 5


def fit_word_scores(sample: Sample) -> tuple[Floats, Floats]:
    """Score each word, and each loan's words.

    A loan's score comes from other loans, or it would hold the loan's own outcome and be trusted too much.
    """
    tfidf, fold, by_loan = sample.tfidf, np.arange(len(sample)) % _FOLDS, np.zeros(len(sample))
    for held_out in range(_FOLDS):
        by_loan[fold == held_out] = (tfidf @ _word_scores(sample, tfidf, fold != held_out))[fold == held_out]
    scale = 1 / (by_loan.std() or 1.0)
    return _word_scores(sample, tfidf, fold >= 0) * scale, by_loan * scale


def _word_scores(sample: Sample, tfidf: sparse.csr_array, rows: Bools) -> Floats:
    """Measure how much higher each word ranks by TF-IDF among defaulted loans than among the others.

    A rare word's rank is mostly noise, so the difference is taken in logs and shrunk. Each text's mean is
    taken off, so that having none is neutral.
    """
    defaulted, texts = sample.observed.defaulted, sample.encoder.word_texts
    bad, good = (rows & defaulted) @ tfidf, (rows & ~defaulted) @ tfidf
    borrowers = rows @ tfidf.sign()
    scores = np.log((rankdata(-good) + 20) / (rankdata(-bad) + 20)) * borrowers / (borrowers + 100)
    means = np.bincount(texts, (bad + good) * scores) / np.maximum(np.bincount(texts, bad + good), 1e-9)
    return np.asarray(scores - means[texts])
