"""Running sums of a Cox model with Efron's ties: residuals for robust errors, and the proportional-hazards test.

lifelines' own residuals take time quadratic in the number of people, and ignore ties.
"""

import numpy as np
from scipy.special import chdtrc


class RiskSets:
    """The order of events, which stays the same for any coefficients.

    Each of d tied events is one step, at which a share k/d of the tied have left the risk set.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray, weights: np.ndarray) -> None:
        self.event, self.weights = event, weights
        _, self.at, self.sizes = np.unique(time, return_inverse=True, return_counts=True)
        self.cases = np.flatnonzero(event)[np.argsort(self.at[event], kind="stable")]
        self.step = self.at[self.cases]
        self.tied = np.bincount(self.step)[self.step, None]
        self.share = (np.arange(len(self.step)) - np.searchsorted(self.step, self.step))[:, None] / self.tied
        self.step_weight = np.bincount(self.step, weights[self.cases])[self.step, None] / self.tied

    def by_time(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(where, column, len(self.sizes)) for column in values.T])

    def over_risk_set(self, per_person: np.ndarray) -> np.ndarray:
        """For each step, the sum over the people at risk."""
        from_here = np.cumsum(self.by_time(per_person, self.at)[::-1], axis=0)[::-1]
        return from_here[self.step] - self.share * self.by_time(per_person[self.cases], self.step)[self.step]

    def while_at_risk(self, per_step: np.ndarray) -> np.ndarray:
        """For each person, the sum over the steps at which they were at risk."""
        until_here = np.cumsum(self.by_time(per_step, self.step), axis=0)
        return until_here[self.at] - self.event[:, None] * self.by_time(self.share * per_step, self.step)[self.at]


class Derivatives:
    """The partial likelihood's derivatives at `beta`."""

    def __init__(self, sets: RiskSets, x: np.ndarray, beta: np.ndarray) -> None:
        self.sets, self.x, self.risk = sets, x, np.exp(x @ beta)[:, None]
        sums = sets.over_risk_set(sets.weights[:, None] * self.risk * np.column_stack([np.ones(len(x)), x]))
        self.mean, self.hazard = sums[:, 1:] / sums[:, :1], sets.step_weight / sums[:, :1]

    def score(self, factor: np.ndarray | float = 1.0) -> np.ndarray:
        """`factor` multiplies the terms at each step, here and in `information`."""
        sets = self.sets
        return (factor * (sets.weights[sets.cases, None] * self.x[sets.cases] - sets.step_weight * self.mean)).sum(0)

    def information(self, factor: np.ndarray | float = 1.0) -> np.ndarray:
        exposed = self.sets.weights[:, None] * self.risk * self.sets.while_at_risk(self.hazard * factor)
        return self.x.T @ (exposed * self.x) - self.mean.T @ (self.sets.step_weight * factor * self.mean)

    def score_residuals(self) -> np.ndarray:
        """Each person's weighted share of the score: people × terms."""
        sets = self.sets
        observed = sets.event[:, None] * (self.x - sets.by_time(self.mean / sets.tied, sets.step)[sets.at])
        expected = self.x * sets.while_at_risk(self.hazard) - sets.while_at_risk(self.hazard * self.mean)
        return sets.weights[:, None] * (observed - self.risk * expected)

    def proportionality_p(self, terms: int) -> float:
        """Score test that the first `terms` coefficients do not drift with the rank of time, as R's cox.zph."""
        sets = self.sets
        rank = (np.cumsum(sets.sizes) - sets.sizes / 2)[sets.step, None] / len(self.x)
        trend = rank - rank.mean()
        score, cross = self.score(trend)[:terms], self.information(trend)[:terms]
        variance = self.information(trend**2)[:terms, :terms] - cross @ np.linalg.pinv(self.information()) @ cross.T
        return float(chdtrc(terms, score @ np.linalg.pinv(variance) @ score))


def starting_point(sets: RiskSets, x: np.ndarray, steps: int = 8) -> np.ndarray:
    """Newton steps that spare lifelines most of its slower ones; zeros if they do not settle."""
    beta = np.zeros(x.shape[1])
    for _ in range(steps):
        at_beta = Derivatives(sets, x, beta)
        change = np.linalg.lstsq(at_beta.information(), at_beta.score())[0]
        beta += change
        if np.abs(beta).max() > 5:
            break
        if np.abs(change).max() < 1e-6:
            return beta
    return np.zeros(x.shape[1])
