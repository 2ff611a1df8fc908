"""UMAP, with the settings of Li et al."""

import warnings

import numpy as np

NEIGHBOURS, MIN_DISTANCE, EPOCHS = 15, 0.1, 200


def embed(x: np.ndarray, seed: int, metric: str = "euclidean", dimensions: int = 2, **options: object) -> np.ndarray:
    """The neighbours are exact, which at these sizes is also quicker than compiling UMAP's own search."""
    from sklearn.neighbors import NearestNeighbors

    count = min(NEIGHBOURS, len(x) - 1)
    if metric == "correlation":
        x, metric = x - x.mean(axis=1, keepdims=True), "cosine"
    distances, nearest = NearestNeighbors(n_neighbors=count, metric=metric).fit(x).kneighbors(x)
    with warnings.catch_warnings(action="ignore"):  # of what it cannot do with a seed or with given neighbours
        from umap import UMAP

        options = {"n_epochs": EPOCHS, "init": "pca" if dimensions < min(x.shape) else "random"} | options
        mapper = UMAP(
            n_neighbors=count,
            n_components=dimensions,
            min_dist=MIN_DISTANCE,
            random_state=seed,
            precomputed_knn=(nearest, distances.astype(np.float32)),
            force_approximation_algorithm=True,
            **options,
        )
        return mapper.fit_transform(x)


def standardised(x: np.ndarray) -> np.ndarray:
    return (x - x.mean(axis=0)) / x.std(axis=0).clip(min=1e-12)
