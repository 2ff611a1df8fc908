"""Linear learners. Each keeps only its coefficients, its intercept and the penalty that it chose."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, RidgeCV, enet_path
from sklearn.utils.validation import check_is_fitted, validate_data

from deltabmi.models.tabular.estimator import inner_folds

if TYPE_CHECKING:
    from deltabmi.stats.descent import Moments

ROUGH, EXACT = 1e-7, 1e-13  # tolerances while a penalty is chosen, and for the coefficients that are reported
MAX_GRAM = 5000  # features; a Gram matrix of more takes over 200 MB
SMALLEST_PENALTY = 1e-4  # of the largest
EXTENSION = 3  # each time that its edge wins, the grid reaches this many times lower
RIDGE_EXTENSION = 1000


class Linear(RegressorMixin, BaseEstimator):
    coef_: np.ndarray
    intercept_: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_


class LeastSquares(Linear):
    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        fit = LinearRegression().fit(*validate_data(self, X, y, y_numeric=True))
        self.coef_, self.intercept_ = fit.coef_, fit.intercept_
        return self


@dataclass(repr=False, eq=False)
class TunedRidge(Linear):
    """The penalty is chosen by leave-one-out error, which one decomposition gives for the whole grid."""

    penalties: int
    lowest: float
    highest: float
    extend: bool

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True)
        grid = np.geomspace(self.lowest, self.highest, self.penalties)
        fit = RidgeCV(grid, gcv_mode="svd").fit(X, y)  # the default mode is ten times slower on a wide table
        self.edge_ = fit.alpha_ in (grid[0], grid[-1])
        if self.edge_ and self.extend:
            reach = RIDGE_EXTENSION if fit.alpha_ == grid[-1] else 1 / RIDGE_EXTENSION
            fit = RidgeCV(np.geomspace(fit.alpha_, fit.alpha_ * reach, self.penalties), gcv_mode="svd").fit(X, y)
        self.coef_, self.intercept_, self.alpha_ = fit.coef_, fit.intercept_, fit.alpha_
        return self


@dataclass(repr=False, eq=False)
class TunedElasticNet(Linear):
    """The LASSO if `l1_ratio` is 1. The penalty has the least mean squared error over the inner folds."""

    l1_ratio: float
    penalties: int
    eps: float
    extend: bool
    folds: int
    seed: int

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, dtype=float, ensure_min_samples=2)
        solver = Solver(X, y.astype(float), self.l1_ratio)
        largest = max(np.abs((y - y.mean()) @ X).max() / len(y) / self.l1_ratio, 1e-12)
        alphas, errors = np.empty(0), np.empty(0)
        splits = inner_folds(groups, len(y), self.folds, self.seed)
        starts = np.zeros((len(splits), X.shape[1]))
        for number, more in enumerate(self._grids(largest)):
            by_fold = []
            for start, (_, held) in zip(starts, splits, strict=True):
                path, intercepts = solver.without(held).path(more, start, ROUGH)
                by_fold.append(((X[held] @ path.T + intercepts - y[held, None]) ** 2).mean(axis=0))
                start[:] = path[-1]
            alphas, errors = np.append(alphas, more), np.append(errors, np.mean(by_fold, axis=0))
            at_edge = errors.argmin() == len(errors) - 1
            self.edge_ = at_edge or number > 0
            if not at_edge:
                break
        best = errors.argmin()
        start = solver.path(alphas[: best + 1], np.zeros(X.shape[1]), ROUGH)[0][-1]
        path, intercepts = solver.path(alphas[best : best + 1], start, EXACT)
        self.coef_, self.intercept_, self.alpha_ = path[0], intercepts[0], alphas[best]
        return self

    def _grids(self, largest: float) -> Iterator[np.ndarray]:
        """The grid, then its continuations at the same spacing."""
        grid = largest * np.geomspace(1, self.eps, self.penalties)
        ratio = grid[1] / grid[0]
        yield grid
        while self.extend and grid[-1] > SMALLEST_PENALTY * largest:
            yield (grid := grid[-1] * ratio ** np.arange(1, 1 + math.ceil(math.log(1 / EXTENSION, ratio))))


class Solver:
    """Elastic-net paths on some rows: from their moments, or by scikit-learn if those would be too large."""

    def __init__(self, x: np.ndarray, y: np.ndarray, l1_ratio: float, moments: "Moments | None" = None) -> None:
        from deltabmi.stats.descent import Moments, Problem

        self.x, self.y, self.l1_ratio = x, y, l1_ratio
        self.moments = moments or (Moments.of(x, y) if x.shape[1] <= MAX_GRAM else None)
        self.problem = self.moments and Problem(self.moments, l1_ratio)

    def without(self, rows: np.ndarray) -> "Solver":
        if self.moments is None:
            return Solver(np.delete(self.x, rows, axis=0), np.delete(self.y, rows), self.l1_ratio)
        return Solver(self.x, self.y, self.l1_ratio, self.moments - self.moments.of(self.x[rows], self.y[rows]))

    def path(
        self, alphas: np.ndarray, start: np.ndarray, tolerance: float, free: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and intercepts for each penalty."""
        if self.problem:
            path = self.problem.path(alphas, start, tolerance, free)
            return path, self.problem.intercept(path)
        x_mean, y_mean, usable = self.x.mean(axis=0), self.y.mean(), 1.0 if free is None else free
        path = enet_path(
            np.asfortranarray((self.x - x_mean) * usable),
            self.y - y_mean,
            l1_ratio=self.l1_ratio,
            alphas=alphas,
            coef_init=start * usable,
            precompute=False,
            tol=math.sqrt(tolerance),
            max_iter=20_000,
        )[1].T
        return path, y_mean - path @ x_mean
