"""The mixed model y = Cα + xβ + g + e, with Var(g + e) = σ²·(h²·K + (1 − h²)·I), by restricted likelihood."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

BOUNDS = (1e-4, 0.999)
GRID = np.linspace(-1.2, 1.2, 13)  # around the null model's logit of h², for each variant's own
CURVATURE_STEP = 0.02

Whiten = Callable[[float], tuple[np.ndarray, float]]  # for an h²: covariates and y made independent, and ln|V|


def heritability(whiten: Whiten) -> tuple[float, float]:
    """h² at the maximum of the restricted likelihood, and its standard error from the curvature there."""

    def loss(h2: float) -> float:
        data, log_determinant = whiten(h2)
        logs = np.log(np.abs(np.diag(np.linalg.qr(data, "r"))))
        return log_determinant / 2 + logs[:-1].sum() + (len(data) - data.shape[1] + 1) * logs[-1]

    h2 = float(minimize_scalar(loss, bounds=BOUNDS, method="bounded", options={"xatol": 2e-4}).x)
    centre = np.clip(h2, BOUNDS[0] + CURVATURE_STEP, BOUNDS[1] - CURVATURE_STEP)
    curvature = np.diff([loss(centre + step * CURVATURE_STEP) for step in (-1, 0, 1)], 2)[0] / CURVATURE_STEP**2
    return h2, float(curvature**-0.5) if curvature > 0 else np.nan


def greml(y: np.ndarray, covariates: np.ndarray, relationships: np.ndarray) -> tuple[float, float]:
    """From the matrix's lower triangle. A few Cholesky factors cost a tenth of its eigenvectors."""
    data, work = np.column_stack([covariates, y]).astype(np.float32), np.empty_like(relationships, order="F")

    def whiten(h2: float) -> tuple[np.ndarray, float]:
        np.multiply(relationships, h2, out=work)
        work[np.diag_indices(len(y))] += 1 - h2
        factor = cholesky(work, lower=True, overwrite_a=True, check_finite=False)
        whitened = solve_triangular(factor, data, lower=True, check_finite=False)
        return whitened.astype(float), 2 * np.log(factor.diagonal(), dtype=float).sum()

    return heritability(whiten)


class VariantTests:
    """Wald tests of variants. Without K's `eigen` values and vectors, the model is linear.

    With `refit`, h² is estimated again for each variant, as GEMMA does; otherwise once, as fastGWA does.
    """

    def __init__(self, y: np.ndarray, covariates: np.ndarray, eigen: tuple | None = None, refit: bool = False) -> None:
        data = np.column_stack([covariates, y])
        self.vectors: Any
        values, self.vectors = (np.ones(len(y)), None) if eigen is None else (eigen[0].clip(min=0), eigen[1])
        data = data if self.vectors is None else self.vectors.T @ data

        def whiten(h2: float) -> tuple[np.ndarray, float]:
            variances = h2 * values + 1 - h2
            return data / np.sqrt(variances)[:, None], np.log(variances).sum()

        self.h2 = 0.0 if eigen is None else heritability(whiten)[0]
        self.degrees = len(y) - covariates.shape[1] - 1
        grid = expit(logit(self.h2) + GRID) if refit else np.array([self.h2])
        weights, axes, lengths, constants = 1 / (grid[:, None] * values + 1 - grid[:, None]), [], [], []
        for h2, own in zip(grid, weights, strict=True):
            whitened, log_determinant = whiten(h2)
            directions, triangle = np.linalg.qr(whitened)
            axes.append(directions * np.sqrt(own)[:, None])
            lengths.append(triangle[-1, -1])
            constants.append(log_determinant + 2 * np.log(np.abs(np.diag(triangle)[:-1])).sum())
        self.weights, self.axes = weights.T.astype(np.float32), np.hstack(axes, dtype=np.float32)
        self.lengths, self.constants = np.array(lengths), np.array(constants)

    def __call__(self, dosages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's effect and standard error; NaN if the covariates determine it."""
        x = dosages if self.vectors is None else dosages @ self.vectors
        total = np.einsum("ij,ij->i", x, x)[:, None] if self.vectors is None else np.square(x) @ self.weights
        parts = (x @ self.axes).reshape(len(x), len(self.lengths), -1).astype(float)
        own = total - np.square(parts[..., :-1]).sum(axis=2)
        own = np.where(own > 1e-4 * total, own, np.nan)
        effect = parts[..., -1] * self.lengths / own
        unexplained = (self.lengths**2 - effect**2 * own).clip(min=1e-12)
        se = np.sqrt(unexplained / self.degrees / own)
        if len(self.lengths) == 1:
            return effect[:, 0], se[:, 0]

        # A parabola through the best grid point and its neighbours.
        loss = self.constants + np.log(own) + self.degrees * np.log(unexplained)
        near = np.nan_to_num(loss).argmin(axis=1).clip(1, len(GRID) - 2)[:, None] + [-1, 0, 1]
        below, middle, above = np.take_along_axis(loss, near, axis=1).T
        shift = ((below - above) / (2 * (below - 2 * middle + above)).clip(min=1e-12)).clip(-1, 1)
        shares = np.column_stack([shift * (shift - 1) / 2, 1 - shift**2, shift * (shift + 1) / 2])
        effect, se = ((np.take_along_axis(values, near, axis=1) * shares).sum(axis=1) for values in (effect, se))
        return effect, se


def allowing_for_skew(statistic: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """The normal deviate that is as rare as the statistic under a gamma of that skewness (Wilson and Hilferty).

    A few cases who share a rare allele are far likelier than a normal tail allows.
    """
    skewness = skewness.clip(min=1e-6)
    return np.maximum(6 / skewness * (np.cbrt(1 + skewness * statistic / 2) - 1) + skewness / 6, 0)
