"""Shapley values of any function of z-scores, against the average person, who has zeros throughout."""

from collections.abc import Callable

import numpy as np

ORDERS = 4  # each is also walked backwards, which makes the effects of single features and of pairs exact


def shapley_values(predict: Callable[[np.ndarray], np.ndarray], z: np.ndarray, seed: int) -> np.ndarray:
    """Each row's values add up to its prediction less the average person's."""
    rng, (rows, columns) = np.random.default_rng(seed), z.shape
    values, steps = np.zeros(z.shape), np.arange(columns + 1)[:, None, None]
    for _ in range(ORDERS):
        forwards = rng.permuted(np.tile(np.arange(columns), (rows, 1)), axis=1)
        for turn in (forwards, columns - 1 - forwards):
            walk = predict(np.where(turn < steps, z, 0).reshape(-1, columns)).reshape(-1, rows)
            values += np.take_along_axis(np.diff(walk, axis=0).T, turn, axis=1)
    return values / (2 * ORDERS)
