"""Communities of the nearest-neighbour graph, and a Gaussian for each (Coral et al.)."""

import random
import warnings
from typing import Any

import numpy as np

from deltabmi.stats.subgroups.mixtures import Mixture

MAX_ITERATIONS, SETTLED = 500, 1e-3  # of Leiden, and the gain in modularity below which it stops


def neighbours(n: int) -> int:
    return max(10, round(10 + 15 * (np.log10(n) - 4)))


def neighbour_graph(z: np.ndarray) -> Any:
    """Symmetric and unweighted. As in UMAP, a person is one of their own neighbours."""
    import igraph
    from scipy.sparse import triu
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=neighbours(len(z)) - 1, algorithm="brute").fit(z.astype(np.float32))
    directed = search.kneighbors_graph()
    edges = triu(directed + directed.T, 1)
    return igraph.Graph(len(z), list(zip(edges.row.tolist(), edges.col.tolist(), strict=True)))


def communities(graph: Any, seed: int) -> np.ndarray:
    """The leading-eigenvector partition, refined by Leiden. igraph has one generator, so this is not for threads."""
    import igraph

    igraph.set_random_number_generator(random.Random(seed))
    try:
        options = igraph.ARPACKOptions()
        options.tol = 1e-4  # it is only a start
        found = graph.community_leading_eigenvector(arpack_options=options)
    except igraph.InternalError:  # ARPACK did not converge, so Leiden starts from single people
        found = igraph.VertexClustering(graph, range(graph.vcount()))
    for _ in range(MAX_ITERATIONS):
        before = found.modularity
        found = graph.community_leiden("modularity", initial_membership=found.membership, n_iterations=1)
        if found.modularity - before < SETTLED:
            break
    return np.array(found.membership)


def discover(z: np.ndarray, seed: int) -> Mixture:
    """The concordant component, then a centrality-weighted Gaussian for each community that can carry one."""
    graph, size = neighbour_graph(z), z.shape[1]
    labels, parts = communities(graph, seed), []
    for label in np.flatnonzero(np.bincount(labels) > max(2 * size, 10)):
        rows = np.flatnonzero(labels == label)
        with warnings.catch_warnings(action="ignore"):  # that the rim's centralities are nearly zero
            centrality = graph.induced_subgraph(rows.tolist()).eigenvector_centrality()
        parts.append((z[rows], np.abs(centrality) + 1e-12))
    found = Mixture.of([(z, None), *parts])
    found.means[0], found.covariances[0] = 0, np.eye(size)
    return found.reweighted(z)
