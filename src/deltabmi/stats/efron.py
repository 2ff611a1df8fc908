"""Running sums of a Cox model with Efron's ties: for scans, robust errors and the proportional-hazards test.

lifelines' own residuals take time quadratic in the number of people, and ignore ties.
"""

import numpy as np
from scipy.special import chdtrc

from deltabmi.stats.sums import binned_sums, counts_up_to, weighted_gram


class RiskSets:
    """The order of events, which stays the same for any coefficients. A weight of zero leaves a person out.

    Each of d tied events is one step, at which a share k/d of the tied have left the risk set.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray, weights: np.ndarray) -> None:
        self.time, self.event, self.weights = time, event, weights
        cases = np.flatnonzero(event)
        self.cases = cases[np.argsort(time[cases], kind="stable")]
        self.times = np.unique(time[self.cases])
        self.at = counts_up_to(self.times, time)  # how many event times each person lived to see
        self.step = self.at[self.cases]
        self.tied = np.bincount(self.step)[self.step, None]
        self.share = (np.arange(len(self.step)) - counts_up_to(self.step, self.step - 1))[:, None] / self.tied
        self.step_weight = np.bincount(self.step, weights[self.cases])[self.step, None] / self.tied

    def by_time(self, per_step: np.ndarray) -> np.ndarray:
        return binned_sums(self.step, len(self.times) + 1, np.ones(len(self.step)), per_step)[:, 1:]

    def over_risk_set(self, risk: np.ndarray, x: np.ndarray) -> np.ndarray:
        """For each step, the sum of `risk` over the people at risk, and then of risk × each column."""
        from_here = np.cumsum(binned_sums(self.at, len(self.times) + 1, risk, x)[::-1], axis=0)[::-1]
        of_tied = binned_sums(self.step, len(self.times) + 1, risk[self.cases], x[self.cases])
        return from_here[self.step] - self.share * of_tied[self.step]

    def while_at_risk(self, per_step: np.ndarray) -> np.ndarray:
        """For each person, the sum over the steps at which they were at risk."""
        sums = np.cumsum(self.by_time(per_step), axis=0).take(self.at, axis=0)
        sums[self.cases] -= self.by_time(self.share * per_step)[self.step]
        return sums


class CompetingRiskSets(RiskSets):
    """Fine and Gray's: whoever died stays at risk, weighted by their chance of being still under observation."""

    def __init__(self, time: np.ndarray, event: np.ndarray, died: np.ndarray) -> None:
        super().__init__(time, event, np.ones(len(time)))
        times, at = np.unique(time, return_inverse=True)
        censored, staying = np.bincount(at, ~(event | died)), len(time) - np.cumsum(np.bincount(at))
        # Events come before censoring at the same time.
        observed = np.append(1, np.cumprod(1 - censored / np.maximum(staying + censored, 1)))
        self.late_weight, self.observed = died / observed[at], observed[np.searchsorted(times, time[self.cases]), None]

    def over_risk_set(self, risk: np.ndarray, x: np.ndarray) -> np.ndarray:
        dead = np.cumsum(binned_sums(self.at, len(self.times) + 1, risk * self.late_weight, x), axis=0)
        return super().over_risk_set(risk, x) + self.observed * dead[self.step - 1]

    def while_at_risk(self, per_step: np.ndarray) -> np.ndarray:
        until = np.cumsum(self.by_time(self.observed * per_step), axis=0)
        return super().while_at_risk(per_step) + self.late_weight[:, None] * (until[-1] - until[self.at])


class Derivatives:
    """The partial likelihood and its derivatives at `beta`. Sums over people are as precise as `x`."""

    def __init__(self, sets: RiskSets, x: np.ndarray, beta: np.ndarray) -> None:
        self.sets, self.x, self.beta = sets, x, beta
        self.risk = np.exp(x @ beta.astype(x.dtype))
        self.risk *= sets.weights
        sums = sets.over_risk_set(self.risk, x)
        self.mean, self.hazard = sums[:, 1:] / sums[:, :1], sets.step_weight / sums[:, :1]

    @property
    def loglik(self) -> float:
        sets = self.sets
        totals = sets.step_weight / self.hazard
        return sets.weights[sets.cases] @ self.x[sets.cases] @ self.beta - (sets.step_weight * np.log(totals)).sum()

    def score(self, factor: np.ndarray | float = 1.0) -> np.ndarray:
        """`factor` multiplies the terms at each step, here and in `information`."""
        sets = self.sets
        factor = np.broadcast_to(factor, sets.step_weight.shape)[:, 0]
        return factor * sets.weights[sets.cases] @ self.x[sets.cases] - factor * sets.step_weight[:, 0] @ self.mean

    def information(self, factor: np.ndarray | float = 1.0) -> np.ndarray:
        exposed = np.multiply(self.risk, self.sets.while_at_risk(self.hazard * factor)[:, 0], dtype=self.x.dtype)
        return weighted_gram(self.x, exposed) - self.mean.T @ (self.sets.step_weight * factor * self.mean)

    def firth_score(self, variance: np.ndarray) -> np.ndarray:
        """The slope of half the information's log-determinant: the third moments of x in each risk set."""
        sets, pulled = self.sets, self.mean @ variance
        own, of_mean = np.einsum("ij,ij->i", self.x @ variance, self.x), (pulled * self.mean).sum(axis=1, keepdims=True)
        summed = sets.while_at_risk(self.hazard * np.column_stack([np.ones(len(pulled)), of_mean, pulled]))
        distance = own * summed[:, 0] + summed[:, 1] - 2 * np.einsum("ij,ij->i", self.x, summed[:, 2:])
        spread = sets.over_risk_set(self.risk, own[:, None])[:, 1:] * self.hazard - sets.step_weight * of_mean
        return ((self.risk * distance) @ self.x - spread[:, 0] @ self.mean) / 2

    def score_residuals(self) -> np.ndarray:
        """Each person's weighted share of the score: people × terms."""
        sets = self.sets
        summed = sets.while_at_risk(self.hazard * np.column_stack([np.ones(len(self.mean)), self.mean]))
        residuals = self.risk[:, None] * (summed[:, 1:] - self.x * summed[:, :1])
        observed = self.x[sets.cases] - sets.by_time(self.mean / sets.tied)[sets.step]
        residuals[sets.cases] += sets.weights[sets.cases, None] * observed
        return residuals

    def risk_by(self, horizon: float, x: np.ndarray) -> np.ndarray:
        """Other people's chance of an event by then."""
        return -np.expm1(-self.hazard[self.sets.time[self.sets.cases] <= horizon].sum() * np.exp(x @ self.beta))

    def proportionality_p(self, terms: int) -> float:
        """Score test that the first `terms` coefficients do not drift with the rank of time, as R's cox.zph."""
        ordered, times = np.sort(self.sets.time), self.sets.time[self.sets.cases, None]
        rank = (np.searchsorted(ordered, times) + np.searchsorted(ordered, times, side="right")) / 2 / len(self.x)
        trend = rank - rank.mean()
        score, cross = self.score(trend)[:terms], self.information(trend)[:terms]
        variance = self.information(trend**2)[:terms, :terms] - cross @ np.linalg.pinv(self.information()) @ cross.T
        return float(chdtrc(terms, score @ np.linalg.pinv(variance) @ score))
