"""One category of biomarkers: manifold fitting, the map, its islands, and whether they are real."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.cluster import DBSCAN, KMeans
from sklearn.utils.validation import check_is_fitted, validate_data

from deltabmi.models.subgroups.base import STABLE, SubgroupModel, some_rows
from deltabmi.stats.subgroups import separation
from deltabmi.stats.subgroups.manifold import FEW, Fitted, ball_means, fit_manifold, radii
from deltabmi.stats.subgroups.maps import embed, standardised
from deltabmi.stats.subgroups.mixtures import Mixture

NOISE = -1
FEWEST_FOR_CORRELATION = 5  # biomarkers
RADIUS_FACTORS = (1, 0.8, 1.25)  # the resamples take turns
PIECES, REFINEMENTS = 8, 3
SUBGROUP = "subgroup"


@dataclass(repr=False, eq=False)
class ManifoldFitter(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Moves points towards the low-dimensional shape that the rows given to `fit` lie around. It keeps those rows."""

    sigma: float | None = None
    r1: float | None = None
    r2: float | None = None
    mode: Literal["cylinder", "ball"] = "cylinder"
    final_pass: bool = False
    threads: int | None = None

    def fit(self, X: np.ndarray, y: None = None) -> Self:
        self.reference_ = validate_data(self, X, dtype=float, ensure_min_samples=2)
        self.r1_, self.r2_ = radii(self.reference_, self.sigma, self.r1, self.r2)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.fitted(X).points

    def fitted(self, X: np.ndarray) -> Fitted:
        """With each point's numbers of neighbours."""
        check_is_fitted(self)
        points = validate_data(self, X, dtype=float, reset=False)
        found = fit_manifold(points, self.reference_, self.r1_, self.r2_, self.mode == "ball", self.threads)
        if not self.final_pass:
            return found
        return replace(found, points=ball_means(found.points, found.points, self.r1_ / 4, self.threads)[0])


@dataclass(frozen=True)
class Layout:
    """`unfitted`, `places` and `groups` are of the mapped people; the largest group is 0."""

    fitted: np.ndarray
    unfitted: np.ndarray
    places: np.ndarray
    groups: np.ndarray
    diagnostics: dict[str, float]


@dataclass(frozen=True)
class ManifoldSearch:
    model: SubgroupModel
    fitter: ManifoldFitter
    ranked: bool
    distance: str
    radius: float
    min_points: int
    seed: int

    def layout(
        self, z: np.ndarray, mapped: np.ndarray | slice = slice(None), turn: int = 0, factor: float = 1
    ) -> Layout:
        y = rankdata(z, axis=0) / len(z) if self.ranked else z
        fitter = replace(self.fitter).fit(y)
        fitter.r1_, fitter.r2_ = factor * fitter.r1_, factor * fitter.r2_
        found = fitter.fitted(y)
        back = found.points
        if self.ranked:
            back = np.column_stack(
                [np.interp(*parts) for parts in zip(back.T, np.sort(y.T), np.sort(z.T), strict=True)]
            )
        places = self.map_of(back[mapped], turn)
        diagnostics = {
            "r1": fitter.r1_,
            "r2": fitter.r2_,
            "share_in_ball": np.median(found.in_ball) / len(z),
            "median_in_cylinder": np.median(found.in_cylinder),
            "share_fell_back": np.mean(found.in_cylinder <= FEW),
            "median_move": np.median(np.linalg.norm(found.points - y, axis=1)),
        }
        islands = DBSCAN(self.radius, min_samples=self.min_points).fit_predict(places)
        groups = merged(y[mapped], islands)
        if groups.max() < 1:  # a few people can bridge a real gap, so that the map does not break there
            groups = merged(y[mapped], KMeans(PIECES, random_state=self.seed).fit_predict(places))
        diagnostics |= {"islands": int(islands.max() + 1), "n_noise": int((islands == NOISE).sum())}
        return Layout(back, y[mapped], places, groups, diagnostics)

    def map_of(self, x: np.ndarray, turn: int = 0) -> np.ndarray:
        metric = self.distance if x.shape[1] >= FEWEST_FOR_CORRELATION else "euclidean"
        return embed(standardised(x), self.seed + turn, metric)

    def test(self, z: np.ndarray, layout: Layout) -> tuple[np.ndarray, pd.DataFrame]:
        """Of the mapped people's `z`: their groups, and a row for each group but the reference."""
        groups, model, rng = layout.groups, self.model, np.random.default_rng(self.seed)
        table = pd.DataFrame({"n": np.bincount(groups[groups != NOISE])}).iloc[1:]
        if table.empty:
            return groups, table.assign(verdict="")
        # The nulls are of this size, and a valley's standard errors grow with it.
        rows = some_rows(len(z), model.check_people, rng)
        table["valley"] = [_valley(layout.unfitted[rows], groups[rows], k, 0) for k in table.index]
        overlaps = []
        for turn in range(model.resamples):
            again = some_rows(len(z), min(model.check_people, int(0.8 * len(z))), rng)
            other = self.layout(z[again], turn=turn + 1, factor=RADIUS_FACTORS[turn % len(RADIUS_FACTORS)]).groups
            overlaps.append([separation.best_overlap(groups[again] == k, other + 1) for k in table.index])
        table["stability"], table["null_p"] = np.mean(overlaps, axis=0), np.nan
        if (table["stability"] >= STABLE).any():
            valleys = []
            for turn in range(model.nulls):
                null = self.layout(separation.copula_like(z[rows], rng), turn=turn + 1)
                own = null.groups
                valleys.append(max((_valley(null.unfitted, own, k + 1, 0) for k in range(own.max())), default=0))
            table["null_p"] = [separation.null_p(valley, np.array(valleys)) for valley in table["valley"]]
        failed = [table["stability"] < STABLE, table["null_p"] > model.alpha]
        return groups, table.assign(verdict=np.select(failed, ["unstable", "as in the null"], SUBGROUP))


def merged(x: np.ndarray, islands: np.ndarray) -> np.ndarray:
    """Largest first, each island joins a group from which no valley parts it in the unfitted `x`, or starts one."""
    islands = _by_size(islands)
    groups = np.where(islands == 0, 0, NOISE)
    for island in range(1, islands.max() + 1):
        if (members := islands == island).sum() < separation.FEWEST:
            break
        groups[members] = new = groups.max() + 1
        joinable = [other for other in range(new) if _valley(x, groups, new, other) < separation.LEAST_VALLEY]
        if joinable:
            centre = x[members].mean(axis=0)
            groups[members] = min(joinable, key=lambda k: np.linalg.norm(x[groups == k].mean(axis=0) - centre))
    for _ in range(REFINEMENTS * bool(groups.max() > 0)):  # a map seldom breaks just at the valley's floor
        moved = Mixture.of([(x[groups == k], None) for k in range(groups.max() + 1)]).labels(x)
        if np.bincount(moved[groups != NOISE], minlength=groups.max() + 1).min() >= separation.FEWEST:
            groups = np.where(groups == NOISE, NOISE, moved)
    return _by_size(groups)


def _by_size(labels: np.ndarray) -> np.ndarray:
    places = np.argsort(np.argsort(-np.bincount(labels[labels != NOISE]), kind="stable"))
    return np.append(places, NOISE)[labels]


def _valley(x: np.ndarray, groups: np.ndarray, one: int, other: int) -> float:
    """People of no group stay in, since they may be what fills the gap."""
    rows = np.isin(groups, [one, other, NOISE])
    return separation.valley(x[rows], groups[rows] == one, groups[rows] == other)
