"""XGBoost, with its number of trees chosen on an inner fold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from deltabmi.models.tabular.estimator import inner_folds

STOPPING_FOLDS, PATIENCE, BINS = 6, 80, 64


@dataclass(repr=False, eq=False)
class BoostedTrees(RegressorMixin, BaseEstimator):
    max_trees: int
    depth: int
    learning_rate: float
    feature_fraction: float
    row_fraction: float
    min_leaf: int
    shrinkage: float
    seed: int

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        import xgboost

        X, y = validate_data(self, X, y, y_numeric=True, dtype=np.float32, ensure_min_samples=2)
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
        self.feature_importances_ = importances / (importances.sum() or 1)
        self.booster_ = np.frombuffer(booster.save_raw("ubj"), np.uint8)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self._booster().inplace_predict(validate_data(self, X, reset=False)).astype(float)

    def shap_values(self, X: np.ndarray) -> np.ndarray:
        from deltabmi.stats.surrogate import Surrogate

        return Surrogate(self._booster()).shap_values(X)

    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster(model_file=bytearray(self.booster_))
