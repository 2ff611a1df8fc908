"""Corrections for testing many things at once."""

import numpy as np


def holm(p: np.ndarray) -> np.ndarray:
    """Holm-adjusted p-values, over the tests that gave one."""
    from statsmodels.stats.multitest import multipletests

    adjusted, tested = np.full(len(p), np.nan), np.isfinite(p)
    if tested.any():
        adjusted[tested] = multipletests(p[tested], method="holm")[1]
    return adjusted
