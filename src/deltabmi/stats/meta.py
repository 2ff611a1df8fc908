"""Inverse-variance meta-analysis, with a fixed effect and with random effects by REML."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc


@dataclass(frozen=True)
class Pooled:
    fixed: float
    fixed_se: float
    random: float
    random_se: float
    tau2: float
    i2: float
    q: float
    q_p: float


def pool(effects: np.ndarray, errors: np.ndarray) -> Pooled:
    """Of two or more studies."""
    variances, degrees = errors**2, len(effects) - 1

    def mean(tau2: float) -> tuple[float, float]:
        weights = 1 / (variances + tau2)
        return weights @ effects / weights.sum(), weights.sum() ** -0.5

    def deviance(tau2: float) -> float:
        centre, error = mean(tau2)
        return np.sum(np.log(variances + tau2) + (effects - centre) ** 2 / (variances + tau2)) - 2 * np.log(error)

    highest = 10 * (effects.var() + variances.min())
    best = minimize_scalar(deviance, bounds=(0, highest), method="bounded", options={"xatol": 1e-10 * highest}).x
    tau2, weights = min(0.0, best, key=deviance), 1 / variances
    typical = degrees * weights.sum() / (weights.sum() ** 2 - weights @ weights)
    q = weights @ (effects - mean(0)[0]) ** 2
    return Pooled(*mean(0), *mean(tau2), tau2, tau2 / (tau2 + typical), q, chdtrc(degrees, q))
