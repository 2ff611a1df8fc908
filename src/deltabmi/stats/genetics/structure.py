"""Ancestry and relationships from genotype calls, variants × people."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg.blas import ssyrk
from scipy.sparse.csgraph import connected_components

from deltabmi.stats.genetics.calls import correlations, dosages

CELLS_AT_ONCE = 16_000_000
LD_PEOPLE, PRUNING_R2 = 2000, 0.2
POWER_STEPS, SPARE_COMPONENTS = 8, 10
RELATED, NOISE_SDS = 0.05, 5.5
MAX_FAMILY = 5000


def pruned(calls: np.ndarray) -> np.ndarray:
    """Those of some neighbouring variants that are in little LD with any earlier one kept."""
    linked = np.square(correlations(calls[:, :: 1 + calls.shape[1] // LD_PEOPLE].copy())) > PRUNING_R2
    kept = np.ones(len(calls), bool)
    for variant in range(len(calls)):
        if kept[variant]:
            kept[variant + 1 :] &= ~linked[variant, variant + 1 :]
    return kept


def principal_components(calls: np.ndarray, count: int, seed: int) -> np.ndarray:
    """People × components, each of length 1. By subspace iteration, so that no matrix of all dosages is ever held."""
    if not count:
        return np.empty((calls.shape[1], 0))
    basis = np.random.default_rng(seed).normal(size=(calls.shape[1], count + SPARE_COMPONENTS)).astype(np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(basis)[0]
        image = sum((part.T @ (part @ basis) for part in _standardised(calls)), np.zeros_like(basis))
        small, directions, basis = basis.T @ image, basis, image
    return (directions @ np.linalg.eigh(small)[1][:, ::-1][:, :count]).astype(float)


def relationship_matrix(parts: Iterable[np.ndarray], people: int) -> np.ndarray:
    """The lower triangle from chunks of dosages, scaled to a mean of 1 on the diagonal."""
    matrix = np.zeros((people, people), np.float32, order="F")
    for part in parts:
        matrix = ssyrk(1.0, part.T, beta=1.0, c=matrix, lower=True, overwrite_c=True)
    matrix /= matrix.diagonal().mean()
    return matrix


@dataclass(frozen=True)
class Relatives:
    matrix: sparse.csr_array  # symmetric, without the entries under `threshold`
    threshold: float

    @property
    def pairs(self) -> int:
        return (self.matrix.nnz - self.matrix.shape[0]) // 2

    def unrelated(self) -> np.ndarray:
        """A mask of people among whom no pair is related; those with the fewest relatives are kept first."""
        kept = np.ones(self.matrix.shape[0], bool)
        for person in np.argsort(np.diff(self.matrix.indptr), kind="stable"):
            if kept[person]:
                kept[self.matrix.indices[self.matrix.indptr[person] : self.matrix.indptr[person + 1]]] = False
                kept[person] = True
        return kept

    def eigen(self) -> tuple[np.ndarray, sparse.csr_array]:
        """Eigenvalues, and eigenvectors as columns, family by family."""
        family = connected_components(self.matrix)[1]
        values, alone = self.matrix.diagonal().astype(float), np.bincount(family)[family] == 1
        entries = [(np.ones(alone.sum()), np.flatnonzero(alone), np.flatnonzero(alone))]
        related = np.flatnonzero(~alone)[np.argsort(family[~alone], kind="stable")]
        for members in np.split(related, np.flatnonzero(np.diff(family[related])) + 1) if len(related) else ():
            values[members], vectors = np.linalg.eigh(self.matrix[members][:, members].toarray())
            entries.append((vectors.ravel(), members.repeat(len(members)), np.tile(members, len(members))))
        cells, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return values, sparse.csr_array((cells.astype(np.float32), (rows, columns)), self.matrix.shape)


def find_relatives(calls: np.ndarray, components: np.ndarray) -> Relatives:
    """The relationships above 0.05, or above what chance gives with so few markers, once ancestry is taken out."""
    axes, people = components.astype(np.float32), calls.shape[1]
    scaled = np.empty(calls.shape[::-1], np.float16)
    at = 0
    for part in _standardised(calls):
        part -= part @ axes @ axes.T
        scaled[:, at : at + len(part)], at = part.T, at + len(part)
    width = max(256, 2 * CELLS_AT_ONCE // len(calls))
    diagonal = np.concatenate(
        [np.square(scaled[s : s + width], dtype=np.float32).sum(1) for s in range(0, people, width)]
    )
    threshold, entries = 0.0, []
    for start in range(0, people, width):
        rows = scaled[start : start + width].astype(np.float32) / diagonal.mean()
        for other in range(start, people, width):
            block = rows @ scaled[other : other + width].astype(np.float32).T
            threshold = threshold or max(RELATED, NOISE_SDS * 1.4826 * float(np.median(np.abs(block))))
            one, two = np.nonzero(np.triu(block, 1 + start - other) > threshold)
            entries.append((block[one, two], one + start, two + other))
    cells, one, two = map(np.concatenate, zip(*entries, strict=True))
    while True:
        kept = cells > threshold
        upper = sparse.csr_array((cells[kept], (one[kept], two[kept])), (people, people))
        if np.bincount(connected_components(upper)[1]).max() <= MAX_FAMILY:
            return Relatives(
                sparse.csr_array(upper + upper.T + sparse.diags_array(diagonal / diagonal.mean())), threshold
            )
        threshold *= 1.2


def _standardised(calls: np.ndarray) -> Iterator[np.ndarray]:
    height = max(1, CELLS_AT_ONCE // calls.shape[1])
    return (dosages(calls[start : start + height], standardised=True) for start in range(0, len(calls), height))
