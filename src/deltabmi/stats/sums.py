"""Weighted sums over people, which are all that a Newton step of a scan costs. `x` is fastest in Fortran order."""

import numba
import numpy as np

BLOCK = 512  # rows that stay in the fastest cache


@numba.njit(cache=True, nogil=True, fastmath=True)
def binned_sums(bins: np.ndarray, count: int, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For each bin, the sum of the weights, and then of each weighted column."""
    sums = np.zeros((count, 1 + x.shape[1]))
    for row in range(len(bins)):
        into, weight = bins[row], weights[row]
        sums[into, 0] += weight
        for column in range(x.shape[1]):
            sums[into, 1 + column] += weight * x[row, column]
    return sums


def weighted_gram(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """xᵀ·diag(weights)·x"""
    return _gram(np.ascontiguousarray(x.T), weights)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _gram(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    gram, scaled = np.zeros((len(columns), len(columns))), np.empty(BLOCK)
    for start in range(0, len(weights), BLOCK):
        own = weights[start : start + BLOCK]
        for one in range(len(columns)):
            first = columns[one, start : start + BLOCK]
            for row in range(len(own)):
                scaled[row] = own[row] * first[row]
            for other in range(one + 1):
                second, total = columns[other, start : start + BLOCK], 0.0
                for row in range(len(own)):
                    total += scaled[row] * second[row]
                gram[one, other] += total
                gram[other, one] = gram[one, other]
    return gram
