"""The area under the ROC curve, with DeLong's variance and tests."""

import numpy as np
from scipy.stats import norm, rankdata

from deltabmi.stats.accuracy import Estimate

Z = norm.ppf(0.975)


def auc(is_case: np.ndarray, score: np.ndarray) -> Estimate:
    (area,), ((variance,),) = _delong(is_case, score[None])
    reach = Z * np.sqrt(variance)
    return Estimate(area, max(area - reach, 0.0), min(area + reach, 1.0))


def paired_difference(is_case: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[Estimate, float]:
    """The first score's AUC less the second's in the same people, and its p-value."""
    areas, covariance = _delong(is_case, np.stack([first, second]))
    return _tested(areas[0] - areas[1], covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1])


def unpaired_difference(
    first: tuple[np.ndarray, np.ndarray], second: tuple[np.ndarray, np.ndarray]
) -> tuple[Estimate, float]:
    """As `paired_difference`, for two (is_case, score) samples taken as independent."""
    (one, one_variance), (other, other_variance) = (_delong(cases, score[None]) for cases, score in (first, second))
    return _tested(one[0] - other[0], one_variance[0, 0] + other_variance[0, 0])


def _tested(difference: float, variance: float) -> tuple[Estimate, float]:
    error = np.sqrt(max(variance, 0))
    p = 2 * norm.sf(abs(difference) / error) if error > 1e-12 else 1.0 if abs(difference) < 1e-12 else np.nan
    return Estimate(difference, difference - Z * error, difference + Z * error), p


def _delong(is_case: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's AUC, and their covariance. A rank among all less that within a class counts the other class below."""
    is_case = is_case.astype(bool)
    ranks, covariance, shares = rankdata(scores, axis=1), np.zeros((len(scores),) * 2), []
    for own in (is_case, ~is_case):
        shares.append((ranks[:, own] - rankdata(scores[:, own], axis=1)) / (~own).sum())
        covariance += np.cov(shares[-1]) / own.sum()
    return shares[0].mean(axis=1), covariance
