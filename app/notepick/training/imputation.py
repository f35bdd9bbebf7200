"""Predictive mean matching, for the models that could tell an imputed value from a real one.

The encoder imputes a missing input as a function of the core inputs. A tree would split on that to learn
which file a loan came from, and then misread a listing that holds the real value.
"""

import numpy as np

from notepick.numeric import Floats
from notepick.training.sample import Sample

_NEIGHBOURS = 25


def matched_values(sample: Sample, rng: np.random.Generator) -> Floats:
    """Replace each missing input [loan, input] with that of a loan of which much the same was expected."""
    values, missing = sample.features.values.copy(), sample.features.missing
    for index, weights in enumerate(sample.encoder.encoding.imputation):
        absent, present = missing[:, index], np.flatnonzero(~missing[:, index])
        if absent.any() and len(present):
            expected = sample.features.values[:, : len(weights) - 1] @ weights[:-1]
            present = present[np.argsort(expected[present], kind="stable")]
            first, last = (
                np.searchsorted(expected[present], expected[absent], side) for side in ("left", "right")
            )
            match = rng.integers(first - _NEIGHBOURS, last + _NEIGHBOURS)
            values[absent, index] = values[present[np.clip(match, 0, len(present) - 1)], index]
    return values
