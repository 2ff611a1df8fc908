"""Repeated cross-validation of the whole procedure. People stay whole, and every choice is made again in each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deltabmi.cores import on_all_cores
from deltabmi.models.response.ensemble import ResponseEnsemble, combine, voices
from deltabmi.models.response.selection import stratified_folds
from deltabmi.stats.roc import delong

Look = Callable[[ResponseEnsemble, np.ndarray, np.ndarray, np.ndarray], object]  # at held-out features, owners and y


@dataclass(frozen=True)
class Trial:
    X: np.ndarray
    y: np.ndarray
    units: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Trial":
        return Trial(self.X[rows], self.y[rows], self.units[rows])


@dataclass(frozen=True)
class HeldOut:
    """One repeat. `scores` and `chosen` are combinations × rows, each row by the ensemble that did not see it."""

    folds: np.ndarray
    scores: np.ndarray
    chosen: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(cls, folds: np.ndarray, parts: Sequence[tuple[ResponseEnsemble, np.ndarray]]) -> "HeldOut":
        """`parts` are each fold's ensemble and scores, in the order of the folds."""
        back, sizes = np.argsort(np.argsort(folds, kind="stable")), [scores.shape[1] for _, scores in parts]
        chosen = np.repeat([own.chosen_ for own, _ in parts], sizes, axis=0).T
        confidence = np.repeat([own.confidence_ for own, _ in parts], sizes)
        return cls(folds, np.hstack([scores for _, scores in parts])[:, back], chosen[:, back], confidence[back])

    def ensemble(
        self, rule: str = "mean score", confidence: float | None = None, allowed: np.ndarray | bool = True
    ) -> np.ndarray:
        return combine(voices(self.scores, (self.chosen.T & allowed).T), rule, confidence or self.confidence)


def cross_validate(
    estimator: ResponseEnsemble, trials: Sequence[Trial], threads: int | None, name: str, look: Look | None = None
) -> tuple[list[HeldOut], list]:
    """A repeat for each trial, which may be one trial many times; and what `look` saw of each fold."""
    seeds = np.random.default_rng(estimator.seed).integers(2**31 - estimator.folds, size=len(trials))
    folds = [
        stratified_folds(own.y, own.units, estimator.folds, np.random.default_rng(seed))
        for own, seed in zip(trials, seeds, strict=True)
    ]

    def one(task: tuple[int, int]) -> tuple[ResponseEnsemble, np.ndarray, object]:
        held = folds[task[0]] == task[1]
        train, test = trials[task[0]][~held], trials[task[0]][held]
        fitted = replace(estimator, seed=int(seeds[task[0]] + task[1])).fit(train.X, train.y, train.units)
        features = fitted.features(test.X)
        scores, seen = fitted.member_scores(*features), look and look(fitted, *features, test.y)
        fitted.members_, fitted.sources_ = {}, {}  # thousands of forests need not stay in memory
        return fitted, scores, seen

    tasks = [(repeat, int(fold)) for repeat, own in enumerate(folds) for fold in np.unique(own)]
    done = on_all_cores(one, tasks, threads, name)
    repeats = [
        HeldOut.of(own, [part[:2] for part, task in zip(done, tasks, strict=True) if task[0] == repeat])
        for repeat, own in enumerate(folds)
    ]
    return repeats, [part[2] for part in done]


def auc_terms(y: np.ndarray, repeats: Sequence[HeldOut], scores: Sequence[np.ndarray]) -> np.ndarray:
    """A number for each row, whose mean is the AUC over the repeats, and whose resamples give its error.

    Only rows of one fold are compared. Pooled over folds, a useless model scores under a half.
    """
    terms = []
    for repeat, own in zip(repeats, scores, strict=True):
        given, influence = np.isfinite(own), np.zeros(len(y))
        area, influence[given] = delong(y[given], own[given].round(12), repeat.folds[given])
        terms += [area + len(y) * influence] * bool(np.isfinite(area))
    return np.mean(terms, axis=0) if terms else np.full(len(y), np.nan)
