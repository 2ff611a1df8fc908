"""Groups biomarkers into categories, with six indices for their number."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score, silhouette_score

from deltabmi.stats.subgroups.maps import embed

DIMENSIONS, SEED = 10, 24
FEWEST_BIOMARKERS = 8  # fewer are one category
# 1 if more is better.
INDICES = {
    "silhouette": 1,
    "dunn": 1,
    "calinski_harabasz": 1,
    "wemmert_gancarski": 1,
    "davies_bouldin": -1,
    "c_index": -1,
}


def categorise(x: np.ndarray, wanted: int | None, most: int) -> tuple[np.ndarray, pd.DataFrame]:
    """A category for each column, numbered from 0 by first appearance, and the indices for each number."""
    if x.shape[1] < FEWEST_BIOMARKERS or wanted == 1:
        return np.zeros(x.shape[1], int), pd.DataFrame(columns=["categories", *INDICES])
    points = embed(x.T, SEED, "correlation", min(DIMENSIONS, x.shape[1] - 2), n_epochs=500).astype(float)
    wanted = wanted and min(wanted, len(points) - 1)
    numbers = range(2, max(min(most, len(points) // 2), wanted or 0) + 1)
    cuts = cut_tree(linkage(points, "average", "cityblock"), numbers).T
    table = pd.DataFrame({"categories": k, **indices(points, cut)} for k, cut in zip(numbers, cuts, strict=True))
    return pd.factorize(cuts[wanted - 2 if wanted else table["silhouette"].idxmax()])[0], table


def indices(points: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Those that need only distances take Manhattan's, as the clustering does; the others take centroids."""
    distances, together = pdist(points, "cityblock"), pdist(labels[:, None]) == 0
    ordered, pairs = np.sort(distances), together.sum()
    least, greatest = ordered[:pairs].sum(), ordered[-pairs:].sum()
    to_centres = cdist(points, [points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    own = labels[:, None] == np.arange(labels.max() + 1)
    ratios = to_centres[own] / to_centres.min(axis=1, where=~own, initial=np.inf)
    return {
        "silhouette": silhouette_score(squareform(distances), labels, metric="precomputed"),
        "dunn": distances[~together].min() / distances[together].max(),
        "calinski_harabasz": calinski_harabasz_score(points, labels),
        "wemmert_gancarski": np.bincount(labels, 1 - ratios).clip(min=0).sum() / len(points),
        "davies_bouldin": davies_bouldin_score(points, labels),
        "c_index": (distances[together].sum() - least) / (greatest - least),
    }
