"""A random forest for 0 against 1 that tries every feature at every split, as scikit-learn's does with Gini.

A nested search needs a million fits to a hundred rows. Here the rows are sorted once, and a fit has no overhead.
"""

import math
from dataclasses import dataclass

import numba
import numpy as np

from deltabmi.options import Count, NonNegative, Probability

FEATURE, THRESHOLD, LEFT, SHARE, ROWS, DECREASE = range(6)  # a node's columns; its right child follows its left
LEAF = -1


@dataclass(frozen=True)
class Forest:
    trees: Count
    min_decrease: NonNegative
    min_split_share: Probability
    min_leaf: Count

    def bags(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """How often each tree draws each row, from those of the mask."""
        picks = rng.choice(np.flatnonzero(rows), (self.trees, rows.sum())) + len(rows) * np.arange(self.trees)[:, None]
        return np.bincount(picks.ravel(), minlength=self.trees * len(rows)).reshape(self.trees, -1).astype(float)

    def grow(self, data: "Sorted", columns: np.ndarray, bags: np.ndarray) -> np.ndarray:
        """The nodes. The first `trees` of them are the roots."""
        min_split = max(2 * self.min_leaf, math.ceil(self.min_split_share * bags[0].sum()))
        return _grow(data.x, data.order, data.y, columns, bags, self.min_decrease, min_split, self.min_leaf)

    def predict(self, nodes: np.ndarray, by_feature: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return _predict(nodes, self.trees, by_feature, rows)


class Sorted:
    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x, self.y = np.ascontiguousarray(x.T, float), y.astype(float)
        self.order = np.argsort(self.x, axis=1, kind="stable").astype(np.uint32)


def importances(nodes: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each column's share of the decrease in impurity."""
    sums = np.array([nodes[nodes[:, FEATURE] == column, DECREASE].sum() for column in columns])
    return sums / (sums.sum() or 1)


@numba.njit(cache=True, nogil=True)
def pair_wins(y: np.ndarray, scores: np.ndarray) -> tuple[float, int]:
    """Of the pairs of a 1 and a 0: how many the scores order rightly, with a tie as half, and how many there are."""
    cases, controls = scores[y == 1], np.sort(scores[y == 0])
    below = np.searchsorted(controls, cases - 1e-12).sum() + np.searchsorted(controls, cases + 1e-12).sum()
    return below / 2, len(cases) * len(controls)


@numba.njit(cache=True, nogil=True)
def _predict(nodes: np.ndarray, trees: int, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    scores = np.zeros(len(rows))
    for root in range(trees):
        for at, row in enumerate(rows):
            node = root
            while nodes[node, FEATURE] != LEAF:
                node = int(nodes[node, LEFT]) + (x[int(nodes[node, FEATURE]), row] > nodes[node, THRESHOLD])
            scores[at] += nodes[node, SHARE]
    return scores / trees


@numba.njit(cache=True, nogil=True, fastmath=True)
def _grow(
    x: np.ndarray,
    order: np.ndarray,
    y: np.ndarray,
    columns: np.ndarray,
    bags: np.ndarray,
    min_decrease: float,
    min_split: int,
    min_leaf: int,
) -> np.ndarray:
    trees, n = bags.shape
    most = 2 * (n // min_leaf + 1)
    if min_decrease > 0:  # the impurity starts at a half or less
        most = min(most, 2 * int(0.5 / min_decrease + 2))
    nodes, count = np.empty((trees * most, 6)), trees
    # For each column, the rows of the bag in its order. A node is one stretch of all these lists.
    lists, spare = np.empty((len(columns), n + 1), np.uint32), np.empty(n + 1, np.uint32)
    stack, goes_left = np.empty((most, 3), np.int64), np.zeros(n, np.uint8)
    for tree in range(trees):
        bag, size = bags[tree], 0
        cases, total = bag * y, bag.sum()
        for j, column in enumerate(columns):
            size = 0
            for row in order[column]:
                lists[j, size] = row
                size += bag[row] > 0
        stack[0], height = (tree, 0, size), 1
        while height:
            height -= 1
            node, start, end = stack[height]
            weight = positive = 0.0
            for row in lists[0, start:end]:
                weight, positive = weight + bag[row], positive + cases[row]
            nodes[node] = float(LEAF), 0.0, 0.0, positive / weight, float(end - start), 0.0
            needed = max(min_decrease * total * weight / 2, 1e-9)
            if end - start < min_split or positive * (weight - positive) < needed:
                continue
            top, bottom, best, cut = needed * (1 - 1e-12), 1.0, -1, 0
            for turn in range(len(columns)):
                j = (turn + tree) % len(columns)  # so that no column wins all ties
                rows, values, on_left, excess = lists[j, start:end], x[columns[j]], 0.0, 0.0
                for at in range(len(rows) - min_leaf):
                    on_left += bag[rows[at]]
                    excess += cases[rows[at]] * weight - bag[rows[at]] * positive
                    sides = on_left * (weight - on_left)
                    if (
                        excess * excess * bottom > top * sides
                        and at + 1 >= min_leaf
                        and values[rows[at]] < values[rows[at + 1]]
                    ):
                        top, bottom, best, cut = excess * excess, sides, j, start + at + 1
            if best < 0:
                continue
            middle = (x[columns[best], lists[best, cut - 1]] + x[columns[best], lists[best, cut]]) / 2
            nodes[node, FEATURE], nodes[node, THRESHOLD], nodes[node, LEFT] = columns[best], middle, count
            nodes[node, DECREASE] = 2 * top / bottom / weight / total
            for at in range(start, end):
                goes_left[lists[best, at]] = at < cut
            for j in range(len(columns) if max(cut - start, end - cut) >= min_split else 1):
                rows, left, right = lists[j, start:end], 0, 0
                for row in rows:
                    rows[left] = spare[right] = row
                    left, right = left + goes_left[row], right + 1 - goes_left[row]
                for at in range(right):
                    rows[left + at] = spare[at]
            stack[height], stack[height + 1] = (count, start, cut), (count + 1, cut, end)
            height, count = height + 2, count + 2
    return nodes[:count].copy()
