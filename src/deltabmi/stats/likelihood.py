"""Newton's method for the logistic and Cox models of a scan, plain or with Firth's correction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

MAX_STEPS, LONGEST_STEP = 60, 1.5  # the columns have an SD of 1
SETTLED = 2e-3  # the last step is still taken, and leaves about its square; with Firth's, it is in standard errors
SEPARATED = 8.0  # beyond it, the likelihood is rising towards an infinite coefficient

Likelihood = Callable[[np.ndarray], Any]  # gives efron.Derivatives or logistic.Logistic


@dataclass(frozen=True)
class Fit:
    beta: np.ndarray
    variance: np.ndarray
    last: Any  # the likelihood one small step before `beta`
    gain: float  # what that step adds to it, with any penalty

    @property
    def loglik(self) -> float:
        return float(self.last.loglik + self.gain)

    def wald(self, terms: slice) -> float:
        return float(self.beta[terms] @ np.linalg.solve(self.variance[terms, terms], self.beta[terms]))

    def design_effect(self, terms: slice, clusters: np.ndarray | None) -> np.ndarray:
        """By how much relatives raise each variance. A ratio of two sandwiches is steadier than one, with few cases."""
        if clusters is None:
            return np.ones(len(self.beta[terms]))
        influence = self.variance[terms] @ self.last.score_residuals().T
        return np.array([np.square(np.bincount(clusters, own)).sum() / (own @ own) for own in influence])


def maximise(likelihood: Likelihood, start: np.ndarray, firth: bool = False, fixed: int = 0) -> Fit | None:
    """None if there is no finite maximum. The first `fixed` coefficients keep their starting values."""
    beta, free, before = start.copy(), slice(fixed, None), np.zeros(len(start) - fixed)
    damping, climb, height = 1.0, 0.0, -np.inf
    with np.errstate(all="ignore"):
        for _ in range(MAX_STEPS * (1 + 4 * firth)):
            at = likelihood(beta.copy())
            slope, information = at.score(), at.information()
            penalty = np.linalg.slogdet(information)[1] / 2 if firth else 0.0
            rose = at.loglik + penalty > height - 0.01 if firth else slope[free] @ before > -climb
            if before.any() and not rose:  # the last step overshot the top
                before, climb = before / 2, climb / 2
                beta[free] -= before
                continue
            height = at.loglik + penalty if firth else height
            try:
                variance = np.linalg.inv(information)
            except np.linalg.LinAlgError:
                return None
            score = (slope + at.firth_score(variance) if firth else slope)[free]
            step = np.linalg.solve(information[free, free], score) if fixed else variance @ score
            distance, longest = score @ step, np.abs(step).max(initial=0)
            if not 0 <= distance < np.inf or (not firth and np.abs(beta).max() > SEPARATED + np.abs(start).max()):
                return None
            if (distance < SETTLED**2 and longest < 0.01) if firth else longest < SETTLED:
                beta[free] += step
                return Fit(beta, variance, at, distance / 2 + penalty)
            if score @ before < -0.5 * distance and firth:  # the information leaves out the penalty's own curvature
                damping = max(0.1, damping * 0.7)
            before = step * damping * min(1, LONGEST_STEP / longest)
            climb = score @ before
            beta[free] += before
    return None


def chi_square_p(statistic: float, degrees: int) -> float:
    return float(chdtrc(degrees, max(statistic, 0)))
