"""What the omics heads share: features, nested cross-validation by person, and scores for new people."""

import logging
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from deltabmi.cohort.blocks import matching
from deltabmi.cohort.cohort import Cohort, find_column, numeric_column
from deltabmi.cohort.names import name_and_unit
from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.models.base import Inputs, Job, Trainer
from deltabmi.models.regressor import Regressor
from deltabmi.models.tabular.body import refuse_restatements
from deltabmi.models.tabular.folds import EVERYONE, FoldModels, Rows
from deltabmi.models.tabular.inputs import baseline, blood_blocks, choose_panel, table_inputs
from deltabmi.models.tabular.model import FoldedModel, validation_folds
from deltabmi.models.tabular.preparation import Imputer, Standardiser
from deltabmi.models.tabular.transport import as_new_people
from deltabmi.options import NonNegative, Positive, Probability
from deltabmi.stats.accuracy import accuracy

log = logging.getLogger(__name__)

MIN_PEOPLE = 30


@dataclass
class Head(FoldedModel, Regressor):
    """The options are explained in configs/model/shared/head.yaml."""

    blocks: tuple[str, ...] | None
    covariates: tuple[str, ...]
    features: tuple[str, ...]
    without: tuple[str, ...]
    allow: tuple[str, ...]
    by_sex: bool
    log_target: bool | None
    impute: Literal["median", "forest"]
    max_missing: Probability
    max_gap_days: NonNegative | None
    outlier_sd: Positive | None
    cap_sd: Positive | None

    explained_by = "analytes"

    @property
    @abstractmethod
    def learner_name(self) -> str: ...

    @abstractmethod
    def learner(self, seed: int) -> BaseEstimator: ...

    @abstractmethod
    def describe_learner(self) -> str: ...

    @property
    def title(self) -> str:
        inputs = (", ".join(self.panel.blocks) or "covariates") + ", by sex" * self.by_sex
        return f"Training: {self.learner_name} of {name_and_unit(self.target)[0]} on {inputs}"

    @property
    def source(self) -> str:
        return self.panel.blocks[0] if len(self.panel.blocks) == 1 else "combined"

    @property
    def logged(self) -> bool:
        return bool(self.facts.get("logged"))

    @property
    def all_inputs(self) -> list[str]:
        """Its features, and those of the models whose scores are among them."""
        return [*(name for part in self.panel.parts for name in part.features), *self.facts.get("inherited", ())]

    def inputs_from(self, block: str) -> list[str]:
        own = (name for part in self.panel.parts if part.block == block for name in part.features)
        return [*own, *self.facts.get("inherited", ())]

    def estimator(self, seed: int = 0) -> Pipeline:
        """Unfitted. Before the model has a panel, it takes any matrix of raw values."""
        standardiser, blocks = Standardiser(), None
        if panel := self.known_panel:
            standardiser, blocks = Standardiser(*panel.treatment), tuple(panel.part_of.tolist())
        imputer = Imputer(self.impute, self.cap_sd, seed, blocks)
        return Pipeline([("standardise", standardiser), ("impute", imputer), ("learn", self.learner(seed))])

    def prepare(self, cohort: Cohort, target: str, cache: Cache) -> Inputs:
        measured = cohort.visits[numeric_column(cohort.visits, target, "the target")] if target else np.nan
        panel, dropped = self.known_panel, None
        if panel is None:
            blocks = blood_blocks(cohort) if self.blocks is None else self.blocks
            panel, dropped = choose_panel(
                cohort, blocks, self.covariates, self.features, self.without, self.max_missing
            )
        sexless = (
            {"no sex": cohort.visits[find_column(cohort.visits, "sex", "model.by_sex")].isna()} if self.by_sex else {}
        )
        inputs = table_inputs(cohort, panel, measured, self.max_missing, self.max_gap_days, sexless)
        if dropped is None:
            return inputs
        first = baseline(inputs.visits)
        allowed = [name for pattern in self.allow for name in matching(pattern, panel.labels)]
        refuse_restatements(inputs.data.frame(first).drop(columns=allowed), first[cohort.visits.columns], target)
        return replace(inputs, left_out=pd.concat([dropped, inputs.left_out]))

    def learn(self, inputs: Inputs, job: Job) -> pd.DataFrame:
        self.known_panel, first = inputs.data.panel, baseline(inputs.visits)
        if not self._enough(first):
            raise Unavailable(
                f"Training needs {MIN_PEOPLE} people{' of each sex' * self.by_sex}, in more than one family, with the "
                f"model's features and differing values of {self.target}. `deltabmi check` shows what the cohort has."
            )
        positive = bool((first["measured"] > 0).all())
        if self.log_target and not positive:
            raise DeltaBMIError(f"{self.target} is not always above zero, so it needs model.log_target=false.")
        self.facts = {"logged": positive if self.log_target is None else self.log_target}
        self.models = self._fit(inputs, first, inputs.visits["fold"].unique(), job)
        if edge := self._grid_edge():
            log.warning(edge.strip())

        known, folds = validation_folds(first)
        self._validation = {}
        if self._enough(known[known["fold"] != folds[0]] if folds else known[:0]):
            predicted = self._fit(inputs, known, folds, job).out_of_fold(self.rows(inputs, known))
            predicted, measured = predicted[held := ~np.isnan(predicted)], known["measured"].to_numpy()[held]
            self._validation = accuracy(self._unscaled(predicted), measured) | {"n": held.sum()}
            if self.logged:
                self._validation["r2_log"] = accuracy(predicted, np.log(measured))["r2"]
        return pd.DataFrame()

    def estimate_out_of_fold(self, inputs: Inputs, trainer: Trainer) -> np.ndarray:
        return self._unscaled(self.models.out_of_fold(self.rows(inputs, inputs.visits)))

    def estimate(self, inputs: Inputs, visits: pd.DataFrame, trainer: Trainer) -> np.ndarray:
        return self._unscaled(self.models.averaged(self.new_rows(inputs, visits)))

    def predict_rows(self, inputs: Inputs) -> pd.DataFrame:
        rows = self.new_rows(inputs, inputs.visits)
        predicted, measured = self._unscaled(self.models.averaged(rows)), inputs.visits["measured"].to_numpy(float)
        return pd.DataFrame(self.with_interval(predicted) | {"delta": self.calibration.delta(predicted, measured)})

    def rows(self, inputs: Inputs, visits: pd.DataFrame) -> Rows:
        strata = visits["sex"].to_numpy(str) if self.by_sex else np.full(len(visits), EVERYONE)
        return Rows(inputs.data.of(visits), visits["fold"].to_numpy(), strata)

    def new_rows(self, inputs: Inputs, visits: pd.DataFrame) -> Rows:
        rows = self.rows(inputs, visits)
        if unknown := {*rows.strata} - {*self.models.strata}:
            raise DeltaBMIError(f"This model was fitted by sex, and had no {min(unknown)} people. Leave them out.")
        x = rows.x.copy()
        for stratum in np.unique(rows.strata):
            own = rows.strata == stratum
            x[own] = as_new_people(x[own], inputs.data, self.models.one_of(stratum)["standardise"])
        return replace(rows, x=x)

    def scaled(self, values: Any) -> np.ndarray:
        """The target on the scale that is modelled."""
        return np.log(np.asarray(values, float)) if self.logged else np.asarray(values, float)

    def learned_from(self, y: np.ndarray) -> np.ndarray:
        return np.abs(y - y.mean()) <= (self.outlier_sd or np.inf) * (y.std() or 1)

    def validation_metrics(self, scores: pd.DataFrame) -> dict[str, float]:
        return {f"val/{name}": value for name, value in self._validation.items()}

    def summarise(self, metrics: Mapping[str, float]) -> str:
        on_logs = f" (R² {metrics['val/r2_log']:z.2f} on the log scale)" if self.logged else ""
        return super().summarise(metrics) + on_logs

    def tables(self) -> dict[str, tuple[pd.DataFrame, str]]:
        chosen = {
            "penalty": "alpha_",
            "grid_edge": "edge_",
            "feature_fraction": "feature_fraction_",
            "trees": "n_trees_",
        }
        rows = [
            {"fold": fold, "sex": stratum if self.by_sex else ""}
            | {name: getattr(fitted[-1], key) for name, key in chosen.items() if hasattr(fitted[-1], key)}
            | ({"retained": np.count_nonzero(fitted[-1].coef_)} if hasattr(fitted[-1], "coef_") else {})
            for (fold, stratum), fitted in self.models.members.items()
        ]
        table = pd.DataFrame(rows)
        if "penalty" in table:
            table = table.assign(
                penalty=table["penalty"].map("{:.3g}".format),
                grid_edge=table["grid_edge"].map({True: "won", False: ""}),
            )
        return {"folds": (table, "What each fold's model chose, within its own training people.")}

    def describe(self) -> str:
        target = name_and_unit(self.target)[0]
        sizes = ", ".join(f"{len(part.features):,} of {part.block}" for part in self.panel.parts)
        batches = " batch means were removed," * bool(self.panel.batched)
        capped = f" and capped at ±{self.cap_sd:g}" if self.cap_sd else ""
        outliers = (
            f" People beyond ±{self.outlier_sd:g} SD of it were scored, but not learned from."
            if self.outlier_sd
            else ""
        )
        return (
            f"The features ({sizes}) were missing in at most {self.max_missing:.0%} of people, and a visit lacked at "
            f"most that share of a block. Within each training fold, raw values were logged where that lessened their "
            f"skew,{batches} values were z-scored{capped}, and gaps were filled "
            f"{'with the median' if self.impute == 'median' else 'by iterated random forests'}. The target was "
            f"{'ln ' * self.logged}{target} at each person's first usable visit.{outliers} {self.describe_learner()}"
            f"{self._grid_edge()}"
            f"{' Each sex had its own models.' * self.by_sex}"
            f"{' Exponentiated predictions estimate a median.' * self.logged}"
        )

    def _grid_edge(self) -> str:
        won = sum(bool(getattr(fitted[-1], "edge_", False)) for fitted in self.models.members.values())
        if not won:
            return ""
        outcome = "there the grid was extended" if self.estimator()[-1].extend else "a wider grid might fit better"
        return f" The penalty grid's edge won in {won} of {len(self.models.members)} models, so {outcome}."

    def _fit(self, inputs: Inputs, visits: pd.DataFrame, folds: Any, job: Job) -> FoldModels:
        rows, y, groups = self.rows(inputs, visits), self.scaled(visits["measured"]), pd.factorize(visits["unit"])[0]
        return FoldModels.fit(self.estimator(job.seed), rows, y, groups, folds, job.trainer.threads, self.learned_from)

    def _enough(self, visits: pd.DataFrame) -> bool:
        parts = [part for _, part in visits.groupby("sex")] if self.by_sex and len(visits) else [visits]
        return all(
            len(p) >= MIN_PEOPLE and p["measured"].nunique() > 1 and p["fold"].nunique() > 1 and p["unit"].nunique() > 5
            for p in parts
        )

    def _unscaled(self, predicted: np.ndarray) -> np.ndarray:
        return np.exp(predicted) if self.logged else predicted
