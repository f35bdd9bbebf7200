"""The scoring paper's three ways of choosing features. Each sees the training loans only."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.metrics import roc_auc_score

from notepick.numeric import Bools, Floats, Ints
from notepick.research.report import Section, new_figure
from notepick.research.study.classifiers import Study, fit_mlr
from notepick.research.study.data import Sample
from notepick.research.tables import Table

MOST_STEPS = 8
_SEARCH_LOANS = 16_000
_SMALLEST_GAIN = 0.001  # of AUC, for the forward search to go on
_POPULATION, _GENERATIONS = 100, 200


def features(sample: Sample) -> pd.DataFrame:
    """List the features by name, with their `inputs` in the sample and each loan's decile or label."""
    inputs = pd.Series(range(len(sample.inputs))).groupby(sample.inputs, sort=False).agg(list)
    return pd.DataFrame({"inputs": inputs, "codes": inputs.map(lambda own: _codes(sample.x[:, own]))})


def _codes(x: Floats) -> Ints:
    if x.shape[1] > 1:
        return np.asarray(x.argmax(axis=1))
    values = np.unique(x)
    edges = values if len(values) <= 10 else np.quantile(x, np.arange(1, 10) / 10, method="lower")
    return np.searchsorted(edges, x[:, 0])


def mutual_information(first: Ints, second: Ints) -> float:
    """Measure it in bits. Between a feature and the outcome, it is the information gain."""
    return _entropy(first) + _entropy(second) - _entropy(first * (second.max() + 1) + second)


def _entropy(codes: Ints) -> float:
    return float(entropy(np.bincount(codes), base=2))


def subset_merit(codes: list[Ints], outcome: Ints) -> Callable[[Bools], Floats]:
    """Build Hall's merit of subsets [subset, feature], with symmetric uncertainty as the correlation."""
    everything = [*codes, outcome]
    bits = list(map(_entropy, everything))
    correlation = np.eye(len(everything))
    for i, j in zip(*np.triu_indices(len(everything), 1), strict=True):
        shared = mutual_information(everything[i], everything[j])
        correlation[i, j] = correlation[j, i] = 2 * shared / (bits[i] + bits[j] or 1)

    def merit(subsets: Bools) -> Floats:
        overlap = ((subsets @ correlation[:-1, :-1]) * subsets).sum(axis=1)
        return np.asarray(subsets @ correlation[:-1, -1] / np.sqrt(np.maximum(overlap, 1)))

    return merit


def genetic_search(merit: Callable[[Bools], Floats], size: int, rng: np.random.Generator) -> Ints:
    """Evolve subsets by tournaments of two, uniform crossover and one mutation. The best always survives."""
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
            inputs = x[:, np.concatenate([columns[feature] for feature in (*chosen, candidate)])]
            aucs[candidate] = _auc(inputs[:half], y[:half], inputs[half:], y[half:])
        best = max(aucs, key=aucs.__getitem__)
        if chosen and aucs[best] < reached + _SMALLEST_GAIN:
            break
        chosen, reached = [*chosen, best], aucs[best]
    return chosen


def _auc(x: Floats, y: Bools, held_x: Floats, held_y: Bools) -> float:
    return float(roc_auc_score(held_y, held_x @ fit_mlr(x, y).coef_[0]))


def selection_section(study: Study) -> Section:
    x, y, held, found = study.training.x, study.training.defaulted, study.held, features(study.training)
    outcome = y.astype(np.int64)
    gains = found.codes.map(lambda codes: mutual_information(codes, outcome)).nlargest(len(found))
    merit = subset_merit(found.codes.tolist(), outcome)
    subset = found.index[genetic_search(merit, len(found), np.random.default_rng(study.seed))]
    forward = found.index[forward_search(x[:_SEARCH_LOANS], y[:_SEARCH_LOANS], found.inputs.tolist())]
    choices = {
        "Information gain": gains.index[:MOST_STEPS],
        "Correlation-based subset, by genetic search": gains.index.intersection(subset),
        "Forward search": forward,
    }
    rows = []
    for method, chosen in (choices | {"Every feature": found.index}).items():
        columns = found.inputs[chosen].sum()
        auc = _auc(x[:, columns], y, held.x[:, columns], held.defaulted)
        rows.append({"Method": method, "Features": len(chosen), "Held-out AUC": auc})
    figure, (axes,) = new_figure(height_inches=4)
    axes.barh(gains.index[14::-1], gains.iloc[14::-1])
    axes.set_xlabel(f"information gain in bits, of the outcome's {_entropy(outcome):.2f}")
    return Section(
        "Feature selection",
        "Numbers are cut into deciles for the first two methods, which list their choices by gain. The "
        "forward search lists its own in the order taken.\n\n"
        + "\n\n".join(f"{method}: {'; '.join(chosen)}." for method, chosen in choices.items()),
        [Table("mlr on each choice", rows, {"Held-out AUC": ".3f"})],
        [figure],
    )
