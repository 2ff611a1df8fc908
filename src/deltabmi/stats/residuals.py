"""Residuals of a fitted Cox model with Efron's ties, for robust errors and the proportional-hazards test.

lifelines' own take time quadratic in the number of people and ignore ties; these are running sums.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc
from scipy.stats import rankdata


@dataclass(frozen=True)
class Residuals:
    score: np.ndarray  # people × terms, unweighted
    trend_score: np.ndarray  # the score for terms × rank of time, and the information matrix with them added
    trend_information: np.ndarray

    def proportionality_p(self, terms: int) -> float:
        """Score test that the first `terms` coefficients are constant over time (R's cox.zph, rank transform)."""
        size = len(self.trend_score)
        kept = np.arange(size + terms)
        score = np.concatenate([np.zeros(size), self.trend_score[:terms]])
        statistic = score @ np.linalg.pinv(self.trend_information[np.ix_(kept, kept)]) @ score
        return float(chdtrc(terms, statistic))


def cox_residuals(time: np.ndarray, event: np.ndarray, x: np.ndarray, beta: np.ndarray, weights: np.ndarray) -> Residuals:
    times, at = np.unique(time, return_inverse=True)
    risk = np.exp(x @ beta)

    def by_time(values: np.ndarray, where: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(where, column, len(times)) for column in values.T])

    # Efron's method gives each of d tied events a step, in which a share k/d of the tied have left the risk set.
    cases = np.flatnonzero(event)[np.argsort(at[event], kind="stable")]
    step = at[cases]
    tied = np.bincount(step)[step]
    share = ((np.arange(len(step)) - np.searchsorted(step, step)) / tied)[:, None]
    step_weight = np.bincount(step, weights[cases])[step] / tied

    moments = (weights * risk)[:, None] * np.column_stack([np.ones(len(x)), x])
    sums = np.cumsum(by_time(moments, at)[::-1], axis=0)[::-1][step] - share * by_time(moments[cases], step)[step]
    mean, hazard = sums[:, 1:] / sums[:, :1], (step_weight / sums[:, 0])[:, None]

    def while_at_risk(per_step: np.ndarray) -> np.ndarray:
        """For each person, the sum over the steps at which they were at risk."""
        return np.cumsum(by_time(per_step, step), axis=0)[at] - event[:, None] * by_time(share * per_step, step)[at]

    schoenfeld = event[:, None] * (x - by_time(mean / tied[:, None], step)[at])
    score = schoenfeld - risk[:, None] * (x * while_at_risk(hazard) - while_at_risk(hazard * mean))

    rank = rankdata(time) / len(time)
    trend = rank - rank[cases].mean()

    def information(power: int) -> np.ndarray:
        factor = trend[cases, None] ** power
        exposed = (weights * risk)[:, None] * while_at_risk(hazard * factor)
        return x.T @ (exposed * x) - mean.T @ (step_weight[:, None] * factor * mean)

    plain, once, twice = map(information, range(3))
    return Residuals(score, (weights * trend) @ schoenfeld, np.block([[plain, once], [once, twice]]))
