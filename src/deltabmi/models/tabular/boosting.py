"""XGBoost, with its number of trees chosen on an inner fold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.utils.validation import check_is_fitted, validate_data

from deltabmi.models.tabular.estimator import inner_folds
from deltabmi.stats.shapley import shapley_values

STOPPING_FOLDS, PATIENCE, BINS = 6, 80, 64
MAX_COMBINED, PEOPLE_PER_COMBINED = 100, 50  # features; with fewer people the combinations fit noise
WHITENING_FLOOR = 0.1


@dataclass(repr=False, eq=False)
class BoostedTrees(RegressorMixin, BaseEstimator):
    max_trees: int
    depth: int
    learning_rate: float
    feature_fraction: float
    row_fraction: float
    min_leaf: int
    shrinkage: float
    combine: bool
    seed: int

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        import xgboost

        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float32, ensure_min_samples=2)
        width = X.shape[1]
        combined = self.combine and 1 < width <= min(MAX_COMBINED, len(y) / PEOPLE_PER_COMBINED)
        self.combinations_ = _combinations(X, y) if combined else np.empty((width, 0))
        X = self._widened(X)
        options = {"max_depth": self.depth, "learning_rate": self.learning_rate, "min_child_weight": self.min_leaf}
        options |= {"colsample_bytree": self.feature_fraction, "subsample": self.row_fraction, "lambda": self.shrinkage}
        options |= {"max_bin": BINS, "seed": self.seed, "nthread": 1}  # the folds already share the cores
        train, held = (
            xgboost.DMatrix(X[r], y[r], nthread=1) for r in inner_folds(groups, len(y), STOPPING_FOLDS, self.seed)[0]
        )
        trial = xgboost.train(
            options, train, self.max_trees, evals=[(held, "held")], early_stopping_rounds=PATIENCE, verbose_eval=False
        )
        self.n_trees_ = trial.best_iteration + 1
        booster = xgboost.train(options, xgboost.DMatrix(X, y, nthread=1), self.n_trees_)
        gains = booster.get_score(importance_type="total_gain")
        importances = np.array([gains.get(f"f{column}", 0.0) for column in range(X.shape[1])])
        shares = self.combinations_**2 / (self.combinations_**2).sum(axis=0).clip(min=1e-30)
        importances = importances[:width] + shares @ importances[width:]
        self.feature_importances_ = importances / (importances.sum() or 1)
        self.booster_ = np.frombuffer(booster.save_raw("ubj"), np.uint8)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self._booster().inplace_predict(self._widened(validate_data(self, X, reset=False))).astype(float)

    def shap_values(self, X: np.ndarray) -> np.ndarray:
        from deltabmi.stats.surrogate import Surrogate

        trees = Surrogate(self._booster())
        if self.combinations_.size:  # the trees' own values would be those of the combinations, not of the analytes
            return shapley_values(lambda z: trees.predict(self._widened(z)), X, self.seed)
        return trees.shap_values(X)

    def _widened(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([X, X @ self.combinations_], dtype=np.float32)

    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster(model_file=bytearray(self.booster_))


def _combinations(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Weights of what splits on single features learn slowly: each feature apart from the rest, and a linear fit."""
    values, axes = np.linalg.eigh(np.cov(x, rowvar=False))
    whitening = axes / np.sqrt(values.clip(min=0) + WHITENING_FLOOR) @ axes.T
    return np.column_stack([whitening, Ridge(10).fit(x.astype(float), y).coef_])
