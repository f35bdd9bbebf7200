"""The scoring paper's three ways of choosing features. Each sees the training loans only."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import roc_auc_score

from notepick.numeric import Bools, Floats, Ints
from notepick.research.report import COLOURS, Section, Table, new_figure
from notepick.research.study.split import Split
from notepick.training.classifiers import fit_mlr

MOST_STEPS = 8
_SEARCH_LOANS = 16_000
_SMALLEST_GAIN = 0.001  # of AUC, for the forward search to go on
_POPULATION, _GENERATIONS = 100, 200


class Feature(NamedTuple):
    """A number, a ratio, a word, or a category with all of its labels."""

    name: str
    columns: list[int]
    codes: Ints  # each training loan's decile or label


def features(split: Split) -> list[Feature]:
    x, inputs = split.training.x, split.scorer.bundle.encoding.inputs
    labels = {name: column.label for name, column in split.scorer.platform.layout.by_name.items()}
    numbers: dict[str, list[int]] = {}
    for place, one in enumerate(inputs[i] for i in split.view.inputs):
        name = " / ".join(labels.get(field, field) for field in (one.field, one.over) if field)
        numbers.setdefault(name, []).append(place)
    found = [Feature(name, columns, _codes(x[:, columns])) for name, columns in numbers.items()]
    if len(split.view.word_scores):
        found.append(Feature("all words, by rank difference", [x.shape[1] - 1], _codes(x[:, -1:])))
    return found


def _codes(x: Floats) -> Ints:
    if x.shape[1] > 1:
        return np.asarray(x.argmax(axis=1))
    values = np.unique(x)
    edges = values if len(values) <= 10 else np.quantile(x, np.arange(1, 10) / 10, method="lower")
    return np.searchsorted(edges, x[:, 0])


def shared_bits(first: Ints, second: Ints) -> float:
    """Mutual information. Between a feature and the outcome, it is the information gain."""
    return _bits(first) + _bits(second) - _bits(first * (second.max() + 1) + second)


def _bits(codes: Ints) -> float:
    counts = np.bincount(codes)
    return float(entropy(counts, base=2))


def subset_merit(codes: list[Ints], outcome: Ints) -> Callable[[Bools], Floats]:
    """Hall's merit of subsets [subset, feature], with symmetric uncertainty as the correlation."""
    everything = [*codes, outcome]
    bits = [_bits(one) for one in everything]
    alike = np.eye(len(everything))
    for i, j in zip(*np.triu_indices(len(everything), 1), strict=True):
        shared = shared_bits(everything[i], everything[j])
        alike[i, j] = alike[j, i] = 2 * shared / (bits[i] + bits[j] or 1)

    def merit(subsets: Bools) -> Floats:
        overlap = ((subsets @ alike[:-1, :-1]) * subsets).sum(axis=1)
        return np.asarray(subsets @ alike[:-1, -1] / np.sqrt(np.maximum(overlap, 1)))

    return merit


def genetic_search(merit: Callable[[Bools], Floats], size: int, rng: np.random.Generator) -> Ints:
    """Tournaments of two, uniform crossover and one mutation a child. The best subset always survives."""
    subsets = rng.random((_POPULATION, size)) < 0.5
    for _ in range(_GENERATIONS):
        subsets = subsets[np.argsort(-merit(subsets), kind="stable")]
        one, other = subsets[rng.integers(_POPULATION, size=(2, 2, _POPULATION - 1)).min(axis=0)]
        children = np.where(rng.random(one.shape) < 0.5, one, other) ^ (rng.random(one.shape) < 1 / size)
        subsets = np.vstack([subsets[:1], children])
    return np.flatnonzero(subsets[merit(subsets).argmax()])


def forward_search(x: Floats, y: Bools, columns: list[list[int]]) -> list[int]:
    """Add whichever feature most raises the AUC of `mlr`, fitted on half of the loans, on the other half."""
    half, chosen, reached = len(x) // 2, list[int](), 0.5
    while len(chosen) < min(MOST_STEPS, len(columns)):
        aucs = {}
        for candidate in sorted(set(range(len(columns))) - set(chosen)):
            seen = x[:, [column for one in (*chosen, candidate) for column in columns[one]]]
            aucs[candidate] = _auc(seen[:half], y[:half], seen[half:], y[half:])
        best = max(aucs, key=aucs.__getitem__)
        if chosen and aucs[best] < reached + _SMALLEST_GAIN:
            break
        chosen, reached = [*chosen, best], aucs[best]
    return chosen


def _auc(x: Floats, y: Bools, held_x: Floats, held_y: Bools) -> float:
    return float(roc_auc_score(held_y, held_x @ fit_mlr(x, y).estimator.coef_[0]))


def selection_section(split: Split) -> Section:
    training, held, found = split.training, split.held, features(split)
    outcome = training.defaulted.astype(np.int64)
    gains = np.array([shared_bits(one.codes, outcome) for one in found])
    order = np.argsort(-gains, kind="stable").tolist()
    merit = subset_merit([one.codes for one in found], outcome)
    subset = genetic_search(merit, len(found), np.random.default_rng(split.seed))
    choices = {
        "Information gain": order[:MOST_STEPS],
        "Correlation-based subset, by genetic search": [place for place in order if place in subset],
        "Forward search": forward_search(
            training.x[:_SEARCH_LOANS], training.defaulted[:_SEARCH_LOANS], [one.columns for one in found]
        ),
    }
    rows = []
    for method, chosen in (choices | {"Every feature": order}).items():
        columns = [column for place in chosen for column in found[place].columns]
        auc = _auc(training.x[:, columns], training.defaulted, held.x[:, columns], held.defaulted)
        rows.append([method, str(len(chosen)), f"{auc:.3f}"])
    top = order[:15][::-1]
    figure, (axes,) = new_figure(height_inches=4)
    axes.barh([found[place].name for place in top], gains[top], color=COLOURS[0])
    axes.set_xlabel(f"information gain in bits, of the outcome's {_bits(outcome):.2f}")
    axes.grid(axis="y", visible=False)
    return Section(
        "Feature selection",
        "Numbers are cut into deciles for the first two methods, which list their choices by gain. The "
        "forward search lists its own in the order taken.\n\n"
        + "\n\n".join(
            f"{method}: {'; '.join(found[place].name for place in chosen)}."
            for method, chosen in choices.items()
        ),
        [Table("mlr on each choice", ["Method", "Features", "Held-out AUC"], rows)],
        [figure],
    )
