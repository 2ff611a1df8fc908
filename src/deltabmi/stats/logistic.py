"""The likelihood of a logistic regression, for scans."""

import numba
import numpy as np

from deltabmi.stats.sums import BLOCK, add_to_gram


class Logistic:
    """At `beta`. `x` has the intercept, and is float32 in Fortran order. A weight of zero leaves a person out."""

    def __init__(
        self, cases: np.ndarray, observed: np.ndarray, weights: np.ndarray, x: np.ndarray, beta: np.ndarray
    ) -> None:
        """`cases` are row numbers, and `observed` is the sum of their rows."""
        self.cases, self.observed, self.weights, self.x, self.beta = cases, observed, weights, x, beta
        self.chance, self.expected, self.gram = _one_pass(x.T, weights, beta.astype(np.float32))

    @property
    def loglik(self) -> float:
        return self.observed @ self.beta - self.weights @ np.log1p(np.exp(self.x @ self.beta))

    def score(self) -> np.ndarray:
        return self.observed - self.expected

    def information(self) -> np.ndarray:
        return self.gram

    def firth_score(self, variance: np.ndarray) -> np.ndarray:
        distance = np.einsum("ji,ij->i", variance.astype(np.float32) @ self.x.T, self.x)
        return (distance * self.weights * self.chance * (1 - self.chance) * (0.5 - self.chance)) @ self.x

    def score_residuals(self) -> np.ndarray:
        residuals = -self.chance * self.weights
        residuals[self.cases] += 1
        return self.x * residuals[:, None]


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _one_pass(columns: np.ndarray, weights: np.ndarray, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each person's chance, the expected sum of the cases' rows, and the information. Blocks add up in float64."""
    chance, expected, gram = np.zeros(len(weights), np.float32), np.zeros(len(beta)), np.zeros((len(beta), len(beta)))
    mean, spread, one = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32), np.float32(1)
    for start in range(0, len(weights), BLOCK):
        own, counted = chance[start : start + BLOCK], weights[start : start + BLOCK]
        for column in range(len(beta)):
            values, slope = columns[column, start : start + BLOCK], beta[column]
            for row in range(len(own)):
                own[row] += slope * values[row]
        for row in range(len(own)):
            odds = _exp(own[row])
            against = one / (one + odds)
            own[row] = odds * against
            mean[row] = odds * against * counted[row]
            spread[row] = mean[row] * against
        for column in range(len(beta)):
            values, total = columns[column, start : start + BLOCK], np.float32(0)
            for row in range(len(own)):
                total += mean[row] * values[row]
            expected[column] += total
        add_to_gram(gram, columns, start, spread[: len(own)])
    return chance, expected, gram


@numba.njit(cache=True, fastmath=True, inline="always")
def _exp(x: np.float32) -> np.float32:
    """Unlike the library's, a series can be vectorised. This is that of e^(x/32), squared five times."""
    t, power = min(max(x, np.float32(-25)), np.float32(25)) * np.float32(1 / 32), np.float32(1)
    for order in range(9, 0, -1):
        power = np.float32(1) + power * t * np.float32(1 / order)
    for _ in range(5):
        power *= power
    return power
