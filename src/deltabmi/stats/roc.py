"""The area under the ROC curve, with DeLong's variance and tests."""

import numpy as np
from scipy.stats import norm, rankdata

from deltabmi.stats.accuracy import Estimate

Z = norm.ppf(0.975)


def auc(is_case: np.ndarray, score: np.ndarray, groups: np.ndarray | None = None) -> Estimate:
    """With `groups`, a case is compared only with the controls of its own group."""
    area, influence = delong(is_case, score, groups)
    reach = Z * np.linalg.norm(influence)
    return Estimate(area, max(area - reach, 0.0), min(area + reach, 1.0))


def paired_difference(
    is_case: np.ndarray, first: np.ndarray, second: np.ndarray, groups: tuple[np.ndarray | None, ...] = (None, None)
) -> tuple[Estimate, float]:
    """The first score's AUC less the second's in the same people, and its p-value."""
    (one, its_influence), (other, influence) = map(delong, (is_case, is_case), (first, second), groups)
    return _tested(one - other, np.square(its_influence - influence).sum())


def unpaired_difference(first: tuple, second: tuple) -> tuple[Estimate, float]:
    """As `paired_difference`, for two samples taken as independent. Each holds the arguments of `auc`."""
    (one, its_influence), (other, influence) = delong(*first), delong(*second)
    return _tested(one - other, np.square(its_influence).sum() + np.square(influence).sum())


def _tested(difference: float, variance: float) -> tuple[Estimate, float]:
    error = np.sqrt(max(variance, 0))
    p = 2 * norm.sf(abs(difference) / error) if error > 1e-12 else 1.0 if abs(difference) < 1e-12 else np.nan
    return Estimate(difference, difference - Z * error, difference + Z * error), p


def delong(is_case: np.ndarray, score: np.ndarray, groups: np.ndarray | None = None) -> tuple[float, np.ndarray]:
    """The AUC, and each person's influence on it, whose squares add up to its variance."""
    is_case, groups = is_case.astype(bool), np.zeros(len(score)) if groups is None else groups
    wins, pairs, influence = 0.0, 0, np.zeros(len(score))
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        cases, ranks = is_case[rows], rankdata(score[rows])
        pairs += cases.sum() * (~cases).sum()
        for own, sign in ((cases, 1), (~cases, -1)):
            below = ranks[own] - rankdata(score[rows[own]])  # people of the other class
            wins += below.sum() * (sign > 0)
            if len(below) > 1:
                influence[rows[own]] = sign * (below - below.mean()) * np.sqrt(len(below) / (len(below) - 1))
    return (wins / pairs, influence / pairs) if pairs else (np.nan, influence * np.nan)
