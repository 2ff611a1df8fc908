"""Corrections for testing many things at once."""

import numpy as np

FDR = ALPHA = 0.05


def holm(p: np.ndarray) -> np.ndarray:
    """Holm-adjusted p-values, over the tests that gave one."""
    return _adjusted(p, "holm")


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """Adjusted for the false discovery rate, over the tests that gave a p-value."""
    return _adjusted(p, "fdr_bh")


def _adjusted(p: np.ndarray, method: str) -> np.ndarray:
    from statsmodels.stats.multitest import multipletests

    adjusted, tested = np.full(len(p), np.nan), np.isfinite(p)
    if tested.any():
        adjusted[tested] = multipletests(p[tested], method=method)[1]
    return adjusted
