"""How the training loans were spread, for the drift report."""

import numpy as np

from notepick.bundle.encoding import Encoding
from notepick.bundle.parts import Histogram
from notepick.loans.columns import Loans
from notepick.numeric import Floats


def fit_profile(loans: Loans, encoding: Encoding, probability: Floats) -> dict[str, Histogram]:
    profile = {"default_probability": _histogram(probability)}
    for name in dict.fromkeys(one.field for one in encoding.inputs if one.over is None):
        column = loans.layout.by_name[name]
        edges = np.arange(len(column.choices) - 1) + 0.5 if column.kind == "category" else None
        profile[name] = _histogram(loans[name], edges)
    return profile


def _histogram(values: Floats, edges: Floats | None = None) -> Histogram:
    known = values[~np.isnan(values)].astype(np.float64)
    if edges is None:
        # Each edge lies just past a decile, so a value that many loans share stays on one side of it.
        deciles = np.unique(np.quantile(known, np.arange(1, 10) / 10, method="lower"))
        edges = deciles + 1e-6 * np.maximum(np.abs(deciles), 1e-3)
    counts = np.bincount(np.searchsorted(edges, known, side="right"), minlength=len(edges) + 1)
    return Histogram(edges, counts / max(len(known), 1))
