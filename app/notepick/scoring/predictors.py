"""Scores from a bundle's arrays. A loan's score never depends on the others in its batch."""

import numpy as np

from notepick.bundle.parts import Blend
from notepick.bundle.predictors import Bins, Kernel, Linear, Network, Predictor, Trees
from notepick.features.encoder import Features
from notepick.numeric import Floats, Ints, compiled

_BLOCK = 32


def predict(model: Predictor, x: Floats) -> Floats:
    match model:
        case Trees():
            return _trees(
                x, model.roots, model.depths, model.inputs, model.thresholds, model.left, model.values
            )
        case Linear():
            return _linear(x, model.weights, model.intercept)
        case Kernel():
            return _kernel(x, model.landmarks, model.gamma, model.weights, model.intercept)
        case Network():
            return _network(x, model.hidden, model.biases, model.weights, model.intercept)
        case Bins():
            return _bins(x, model.edges, model.ratios, model.intercept)


def text_effects(blend: Blend, features: Features) -> Floats:
    """What each text [loan, text] adds to the log of the default hazard."""
    values, _, starts, words, tfidf = features
    return _texts(len(values), starts, words, tfidf, blend.word_weights, blend.text_means)


@compiled
def _texts(loans: int, starts: Ints, words: Ints, tfidf: Floats, weights: Floats, means: Floats) -> Floats:
    effects = np.zeros(loans * len(means))
    for text in range(len(effects)):
        if starts[text] < starts[text + 1]:
            effects[text] = -means[text % len(means)]
            for at in range(starts[text], starts[text + 1]):
                effects[text] += tfidf[at] * weights[words[at]]
    return effects.reshape((loans, len(means)))


@compiled
def _linear(x: Floats, weights: Floats, intercept: float) -> Floats:
    scores = np.full(len(x), intercept)
    for row in range(len(x)):
        total = 0.0
        for place in range(len(weights)):
            total += x[row, place] * weights[place]
        scores[row] += total
    return scores


@compiled
def _kernel(x: Floats, landmarks: Floats, gamma: float, weights: Floats, intercept: float) -> Floats:
    scores, distances = np.full(len(x), intercept), np.empty(len(weights))
    for row in range(len(x)):
        distances[:] = 0
        for place in range(x.shape[1]):
            value, centres = x[row, place], landmarks[place]
            for mark in range(len(weights)):
                distances[mark] += (value - centres[mark]) ** 2
        for mark in range(len(weights)):
            scores[row] += weights[mark] * np.exp(-gamma * distances[mark])
    return scores


@compiled
def _network(x: Floats, hidden: Floats, biases: Floats, weights: Floats, intercept: float) -> Floats:
    scores, units = np.empty(len(x)), np.empty_like(biases)
    for row in range(len(x)):
        for unit in range(len(units)):
            units[unit] = biases[unit]
        for place in range(len(hidden)):
            value = x[row, place]
            for unit in range(len(units)):
                units[unit] += value * hidden[place, unit]
        total = intercept
        for unit in range(len(units)):
            total += max(units[unit], 0) * weights[unit]
        scores[row] = total
    return scores


@compiled
def _bins(x: Floats, edges: Floats, ratios: Floats, intercept: float) -> Floats:
    scores = np.full(len(x), intercept)
    for row in range(len(x)):
        for place in range(x.shape[1]):
            found = 0
            for edge in range(edges.shape[1]):
                found += x[row, place] > edges[place, edge]
            scores[row] += ratios[place, found]
    return scores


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
