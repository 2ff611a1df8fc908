"""From a block's features to the stable ones and their joint model, in everyone and cross-fitted."""

import numpy as np
import pandas as pd

from deltabmi.analyses.adjusted import Subjects
from deltabmi.stats.accuracy import bootstrap_accuracy
from deltabmi.stats.design import orthonormal
from deltabmi.stats.linear_scan import linear_scan
from deltabmi.stats.multiplicity import ALPHA
from deltabmi.stats.regression import adjusted_effect
from deltabmi.stats.stability import one_standard_error_penalty, selected, subsamples

FOLDS, FEWER = 5, 10


class Selection:
    def __init__(
        self,
        subjects: Subjects,
        features: pd.DataFrame,
        rows: np.ndarray,
        max_missing: float,
        draws: int,
        share: float,
        stable: float,
        seed: int,
    ) -> None:
        self.draws, self.share, self.stable, self.seed = draws, share, stable, seed
        self.names, self.features = features.columns, features.to_numpy()[rows]
        self.complete = np.isnan(self.features).mean(axis=0) <= max_missing
        self.terms, self.y, self.units = subjects.terms[rows], subjects.trait[rows], subjects.units[rows]
        self.design = np.column_stack([np.ones(rows.sum()), orthonormal(subjects.design[rows])])
        self.related, self.folds = subjects.clusters is not None, subjects.folds[rows] % FOLDS

    def results(self, resamples: int) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, float]]:
        """How often each hit was selected; the stable ones' joint effects; and their R²."""
        everyone = np.ones(len(self.y), bool)
        hits, shares = self._shares(everyone, self.draws)
        frequencies = pd.DataFrame({"feature": self.names[hits], "share": shares}).sort_values("share", ascending=False)
        stable = hits[shares >= self.stable]
        if not len(stable):
            return frequencies, pd.DataFrame(), {}
        x, clusters = self._filled(stable, everyone), self.units if self.related else None
        effects = pd.DataFrame(
            {"feature": self.names[column]}
            | adjusted_effect(self.y, x[:, at], np.hstack([np.delete(x, at, axis=1), self.design]), clusters)
            for at, column in enumerate(stable)
        ).sort_values("effect", key=abs, ascending=False)
        left, fitted = self._explained(stable, everyone)
        crossed = np.empty((2, len(self.y)))
        for held in (self.folds == fold for fold in np.unique(self.folds)):
            hits, shares = self._shares(~held, max(20, self.draws // FEWER))
            crossed[:, held] = self._explained(hits[shares >= self.stable], ~held)[:, held]
        r2 = bootstrap_accuracy(crossed[1], crossed[0], self.units, resamples, self.seed)["r2"]
        return frequencies, effects, {"r2": 1 - np.var(left - fitted) / left.var(), **r2.columns("r2_cross_fitted")}

    def _shares(self, rows: np.ndarray, draws: int) -> tuple[np.ndarray, np.ndarray]:
        units = np.unique(self.units[rows], return_inverse=True)[1]
        p = linear_scan(self.features[rows], self.terms[rows], self.design[rows], units if self.related else None).p
        hits = np.flatnonzero((p < ALPHA / max(1, np.isfinite(p).sum())) & self.complete)
        if not len(hits):
            return hits, np.empty(0)
        x, y = self._left(self._filled(hits, rows), rows)[rows], self._left(self.y, rows)[rows]
        x /= x.std(axis=0)
        alpha = one_standard_error_penalty(x, y, units, self.seed)
        return hits, selected(x, y, alpha, subsamples(units, self.share, draws, self.seed)).mean(axis=0)

    def _explained(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For everyone, what the covariates leave of the exposure, and the features' fit to that; learned on `rows`."""
        x, y = self._left(self._filled(columns, rows), rows), self._left(self.y, rows)
        return np.array([y, x @ np.linalg.lstsq(x[rows], y[rows])[0]])

    def _filled(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        x = self.features[:, columns]
        return np.where(np.isnan(x), np.nanmean(x[rows], axis=0), x)

    def _left(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return values - self.design @ (np.linalg.pinv(self.design[rows], 1e-10) @ values[rows])
