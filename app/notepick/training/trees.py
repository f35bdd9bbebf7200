"""scikit-learn's trees as a bundle's arrays."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier

from notepick.bundle.predictors import Trees
from notepick.numeric import Bools, Floats, Ints
from notepick.scoring.predictors import predict


class _Tree(NamedTuple):
    is_leaf: Bools
    left: Ints
    right: Ints
    inputs: Ints
    thresholds: Floats
    values: Floats


def forest_arrays(forest: RandomForestClassifier) -> Trees:
    """The sum is the forest's probability of the second class."""
    count = len(forest.estimators_)
    return _pack(
        _Tree(
            t.children_left < 0,
            t.children_left,
            t.children_right,
            t.feature,
            t.threshold,
            t.value[:, 0, 1] / count,
        )
        for t in (estimator.tree_ for estimator in forest.estimators_)
    )


def boosted_arrays(model: HistGradientBoostingRegressor, x: Floats) -> Trees:
    """Copy boosted trees, whose sum is the log of the prediction less a constant.

    scikit-learn keeps them private, so the copy must reproduce its predictions for the rows `x`.
    """
    trees = _pack(
        _Tree(n["is_leaf"] == 1, n["left"], n["right"], n["feature_idx"], n["num_threshold"], n["value"])
        for n in (predictor.nodes for (predictor,) in model._predictors)
    )
    if np.ptp(predict(trees, x) - np.log(model.predict(x))) > 1e-4:
        raise RuntimeError("This release of scikit-learn stores its boosted trees in an unknown way.")
    return trees


def _pack(trees: Iterable[_Tree]) -> Trees:
    roots, depths, parts, first = [], [], [], 0
    for tree in trees:
        # Level by level, so that two branches lie side by side.
        levels = [np.zeros(1, dtype=np.int64)]
        while len(splits := levels[-1][~tree.is_leaf[levels[-1]]]):
            levels.append(np.column_stack([tree.left[splits], tree.right[splits]]).ravel().astype(np.int64))
        order = np.concatenate(levels)
        leaf = tree.is_leaf[order]
        left = np.where(leaf, np.arange(len(order)), 2 * np.cumsum(~leaf) - 1)
        # Inputs are float32, so rounding a threshold down to float32 changes no comparison.
        exact = tree.thresholds[order]
        near = exact.astype(np.float32)
        thresholds = np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)
        parts.append(
            (
                np.where(leaf, 0, tree.inputs[order]).astype(np.uint32),
                np.where(leaf, Trees.LEAF, thresholds).astype(np.float32),
                (first + left).astype(np.uint32),
                np.where(leaf, tree.values[order], 0).astype(np.float32),
            )
        )
        roots.append(first)
        depths.append(len(levels) - 1)
        first += len(order)
    inputs, thresholds, left, values = map(np.concatenate, zip(*parts, strict=True))
    return Trees(np.array(roots, np.uint32), np.array(depths, np.uint32), inputs, thresholds, left, values)
