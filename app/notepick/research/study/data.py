"""A history split into training and held-out loans, encoded as the papers' models see them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import binomtest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold

from notepick.errors import InputError
from notepick.features.encoder import Encoder
from notepick.features.words import stems
from notepick.loans.history import CHARGE_OFF_LAG, DEFAULTED, RUNNING, History
from notepick.loans.returns import annual_irr
from notepick.numeric import Bools, Floats, Ints
from notepick.training.encoding import fit_encoding
from notepick.training.vocabulary import learn_vocabulary

FEWEST_LOANS, FEWEST_DEFAULTS = 1500, 150
MOST_LOANS = 90_000


@dataclass(frozen=True)
class Sample:
    """Loans whose term has ended, in random order."""

    history: History
    x: Floats  # [loan, input]
    inputs: list[str]  # the feature that each input belongs to; a category has an input for each label
    tfidf: sparse.csr_array  # [loan, word] of the platform's first text
    words: list[str]

    @cached_property
    def defaulted(self) -> Bools:
        return self.history.observed().defaulted

    @cached_property
    def flows(self) -> Floats | None:
        """Net cash [loan, month], unless some is unknown: the loans that have it are no fair sample."""
        history = self.history
        recovered = history.recovered[history.status == DEFAULTED]
        if (history.status == RUNNING).any() or np.isnan(history.received.sum() + recovered.sum()):
            return None
        return history.realised_flows(history.loans.layout.fee)

    def summary(self, rows: Ints | Bools, *figures: str) -> dict[str, Any]:
        """Measure a group of loans, by default with the four figures of most tables."""
        repaid = ~self.defaulted[rows]
        found: dict[str, Any] = {"Loans": len(repaid), "Share of loans": len(repaid) / len(self.x)}
        found["Accuracy"] = (2 * repaid.sum() - len(repaid) + self.defaulted.sum()) / len(self.x)
        found["Recall"] = repaid.sum() / (~self.defaulted).sum()
        if len(repaid):
            found["Precision"] = repaid.mean()
            found["95% interval"] = tuple(binomtest(repaid.sum(), len(repaid)).proportion_ci(method="wilson"))
            found["Interest rate"] = self.history.loans.annual_rate[rows].mean()
        if len(repaid) and self.flows is not None:
            found["Realised return"] = annual_irr(self.flows[rows].mean(axis=0)[None])[0]
        usual = ("Share of loans", "Precision", "95% interval", "Interest rate", "Realised return")
        return {name: found.get(name, np.nan) for name in figures or usual}


def split_history(history: History, seed: int) -> tuple[History, History, list[str]]:
    """Split off a random third, and say what was left out. Outcomes play no part in where a loan goes."""
    observed = history.observed()
    kept = observed.window == history.loans.term_months
    if not _enough(observed.defaulted[kept]):
        raise InputError(
            f"The study needs {FEWEST_LOANS:,} loans whose term ended {CHARGE_OFF_LAG} or more months before "
            f"the status date, with {FEWEST_DEFAULTS} defaults and as many others. This history has "
            f"{kept.sum():,}, with {observed.defaulted[kept].sum():,} defaults.",
            code="too_few_outcomes",
        )
    left_out = {"have a term that had not ended": (~kept).sum()}
    graded = ~np.isnan(history.loans.role("sub_grade"))
    if _enough(observed.defaulted[kept & graded]):
        left_out["have no grade to compare with"] = (kept & ~graded).sum()
        kept = kept & graded
    notes = [f"{count:,} loans are left out: they {why}." for why, count in left_out.items() if count]
    if kept.sum() > MOST_LOANS:
        notes.append(f"A random {MOST_LOANS:,} of the {kept.sum():,} usable loans are studied.")
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(kept))[:MOST_LOANS]
    return history.take(rows[len(rows) // 3 :]), history.take(rows[: len(rows) // 3]), notes


def encode(training: History, held: History) -> tuple[Sample, Sample]:
    """Encode both parts with what the first teaches: the inputs that most loans have, and a word score."""
    layout, defaulted = training.loans.layout, training.observed().defaulted
    encoder = Encoder(fit_encoding(training.loans, defaulted), layout)
    features, inputs = encoder.encode(training.loans), encoder.encoding.inputs
    common = features.missing[:, : len(inputs)].mean(axis=0) <= 0.5
    kept = np.flatnonzero(common & (np.ptp(features.values, axis=0) > 0))
    x, held_x = features.values[:, kept], encoder.encode(held.loans).values[:, kept]
    labels = {column.name: column.label for column in layout.columns}
    names = [" / ".join(labels.get(f, f) for f in (inputs[i].field, inputs[i].over) if f) for i in kept]

    words, tfidf, held_tfidf = _vectorise(training, held)
    if words:
        # A loan's word score comes from other loans, or it would hold the loan's own outcome.
        scores = np.zeros(len(x))
        for fit, rows in KFold(5).split(x):
            scores[rows] = tfidf[rows] @ word_ranks(tfidf[fit], defaulted[fit]).score.to_numpy()
        held_scores = held_tfidf @ word_ranks(tfidf, defaulted).score.to_numpy()
        x = np.column_stack([x, scores / (scores.std() or 1)])
        held_x = np.column_stack([held_x, held_scores / (scores.std() or 1)])
        names.append("all words, by rank difference")
    return Sample(training, x, names, tfidf, words), Sample(held, held_x, names, held_tfidf, words)


def word_ranks(tfidf: sparse.csr_array, defaulted: Bools) -> pd.DataFrame:
    """Rank each word by TF-IDF among defaulted and among repaid loans; 1 is the highest.

    A rare word's rank is mostly noise, so `score` takes the difference in logs and shrinks it.
    """
    totals = {"defaulted": tfidf[defaulted].sum(axis=0), "repaid": tfidf[~defaulted].sum(axis=0)}
    ranks = pd.DataFrame(totals).rank(method="first", ascending=False).astype(int)
    borrowers = (tfidf > 0).sum(axis=0)
    score = np.log((ranks.repaid + 20) / (ranks.defaulted + 20)) * borrowers / (borrowers + 100)
    return ranks.assign(borrowers=borrowers, score=score)


def _vectorise(training: History, held: History) -> tuple[list[str], sparse.csr_array, sparse.csr_array]:
    for field in (c.name for c in training.loans.layout.columns if c.kind == "text" and c.feature):
        if words := list(learn_vocabulary(training.loans.texts.get(field, ()))[0]):
            texts, held_texts = ([text or "" for text in h.loans.texts[field]] for h in (training, held))
            model = TfidfVectorizer(analyzer=stems, vocabulary=words, sublinear_tf=True)
            tfidf = sparse.csr_array(model.fit_transform(texts))
            return words, tfidf, sparse.csr_array(model.transform(held_texts))
    return [], sparse.csr_array((len(training), 0)), sparse.csr_array((len(held), 0))


def _enough(defaulted: Bools) -> bool:
    return len(defaulted) >= FEWEST_LOANS and min(defaulted.sum(), (~defaulted).sum()) >= FEWEST_DEFAULTS
