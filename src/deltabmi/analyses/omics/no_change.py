"""What groups that are formed at baseline would seem to do if nobody changed: regression to the mean."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

Grouping = Callable[[np.ndarray], dict[str, np.ndarray]]


def piecewise(months: np.ndarray, times: np.ndarray) -> np.ndarray:
    """An intercept, and a slope that starts at each of the times but the last, in shares of the whole span."""
    return np.column_stack([np.ones(len(months)), np.maximum(months[:, None] - times[:-1], 0) / times[-1]])


def expected_changes(
    logs: np.ndarray,
    months: np.ndarray,
    people: np.ndarray,
    times: np.ndarray,
    grouping: Grouping,
    shuffles: int,
    seed: int,
) -> dict[str, np.ndarray]:
    """Each group's percentage change at the times, in the first column of `logs`; the others form the groups.

    Rows are in order of person and time. Shuffled within a person, they have noise but no course.
    """
    sizes, first = np.bincount(people), np.flatnonzero(np.diff(people, prepend=-1))

    def within(values: np.ndarray) -> np.ndarray:
        return values - (np.add.reduceat(values, first) / sizes[:, None])[people]

    course, at = piecewise(months, times)[:, 1:], piecewise(times, times)[:, 1:]
    centred = within(course)
    level = logs - course @ np.linalg.lstsq(centred, within(logs))[0]
    rng, changes = np.random.default_rng(seed), defaultdict(list)
    for _ in range(shuffles):
        shuffled = level[np.lexsort([rng.random(len(people)), people])]
        y = within(shuffled[:, :1])[:, 0]
        for name, rows in grouping(np.exp(shuffled[first, 1:])[people]).items():
            if rows.any():
                changes[name].append(at @ np.linalg.lstsq(centred[rows], y[rows])[0])
    return {name: 100 * np.expm1(np.mean(values, axis=0)) for name, values in changes.items()}
