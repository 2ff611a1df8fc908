"""The gene test: is the sum of a gene's χ² larger than its variants' LD allows?"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, log_ndtr


def gene_log_p(total: float, ld: np.ndarray) -> float:
    """ln p. The sum is a mixture of χ² with LD's eigenvalues as weights, whose tail is Kuonen's (1999) saddlepoint."""
    weights = np.linalg.eigvalsh(ld.astype(float))
    weights, total = weights[weights > 1e-6 * weights[-1]] / weights[-1], max(total / weights[-1], 1e-9)
    if len(weights) == 1:
        return float(np.log(2) + log_ndtr(-np.sqrt(total)))
    point = brentq(
        lambda t: (weights / (1 - 2 * t * weights)).sum() - total, -len(weights) / total, 0.5 - 0.25 / (total + 1)
    )
    if abs(point) < 1e-4:  # at the mean the formula is 0/0, and two moments do well
        scale = weights @ weights / weights.sum()
        return float(np.log(chdtrc(weights.sum() / scale, total / scale)))
    root = np.sign(point) * np.sqrt(2 * point * total + np.log1p(-2 * point * weights).sum())
    spread = point * np.sqrt(2 * np.square(weights / (1 - 2 * point * weights)).sum())
    return float(log_ndtr(-root - np.log(spread / root) / root))
