"""A ~ B × moderator + covariates, for every pair of columns at once.

For each B the design is made orthonormal, so that all its As are fitted by one product. An A's missing rows are
then taken out of the normal equations again, which costs little because they are few.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from deltabmi.cores import on_all_cores
from deltabmi.stats.design import orthonormal

CELLS_PER_TILE = 60_000  # keeps the residuals in the processor's cache
MIN_SPARE_ROWS = 20


@dataclass(frozen=True)
class Interactions:
    """An entry for each pair, where the response `a` is the earlier column."""

    a: np.ndarray
    b: np.ndarray
    n: np.ndarray
    effect: np.ndarray
    se: np.ndarray  # HC1
    df: np.ndarray  # Satterthwaite's. A product term rests on few rows, so its far tail is wider than a normal one

    @property
    def p(self) -> np.ndarray:
        return 2 * special.stdtr(self.df, -np.abs(self.effect / self.se))


def pair_interactions(
    values: np.ndarray, moderator: np.ndarray, covariates: np.ndarray, threads: int | None = None
) -> Interactions:
    """`values` is rows × columns and may hold NaN; each pair uses the rows that have both."""
    scan = _Scan(values, moderator, covariates)
    parts = on_all_cores(scan.against, range(1, values.shape[1]), threads, "Testing pairs")
    b, a = np.tril_indices(values.shape[1], -1)
    return Interactions(a, b, *np.concatenate(parts, axis=1))


class _Scan:
    def __init__(self, values: np.ndarray, moderator: np.ndarray, covariates: np.ndarray) -> None:
        self.known = np.ascontiguousarray(np.isfinite(values).T)
        filled = np.where(self.known, values.T, 0)
        means = filled.sum(axis=1, keepdims=True) / np.maximum(self.known.sum(axis=1, keepdims=True), 1)
        self.values = np.ascontiguousarray((filled - means) * self.known)
        self.singles, self.weights = self.values.astype(np.float32), self.known.astype(np.float32)
        self.missing = sparse.csr_array(~self.known, dtype=float)
        self.moderator = moderator - moderator.mean()
        self.shared = np.column_stack([np.ones(len(values)), orthonormal(np.column_stack([covariates, moderator]))])

    def against(self, b: int) -> np.ndarray:
        """n, effect, se and df of column b with each earlier one."""
        own, rows = self.values[b], self.known[b]
        basis, scale = self._basis(own, rows)
        terms, missing = basis.shape[1], self.missing[:b]
        n = rows.sum() - missing @ rows
        if not scale:
            return np.vstack([n, np.full((3, b), np.nan)])

        # For each A: its coefficients, and the combination of the terms that gives the last of them.
        solved = np.stack([self.values[:b] @ basis, np.tile(np.eye(terms)[-1], (b, 1))], axis=-1)
        if len(gappy := np.flatnonzero(np.diff(missing.indptr))):
            removed = missing[gappy] @ (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
            normal = np.eye(terms) * (1 + 1e-12) - removed.reshape(-1, terms, terms)
            solved[gappy] = np.linalg.solve(normal, solved[gappy])
        meat, fourth = self._sums(solved.astype(np.float32), basis.T.astype(np.float32), gappy)
        with np.errstate(divide="ignore", invalid="ignore"):
            se, df = np.sqrt(meat * n / (n - terms)), np.minimum(solved[:, -1, 1] ** 2 / fourth, n - terms)
        usable = (
            (n >= terms + MIN_SPARE_ROWS) & (solved[:, -1, 1] < 1e6) & (meat > 1e-10 * self.values[:b, :50].var(axis=1))
        )
        return np.vstack([n, np.where(usable, [solved[:, -1, 0] / scale, se / abs(scale), df], np.nan)])

    def _basis(self, own: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, float]:
        """Orthonormal on B's rows and zero elsewhere; the product comes last, and `scale` is its size."""
        design = np.column_stack([self.shared, own]) * rows[:, None]
        sizes, directions = np.linalg.eigh(design.T @ design)
        kept = sizes > 1e-10 * sizes[-1]
        basis = design @ (directions[:, kept] / np.sqrt(np.abs(sizes[kept])))
        whole = own * self.moderator
        product = whole - basis @ (whole @ basis)
        scale = float(np.linalg.norm(product))
        return np.column_stack([basis, product / (scale or 1)]), scale if scale > 1e-6 * np.linalg.norm(whole) else 0

    def _sums(self, solved: np.ndarray, basis: np.ndarray, gappy: np.ndarray) -> np.ndarray:
        """Σ h²e² and Σ h⁴ of each A, where h is a row's weight in the estimate. Single precision is ample here."""
        sums, size = np.empty((2, len(solved))), max(8, CELLS_PER_TILE // basis.shape[1])
        coefficients, combinations = np.ascontiguousarray(solved.transpose(2, 0, 1))
        shared = basis[-1] ** 2
        for start in range(0, len(solved), size):
            tile = slice(start, min(start + size, len(solved)))
            errors = coefficients[tile] @ basis
            errors -= self.singles[tile]
            errors *= errors
            if not len(gappy):
                sums[0, tile], sums[1, tile] = errors @ shared, shared @ shared
                continue
            weights = combinations[tile] @ basis
            weights *= weights
            weights *= self.weights[tile]
            sums[:, tile] = np.vecdot(errors, weights), np.vecdot(weights, weights)
        return sums
