"""scikit-learn transformers for diets, gut taxa, meal tests and genotypes. A missing value stays missing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import validate_data

from deltabmi.errors import DeltaBMIError
from deltabmi.stats.genetics.calls import frequencies, hardy_weinberg_p, tally

SAMPLE = re.compile(r"(.+?)[ _]t?(\d+)(?:[ab]|[ _]?min)?", re.I)
SPLINE_POINTS, GRIDS = 100, (10, 50)
MEAL_MEASURES = ("area", "fluc1", *(f"fluc{kind}_{size}" for size in GRIDS for kind in (2, 3)))


class _WithGaps(TransformerMixin, BaseEstimator):
    def _checked(self, X: np.ndarray, reset: bool = False) -> np.ndarray:
        return validate_data(self, X, ensure_all_finite=False, dtype=float, reset=reset)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(repr=False, eq=False)
class DietIndicators(_WithGaps):
    """The first column numbers the diet, if there are levels. A constant is added, so that there is always a column."""

    levels: tuple[str, ...] = ()

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        if self.levels:
            return np.hstack([X[:, :1] == np.arange(len(self.levels)), X[:, 1:]])
        return X if X.shape[1] else np.zeros((len(X), 1))

    def get_feature_names_out(self, names: Sequence[str]) -> list[str]:
        return [*(f"{names[0]}: {level}" for level in self.levels), *names[bool(self.levels) :]] or ["constant"]


@dataclass(repr=False, eq=False)
class TaxaFilter(_WithGaps):
    """Relative abundances of the taxa that are most often present and vary most. `groups` are the rows' people."""

    top: int = 250
    min_reads: float = 2  # in a row of whole numbers
    min_share: float = 5e-5
    min_people: int = 5

    def fit(self, X: np.ndarray, y: None = None, groups: np.ndarray | None = None) -> Self:
        shares = self._shares(self._checked(X, reset=True))
        person = np.arange(len(shares)) if groups is None else np.unique(groups, return_inverse=True)[1]
        present = np.zeros((person.max() + 1, shares.shape[1]), bool)
        np.logical_or.at(present, person, shares > 0)
        people = present.sum(axis=0)
        order = np.argsort(-(rankdata(people) + rankdata(shares.var(axis=0))), kind="stable")
        self.kept_ = np.sort(order[people[order] >= self.min_people][: self.top])
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self._shares(self._checked(X))[:, self.kept_]

    def get_feature_names_out(self, names: Sequence[str]) -> list[str]:
        return [names[column] for column in self.kept_]

    def _shares(self, X: np.ndarray) -> np.ndarray:
        reads = self.min_reads * ~(np.nan_to_num(X) % 1).any(axis=1, keepdims=True)
        X = np.where(np.maximum(reads, self.min_share * np.nansum(X, axis=1, keepdims=True)) <= X, X, 0)
        return X / X.sum(axis=1, keepdims=True).clip(min=1e-300)


@dataclass(repr=False, eq=False)
class MealFeatures(_WithGaps):
    """Area and fluctuation of each series. `columns` are named MARKER_MINUTES; h2_0a and h2_0b are averaged."""

    columns: tuple[str, ...] = ()

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        series = [np.ma.masked_invalid(values) for _, values in self._series(self._checked(X, reset=True)).values()]
        sd, low, high = (
            np.array([np.ma.filled(f(own), np.nan) for own in series]) for f in (np.ma.std, np.ma.min, np.ma.max)
        )
        step = 10 ** (np.floor(np.log10((high - low).clip(min=1e-9))) - 1)  # an exact extreme is one person's value
        self.scales_ = np.column_stack([sd, np.floor(low / step) * step, np.ceil(high / step) * step])
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        parts = []
        for (minutes, values), (sd, low, high) in zip(
            self._series(self._checked(X)).values(), self.scales_, strict=True
        ):
            whole = np.isfinite(values).all(axis=1) & (sd > 0)
            own, measures = values[whole], np.full((len(values), len(MEAL_MEASURES)), np.nan)
            found = [np.trapezoid(own, minutes), np.abs(np.diff(own)).sum(axis=1) / sd / len(minutes)]
            curves = (
                own @ CubicSpline(minutes, np.eye(len(minutes)))(np.linspace(minutes[0], minutes[-1], SPLINE_POINTS)).T
            )
            for size in GRIDS:
                cells = np.zeros((len(own), size, size + 2), bool)
                heights = (size * (curves - low) / (high - low) + 1e-9).clip(0, size - 1).astype(int)
                cells[np.arange(len(own))[:, None], np.arange(SPLINE_POINTS) * size // SPLINE_POINTS, 1 + heights] = (
                    True
                )
                in_runs = cells[..., 1:-1] & (cells[..., :-2] | cells[..., 2:])
                found += [cells.sum(axis=(1, 2)), in_runs.sum(axis=(1, 2))]
            measures[whole] = np.column_stack(found)
            parts.append(measures)
        return np.hstack(parts)

    def get_feature_names_out(self, names: Sequence[str] = ()) -> list[str]:
        return [f"{marker} {measure}" for marker in self.layout() for measure in MEAL_MEASURES]

    def layout(self) -> dict[str, dict[int, list[int]]]:
        """The columns of each marker and minute."""
        found: dict[str, dict[int, list[int]]] = {}
        for column, name in enumerate(self.columns):
            if not (parts := SAMPLE.fullmatch(name)):
                raise DeltaBMIError(f"The meal test's column '{name}' must be named MARKER_MINUTES, as in glucose_30.")
            found.setdefault(parts[1], {}).setdefault(int(parts[2]), []).append(column)
        for marker in (marker for marker, minutes in found.items() if len(minutes) < 3):
            raise DeltaBMIError(
                f"The meal test needs three or more times of '{marker}'. Add them, or use model.without."
            )
        return {marker: dict(sorted(minutes.items())) for marker, minutes in found.items()}

    def _series(self, X: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """A single missing point is interpolated."""
        series = {}
        for marker, columns in self.layout().items():
            minutes = np.array(list(columns), float)
            values = np.column_stack(
                [np.ma.masked_invalid(X[:, own]).mean(axis=1).filled(np.nan) for own in columns.values()]
            )
            for row in np.flatnonzero(np.isnan(values).sum(axis=1) == 1):
                known = ~np.isnan(values[row])
                values[row] = np.interp(minutes, minutes[known], values[row, known])
            series[marker] = minutes, values
        return series


@dataclass(repr=False, eq=False)
class SnpFlags(_WithGaps):
    """From allele counts in genome order: checks and prunes SNPs, and flags whether each allele is present."""

    min_call_rate: float = 0.98
    min_maf: float = 0.01
    min_hardy_weinberg_p: float = 0.005
    window: int = 50
    max_vif: float = 2.0

    def fit(self, X: np.ndarray, y: None = None, groups: np.ndarray | None = None) -> Self:
        X = self._checked(X, reset=True)
        X = X if groups is None else X[np.unique(groups, return_index=True)[1]]
        counts = tally(np.ascontiguousarray(np.nan_to_num(X.T, nan=-1).round(), np.int8))
        p = frequencies(counts, len(X))
        good = (counts[:, 2] <= (1 - self.min_call_rate) * len(X)) & (np.minimum(p, 1 - p) >= self.min_maf)
        centred, kept = np.nan_to_num(X - 2 * p), list[int]()
        for column in np.flatnonzero(good & (hardy_weinberg_p(counts, len(X)) >= self.min_hardy_weinberg_p)):
            own, near = centred[:, column], centred[:, [k for k in kept[-self.window :] if column - k < self.window]]
            left = own - near @ np.linalg.lstsq(near, own)[0]
            if 0 < own @ own <= self.max_vif * (left @ left):
                kept.append(int(column))
        self.kept_, self.counts_minor_ = np.array(kept, int), p[kept] <= 0.5
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        counted = self._checked(X)[:, self.kept_].round()
        minor = np.where(self.counts_minor_, counted, 2 - counted)
        return np.stack([np.minimum(2 - minor, 1), np.minimum(minor, 1)], axis=2).reshape(len(X), -1)

    def get_feature_names_out(self, names: Sequence[str]) -> list[str]:
        return [f"{names[column]} {allele} allele" for column in self.kept_ for allele in ("major", "minor")]


@dataclass(repr=False, eq=False)
class RiskScore(_WithGaps):
    """The weighted sum of effect-allele counts. A missing call counts as the mean, for up to a quarter of them."""

    weights: tuple[float, ...] = ()

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.means_ = np.ma.masked_invalid(self._checked(X, reset=True)).mean(axis=0).filled(0)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        gaps = np.isnan(X := self._checked(X))
        return np.where(gaps.mean(axis=1) > 0.25, np.nan, np.where(gaps, self.means_, X) @ self.weights)[:, None]
