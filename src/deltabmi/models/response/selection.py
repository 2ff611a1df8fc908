"""Chooses features by cross-validation. It is given training rows only."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from deltabmi.stats.forest import Forest, Sorted, pair_wins

DISCARDED = (0.4, 0.3, 0.2, 0.1, 0.09, 0.08, 0.07, 0.06, 0.05, 0.04, 0.03, 0.02, 0.01)  # in successive rounds


def stratified_folds(y: np.ndarray, units: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row. Units stay whole, and are dealt out in order of their size and their responses."""
    unit = np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(unit)
    order = np.lexsort([rng.random(len(sizes)), sizes, np.bincount(unit, y) / sizes])
    return rng.permutation(folds)[np.argsort(order) % folds][unit]


class CrossValidation:
    """Every set of columns meets the same folds and the same bootstrap samples."""

    def __init__(self, forest: Forest, data: Sorted, folds: np.ndarray, rng: np.random.Generator) -> None:
        self.forest, self.data = forest, data
        self.folds = [(np.flatnonzero(folds == k), forest.bags(folds != k, rng)) for k in np.unique(folds)]

    def scores(self, columns: list[int]) -> np.ndarray:
        scores, chosen = np.empty(len(self.data.y)), np.array(columns)
        for held, bags in self.folds:
            scores[held] = self.forest.predict(self.forest.grow(self.data, chosen, bags), self.data.x, held)
        return scores

    def auc(self, columns: list[int]) -> float:
        return self.auc_of(self.scores(columns))

    def auc_of(self, scores: np.ndarray) -> float:
        wins, pairs = map(
            sum, zip(*(pair_wins(self.data.y[held], scores[held]) for held, _ in self.folds), strict=True)
        )
        return wins / pairs if pairs else 0.5


@dataclass(frozen=True)
class Selection:
    method: Literal["forward", "exhaustive", "none"]
    prefilter: int | None
    most_added: int
    subset_size: int

    def pool(self, x: np.ndarray, y: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """The candidates whose own AUC is furthest from a half."""
        if self.method == "none" or not self.prefilter:
            return candidates
        strength = np.abs((y - y.mean()) @ rankdata(x[:, candidates], axis=0))
        return candidates[np.argsort(-strength, kind="stable")[: self.prefilter]]

    def added(self, trial: CrossValidation, fixed: list[int], pool: list[int], rng: np.random.Generator) -> list[int]:
        if self.method == "none":
            return pool
        if self.method == "exhaustive":
            subsets = (list(own) for size in range(self.subset_size + 1) for own in combinations(pool, size))
            return max(subsets, key=lambda subset: trial.auc(fixed + subset))
        added, best, turn = list[int](), trial.auc(fixed), 0
        while pool and len(added) < self.most_added:
            aucs = {column: trial.auc([*fixed, *added, column]) for column in pool}
            if (top := max(aucs.values())) <= best:
                break
            tied = [column for column in pool if aucs[column] == top]
            fits = 1 < len(tied) <= self.most_added - len(added)
            together = trial.auc(fixed + added + tied) if fits else 0
            added, best = added + (tied if together >= top else [int(rng.choice(tied))]), max(top, together)
            pool = sorted((column for column in pool if column not in added), key=aucs.__getitem__)
            pool, turn = pool[max(1, int(DISCARDED[min(turn, len(DISCARDED) - 1)] * len(pool))) :], turn + 1
        return added
