"""Forests on combinations of blocks, and the rules that join them. All choices are made on inner folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import has_fit_parameter

from deltabmi.models.response.selection import CrossValidation, Selection, stratified_folds
from deltabmi.models.tabular.estimator import set_state, state_of
from deltabmi.stats.forest import FEATURE, LEAF, Forest, Sorted, pair_wins

FEWEST_PER_CLASS, LEAST_COVERAGE = 5, 0.25
RULES = ("mean score", "majority vote", "confident mean", "confident vote")


@dataclass(frozen=True, eq=False)
class Source:
    """A block: its columns of the input, which a batch column may follow, and how it becomes features."""

    name: str
    labels: Sequence[str]
    columns: np.ndarray
    transformer: Any
    max_missing: float

    def rows(self, X: np.ndarray) -> np.ndarray:
        return np.isnan(X[:, self.columns[: len(self.labels)]]).sum(axis=1) <= self.max_missing * len(self.labels)


@dataclass(frozen=True)
class Combination:
    name: str
    sources: tuple[int, ...]  # besides the baseline, which is source 0
    selected: bool  # only these may join the ensemble


def combine(scores: np.ndarray, rule: str, confidence: float | np.ndarray) -> np.ndarray:
    """Members × rows, with NaN where one has no say, to a score for each row; NaN is an abstention."""
    if rule.startswith("confident"):
        scores = np.where(np.abs(scores - 0.5) >= confidence - 0.5 - 1e-12, scores, np.nan)
    votes = np.where(np.isnan(scores), np.nan, scores >= 0.5) if rule.endswith("vote") else scores
    counts = np.isfinite(votes).sum(axis=0)
    mean = np.nansum(votes, axis=0) / np.where(counts, counts, np.nan)
    return np.where(counts, mean >= 0.5, np.nan) if rule.endswith("vote") else mean


def voices(scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The chosen members' scores; the baseline, which is first, speaks for a row that none of them can score."""
    own = np.where(chosen, scores, np.nan)
    own[0] = np.where(np.isnan(own).all(axis=0), scores[0], own[0])
    return own


@dataclass(repr=False, eq=False)
class ResponseEnsemble(ClassifierMixin, BaseEstimator):
    sources: Sequence[Source]
    combinations: Sequence[Combination]
    forest: Forest
    selection: Selection
    folds: int
    confidences: Sequence[float]
    seed: int

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        groups, rng = np.arange(len(y)) if groups is None else groups, np.random.default_rng(self.seed)
        self.classes_, self.sources_, self.members_ = np.array([0, 1]), {}, {}
        for number, source in enumerate(self.sources):
            if _enough(y[rows := source.rows(X)]):
                self.sources_[str(number)] = _learn(source, X[rows], groups[rows])
        (x, owners), inner = self.features(X), np.full((len(self.combinations), len(y)), np.nan)
        folds, self.chosen_ = stratified_folds(y, groups, self.folds, rng), np.zeros(len(inner), bool)
        for number, combination in enumerate(self.combinations):
            rows = np.isfinite(x[:, np.isin(owners, [0, *combination.sources])]).all(axis=1)
            if {*combination.sources} <= {*owners} and _enough(y[rows]):
                member, inner[number, rows] = self._member(combination, x[rows], y[rows], owners, folds[rows], rng)
                self.members_[str(number)], self.chosen_[number] = member, member["auc"] > member["baseline_auc"]
        said = voices(inner, self.chosen_[:, None])
        self.confidence_ = max(self.confidences, key=lambda c: _worth(y, combine(said, "confident mean", c)))
        return self

    def features(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows × features, with NaN for a block that a row lacks and medians for its other gaps; and their sources."""
        parts = {}
        for number, transformer in self._transformers().items():
            source, medians = self.sources[number], self.sources_[str(number)]["medians"]
            parts[number] = np.full((len(X), len(medians)), np.nan)
            if (rows := source.rows(X)).any():
                values = transformer.transform(X[np.ix_(rows, source.columns)])
                parts[number][rows] = np.where(np.isnan(values), medians, values)
        return np.hstack(list(parts.values())), np.repeat(list(parts), [part.shape[1] for part in parts.values()])

    def feature_names(self) -> list[str]:
        return [
            name
            for number, own in self._transformers().items()
            for name in getattr(own, "get_feature_names_out", list)(self.sources[number].labels)
        ]

    def member_scores(self, x: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """Combinations × rows, from `features`."""
        scores, by_feature = np.full((len(self.combinations), len(x)), np.nan), np.ascontiguousarray(x.T)
        for key, member in self.members_.items():
            needed = np.isin(owners, [0, *self.combinations[int(key)].sources])
            rows = np.flatnonzero(np.isfinite(by_feature[needed]).all(axis=0))
            scores[int(key), rows] = self.forest.predict(member["nodes"], by_feature, rows)
        return scores

    def said(self, X: np.ndarray) -> np.ndarray:
        return voices(self.member_scores(*self.features(X)), self.chosen_[:, None])

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        probability = combine(self.said(X), "mean score", 0)
        return np.column_stack([1 - probability, probability])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (self.predict_proba(X)[:, 1] >= 0.5).astype(int)

    def _member(
        self,
        combination: Combination,
        x: np.ndarray,
        y: np.ndarray,
        owners: np.ndarray,
        folds: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[dict[str, Any], np.ndarray | float]:
        fixed, pool = np.flatnonzero(owners == 0), np.flatnonzero(np.isin(owners, combination.sources))
        pool = self.selection.pool(x, y, pool) if combination.selected and len(pool) else pool
        known, first = np.r_[fixed, pool], list(range(len(fixed)))
        data, added = Sorted(x[:, known], y), list(range(len(fixed), len(known)))
        member: dict[str, Any] = {"auc": np.nan, "baseline_auc": np.nan}
        scores: np.ndarray | float = np.nan
        if combination.selected:
            trial = CrossValidation(self.forest, data, folds, rng)
            added = self.selection.added(trial, first, added, rng)
            scores = trial.scores(first + added)
            member = {"auc": trial.auc_of(scores), "baseline_auc": trial.auc(first)}
        nodes = self.forest.grow(data, np.array(first + added), self.forest.bags(np.ones(len(y), bool), rng))
        splits = nodes[:, FEATURE] != LEAF
        nodes[splits, FEATURE] = known[nodes[splits, FEATURE].astype(int)]
        return member | {"nodes": nodes, "columns": known[first + added]}, scores

    def _transformers(self) -> dict[int, Any]:
        fitted = {number: clone(self.sources[number].transformer) for number in sorted(map(int, self.sources_))}
        for number, transformer in fitted.items():
            set_state(transformer, {name: np.asarray(value) for name, value in self.sources_[str(number)].items()})
        return fitted


def _learn(source: Source, X: np.ndarray, groups: np.ndarray) -> dict[str, np.ndarray]:
    transformer, own = clone(source.transformer), X[:, source.columns]
    values = transformer.fit(own, **({"groups": groups} if has_fit_parameter(transformer, "groups") else {})).transform(
        own
    )
    ordered, known = np.sort(values, axis=0), np.isfinite(values).sum(axis=0)
    return state_of(transformer) | {"medians": np.nan_to_num(ordered[known // 2, np.arange(values.shape[1])])}


def _enough(y: np.ndarray) -> bool:
    return min(y.sum(), (1 - y).sum()) >= FEWEST_PER_CLASS


def _worth(y: np.ndarray, scores: np.ndarray) -> float:
    """The AUC among the rows that get a score, if those are not too few."""
    given = np.isfinite(scores)
    wins, pairs = pair_wins(y[given].astype(float), scores[given])
    return wins / pairs if pairs and given.mean() >= LEAST_COVERAGE else 0.0
