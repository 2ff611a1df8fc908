"""model=lasso, elastic_net, ridge, ols, forest and xgboost: each a Head with its own learner."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Interval, MinLen

from deltabmi.models.tabular.boosting import BoostedTrees
from deltabmi.models.tabular.forests import ForestRegressor
from deltabmi.models.tabular.head import Head
from deltabmi.models.tabular.linear import LeastSquares, TunedElasticNet, TunedRidge
from deltabmi.options import Count, Fraction, NonNegative, Positive, Several
from deltabmi.privacy import SMALLEST_COUNT

SINGLE_EPS, COMBINED_EPS = 0.05, 0.01


@dataclass
class ElasticNetHead(Head):
    l1_ratio: Fraction
    penalties: Several
    eps: Annotated[float, Interval(gt=0, lt=1)] | None
    extend_grid: bool
    inner_folds: Several

    @property
    def learner_name(self) -> str:
        return "LASSO" if self.l1_ratio == 1 else "elastic net"

    def learner(self, seed: int) -> TunedElasticNet:
        combined = self.known_panel is None or len(self.panel.blocks) > 1
        eps = self.eps or (COMBINED_EPS if combined else SINGLE_EPS)
        return TunedElasticNet(self.l1_ratio, self.penalties, eps, self.extend_grid, self.inner_folds, seed)

    def describe_learner(self) -> str:
        name = "The LASSO's" if self.l1_ratio == 1 else f"The elastic net had an L1 ratio of {self.l1_ratio:g}, and its"
        return (
            f"{name} penalty was chosen by inner {self.inner_folds}-fold cross-validation from {self.penalties} values "
            f"down to {self.learner(0).eps:g} of the largest."
        )


@dataclass
class RidgeHead(Head):
    penalties: Several
    penalty_range: tuple[Positive, Positive]
    extend_grid: bool

    learner_name = "ridge"

    def learner(self, seed: int) -> TunedRidge:
        return TunedRidge(self.penalties, min(self.penalty_range), max(self.penalty_range), self.extend_grid)

    def describe_learner(self) -> str:
        return (
            f"The ridge penalty was chosen by leave-one-out error from {self.penalties} values between "
            f"{min(self.penalty_range):g} and {max(self.penalty_range):g}."
        )


@dataclass
class OlsHead(Head):
    learner_name = "least squares"

    def learner(self, seed: int) -> LeastSquares:
        return LeastSquares()

    def describe_learner(self) -> str:
        return "It was fitted by least squares."


@dataclass
class ForestHead(Head):
    trees: Count
    feature_fractions: Annotated[tuple[Fraction, ...], MinLen(1)]
    max_leaves: Several
    rows_per_tree: Annotated[int, Ge(20)]

    learner_name = "random forest"

    def learner(self, seed: int) -> ForestRegressor:
        return ForestRegressor(self.trees, self.feature_fractions, self.max_leaves, self.rows_per_tree, seed)

    def describe_learner(self) -> str:
        return (
            f"A random forest had {self.trees} trees of at most {self.max_leaves} leaves. The share of features tried "
            f"at a split was chosen from {', '.join(f'{f:g}' for f in self.feature_fractions)} by out-of-bag error."
        )


@dataclass
class XgboostHead(Head):
    max_trees: Count
    depth: Count
    learning_rate: Fraction
    feature_fraction: Fraction
    row_fraction: Fraction
    min_leaf: Annotated[int, Ge(SMALLEST_COUNT)]
    shrinkage: NonNegative
    combine: bool

    learner_name = "XGBoost"

    def learner(self, seed: int) -> BoostedTrees:
        return BoostedTrees(
            self.max_trees,
            self.depth,
            self.learning_rate,
            self.feature_fraction,
            self.row_fraction,
            self.min_leaf,
            self.shrinkage,
            self.combine,
            seed,
        )

    def describe_learner(self) -> str:
        combined = any(fitted[-1].combinations_.size for fitted in self.models.members.values())
        return combined * "The trees also read the features decorrelated, and a ridge regression's score. " + (
            f"XGBoost grew trees of depth {self.depth} at a learning rate of {self.learning_rate:g}; their number was "
            "chosen on a sixth of the training people, and the model was then refitted on all of them."
        )
