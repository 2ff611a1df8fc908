"""folds=K: a network for each fold, so that everyone has an out-of-fold prediction."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deltabmi.cohort.splits import hashed_folds
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.preprocessing import Preprocessing
from deltabmi.files import digest
from deltabmi.models.base import Inputs, Job, Trainer
from deltabmi.models.ecg.regressor import EcgRegressor, Predict
from deltabmi.models.ecg.resnet import ResNetRegressor
from deltabmi.options import Several
from deltabmi.stats.accuracy import accuracy

if TYPE_CHECKING:
    from deltabmi.cohort.cohort import Cohort

log = logging.getLogger(__name__)

STOPPING_SEED = -1  # no cohort has it, so the people who choose epochs are spread over all folds


@dataclass
class CrossFitted(EcgRegressor):
    """Its weights are those of all folds, named FOLD/WEIGHT."""

    network: ResNetRegressor
    folds: Several

    @property
    def cross_fitted(self) -> bool:
        return True

    @property
    def preprocessing(self) -> Preprocessing:
        return self.network.preprocessing

    @property
    def starting_point(self) -> ResNetRegressor:
        return next(iter(self._members().values()))

    def prepare(self, cohort: "Cohort", target: str, cache: Cache) -> Inputs:
        inputs = super().prepare(cohort, target, cache)
        return replace(inputs, details=digest(inputs.visits["fold"].tolist()))

    def learn(self, inputs: Inputs, job: Job) -> pd.DataFrame:
        visits, folds = inputs.visits, self._folds_of(inputs.visits)
        chooses = (visits["split"] != "test") & (hashed_folds(visits["unit"], STOPPING_SEED) == 1)
        trainer = replace(job.trainer, max_minutes=job.trainer.max_minutes and job.trainer.max_minutes / self.folds)
        self.weights, curves = {}, list[pd.DataFrame]()
        for fold in sorted(map(int, folds.unique())):
            log.info("Fold %d of %d", fold, self.folds)

            def on_epoch(row: Mapping[str, float], fold: int = fold) -> None:
                job.on_epoch({**row, "fold": fold, "epoch": row["epoch"] + (fold - 1) * self.network.epochs})

            others = visits.assign(split=np.where(chooses, "val", "train"))[folds != fold]
            own = Job(job.seed + fold * 1009, trainer, job.workspace / str(fold), on_epoch, job.start)
            member = self._unfitted()
            curves.append(member.learn(replace(inputs, visits=others), own).assign(fold=fold))
            self.weights |= {f"{fold}/{name}": value for name, value in member.weights.items()}
        return pd.concat(curves, ignore_index=True)

    def estimate_out_of_fold(self, inputs: Inputs, trainer: Trainer) -> np.ndarray:
        predicted, folds = np.full(len(inputs.visits), np.nan), self._folds_of(inputs.visits)
        for fold, member in self._members().items():
            predicted[folds == fold] = member.estimate(inputs, inputs.visits[folds == fold], trainer)
        return predicted

    def predictor(self, trainer: Trainer) -> Predict:
        predictors = [member.predictor(trainer) for member in self._members().values()]
        return lambda signals, rows: np.mean([predictor(signals, rows) for predictor in predictors], axis=0)

    def validation_metrics(self, scores: pd.DataFrame) -> dict[str, float]:
        known = scores[scores["split"] != "test"].dropna(subset="measured")
        metrics = accuracy(known["predicted"].to_numpy(), known["measured"].to_numpy())
        return {f"val/{name}": value for name, value in metrics.items()} | {"val/n": known["person_id"].nunique()}

    def describe(self) -> str:
        return (
            f"There were {len(self._members())} folds. Each model's validation people were a tenth of those outside "
            f"its fold and the test split. {self.starting_point.describe()}"
        )

    def _folds_of(self, visits: pd.DataFrame) -> pd.Series:
        return (visits["fold"] - 1) % self.folds + 1

    def _unfitted(self) -> ResNetRegressor:
        member = replace(self.network)
        member.target, member.weights = self.target, {}
        return member

    def _members(self) -> dict[int, ResNetRegressor]:
        members = {fold: self._unfitted() for fold in sorted({int(key.partition("/")[0]) for key in self.weights})}
        for key, value in self.weights.items():
            fold, _, name = key.partition("/")
            members[int(fold)].weights[name] = value
        return members
