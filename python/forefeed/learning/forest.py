"""Fits the random forest, and puts it in the form that src/doctor/operation_model.c reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier  # type: ignore[import-untyped]

from forefeed.learning.features import Examples

FORMAT = "forefeed-operations-model"
VERSION = 1

# The doctor walks every tree for every operation that it reads.
TREES = 12
DEPTH_MAX = 10
LEAVES_MAX = 96
LEAF_EXAMPLES_MIN = 5

# Far from the end of a float, since scikit-learn sums its input to check it.
LARGEST = 1e30


def as_fitted(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """C sends NaN to the right of every fork."""
    return np.nan_to_num(features, nan=LARGEST).clip(-LARGEST, LARGEST)


def fit(examples: Examples, seed: int) -> RandomForestClassifier:
    forest = RandomForestClassifier(
        TREES,
        max_depth=DEPTH_MAX,
        max_leaf_nodes=LEAVES_MAX,
        min_samples_leaf=LEAF_EXAMPLES_MIN,
        random_state=seed,
    )

    return forest.fit(as_fitted(examples.features), examples.is_abnormal, examples.weights)


def _short(number: float) -> float:
    """With just enough digits for a C float."""
    return float(f"{number:.9g}")


def _threshold(exact: float) -> float:
    """The greatest float that is not above it, which parts floats just as the double does."""
    nearest = np.float32(exact)

    if float(nearest) > exact:
        nearest = np.nextafter(nearest, np.float32(-np.inf))

    return _short(float(nearest))


def _node(tree: Any, place: int) -> float | list[float]:
    left, right = int(tree.children_left[place]), int(tree.children_right[place])
    normal, abnormal = tree.value[place, 0]

    if left < 0:
        return _short(abnormal / (normal + abnormal))

    return [int(tree.feature[place]), _threshold(float(tree.threshold[place])), left, right]


def _centre(values: NDArray[np.float32]) -> float:
    known = values[np.isfinite(values)]

    return _short(float(np.median(known.astype(float)))) if len(known) else 0


def describe(forest: RandomForestClassifier, examples: Examples) -> dict[str, Any]:
    normal = examples.features[~examples.is_abnormal]
    trees = [estimator.tree_ for estimator in forest.estimators_]

    return {
        "format": FORMAT,
        "version": VERSION,
        "features": [
            {"name": name, "centre": _centre(values)}
            for name, values in zip(examples.names, normal.T, strict=True)
        ],
        "trees": [[_node(tree, place) for place in range(tree.node_count)] for tree in trees],
    }
