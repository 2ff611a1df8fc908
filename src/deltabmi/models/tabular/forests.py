"""Random forests that choose their feature fraction by out-of-bag error."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from deltabmi.models.tabular.trees import as_arrays, for_shap, mean_of_trees
from deltabmi.privacy import SMALLEST_COUNT

TRIAL_TREES = 40


@dataclass(repr=False, eq=False)
class _TunedForest(BaseEstimator):
    trees: int
    feature_fractions: tuple[float, ...]
    max_leaves: int
    rows_per_tree: int
    seed: int

    def _grow(self, kind: Any, X: np.ndarray, y: np.ndarray, **options: Any) -> Self:
        """Each fraction gets a few trees, and only the best forest is grown in full."""
        forests = [
            kind(
                min(TRIAL_TREES, self.trees),
                max_features=float(fraction),
                min_samples_leaf=SMALLEST_COUNT,  # a smaller leaf would store a person's own value
                max_leaf_nodes=self.max_leaves,
                max_samples=min(len(y), self.rows_per_tree),
                random_state=self.seed,
                warm_start=True,
                **options,
            )
            for fraction in self.feature_fractions
        ]
        scores = [self._out_of_bag(forest.fit(X, y), X, y) for forest in forests] if len(forests) > 1 else [0.0]
        best = forests[int(np.argmax(scores))]
        if len(getattr(best, "estimators_", ())) < self.trees:
            best.set_params(n_estimators=self.trees).fit(X, y)
        self.trees_, self.feature_fraction_ = as_arrays(best.estimators_), best.max_features
        self.feature_importances_ = best.feature_importances_
        return self

    def _out_of_bag(self, forest: Any, X: np.ndarray, y: np.ndarray) -> float:
        values = np.array([tree.tree_.predict(X).reshape(len(y), -1)[:, -1] for tree in forest.estimators_])
        unseen = np.array([np.bincount(rows, minlength=len(y)) == 0 for rows in forest.estimators_samples_])
        scored = unseen.any(axis=0)
        predicted = (values * unseen).sum(axis=0)[scored] / unseen.sum(axis=0)[scored]
        return -float(np.mean((predicted - y[scored]) ** 2))

    def _mean(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return mean_of_trees(self.trees_, validate_data(self, X, reset=False))


class ForestRegressor(RegressorMixin, _TunedForest):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        return self._grow(RandomForestRegressor, *validate_data(self, X, y, y_numeric=True, dtype=np.float32))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._mean(X)

    def shap_values(self, X: np.ndarray) -> np.ndarray:
        from shap import TreeExplainer

        return TreeExplainer(for_shap(self.trees_)).shap_values(X, check_additivity=False)


class ForestClassifier(ClassifierMixin, _TunedForest):
    """Of 0 against 1."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32)
        self.classes_, self.prevalence_ = np.array([0, 1]), float(np.mean(y))
        return self._grow(RandomForestClassifier, X, y, criterion="entropy")

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        probability = self._mean(X)
        return np.column_stack([1 - probability, probability])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self._mean(X) > 0.5).astype(int)
