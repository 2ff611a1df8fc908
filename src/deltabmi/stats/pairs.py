"""A ~ B × moderator + covariates, for every pair of columns at once.

For each B the design is made orthonormal, so that all its As are fitted by one product. An A's missing rows are
then taken out of the normal equations again, which costs little because they are few.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse, special

from deltabmi.cores import on_all_cores
from deltabmi.stats.design import orthonormal

COLUMNS_PER_TASK = 12  # their designs share one matrix product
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
    scan, columns = _Scan(values, moderator, covariates), range(1, values.shape[1])
    tasks = [columns[start : start + COLUMNS_PER_TASK] for start in range(0, len(columns), COLUMNS_PER_TASK)]
    parts = on_all_cores(scan.against, tasks, threads, "Testing pairs")
    b, a = np.tril_indices(values.shape[1], -1)
    return Interactions(a, b, *np.concatenate(parts).T)


class _Scan:
    def __init__(self, values: np.ndarray, moderator: np.ndarray, covariates: np.ndarray) -> None:
        self.known = np.ascontiguousarray(np.isfinite(values).T)
        filled = np.where(self.known, values.T, 0)
        means = filled.sum(axis=1, keepdims=True) / np.maximum(self.known.sum(axis=1, keepdims=True), 1)
        self.values = np.ascontiguousarray((filled - means) * self.known)
        self.singles, self.missing = self.values.astype(np.float32), sparse.csr_array(~self.known)
        self.moderator = moderator - moderator.mean()
        self.shared = np.column_stack([np.ones(len(values)), orthonormal(np.column_stack([covariates, moderator]))])

    def against(self, columns: range) -> np.ndarray:
        """n, effect, se and df of each of the columns with each earlier one."""
        bases, scales = zip(*(self._basis(self.values[b], self.known[b]) for b in columns), strict=True)
        ends = np.cumsum([basis.shape[1] for basis in bases])
        products = np.split(self.values[: columns[-1]] @ np.hstack(bases), ends[:-1], axis=1)
        gaps = self.missing.indptr, self.missing.indices
        return np.concatenate(
            [
                _fit(basis, product[:b].copy(), self.singles, self.known[b], *gaps) / [1, scale, scale, 1]
                for b, basis, scale, product in zip(columns, bases, scales, products, strict=True)
            ]
        )

    def _basis(self, own: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, float]:
        """Orthonormal on B's rows and zero elsewhere. The product comes last; its size is NaN if it adds nothing."""
        design = np.column_stack([self.shared, own / (own.std() or 1)]) * rows[:, None]
        sizes, directions = np.linalg.eigh(design.T @ design)
        kept = sizes > 1e-10 * sizes[-1]
        basis = design @ (directions[:, kept] / np.sqrt(sizes[kept]))
        whole = own * self.moderator
        product = whole - basis @ (whole @ basis)
        size = float(np.linalg.norm(product))
        return np.column_stack([basis, product / (size or 1)]), size if size > 1e-6 * np.linalg.norm(whole) else np.nan


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _fit(
    basis: np.ndarray, products: np.ndarray, values: np.ndarray, rows: np.ndarray, starts: np.ndarray, gaps: np.ndarray
) -> np.ndarray:
    """The last term's n, effect, se and df for each A, whose missing rows are gaps[starts[a] : starts[a + 1]]."""
    terms, size = basis.shape[1], len(basis)
    results, by_term, present = np.full((len(products), 4), np.nan), basis.T.astype(np.float32).copy(), rows.sum()
    normal, solved = np.empty((terms, terms)), np.empty((2, terms))
    errors, weights = np.empty(size, np.float32), np.empty(size, np.float32)  # single precision is ample for a variance
    for a in range(len(products)):
        absent, n = gaps[starts[a] : starts[a + 1]], present
        normal[:], solved[1], solved[0], solved[1, -1] = 0, 0, products[a], 1
        for row in absent:
            n -= rows[row]
            for j in range(terms):
                for k in range(terms):
                    normal[j, k] -= basis[row, j] * basis[row, k]
        if len(absent):
            for j in range(terms):
                normal[j, j] += 1 + 1e-12
            _solve(normal, solved)

        # A row's weight is its share in the effect.
        own = values[a]
        for row in range(size):
            errors[row], weights[row] = own[row], 0
        for j in range(terms):
            coefficient, share, term = np.float32(solved[0, j]), np.float32(solved[1, j]), by_term[j]
            for row in range(size):
                errors[row] -= coefficient * term[row]
                weights[row] += share * term[row]
        for row in absent:
            weights[row] = 0
        meat = fourth = spread = np.float32(0)
        for row in range(size):
            square = weights[row] * weights[row]
            meat += square * errors[row] * errors[row]
            spread += square * own[row] * own[row]
            fourth += square * square
        results[a, 0] = n
        if n >= terms + MIN_SPARE_ROWS and solved[1, -1] < 1e6 and meat > 1e-9 * spread:
            results[a, 1], results[a, 2] = solved[0, -1], np.sqrt(meat * n / (n - terms))
            results[a, 3] = min(solved[1, -1] ** 2 / fourth, n - terms)
    return results


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _solve(matrix: np.ndarray, sides: np.ndarray) -> None:
    """In place, for each row of `sides`. At this size LAPACK's overhead would be most of the time."""
    size = len(matrix)
    for j in range(size):
        for k in range(j + 1, size):
            factor = matrix[j, k] / matrix[j, j]
            for column in range(k, size):
                matrix[k, column] -= factor * matrix[j, column]
            for side in range(len(sides)):
                sides[side, k] -= factor * sides[side, j]
    for side in sides:
        for j in range(size - 1, -1, -1):
            for k in range(j + 1, size):
                side[j] -= matrix[j, k] * side[k]
            side[j] /= matrix[j, j]
