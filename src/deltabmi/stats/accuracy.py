"""Accuracy of predictions, with intervals from a bootstrap over people."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

LEVELS = (2.5, 97.5)
CELLS_PER_BLOCK = 4_000_000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def accuracy(predicted: np.ndarray, measured: np.ndarray) -> dict[str, float]:
    """Pearson r, R² = 1 − SSE/SST, mean absolute error, and bias (mean of predicted − measured)."""
    return {name: float(value) for name, value in _from_sums(_terms(predicted, measured).sum(axis=0)).items()}


def bootstrap_accuracy(
    predicted: np.ndarray, measured: np.ndarray, units: np.ndarray, draws: int, seed: int
) -> dict[str, Estimate]:
    """As `accuracy`, with 95% percentile intervals. All rows of one unit are drawn together."""
    resampled = _from_sums(bootstrap_sums(_terms(predicted, measured), units, draws, seed))
    return {name: percentile_estimate(value, resampled[name]) for name, value in accuracy(predicted, measured).items()}


def paired_r2(
    first: tuple[np.ndarray, np.ndarray],
    second: tuple[np.ndarray, np.ndarray],
    units: np.ndarray,
    draws: int,
    seed: int,
) -> tuple[Estimate, float]:
    """The first (predicted, measured) pair's R² less the second's in the same resamples, and its p-value."""
    from scipy.stats import norm

    terms = np.hstack([_terms(*first), _terms(*second)])
    sums = np.vstack([terms.sum(axis=0), bootstrap_sums(terms, units, draws, seed)])
    observed, *resampled = np.subtract(*(_from_sums(half)["r2"] for half in np.hsplit(sums, 2)))
    error = np.nanstd(resampled)
    return percentile_estimate(observed, np.array(resampled)), 2 * norm.sf(
        abs(observed) / error
    ) if error > 1e-12 else 1.0


def proportion(share: float, n: int) -> Estimate:
    """With Wilson's interval, which unlike a bootstrap does not collapse at 0 or 1."""
    from statsmodels.stats.proportion import proportion_confint

    return Estimate(share, *proportion_confint(share * n, n, method="wilson"))


def median(values: np.ndarray) -> Estimate:
    """With the distribution-free interval between two order statistics."""
    from scipy.stats import quantile_test

    return Estimate(float(np.median(values)), *map(float, quantile_test(values).confidence_interval()))


def bootstrap_means(values: np.ndarray, units: np.ndarray, draws: int, seed: int) -> list[Estimate]:
    """The mean of each column, with a 95% percentile interval."""
    sums = bootstrap_sums(np.column_stack([np.ones(len(values)), values]), units, draws, seed)
    return list(map(percentile_estimate, values.mean(axis=0).tolist(), (sums[:, 1:] / sums[:, :1]).T))


def bootstrap_limits(differences: np.ndarray, units: np.ndarray, draws: int, seed: int) -> list[Estimate]:
    """Bland and Altman's lower limit of agreement, bias and upper limit: the mean and 1.96 SD either side."""

    def limits(sums: np.ndarray) -> np.ndarray:
        n, total, squares = sums.T
        sd = np.sqrt(np.maximum(squares - total**2 / n, 0) / (n - 1))
        return total / n + np.multiply.outer([-1.96, 0, 1.96], sd)

    terms = differences[:, None] ** np.arange(3)
    return list(
        map(percentile_estimate, limits(terms.sum(axis=0)).tolist(), limits(bootstrap_sums(terms, units, draws, seed)))
    )


def bootstrap_sums(terms: np.ndarray, units: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """Column sums of `terms` in each resample of units: draws × columns."""
    names, unit_of_row = np.unique(units, return_inverse=True)
    per_unit = np.column_stack([np.bincount(unit_of_row, column) for column in terms.T])
    return np.concatenate([counts @ per_unit for counts in resamples(len(names), draws, seed)])


def resamples(n: int, draws: int, seed: int) -> Iterator[np.ndarray]:
    """Blocks of draws × units: how often each of n units is drawn."""
    rng, block = np.random.default_rng(seed), max(1, CELLS_PER_BLOCK // n)
    for start in range(0, draws, block):
        picks = rng.integers(n, size=(min(block, draws - start), n), dtype=np.int32)
        yield np.stack([np.bincount(row, minlength=n) for row in picks])


def percentile_estimate(value: float, resampled: np.ndarray) -> Estimate:
    defined = resampled[np.isfinite(resampled)]
    if not np.isfinite(value) or len(defined) < 0.9 * len(resampled):
        return Estimate(np.nan, np.nan, np.nan)
    return Estimate(value, *np.percentile(defined, LEVELS).tolist())


def _terms(predicted: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Every metric is a function of these sums, so a resample costs one weighted sum."""
    error, x, y = predicted - measured, predicted - np.median(predicted), measured - np.median(measured)
    return np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y, error, error * error, np.abs(error)])


def _from_sums(sums: np.ndarray) -> dict[str, np.ndarray]:
    x, y, xx, yy, xy, error, squared, absolute = np.moveaxis(sums[..., 1:] / sums[..., :1], -1, 0)
    x_variance, y_variance = (np.where(v > 1e-12, v, np.nan) for v in (xx - x * x, yy - y * y))
    return {
        "r": (xy - x * y) / np.sqrt(x_variance * y_variance),
        "r2": 1 - squared / y_variance,
        "mae": absolute,
        "bias": error,
    }
