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


@numba.njit(cache=True, nogil=True)
def _gram(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    gram = np.zeros((len(columns), len(columns)))
    for start in range(0, len(weights), BLOCK):
        add_to_gram(gram, columns, start, weights[start : start + BLOCK])
    return gram


@numba.njit(cache=True, nogil=True, fastmath=True)
def add_to_gram(gram: np.ndarray, columns: np.ndarray, start: int, weights: np.ndarray) -> None:
    """The share of one block of people, summed in the precision of `weights`."""
    scaled, end = np.empty_like(weights), start + len(weights)
    for one in range(len(columns)):
        first = columns[one, start:end]
        for row in range(len(weights)):
            scaled[row] = weights[row] * first[row]
        for other in range(one + 1):
            second, total = columns[other, start:end], weights.dtype.type(0)
            for row in range(len(weights)):
                total += scaled[row] * second[row]
            gram[one, other] += total
            gram[other, one] = gram[one, other]


@numba.njit(cache=True, nogil=True)
def counts_up_to(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How many of `ordered` are at most each value. It is quickest if the values are nearly in order too."""
    counts, count = np.empty(len(values), np.intp), 0
    for at, value in enumerate(values):
        if (count and ordered[count - 1] > value) or (count < len(ordered) and ordered[count] <= value):
            count = np.searchsorted(ordered, value, side="right")
        counts[at] = count
    return counts
