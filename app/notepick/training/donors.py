"""Stand-ins for unknown inputs that a tree or a network cannot tell from real values.

The encoder fills a gap with a function of the rate, term and amount. A tree would split on a mostly unknown
input as one more view of those three, or to learn which file a loan came from, and then misread a listing
that holds the real value.
"""

import numpy as np

from notepick.bundle.encoding import CORE_INPUTS
from notepick.numeric import Floats
from notepick.training.sample import Sample

_NEIGHBOURS = 25


def with_donated_values(sample: Sample, rng: np.random.Generator) -> Floats:
    """The inputs [loan, input], with each gap taken from a loan of whom much the same was to be expected.

    This is predictive mean matching.
    """
    values, lacking = sample.features.values.copy(), sample.features.lacking
    for place, fill in enumerate(sample.encoder.encoding.fill):
        gaps, donors = lacking[:, place], np.flatnonzero(~lacking[:, place])
        if gaps.any() and len(donors):
            expected = values[:, :CORE_INPUTS] @ fill[:CORE_INPUTS]
            donors = donors[np.argsort(expected[donors], kind="stable")]
            nearest = np.searchsorted(expected[donors], expected[gaps])
            near = nearest + rng.integers(-_NEIGHBOURS, _NEIGHBOURS, len(nearest))
            values[gaps, place] = values[donors[np.clip(near, 0, len(donors) - 1)], place]
    return values
