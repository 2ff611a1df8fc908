"""Other ways to group people: free Gaussian mixtures, archetypes and HDBSCAN, each sized by an elbow."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.cluster import HDBSCAN, kmeans_plusplus
from sklearn.mixture import GaussianMixture

from deltabmi.cores import on_all_cores

Solution = tuple[float, np.ndarray]  # what the elbow is read from, and each person's share in each group
MIN_POINTS = (5, 10, 20, 50, 100, 200, 500, 1000)
ROUNDS = 150


def rivals(z: np.ndarray, most: int, seed: int) -> dict[str, tuple[int, np.ndarray]]:
    """For each method, the setting at its elbow and that solution's shares."""
    methods: dict[str, tuple[Callable[[np.ndarray, int, int], Solution], Sequence[int]]] = {
        "Gaussian mixture": (_mixture, range(1, most + 1)),
        "Archetypes": (archetypes, range(1, most + 1)),
        "HDBSCAN": (_hdbscan, [count for count in MIN_POINTS if count <= len(z) / 3]),
    }
    chosen = {}
    for name, (method, settings) in methods.items():
        with warnings.catch_warnings(action="ignore"):  # that a mixture of too many parts has not settled
            found = on_all_cores(lambda setting, fit=method: fit(z, setting, seed), settings, None, name)  # type: ignore[misc]
        best = elbow(np.array([criterion for criterion, _ in found]))
        chosen[name] = settings[best], found[best][1]
    return chosen


def elbow(falling: np.ndarray) -> int:
    """The point furthest below the line from the first to the last, and no later than the lowest."""
    below = np.linspace(falling[0], falling[-1], len(falling)) - falling
    return int(below[: falling.argmin() + 1].argmax())


def archetypes(z: np.ndarray, count: int, seed: int) -> Solution:
    """People as blends of archetypes that are blends of people, by Frank–Wolfe steps (Bauckhage et al. 2015)."""
    corners, rows = kmeans_plusplus(z, count, random_state=seed)[0], np.arange(len(z))
    shares = np.full((len(z), count), 1 / count)
    for _ in range(ROUNDS):
        left = z - shares @ corners
        towards = (left @ corners.T).argmax(axis=1)
        direction = corners[towards] - (z - left)
        step = ((left * direction).sum(axis=1) / (direction**2).sum(axis=1).clip(min=1e-12)).clip(0, 1)
        shares *= 1 - step[:, None]
        shares[rows, towards] += step
        gram, pulls = shares.T @ shares, shares.T @ z
        for number in range(count):
            pull = pulls[number] - gram[number] @ corners
            move = z[(z @ pull).argmax()] - corners[number]
            corners[number] += move * np.clip(pull @ move / max(gram[number, number] * move @ move, 1e-12), 0, 1)
    return float(np.square(z - shares @ corners).sum()), shares


def _mixture(z: np.ndarray, count: int, seed: int) -> Solution:
    fitted = GaussianMixture(count, random_state=seed, init_params="k-means++", reg_covar=1e-3).fit(z)
    return fitted.bic(z), fitted.predict_proba(z)


def _hdbscan(z: np.ndarray, min_points: int, seed: int) -> Solution:
    """Its noise counts as one group."""
    labels = HDBSCAN(min_points, copy=True).fit_predict(z)
    return labels.max(), (labels[:, None] == np.unique(labels)).astype(float)
