"""Diversity within each sample of taxa."""

import numpy as np
from scipy.stats import entropy

SHALLOW = 0.1  # of the median depth


def rarefied(counts: np.ndarray, seed: int) -> np.ndarray:
    """Equally many reads of each sample, since richness grows with depth. A very shallow sample gives NaN."""
    whole = np.round(counts).astype(np.int64)
    depths = whole.sum(axis=1)
    usable = (depths >= SHALLOW * np.median(depths)) & (depths > 0)
    rng, drawn = np.random.default_rng(seed), np.full(counts.shape, np.nan)
    depth = depths[usable].min() if usable.any() else 0
    for row in np.flatnonzero(usable):
        drawn[row] = rng.multivariate_hypergeometric(whole[row], depth)
    return drawn


def alpha_diversity(abundances: np.ndarray) -> dict[str, np.ndarray]:
    """Observed taxa, Shannon's index in nats, and the bias-corrected Chao1, which means something only for counts."""
    observed = np.where(abundances.sum(axis=1) > 0, (abundances > 0).sum(axis=1), np.nan)
    once, twice = ((abundances == times).sum(axis=1) for times in (1, 2))
    with np.errstate(invalid="ignore"):
        shannon = entropy(abundances, axis=1)
    return {"observed": observed, "shannon": shannon, "chao1": observed + once * (once - 1) / (2 * (twice + 1))}
