"""One exposure against many measurements by least squares, each on the people who have it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from deltabmi.stats.design import orthonormal

MIN_SPARE_ROWS = 10
CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Effects:
    """Measurements × terms for `effect` and `se`. All is NaN where a model cannot be fitted."""

    n: np.ndarray
    effect: np.ndarray
    se: np.ndarray
    p: np.ndarray  # of all terms together
    partial_r: np.ndarray  # signed if there is one term
    degrees: np.ndarray


def linear_scan(
    y: np.ndarray, terms: np.ndarray, covariates: np.ndarray, clusters: np.ndarray | None = None
) -> Effects:
    """Errors are HC3 or clustered by family, but never under the classical ones.

    Alone, robust errors are too often small by chance for a test far in the tail.
    """
    x = np.column_stack([terms - terms.mean(axis=0), orthonormal(covariates), np.ones(len(y))])
    codes = np.arange(len(y)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    families = sparse.csr_array((np.ones(len(y)), (codes, np.arange(len(y)))))
    products = (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)
    width = max(1, CELLS_AT_ONCE // len(y))
    parts = [_scan(y[:, at : at + width], x, products, terms.shape[1], families) for at in range(0, y.shape[1], width)]
    return Effects(*map(np.concatenate, zip(*parts, strict=True)))


def _scan(y: np.ndarray, x: np.ndarray, products: np.ndarray, k: int, families: sparse.csr_array) -> tuple:
    known = np.isfinite(y)
    y, n = np.where(known, y, 0), known.sum(axis=0)
    grams = (known.T @ products).reshape(-1, x.shape[1], x.shape[1])
    inverses = np.linalg.pinv(grams, rcond=1e-10, hermitian=True)
    projections = inverses @ grams  # the identity, unless a column is redundant among these people
    beta = np.einsum("mij,mj->mi", inverses, y.T @ x)
    residuals = (y - x @ beta.T) * known
    unexplained, groups = np.square(residuals).sum(axis=0), ((families @ known) > 0).sum(axis=0)
    spare = n - np.trace(projections, axis1=1, axis2=2).round()
    fits = (spare >= MIN_SPARE_ROWS) & (groups > MIN_SPARE_ROWS) & (unexplained > 1e-10 * np.square(y).sum(axis=0))
    fits &= (np.abs(projections[:, range(k), range(k)] - 1) < 1e-6).all(axis=1)

    related, squares = families.shape[0] < len(x), unexplained / np.maximum(spare, 1)
    if not related:
        residuals /= (1 - products @ inverses.reshape(len(inverses), -1).T).clip(min=1e-6)
    influence = np.stack([families @ (x @ inverses[:, term].T * residuals) for term in range(k)])
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = np.where(fits & related, groups / (groups - 1) * (n - 1) / spare, 1)
        variance = np.einsum("aim,bim->mab", influence, influence) * scale[:, None, None]
        effect = np.where(fits[:, None], beta[:, :k], np.nan)

        def length(matrices: np.ndarray) -> np.ndarray:
            return np.einsum("ma,mab,mb->m", effect, np.linalg.pinv(matrices, hermitian=True), effect)

        degrees, explained = np.minimum(spare, groups - 1), length(inverses[:, :k, :k])
        r = np.sqrt(explained / (explained + unexplained)) * (np.sign(effect[:, 0]) if k == 1 else 1)
        se = np.sqrt(np.maximum(variance, inverses[:, :k, :k] * squares[:, None, None])[:, range(k), range(k)])
        statistic = np.minimum(length(variance), explained / squares)
        return n, effect, se + 0 * effect, fdtrc(k, degrees, statistic / k), r, degrees
