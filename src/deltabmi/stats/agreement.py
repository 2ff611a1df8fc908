"""Agreement of repeated measurements, and the distance between two groups."""

import numpy as np
import pandas as pd

from deltabmi.stats.accuracy import Estimate, bootstrap_sums, percentile_estimate


def intraclass_correlation(first: np.ndarray, second: np.ndarray, units: np.ndarray, draws: int, seed: int) -> Estimate:
    """Shrout and Fleiss's ICC(1,1)."""
    mean = (first + second) / 2 - np.mean(first)
    n, total, squares, within = _sums([mean, mean**2, (first - second) ** 2 / 2], units, draws, seed)
    between, within = 2 * (squares - total**2 / n) / (n - 1), within / n
    return _estimate((between - within) / (between + within))


def kappa(first: np.ndarray, second: np.ndarray, units: np.ndarray, draws: int, seed: int) -> Estimate:
    """Cohen's."""
    levels = pd.unique(np.concatenate([first, second]))
    n, same, *margins = _sums(
        [first == second, *(one == level for one in (first, second) for level in levels)], units, draws, seed
    )
    chance = np.multiply(margins[: len(levels)], margins[len(levels) :]).sum(axis=0) / n**2
    with np.errstate(divide="ignore", invalid="ignore"):
        return _estimate((same / n - chance) / (1 - chance))


def standardised_difference(first: pd.Series, second: pd.Series) -> float:
    """The second group's mean less the first's, in pooled SDs; for categories, that of the level that differs most."""
    if not pd.api.types.is_numeric_dtype(first):
        first, second = first.dropna(), second.dropna()
        sizes = [abs(standardised_difference(first == level, second == level)) for level in {*first, *second}]
        return float(pd.Series(sizes, dtype=float).max())
    spread = np.sqrt((first.var() + second.var()) / 2)
    return float((second.mean() - first.mean()) / spread) if spread > 0 else np.nan


def _sums(terms: list[np.ndarray], units: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """A row for the count and for each term; a column for the data, then one for each resample."""
    columns = np.column_stack([np.ones(len(units)), *terms])
    return np.vstack([columns.sum(axis=0), bootstrap_sums(columns, units, draws, seed)]).T


def _estimate(values: np.ndarray) -> Estimate:
    return percentile_estimate(float(values[0]), values[1:])
