"""A tree model that imitates a network from a few features, and what it makes of each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_TREES, PATIENCE = 2000, 40
TREES = {"subsample": 0.6, "colsample_bynode": 0.3, "min_child_weight": 10, "max_bin": 64}


@dataclass(frozen=True)
class Surrogate:
    booster: Any

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.booster.inplace_predict(features).astype(float)

    def shap_values(self, features: np.ndarray) -> np.ndarray:
        from shap import TreeExplainer

        return TreeExplainer(self.booster).shap_values(features, check_additivity=False).astype(float)

    def partial_dependence(self, features: np.ndarray, column: int, values: np.ndarray) -> np.ndarray:
        """The mean prediction if everyone had each of the values."""
        altered = np.tile(features, (len(values), 1))
        altered[:, column] = np.repeat(values, len(features))
        return self.predict(altered).reshape(len(values), -1).mean(axis=1)


def fit_surrogate(
    train: tuple[np.ndarray, np.ndarray],
    val: tuple[np.ndarray, np.ndarray],
    depth: int,
    learning_rate: float,
    seed: int,
) -> Surrogate:
    """Each of `train` and `val` is (features, target); `val` chooses the number of trees."""
    import xgboost

    booster = xgboost.train(
        TREES | {"max_depth": depth, "learning_rate": learning_rate, "seed": seed},
        xgboost.DMatrix(*train),
        MAX_TREES,
        evals=[(xgboost.DMatrix(*val), "val")],
        early_stopping_rounds=PATIENCE,
        verbose_eval=False,
    )
    return Surrogate(booster[: booster.best_iteration + 1])
