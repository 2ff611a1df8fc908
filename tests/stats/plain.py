"""Manifold fitting of one point, as its paper words it."""

import numpy as np


def fit_point(z, x, r1, r2):
    offsets = x - z
    squares = np.einsum("ij,ij->i", offsets, offsets)
    ball = squares < (2 * r1) ** 2
    ball[np.argpartition(squares, 5)[:5]] = True
    mean = x[ball].mean(axis=0)
    if np.allclose(mean, z, rtol=0, atol=1e-12):
        return z
    along = offsets @ (mean - z) / np.linalg.norm(mean - z)
    cylinder = (np.abs(along) < r2) & (squares - along**2 < r1**2)
    return x[cylinder].mean(axis=0) if cylinder.sum() > 10 else mean
