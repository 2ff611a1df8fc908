"""The adapter for scikit-learn estimators: a copy for each fold, fitted side by side and stored as arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from deltabmi.cores import on_all_cores
from deltabmi.models.tabular.estimator import Arrays, set_state, state_of

EVERYONE = "all"


@dataclass(frozen=True)
class Rows:
    """A matrix, and for each of its rows the fold that holds it out and the stratum whose models read it."""

    x: np.ndarray
    folds: np.ndarray
    strata: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        return Rows(self.x[rows], self.folds[rows], self.strata[rows])

    def held_out_by(self, member: tuple[int, str]) -> np.ndarray:
        return (self.folds == member[0]) & (self.strata == member[1])

    def training_of(self, member: tuple[int, str]) -> np.ndarray:
        return (self.folds != member[0]) & (self.strata == member[1])


@dataclass(frozen=True)
class FoldModels:
    members: dict[tuple[int, str], Pipeline]  # by the fold that it did not see, and its stratum

    @classmethod
    def fit(
        cls,
        estimator: Pipeline,
        rows: Rows,
        y: np.ndarray,
        groups: np.ndarray,
        folds: Iterable[int],
        threads: int | None,
        keep: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> "FoldModels":
        """`keep` chooses, from a member's own training targets, those that it learns from."""
        name, learner = estimator.steps[-1]

        def fit_one(member: tuple[int, str]) -> Pipeline:
            train = np.flatnonzero(rows.training_of(member))
            train = train[keep(y[train])] if keep else train
            options = {f"{name}__groups": groups[train]} if has_fit_parameter(learner, "groups") else {}
            return clone(estimator).fit(rows.x[train], y[train], **options)

        members = [(int(fold), str(stratum)) for fold in sorted(folds) for stratum in np.unique(rows.strata)]
        return cls(dict(zip(members, on_all_cores(fit_one, members, threads, "Fitting folds"), strict=True)))

    @property
    def strata(self) -> list[str]:
        return sorted({stratum for _, stratum in self.members})

    def one_of(self, stratum: str) -> Pipeline:
        return next(fitted for (_, name), fitted in self.members.items() if name == stratum)

    def out_of_fold(self, rows: Rows) -> np.ndarray:
        """NaN in a fold that has no model."""
        outputs = np.full(len(rows.x), np.nan)
        for member, fitted in self.members.items():
            if (held := rows.held_out_by(member)).any():
                outputs[held] = _output(fitted, rows.x[held])
        return outputs

    def averaged(self, rows: Rows) -> np.ndarray:
        outputs = np.full(len(rows.x), np.nan)
        for stratum in np.unique(rows.strata):
            own, x = rows.strata == stratum, rows.x[rows.strata == stratum]
            if models := [fitted for (_, name), fitted in self.members.items() if name == stratum]:
                outputs[own] = np.mean([_output(fitted, x) for fitted in models], axis=0)
        return outputs

    def arrays(self) -> Arrays:
        return {
            f"{fold}/{stratum}/{step}/{name}": value
            for (fold, stratum), fitted in self.members.items()
            for step, estimator in fitted.steps
            for name, value in state_of(estimator).items()
        }

    @classmethod
    def from_arrays(cls, estimator: Pipeline, arrays: Arrays) -> "FoldModels":
        states: dict[tuple[int, str], dict[str, Arrays]] = {}
        for key, value in arrays.items():
            fold, stratum, step, name = key.split("/", 3)
            states.setdefault((int(fold), stratum), {}).setdefault(step, {})[name] = value
        members = {member: clone(estimator) for member in sorted(states)}
        for member, fitted in members.items():
            for step, part in fitted.steps:
                set_state(part, states[member][step])
        return cls(members)


def _output(fitted: Pipeline, x: np.ndarray) -> np.ndarray:
    return fitted.predict_proba(x)[:, 1] if is_classifier(fitted) else fitted.predict(x)
