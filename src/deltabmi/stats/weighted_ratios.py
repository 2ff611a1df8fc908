"""Odds and rate ratios between groups to which people belong only in part."""

import numpy as np

from deltabmi.stats.accuracy import LEVELS, bootstrap_sums
from deltabmi.stats.cox import Z95


def log_ratios(
    shares: np.ndarray,
    cases: np.ndarray,
    against: np.ndarray,
    strata: np.ndarray,
    units: np.ndarray,
    draws: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each later column of `shares` against the first, by Mantel and Haenszel, with bootstrap standard errors.

    `against` is the non-cases for odds, or the person-time for rates. With one stratum, these are the estimates of
    binomial or Poisson regression on the weighted counts.
    """
    member = strata[:, None] == np.unique(strata)
    terms = np.einsum("ia,is,ik->iask", np.column_stack([cases, against]), member, shares)
    flat = terms.reshape(len(terms), -1)
    sums = np.vstack([flat.sum(axis=0), bootstrap_sums(flat, units, draws, seed)]).reshape(-1, *terms.shape[1:])
    yes, no = sums[:, 0], sums[:, 1]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        weight = 1 / ((yes + no)[..., 1:] + (yes + no)[..., :1]).clip(min=1e-12)
        logs = np.log(
            (yes[..., 1:] * no[..., :1] * weight).sum(axis=1) / (no[..., 1:] * yes[..., :1] * weight).sum(axis=1)
        )
        # From percentiles, since a resample that misses the few cases has a logarithm without bound.
        low, high = np.percentile(np.nan_to_num(logs[1:]), LEVELS, axis=0)
        return logs[0], np.where(high - low < 100, (high - low) / (2 * Z95), np.nan)
