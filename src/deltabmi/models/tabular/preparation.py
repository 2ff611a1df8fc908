"""Transformers that are learned inside each fold: scale and batch, imputation, and components of taxa."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from deltabmi.models.tabular.trees import as_arrays, mean_of_trees
from deltabmi.privacy import SMALLEST_COUNT

UNDETECTED = -np.inf
MIN_BATCH = 10
MAX_DISCRETE = 10
IMPUTING_FOREST: dict[str, Any] = {"n_estimators": 20, "max_features": "sqrt", "max_leaf_nodes": 64}
ROUNDS, NEIGHBOURS, ROWS_PER_TREE = 3, 30, 2000


@dataclass(repr=False, eq=False)
class Standardiser(TransformerMixin, BaseEstimator):
    """Logs a raw feature if that lessens its skew, removes batch means, and z-scores. NaN stays NaN.

    UNDETECTED becomes half the lowest value. `batches` gives, for each feature, the trailing column of X that
    numbers its batch, or −1.
    """

    raw: tuple[bool, ...] | None = None
    batches: tuple[int, ...] | None = None

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        values, codes = self._split(validate_data(self, X, ensure_all_finite=False, dtype=float))
        known = np.isfinite(values)
        lowest = values.min(axis=0, where=known, initial=np.inf)
        above_zero = values.min(axis=0, where=known & (values > 0), initial=np.inf)
        raw = np.asarray(True if self.raw is None else self.raw) & (lowest >= 0) & np.isfinite(above_zero)
        self.limit_ = np.where(raw, above_zero / 2, np.where(np.isfinite(lowest), lowest, 0))
        values = np.where(values == UNDETECTED, self.limit_, values)
        self.continuous_ = (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0) >= MAX_DISCRETE
        logs = np.log(np.maximum(values, self.limit_), out=np.zeros_like(values), where=raw)
        self.logged_ = raw & self.continuous_ & (np.abs(_moments(logs)[2]) < np.abs(_moments(values)[2]))
        values = np.where(self.logged_, logs, values)

        self.mean_ = _moments(values)[0]
        self.shifts_ = np.zeros((int(np.nanmax(codes, initial=-1)) + 2, values.shape[1]))  # the last row is for none
        for column, batch in enumerate(codes.T):
            own = np.asarray(self.batches) == column
            for level in np.flatnonzero(np.bincount(batch[~np.isnan(batch)].astype(int)) >= MIN_BATCH):
                within = values[np.ix_(batch == level, own)] - self.mean_[own]
                self.shifts_[level, own] = _moments(within)[0]
        spread = _moments(values - self._shifts(codes))[1]
        self.scale_ = np.where(spread > 1e-9 * (1 + np.abs(self.mean_)), spread, np.inf)  # a constant becomes 0
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        values, codes = self._split(validate_data(self, X, ensure_all_finite=False, dtype=float, reset=False))
        values = np.where(values == UNDETECTED, self.limit_, values)
        np.log(np.maximum(values, self.limit_), out=values, where=self.logged_)
        return (values - self.mean_ - self._shifts(codes)) / self.scale_

    def restore(self, z: np.ndarray) -> np.ndarray:
        """The values, outside any batch, that have these z-scores."""
        values = self.mean_ + z * np.where(np.isfinite(self.scale_), self.scale_, 0)
        return np.exp(values, out=values, where=self.logged_)

    def _split(self, X: np.ndarray) -> list[np.ndarray]:
        return np.split(X, [X.shape[1] if self.batches is None else len(self.batches)], axis=1)

    def _shifts(self, codes: np.ndarray) -> np.ndarray | float:
        shifts: np.ndarray | float = 0.0
        for column, batch in enumerate(codes.T):
            levels = np.where(batch < len(self.shifts_), batch, -1).astype(int)
            shifts = shifts + self.shifts_[levels] * (np.asarray(self.batches) == column)
        return shifts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(repr=False, eq=False)
class Imputer(TransformerMixin, BaseEstimator):
    """Caps z-scores, and fills gaps with the median or by iterated forests within each block (missForest)."""

    method: Literal["median", "forest"]
    cap: float | None
    seed: int
    blocks: tuple[int, ...] | None = None

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        X = self._capped(validate_data(self, X, ensure_all_finite="allow-nan", dtype=float))
        missing, ordered = np.isnan(X), np.sort(X, axis=0)
        known = (~missing).sum(axis=0)
        middle = [
            ordered[np.maximum(position, 0), np.arange(X.shape[1])] for position in ((known - 1) // 2, known // 2)
        ]
        self.median_ = np.nan_to_num(np.mean(middle, axis=0))
        if self.method == "forest":
            self.forests_ = self._grow(np.where(missing, self.median_, X), missing)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        X = self._capped(validate_data(self, X, ensure_all_finite="allow-nan", dtype=float, reset=False))
        missing = np.isnan(X)
        filled = np.where(missing, self.median_, X)
        # A stored file keeps no order, and the result depends on it.
        forests = sorted((int(name), forest) for name, forest in getattr(self, "forests_", {}).items())
        for column, forest in forests * ROUNDS:
            rows = missing[:, column]
            filled[rows, column] = mean_of_trees(forest, filled[np.ix_(rows, forest["inputs"])])
        return filled

    def _grow(self, filled: np.ndarray, missing: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
        from sklearn.ensemble import RandomForestRegressor

        blocks, forests = np.asarray(self.blocks or [0] * filled.shape[1]), {}
        for column in np.flatnonzero(missing.any(axis=0) & ((~missing).sum(axis=0) >= MIN_BATCH)).tolist() * ROUNDS:
            others = np.flatnonzero((blocks == blocks[column]) & (np.arange(len(blocks)) != column))
            if not len(others):
                continue
            known = ~missing[:, column]
            y = filled[known, column]
            inputs = others[np.argsort(-np.abs(((y - y.mean()) @ filled[known])[others]))[:NEIGHBOURS]]
            forest = RandomForestRegressor(
                **IMPUTING_FOREST,
                min_samples_leaf=SMALLEST_COUNT,
                max_samples=min(len(y), ROWS_PER_TREE),
                random_state=self.seed,
            ).fit(filled[np.ix_(known, inputs)], y)
            forests[str(column)] = trees = as_arrays(forest.estimators_) | {"inputs": inputs}
            filled[~known, column] = mean_of_trees(trees, filled[np.ix_(~known, inputs)])
        return forests

    def _capped(self, X: np.ndarray) -> np.ndarray:
        return X.clip(-self.cap, self.cap) if self.cap else X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(repr=False, eq=False)
class TaxaComponents(TransformerMixin, BaseEstimator):
    """Principal components of z-scored ln(count + 1)."""

    components: int

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        from sklearn.decomposition import PCA

        logs = np.log1p(validate_data(self, X, dtype=float))
        self.mean_, self.scale_ = logs.mean(axis=0), np.where(np.ptp(logs, axis=0) > 0, logs.std(axis=0), np.inf)
        pca = PCA(min(self.components, *logs.shape), random_state=0).fit((logs - self.mean_) / self.scale_)
        self.components_ = pca.components_
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return (np.log1p(validate_data(self, X, reset=False)) - self.mean_) / self.scale_ @ self.components_.T


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean, SD and skewness of each column's known values; zeros if it has none."""
    known = ~np.isnan(values)
    n = np.maximum(known.sum(axis=0), 1)
    mean = values.sum(axis=0, where=known) / n
    centred = np.where(known, values - mean, 0)
    squares = centred * centred
    sd = np.sqrt(squares.sum(axis=0) / n)
    return mean, sd, np.einsum("ij,ij->j", squares, centred) / n / np.where(sd > 0, sd, 1) ** 3
