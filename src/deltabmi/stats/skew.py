"""Makes a measurement nearly normal: outliers blanked, the least skewed of a few transformations, z-scores."""

from collections.abc import Callable, Iterator

import numpy as np

OUTLIER_SD, NEARLY_CONSTANT, MIN_VALUES = 3, 0.95, 10
Transformation = Callable[[np.ndarray], np.ndarray]


def normalised(values: np.ndarray, reference: np.ndarray | None = None) -> tuple[np.ndarray, str]:
    """The z-scores and the transformation's name, or NaN and "" if nearly all values are the same.

    All choices are made on `reference`, such as the baseline visits; by default on the values themselves.
    """
    reference = values if reference is None else reference
    known = reference[np.isfinite(reference)]
    counts = np.unique(known, return_counts=True)[1]
    if len(known) < MIN_VALUES or counts.max() > NEARLY_CONSTANT * len(known):
        return np.full(len(values), np.nan), ""
    if len(counts) == 2:
        return (values - known.mean()) / known.std(), "none"
    centre, reach = known.mean(), OUTLIER_SD * known.std()
    known = known[np.abs(known - centre) <= reach]
    if np.ptp(known) == 0:
        return np.full(len(values), np.nan), ""
    with np.errstate(all="ignore"):
        name, transform = min(_candidates(known), key=lambda candidate: abs(_skewness(candidate[1](known))))
        z = (transform(values) - transform(known).mean()) / transform(known).std()
    return np.where(np.isfinite(z) & (np.abs(values - centre) <= reach), z, np.nan), name


def _candidates(known: np.ndarray) -> Iterator[tuple[str, Transformation]]:
    """Each keeps the direction of the measurement."""
    yield "none", lambda x: x
    low, high = known.min(), known.max()
    roots: dict[str, Transformation] = {"log": np.log, "cube root": np.cbrt, "square root": np.sqrt}
    shift = 0 if low > 0 else 1 - low
    if _skewness(known) > 0:
        yield from ((name, lambda x, f=f: f(x + shift)) for name, f in roots.items())
        return
    yield "exponential", lambda x: np.exp(x - high)
    yield "cube", lambda x: (x + shift) ** 3
    yield "square", lambda x: (x + shift) * np.abs(x + shift)
    yield from ((f"mirrored {name}", lambda x, f=f: -f(high + 1 - x)) for name, f in roots.items())


def _skewness(values: np.ndarray) -> float:
    centred = values - values.mean()
    squares = centred * centred
    skewness = squares @ centred / len(values) / squares.mean() ** 1.5
    return float(skewness) if np.isfinite(skewness) else np.inf
