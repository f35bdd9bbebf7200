"""Scores from a bundle's arrays. A loan's score never depends on the others in its batch."""

import numpy as np
from scipy.spatial.distance import cdist

from notepick.bundle.parts import HazardBlend
from notepick.bundle.predictors import Bins, Ensemble, Kernel, Network, Predictor, Trees
from notepick.features.encoder import Features
from notepick.numeric import Floats, Ints, compiled

_BLOCK = 32


def predict(model: Predictor, x: Floats) -> Floats:
    """Score each row. Sums go through einsum, as a matrix product's last digits depend on the batch."""
    match model:
        case Trees():
            return _trees(
                x, model.roots, model.depths, model.inputs, model.thresholds, model.left, model.values
            )
        case Ensemble():
            return predict(model.linear, x) + predict(model.trees, x)
        case Bins():
            bins = (x[:, :, None] > model.edges).sum(axis=2)
            return np.asarray(model.ratios[np.arange(x.shape[1]), bins].sum(axis=1) + model.intercept)
        case Kernel():
            x = np.exp(-model.gamma * cdist(x, model.landmarks.T, "sqeuclidean"))
        case Network():
            x = np.maximum(np.einsum("ij,jk->ik", x[:, : len(model.hidden)], model.hidden) + model.biases, 0)
    return np.asarray(np.einsum("ij,j->i", x.astype(np.float64), model.weights) + model.intercept)


def text_effects(blend: HazardBlend, features: Features) -> Floats:
    """Compute what each text [loan, text] adds to the log of the default hazard."""
    sizes, shape = np.diff(features.starts), (len(features.values), len(blend.text_means))
    texts = np.repeat(np.arange(len(sizes)), sizes)
    sums = np.bincount(texts, features.tfidf * blend.word_weights[features.words], len(sizes))
    return np.asarray(sums.reshape(shape) - (sizes > 0).reshape(shape) * blend.text_means)


@compiled
def _trees(
    x: Floats, roots: Ints, depths: Ints, inputs: Ints, thresholds: Floats, left: Ints, values: Floats
) -> Floats:
    """A block of rows steps through a tree together, so that the processor overlaps their memory reads."""
    scores, nodes = np.zeros(len(x)), np.empty(_BLOCK, dtype=np.uint32)
    for first in range(0, len(x), _BLOCK):
        block, sums = x[first : first + _BLOCK], scores[first : first + _BLOCK]
        for tree in range(len(roots)):
            for row in range(len(block)):
                nodes[row] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(block)):
                    node = nodes[row]
                    nodes[row] = left[node] + (block[row, inputs[node]] > thresholds[node])
            for row in range(len(block)):
                sums[row] += values[nodes[row]]
    return scores
