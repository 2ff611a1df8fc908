"""The likelihood of a logistic regression, for scans."""

import numpy as np

from deltabmi.stats.sums import weighted_gram


class Logistic:
    """At `beta`. `x` holds the intercept, and a weight of zero leaves a person out."""

    def __init__(self, cases: np.ndarray, weights: np.ndarray, x: np.ndarray, beta: np.ndarray) -> None:
        """`cases` are row numbers."""
        self.cases, self.weights, self.x, self.beta = cases, weights, x, beta
        self.odds = np.exp(x @ beta)
        self.against = 1 / (1 + self.odds)
        self.expected = self.odds * self.against * weights

    @property
    def loglik(self) -> float:
        return np.log(self.odds[self.cases]).sum() + self.weights @ np.log(self.against)

    def score(self) -> np.ndarray:
        return self.x[self.cases].sum(axis=0) - self.expected @ self.x

    def information(self) -> np.ndarray:
        return weighted_gram(self.x, self.expected * self.against)

    def firth_score(self, variance: np.ndarray) -> np.ndarray:
        leverage = np.einsum("ji,ij->i", variance @ self.x.T, self.x) * self.expected * self.against
        return (leverage * (self.against - 0.5)) @ self.x

    def score_residuals(self) -> np.ndarray:
        residuals = -self.expected
        residuals[self.cases] += 1
        return self.x * residuals[:, None]
