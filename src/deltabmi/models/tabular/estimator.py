"""What our scikit-learn estimators share. All they learn is arrays, so storing them needs no pickle."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import GroupKFold

Arrays = dict[str, np.ndarray]


def inner_folds(groups: np.ndarray | None, rows: int, folds: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Shuffled (training, held-out) rows that keep each group whole."""
    codes = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    splitter = GroupKFold(min(folds, codes.max() + 1), shuffle=True, random_state=seed)
    return list(splitter.split(codes, groups=codes))


def state_of(estimator: BaseEstimator) -> Arrays:
    learned = {name: value for name, value in vars(estimator).items() if name.endswith("_") and name[0] != "_"}
    return dict(_flat(learned, ""))


def set_state(estimator: BaseEstimator, state: Arrays) -> None:
    learned: dict[str, Any] = {}
    for key, value in state.items():
        *parents, name = key.split("/")
        node = learned
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = value if value.ndim else value.item()
    vars(estimator).update({name: value for name, value in learned.items() if name.endswith("_") and name[0] != "_"})


def _flat(node: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in node.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}/")
        else:
            yield prefix + name, np.asarray(value, order="C")
