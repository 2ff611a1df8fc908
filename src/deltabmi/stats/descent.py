"""Elastic-net paths by coordinate descent on the moments of the data.

Nested cross-validation needs 22,000 fits. With moments, an inner fold costs a subtraction and not a pass over the
rows, and this loop is several times as fast as scikit-learn's on the same Gram matrix.
"""

from dataclasses import dataclass

import numba
import numpy as np

MAX_SWEEPS = 20_000


@dataclass(frozen=True)
class Moments:
    """Sums over some rows of x, y and their products."""

    n: int
    x: np.ndarray
    y: float
    xx: np.ndarray
    xy: np.ndarray
    yy: float

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> "Moments":
        return cls(len(y), x.sum(axis=0), float(y.sum()), x.T @ x, y @ x, float(y @ y))

    def __sub__(self, part: "Moments") -> "Moments":
        return Moments(*(getattr(self, name) - value for name, value in vars(part).items()))


class Problem:
    """Minimises ‖y − b − Xβ‖²/2n + α·l1_ratio·‖β‖₁ + α·(1 − l1_ratio)·‖β‖²/2."""

    def __init__(self, moments: Moments, l1_ratio: float) -> None:
        self.l1_ratio, self.x_mean, self.y_mean = l1_ratio, moments.x / moments.n, moments.y / moments.n
        self.gram = _covariance(moments.xx, self.x_mean, moments.n)
        self.xy = moments.xy / moments.n - self.x_mean * self.y_mean
        self.variance = max(moments.yy / moments.n - self.y_mean**2, 0.0)

    def path(
        self, alphas: np.ndarray, start: np.ndarray, tolerance: float, free: np.ndarray | None = None
    ) -> np.ndarray:
        """Coefficients for each penalty in turn. Only the `free` features may enter.

        A fit ends when no step of a sweep moves the fitted values by `tolerance` of y's variance, as in glmnet.
        """
        columns = np.flatnonzero(np.ones(len(start), bool) if free is None else free)
        beta = np.zeros(len(start))
        beta[columns] = start[columns]
        l1, l2 = alphas * self.l1_ratio, alphas * (1 - self.l1_ratio)
        return descend(self.gram, self.xy - beta @ self.gram, beta, columns, l1, l2, tolerance * self.variance)

    def intercept(self, beta: np.ndarray) -> np.ndarray:
        return self.y_mean - beta @ self.x_mean


@numba.njit(cache=True, nogil=True)
def _covariance(products: np.ndarray, mean: np.ndarray, n: int) -> np.ndarray:
    covariance = np.empty_like(products)
    for row in range(len(mean)):
        for column in range(len(mean)):
            covariance[row, column] = products[row, column] / n - mean[row] * mean[column]
    return covariance


@numba.njit(cache=True, nogil=True, fastmath=True)
def descend(
    gram: np.ndarray,
    gradient: np.ndarray,
    beta: np.ndarray,
    columns: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    path, variances = np.empty((len(l1), len(beta))), np.diag(gram).copy()
    for step in range(len(l1)):
        for _ in range(MAX_SWEEPS):
            largest = 0.0
            for j in columns:
                pull = gradient[j] + variances[j] * beta[j]
                wanted = 0.0
                if abs(pull) > l1[step] and variances[j] > 1e-12:
                    wanted = np.sign(pull) * (abs(pull) - l1[step]) / (variances[j] + l2[step])
                change = wanted - beta[j]
                if change != 0.0:
                    beta[j] = wanted
                    row = gram[j]
                    for i in range(len(gradient)):
                        gradient[i] -= change * row[i]
                    largest = max(largest, variances[j] * change * change)
            if largest <= tolerance:
                break
        path[step] = beta
    return path
