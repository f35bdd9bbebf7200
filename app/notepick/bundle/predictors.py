"""Fitted models as plain arrays. Each gives a score that rises with the risk of default."""

import numpy as np
from msgspec import Struct

from notepick.bundle.checks import indexes, numbers, require


class Linear(Struct, frozen=True, tag="linear"):
    weights: np.ndarray
    intercept: float

    def check(self, width: int) -> None:
        numbers(self.weights, width)


class Kernel(Struct, frozen=True, tag="kernel"):
    """Format 1's `svm`: a sum of Gaussian bumps about cluster centres."""

    landmarks: np.ndarray  # [input, landmark]
    gamma: float
    weights: np.ndarray
    intercept: float

    def check(self, width: int) -> None:
        numbers(self.weights, None)
        numbers(self.landmarks, width, len(self.weights))


class Bins(Struct, frozen=True, tag="bins"):
    """A log likelihood ratio for each bin of each input. A value on an edge is in the bin below."""

    edges: np.ndarray  # [input, edge]
    ratios: np.ndarray  # [input, bin]
    intercept: float

    def check(self, width: int) -> None:
        numbers(self.edges, width, None)
        numbers(self.ratios, width, self.edges.shape[1] + 1)


class Network(Struct, frozen=True, tag="network"):
    """Part of format 1's `blend`: one hidden layer of rectified linear units."""

    hidden: np.ndarray  # [input, unit]
    biases: np.ndarray
    weights: np.ndarray
    intercept: float

    def check(self, width: int) -> None:
        numbers(self.weights, None)
        numbers(self.hidden, width, len(self.weights), dtype=np.float32)
        numbers(self.biases, len(self.weights), dtype=np.float32)


class Trees(Struct, frozen=True, tag="trees"):
    """The sum of one leaf from each tree.

    A row goes to node `left` or, when its input is above the threshold, to `left + 1`. A leaf leads to
    itself, so that every row can take the same number of steps.
    """

    roots: np.ndarray
    depths: np.ndarray
    inputs: np.ndarray
    thresholds: np.ndarray
    left: np.ndarray
    values: np.ndarray

    LEAF = float(np.finfo(np.float32).max)

    def check(self, width: int) -> None:
        numbers(self.values, None, dtype=np.float32)
        nodes = len(self.values)
        numbers(self.thresholds, nodes, dtype=np.float32)
        indexes(self.roots, None, nodes)
        indexes(self.depths, len(self.roots), 64)
        indexes(self.inputs, nodes, width)
        indexes(self.left, nodes, nodes)
        require((self.left[self.thresholds < self.LEAF] < nodes - 1).all(), "a tree's right branch")


class Ensemble(Struct, frozen=True, tag="ensemble"):
    """The sum of a linear model and boosted trees."""

    linear: Linear
    trees: Trees

    def check(self, width: int) -> None:
        self.linear.check(width)
        self.trees.check(width)


Predictor = Linear | Kernel | Bins | Network | Trees | Ensemble
