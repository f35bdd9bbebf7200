"""How the training loans were spread, for the drift report."""

import numpy as np

from notepick.bundle.encoding import Encoding
from notepick.bundle.parts import Histogram
from notepick.loans.columns import Loans
from notepick.numeric import Floats


def fit_profile(loans: Loans, encoding: Encoding, probability: Floats) -> dict[str, Histogram]:
    """Bin the default probability and every field that the models use."""
    profile = {"default_probability": _histogram(probability)}
    for name in (name for name in encoding.fields if name not in encoding.vocabulary):
        column, known = loans.layout.by_name[name], loans[name][~np.isnan(loans[name])]
        if len(known):
            edges = np.arange(len(column.choices) - 1) + 0.5 if column.kind == "category" else None
            profile[name] = _histogram(known, edges)
    return profile


def _histogram(values: Floats, edges: Floats | None = None) -> Histogram:
    if edges is None:
        # Each edge lies just past a decile, so a value that many loans share stays on one side of it.
        # One that fills several deciles gets a bin to itself.
        deciles, repeats = np.unique(
            np.quantile(values, np.arange(1, 10) / 10, method="lower"), return_counts=True
        )
        step = 1e-6 * np.maximum(np.abs(deciles), 1e-3)
        edges = np.union1d(deciles + step, (deciles - step)[repeats > 2])
    counts = np.bincount(np.searchsorted(edges, values, side="right"), minlength=len(edges) + 1)
    return Histogram(edges, counts / len(values))
