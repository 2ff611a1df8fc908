"""Whether a group stands apart, and data of one population to compare that with."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from deltabmi.stats.subgroups.mixtures import RIDGE, Mixture

FEWEST = 20  # people in a group
LEAST_VALLEY = 3.0  # standard errors
STEPS = 25


def valley(x: np.ndarray, one: np.ndarray, other: np.ndarray) -> float:
    """The deepest dip in the density of all rows between two groups, along their discriminant, in standard errors.

    A cut through one population, however skewed, has no dip.
    """
    if min(one.sum(), other.sum()) < FEWEST:
        return 0.0
    pair = Mixture.of([(x[one], None), (x[other], None)])
    along = x @ np.linalg.solve(pair.covariances.sum(axis=0), pair.means[0] - pair.means[1])
    reach = max(min(along[one].std(), along[other].std()), RIDGE) / 2
    places, ordered = np.linspace(np.median(along[other]), np.median(along[one]), STEPS), np.sort(along)
    counts = np.searchsorted(ordered, places + reach) - np.searchsorted(ordered, places - reach)
    lower_peak = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return float(((lower_peak - counts) / np.sqrt((lower_peak + counts).clip(min=1))).max())


def gain(x: np.ndarray, members: np.ndarray) -> float:
    """By how much two Gaussians, of the members and of the rest, beat one: log-likelihood less BIC's penalty."""
    n, size = x.shape
    if min(members.sum(), (~members).sum()) < max(FEWEST, 2 * size):
        return -np.inf
    two, one = Mixture.of([(x[members], None), (x[~members], None)]), Mixture.of([(x, None)])
    return n * (two.loglik(x) - one.loglik(x)) - (size + 1) * np.log(n) / 2


def gaussian_like(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.multivariate_normal(x.mean(axis=0), np.atleast_2d(np.cov(x.T)), len(x), method="eigh")


def copula_like(x: np.ndarray, rng: np.random.Generator, one_peak: bool = False) -> np.ndarray:
    """A Gaussian copula with the same rank correlations and margins. `one_peak` levels any second peak of a margin."""
    normal = gaussian_like(ndtri(rankdata(x, axis=0) / (len(x) + 1)), rng)
    places, margins = ndtr(normal / normal.std(axis=0).clip(min=RIDGE)) * len(x), np.sort(x, axis=0)
    if one_peak:
        margins = np.column_stack([_unimodal(column) for column in margins.T])
    return np.take_along_axis(margins, places.astype(int).clip(max=len(x) - 1), axis=0)


def null_p(observed: float, nulls: np.ndarray) -> float:
    return float((1 + (nulls >= observed).sum()) / (1 + len(nulls)))


def best_overlap(members: np.ndarray, labels: np.ndarray) -> float:
    """Jaccard's index with the most alike of another solution's groups."""
    shared = np.bincount(labels[members], minlength=labels.max() + 1)
    return float((shared / (members.sum() + np.bincount(labels) - shared).clip(min=1)).max())


def _unimodal(ordered: np.ndarray) -> np.ndarray:
    """Grenander's estimate: the gaps between neighbours may only shrink up to the mode, and only grow after it."""
    width, gaps = len(ordered) // 5, np.diff(ordered)
    mode = np.argmin(ordered[width:] - ordered[:-width]) + width // 2
    sides = isotonic_regression(gaps[:mode], increasing=False).x, isotonic_regression(gaps[mode:]).x
    return ordered[0] + np.r_[0, np.concatenate(sides).cumsum()]
