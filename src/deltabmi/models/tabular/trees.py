"""scikit-learn's fitted forests as plain arrays, which any later version can read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deltabmi.models.tabular.estimator import Arrays

LEAF = -1
CELLS_PER_BLOCK = 500_000


def as_arrays(forest: Sequence[Any]) -> Arrays:
    """The nodes of all trees in a row. A classifier's value is the share of its last class."""
    trees = [estimator.tree_ for estimator in forest]
    columns = {
        "left": (np.int32, [tree.children_left for tree in trees]),
        "right": (np.int32, [tree.children_right for tree in trees]),
        "feature": (np.int32, [tree.feature for tree in trees]),
        "threshold": (np.float64, [tree.threshold for tree in trees]),
        "value": (np.float32, [tree.value[:, 0, -1] for tree in trees]),
        "weight": (np.float32, [tree.weighted_n_node_samples for tree in trees]),
    }
    arrays = {name: np.concatenate(parts).astype(kind) for name, (kind, parts) in columns.items()}
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    return arrays | {"roots": roots, "depth": np.array(max(tree.max_depth for tree in trees))}


def mean_of_trees(trees: Arrays, x: np.ndarray) -> np.ndarray:
    roots, means = trees["roots"], np.empty(len(x))
    size = max(1, CELLS_PER_BLOCK // len(roots))
    for start in range(0, len(x), size):
        block = x[start : start + size].astype(np.float32)  # as scikit-learn compares them
        root, row = np.repeat(roots, len(block)), np.tile(np.arange(len(block)), len(roots))
        node, moving = root.copy(), np.arange(len(root))
        for _ in range(int(trees["depth"])):
            moving = moving[trees["left"][node[moving]] != LEAF]
            at = node[moving]
            goes_left = block[row[moving], trees["feature"][at]] <= trees["threshold"][at]
            node[moving] = root[moving] + np.where(goes_left, trees["left"][at], trees["right"][at])
        means[start : start + size] = trees["value"][node].reshape(len(roots), -1).mean(axis=0, dtype=float)
    return means


def for_shap(trees: Arrays) -> dict[str, Any]:
    names = {"left": "children_left", "right": "children_right", "feature": "features", "threshold": "thresholds"}
    parts = {name: np.split(trees[name], trees["roots"][1:]) for name in (*names, "value", "weight")}
    count = len(trees["roots"])
    described = [
        {theirs: parts[ours][tree] for ours, theirs in names.items()}
        | {
            "children_default": parts["left"][tree],
            "values": parts["value"][tree][:, None].astype(float) / count,
            "node_sample_weight": parts["weight"][tree].astype(float),
        }
        for tree in range(count)
    ]
    return {"trees": described, "input_dtype": np.float32, "internal_dtype": np.float64}
