"""Manifold fitting (Yao, Su, Li and Yau): each point becomes the mean of a cylinder that points towards the data."""

from dataclasses import dataclass

import numba
import numpy as np

from deltabmi.cores import on_all_cores

NEAREST, FEW = 5, 10  # always in the ball; a cylinder with no more than FEW gives way to the ball
NEIGHBOUR, SAMPLED = 50, 2000
MARGIN = 1e-5  # well beyond single precision's relative error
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
    axes, rough = (means - z) / lengths.clip(min=1e-300), _with_norms(x)
    parts = on_all_cores(lambda rows: _cylinders(z[rows], axes[rows], x, rough, r1, r2), blocks, threads, "Cylinders")
    sums, in_cylinder = (np.concatenate(part) for part in zip(*parts, strict=True))
    usable = (in_cylinder[:, None] > FEW) & (lengths > 1e-9)
    return Fitted(np.where(usable, sums / in_cylinder[:, None].clip(min=1), means) + centre, in_ball, in_cylinder)


def ball_means(z: np.ndarray, x: np.ndarray, radius: float, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the x within the radius of each z, or of its five nearest; and how many were within."""
    blocks, rough = np.array_split(z, -(-len(z) // POINTS)), _with_norms(x)
    parts = on_all_cores(lambda block: _balls(block, x, rough, radius), blocks, threads, "Balls")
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
    return np.ascontiguousarray(np.column_stack([x, np.einsum("ij,ij->i", x, x)]), np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _balls(z: np.ndarray, x: np.ndarray, rough: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Double precision decides on the points that single precision finds near the surface."""
    norms = (z * z).sum(axis=1)
    probes = np.hstack((-2 * z, np.ones((len(z), 1)))).astype(np.float32)
    limits, margins = (radius**2 - norms).astype(np.float32), (MARGIN * (norms + radius**2)).astype(np.float32)
    sums, counts = np.zeros(probes.shape), np.zeros(len(z), np.int64)
    for start in range(0, len(x), REFERENCES):
        tile = np.ascontiguousarray(rough[start : start + REFERENCES])
        squares = probes @ tile.T
        for row in range(len(z)):
            own, limit, margin, count, doubtful = squares[row], limits[row], margins[row], np.float32(0), np.float32(0)
            for column in range(len(own)):
                doubtful += np.float32(abs(own[column] - limit) < margin)
            for column in range(len(own) if doubtful else 0):
                if abs(own[column] - limit) < margin:
                    own[column] = limit + (-1 if ((x[start + column] - z[row]) ** 2).sum() < radius**2 else 1) * margin
            for column in range(len(own)):
                inside = np.float32(own[column] < limit)
                own[column] = inside
                count += inside
            counts[row] += int(count)
        sums += squares @ tile
    return sums[:, :-1], counts


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cylinders(
    z: np.ndarray, axes: np.ndarray, x: np.ndarray, rough: np.ndarray, r1: float, r2: float
) -> tuple[np.ndarray, np.ndarray]:
    """Single precision finds the candidates, with room to spare, and double precision decides."""
    size, norms = len(z), (z * z).sum(axis=1)
    probes = np.vstack((np.hstack((-2 * z, np.ones((size, 1)))), np.hstack((axes, np.zeros((size, 1))))))
    single, offsets = probes.astype(np.float32), (z * axes).sum(axis=1).astype(np.float32)
    limits = (r1**2 - norms + MARGIN * (norms + (r1 + r2) ** 2)).astype(np.float32)
    sums, counts, near = np.zeros(z.shape), np.zeros(size, np.int64), np.zeros(REFERENCES, np.uint8)
    words = near.view(np.uint64)
    for start in range(0, len(x), REFERENCES):
        products = single @ rough[start : start + REFERENCES].T
        near[:] = 0
        for row in range(size):
            squares, along, offset, limit = products[row], products[size + row], offsets[row], limits[row]
            for column in range(len(squares)):
                near[column] = squares[column] - (along[column] - offset) * (along[column] - offset) < limit
            point, axis, total = z[row], axes[row], sums[row]
            for word in range(len(words)):
                if not words[word]:
                    continue
                for column in range(8 * word, 8 * word + 8):
                    if not near[column]:
                        continue
                    other, square, t = x[start + column], 0.0, 0.0
                    for j in range(len(other)):
                        square += (other[j] - point[j]) ** 2
                        t += (other[j] - point[j]) * axis[j]
                    if abs(t) < r2 and square - t * t < r1**2:
                        counts[row] += 1
                        for j in range(len(other)):
                            total[j] += other[j]
    return sums, counts
