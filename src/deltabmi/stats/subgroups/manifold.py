"""Manifold fitting (Yao, Su, Li and Yau): each point becomes the mean of a cylinder that points towards the data."""

from dataclasses import dataclass

import numba
import numpy as np

from deltabmi.cores import on_all_cores

NEAREST, FEW = 5, 10  # always in the ball; a cylinder with no more than FEW gives way to the ball
NEIGHBOUR, SAMPLED = 50, 2000
POINTS, REFERENCES = 128, 256  # a tile of distances, which stays in the CPU's cache


@dataclass(frozen=True)
class Fitted:
    points: np.ndarray
    in_ball: np.ndarray
    in_cylinder: np.ndarray


def radii(x: np.ndarray, sigma: float | None, r1: float | None, r2: float | None) -> tuple[float, float]:
    """From the noise scale if it is given, or else from the distance to the 50th neighbour. r2 is at least 2·r1."""
    if sigma:
        decades = np.log10(len(x))
        r1 = r1 or 5 * sigma / decades
        return r1, r2 or max(10 * sigma * np.sqrt(max(np.log(1 / sigma), 0)) / decades, 2 * r1)
    r1 = r1 or float(np.median(_nearest(x, x[:: -(-len(x) // SAMPLED)], NEIGHBOUR + 1)[0][:, -1]))
    return r1, r2 or 2 * r1


def fit_manifold(
    points: np.ndarray, reference: np.ndarray, r1: float, r2: float, ball_only: bool = False, threads: int | None = None
) -> Fitted:
    centre = reference.mean(axis=0)
    z, x = (np.ascontiguousarray(values - centre, float) for values in (points, reference))
    blocks = np.array_split(np.arange(len(z)), -(-len(z) // POINTS))
    means, in_ball = ball_means(z, x, 2 * r1, threads)
    if ball_only:
        return Fitted(means + centre, in_ball, np.zeros(len(z), int))
    lengths = np.linalg.norm(means - z, axis=1, keepdims=True)
    axes, rough = (means - z) / lengths.clip(min=1e-300), _with_norms(x).astype(np.float32)
    parts = on_all_cores(lambda rows: _cylinders(z[rows], axes[rows], x, rough, r1, r2), blocks, threads, "Cylinders")
    sums, in_cylinder = (np.concatenate(part) for part in zip(*parts, strict=True))
    usable = (in_cylinder[:, None] > FEW) & (lengths > 1e-12)
    return Fitted(np.where(usable, sums / in_cylinder[:, None].clip(min=1), means) + centre, in_ball, in_cylinder)


def ball_means(z: np.ndarray, x: np.ndarray, radius: float, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the x within the radius of each z, or of its five nearest; and how many were within."""
    blocks, wide = np.array_split(z, -(-len(z) // POINTS)), _with_norms(x)
    parts = on_all_cores(lambda block: _balls(block, wide, radius), blocks, threads, "Balls")
    sums, counts = (np.concatenate(part) for part in zip(*parts, strict=True))
    means, lonely = sums / counts[:, None].clip(min=1), counts < NEAREST
    if lonely.any():
        means[lonely] = x[_nearest(x, z[lonely], NEAREST)[1]].mean(axis=1)
    return means, counts


def _nearest(x: np.ndarray, z: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=min(count, len(x)), algorithm="brute").fit(x).kneighbors(z)


def _with_norms(x: np.ndarray) -> np.ndarray:
    """With ‖x‖² as a last column, one product with (−2z, 1) gives the squared distances less ‖z‖²."""
    return np.column_stack([x, np.einsum("ij,ij->i", x, x)])


@numba.njit(cache=True, nogil=True, fastmath=True)
def _balls(z: np.ndarray, wide: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    probes, limits = np.hstack((-2 * z, np.ones((len(z), 1)))), radius**2 - (z * z).sum(axis=1)
    sums, counts = np.zeros(probes.shape), np.zeros(len(z))
    for start in range(0, len(wide), REFERENCES):
        tile = wide[start : start + REFERENCES]
        inside = probes @ tile.T
        for row in range(len(z)):
            own, limit, count = inside[row], limits[row], 0.0
            for column in range(len(own)):
                own[column] = own[column] < limit
                count += own[column]
            counts[row] += count
        sums += inside @ tile
    return sums[:, :-1], counts.astype(np.int64)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cylinders(
    z: np.ndarray, axes: np.ndarray, x: np.ndarray, rough: np.ndarray, r1: float, r2: float
) -> tuple[np.ndarray, np.ndarray]:
    """Single precision finds the candidates, with room to spare, and double precision decides."""
    size, norms = len(z), (z * z).sum(axis=1)
    probes = np.vstack((np.hstack((-2 * z, np.ones((size, 1)))), np.hstack((axes, np.zeros((size, 1))))))
    single, offsets = probes.astype(np.float32), (z * axes).sum(axis=1).astype(np.float32)
    limits = (r1**2 - norms + 1e-4 * (norms + (r1 + r2) ** 2)).astype(np.float32)
    sums, counts, near = np.zeros(z.shape), np.zeros(size, np.int64), np.zeros(REFERENCES, np.uint8)
    words = near.view(np.uint64)
    for start in range(0, len(x), REFERENCES):
        products = single @ rough[start : start + REFERENCES].T
        near[:] = 0
        for row in range(size):
            squares, along, offset, limit = products[row], products[size + row], offsets[row], limits[row]
            for column in range(len(squares)):
                near[column] = squares[column] - (along[column] - offset) * (along[column] - offset) < limit
            for word in range(len(words)):
                if not words[word]:
                    continue
                for column in range(8 * word, 8 * word + 8):
                    if not near[column]:
                        continue
                    other, square, t = start + column, 0.0, 0.0
                    for j in range(z.shape[1]):
                        square += (x[other, j] - z[row, j]) ** 2
                        t += (x[other, j] - z[row, j]) * axes[row, j]
                    if abs(t) < r2 and square - t * t < r1**2:
                        counts[row] += 1
                        for j in range(z.shape[1]):
                            sums[row, j] += x[other, j]
    return sums, counts
