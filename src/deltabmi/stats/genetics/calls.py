"""Counts and dosages from genotype calls: variants × people, of 0, 1, 2 or a negative number for missing."""

import numba
import numpy as np
from scipy.special import chdtrc


@numba.njit(cache=True, nogil=True)
def tally(calls: np.ndarray) -> np.ndarray:
    """For each variant, how many people have one copy, two, and no call."""
    counts = np.empty((len(calls), 3), np.int64)
    for variant in range(len(calls)):
        one = two = missing = np.int32(0)
        for call in calls[variant]:
            one, two, missing = np.int32(one + (call == 1)), np.int32(two + (call == 2)), np.int32(missing + (call < 0))
        counts[variant] = one, two, missing
    return counts


@numba.njit(cache=True, nogil=True)
def tally_people(calls: np.ndarray) -> np.ndarray:
    """Two rows: each person's number of missing calls, and of heterozygous ones."""
    counts = np.zeros((2, calls.shape[1]), np.int32)
    missing, mixed = counts[0], counts[1]
    for variant in calls:
        for person in range(len(variant)):
            missing[person] += variant[person] < 0
            mixed[person] += variant[person] == 1
    return counts


def frequencies(counts: np.ndarray, people: int) -> np.ndarray:
    return (counts[:, 0] + 2 * counts[:, 1]) / (2 * np.maximum(people - counts[:, 2], 1))


def skews(counts: np.ndarray, people: int) -> np.ndarray:
    shares = np.array([people - counts.sum(axis=1), counts[:, 0], counts[:, 1]]) / people
    centred = np.arange(3)[:, None] - 2 * frequencies(counts, people)
    return (shares * centred**3).sum(axis=0) / (shares * centred**2).sum(axis=0).clip(min=1e-12) ** 1.5


def hardy_weinberg_p(counts: np.ndarray, people: int) -> np.ndarray:
    """By χ² with Yates's correction, without which rare variants would fail for a single homozygote."""
    called, p = people - counts[:, 2], frequencies(counts, people)
    expected = called * np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2])
    observed = np.array([called - counts[:, 0] - counts[:, 1], counts[:, 0], counts[:, 1]])
    return chdtrc(1, (np.maximum(np.abs(observed - expected) - 0.5, 0) ** 2 / np.maximum(expected, 1)).sum(axis=0))


def dosages(calls: np.ndarray, standardised: bool = False, counts: np.ndarray | None = None) -> np.ndarray:
    """Centred, with missing calls at the mean; `standardised` also divides by the SD under Hardy–Weinberg."""
    p = frequencies(tally(calls) if counts is None else counts, calls.shape[1])
    scale = 1 / np.sqrt((2 * p * (1 - p)).clip(min=1e-12)) if standardised else np.ones(len(p))
    return _centred(calls, (2 * p).astype(np.float32), scale.astype(np.float32))


@numba.njit(cache=True, nogil=True)
def _centred(calls: np.ndarray, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    values = np.empty(calls.shape, np.float32)
    for variant in range(len(calls)):
        own, into, mean, scale = calls[variant], values[variant], means[variant], scales[variant]
        for person in range(len(own)):
            into[person] = (np.float32(own[person]) - mean) * (scale if own[person] >= 0 else np.float32(0))
    return values


def correlations(calls: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
    """LD between the variants, or between them and `others`."""

    def unit(values: np.ndarray) -> np.ndarray:
        return values / np.linalg.norm(values, axis=1, keepdims=True).clip(min=1e-12)

    first = unit(dosages(calls))
    return first @ (first if others is None else unit(dosages(others))).T
