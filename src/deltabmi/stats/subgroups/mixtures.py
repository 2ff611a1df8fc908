"""Mixtures of Gaussians, worked in logarithms so that an extreme person still has probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax, logsumexp, xlogy

RIDGE = 1e-6  # keeps a singular covariance invertible
MAX_ROUNDS, SETTLED = 100, 1e-10


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[tuple[np.ndarray, np.ndarray | None]]) -> "Mixture":
        """A component for each set of rows, which may have weights. Its share is that of its rows."""
        sizes = np.array([len(rows) for rows, _ in parts])
        means = np.array([np.average(rows, axis=0, weights=weights) for rows, weights in parts])
        covariances = np.array([np.atleast_2d(np.cov(rows.T, aweights=weights)) for rows, weights in parts])
        return cls(sizes / sizes.sum(), means, covariances + RIDGE * np.eye(means.shape[1]))

    def __len__(self) -> int:
        return len(self.weights)

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        """People × components, without the weights. A person with gaps is judged by the values that they have."""
        densities = np.empty((len(self), len(x)))
        if np.isnan(x).any():
            patterns, which = np.unique(np.isnan(x), axis=0, return_inverse=True)
            for gaps, rows in zip(patterns, np.split(np.argsort(which), np.bincount(which).cumsum()), strict=False):
                known = Mixture(self.weights, self.means[:, ~gaps], self.covariances[:, ~gaps][:, :, ~gaps])
                densities[:, rows] = known.log_densities(x[rows][:, ~gaps]).T
            return densities.T
        for own, mean, root in zip(densities, self.means, np.linalg.cholesky(self.covariances), strict=True):
            whitened = (x - mean) @ np.linalg.inv(root).T
            own[:] = -np.einsum("ij,ij->i", whitened, whitened) / 2 - np.log(np.diag(root) * np.sqrt(2 * np.pi)).sum()
        return densities.T

    def log_probabilities(self, x: np.ndarray) -> np.ndarray:
        return log_softmax(self._joint(x), axis=1)

    def labels(self, x: np.ndarray) -> np.ndarray:
        return self._joint(x).argmax(axis=1)

    def loglik(self, x: np.ndarray) -> float:
        """Per person."""
        return float(logsumexp(self._joint(x), axis=1).mean())

    def reweighted(self, x: np.ndarray) -> "Mixture":
        """The most likely weights for these components, by EM from equal ones."""
        densities = self.log_densities(x)
        densities = np.exp(densities - densities.max(axis=1, keepdims=True))
        weights, before = np.full(len(self), 1 / len(self)), -np.inf
        for _ in range(MAX_ROUNDS):
            totals = densities @ weights
            weights, loglik = weights * ((1 / totals) @ densities) / len(x), np.log(totals).sum()
            if loglik - before <= SETTLED:
                break
            before = loglik
        return replace(self, weights=weights)

    def only(self, others: Sequence[int]) -> "Mixture":
        """The first component takes the weight of those that go."""
        kept = [0, *others]
        weights = self.weights[kept]
        return Mixture(np.r_[1 - weights[1:].sum(), weights[1:]], self.means[kept], self.covariances[kept])

    def _joint(self, x: np.ndarray) -> np.ndarray:
        return self.log_densities(x) + np.log(self.weights.clip(min=1e-300))


def relative_entropy(probabilities: np.ndarray) -> float:
    """1 if everyone is allocated for certain, and 0 if nobody is."""
    return float(1 + xlogy(probabilities, probabilities).sum() / xlogy(len(probabilities), probabilities.shape[1]))
