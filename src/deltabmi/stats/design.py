"""Design matrices, and summaries that honour sampling weights."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)  # Harrell's placement for four knots


def natural_spline(values: np.ndarray, knots_of: np.ndarray | None = None) -> np.ndarray:
    """Basis of a restricted cubic spline: the values, then a column for each knot beyond two."""
    knots = np.unique(np.quantile(values if knots_of is None else knots_of, KNOT_QUANTILES)) if len(values) else values
    if len(knots) < 3:
        return values[:, None]
    cubes = np.maximum(values[:, None] - knots, 0) ** 3
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([values, bends[:, :-1] - bends[:, -1:]])


def design_matrix(covariates: pd.DataFrame, splines: Collection[str] = ()) -> np.ndarray:
    """Numbers as they are or as splines, and anything else as indicators against its first level."""
    columns = [np.empty((len(covariates), 0))]
    for name, values in covariates.items():
        if not pd.api.types.is_numeric_dtype(values):
            columns.append(pd.get_dummies(values, drop_first=True).to_numpy(float))
        else:
            numbers = values.to_numpy(float)
            columns.append(natural_spline(numbers) if name in splines else numbers[:, None])
    return np.hstack(columns)


def orthonormal(design: np.ndarray) -> np.ndarray:
    """Uncorrelated columns of variance 1 that adjust for the same things; redundant columns vanish."""
    varying = design[:, (design != design[:1]).any(axis=0)]
    if not varying.size:
        return varying
    directions, sizes, _ = np.linalg.svd((varying - varying.mean(0)) / varying.std(0), full_matrices=False)
    return directions[:, sizes > 1e-7 * sizes[0]] * np.sqrt(len(design))


def standard_deviation(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    return float(np.sqrt(np.cov(values, aweights=weights)))


def quantiles(values: np.ndarray, levels: Sequence[float], weights: np.ndarray | None = None) -> np.ndarray:
    if weights is None:
        return np.quantile(values, levels)
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")
