"""What all regressors share: the correction that gives `delta`, and the prediction interval."""

import logging
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from deltabmi.cohort.cohort import Cohort, numeric_column
from deltabmi.cohort.names import name_and_unit
from deltabmi.files import read_json, write_json
from deltabmi.models.base import IDENTITY, Inputs, Job, Model, Trainer
from deltabmi.options import parse
from deltabmi.stats.accuracy import accuracy
from deltabmi.stats.calibration import Calibration, calibrate

log = logging.getLogger(__name__)

MIN_EXTERNAL_CALIBRATION = 500


class Regressor(Model):
    calibration: Calibration

    @abstractmethod
    def learn(self, inputs: Inputs, job: Job) -> pd.DataFrame:
        """Fit the predictor itself, and return its learning curve."""

    @abstractmethod
    def estimate(self, inputs: Inputs, visits: pd.DataFrame, trainer: Trainer) -> np.ndarray:
        """The uncorrected prediction for some of the visits of `inputs`."""

    def estimate_out_of_fold(self, inputs: Inputs, trainer: Trainer) -> np.ndarray:
        """As `estimate` for all its own visits; if it is cross-fitted, each by the model that held it out."""
        return self.estimate(inputs, inputs.visits, trainer)

    @property
    def logged(self) -> bool:
        """Whether it modelled the target's logarithm."""
        return False

    @property
    def columns(self) -> list[str]:
        return ["predicted", "lower", "upper"]

    def choose_target(self, cohort: Cohort, asked: str) -> str:
        return numeric_column(cohort.visits, asked, "the target")

    def fit(self, inputs: Inputs, target: str, job: Job) -> pd.DataFrame:
        self.target = target
        curve = self.learn(inputs, job)
        if self.cross_fitted:
            unseen = inputs.visits.assign(predicted=self.estimate_out_of_fold(inputs, job.trainer))
        else:
            unseen = inputs.visits[inputs.visits["split"] == "val"]
            unseen = unseen.assign(predicted=self.estimate(inputs, unseen, job.trainer))
        self.calibration = calibration_of(unseen)
        if self.calibration.reason:
            log.warning("This model gives no delta: %s.", self.calibration.reason)
        return curve

    def score(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        scores = self._uncorrected(inputs, self.estimate_out_of_fold(inputs, trainer))
        scores["held_out"] = (scores["split"] == "test") | self.cross_fitted
        if not self.cross_fitted:
            _correct(scores, scores["held_out"], self.calibration)
            return scores
        for rows, calibration in _correct_by_other_folds(scores):
            scores.loc[rows, ["lower", "upper"]] = pd.DataFrame(_interval(scores.loc[rows, "predicted"], calibration))
        return scores

    def score_external(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        """Refit the correction on one fold of ten, or, if that is too few, for each fold on the others."""
        scores = self._uncorrected(inputs, self.estimate(inputs, inputs.visits, trainer))
        tenth = scores["fold"] == scores["fold"].min()
        if len(_first_visits(scores[tenth])) >= MIN_EXTERNAL_CALIBRATION:
            scores["split"], scores["held_out"] = np.where(tenth, "val", "test"), ~tenth
            _correct(scores, ~tenth, calibration_of(scores[tenth]))
            return scores

        scores["split"], scores["held_out"] = "test", True
        _correct_by_other_folds(scores)
        return scores

    def validation_metrics(self, scores: pd.DataFrame) -> dict[str, float]:
        validation = scores[scores["split"] == "val"].dropna(subset="measured")
        metrics = accuracy(validation["predicted"].to_numpy(), validation["measured"].to_numpy())
        return {f"val/{name}": value for name, value in metrics.items()}

    def summarise(self, metrics: Mapping[str, float]) -> str:
        error = f"{metrics['val/mae']:.3g} {name_and_unit(self.target)[1]}".strip()
        return f"R² was {metrics['val/r2']:z.2f} and the mean absolute error {error}"

    def with_interval(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        return {"predicted": predicted, **_interval(predicted, self.calibration)}

    def write_state(self, folder: Path) -> None:
        write_json(folder / "calibration.json", asdict(self.calibration))

    def read_state(self, folder: Path) -> None:
        path = folder / "calibration.json"
        self.calibration = parse(Calibration, read_json(path), f"{path}: ")

    def _uncorrected(self, inputs: Inputs, predicted: np.ndarray) -> pd.DataFrame:
        return inputs.visits[IDENTITY].assign(**self.with_interval(predicted)).reset_index(drop=True)


def _first_visits(scores: pd.DataFrame) -> pd.DataFrame:
    """One visit each, so that people who are examined often do not weigh more."""
    return scores.dropna(subset="measured").drop_duplicates("person_id")


def calibration_of(scores: pd.DataFrame) -> Calibration:
    first = _first_visits(scores)
    return calibrate(first["predicted"].to_numpy(), first["measured"].to_numpy())


def _interval(predicted: np.ndarray, calibration: Calibration) -> dict[str, np.ndarray]:
    half_width = np.nan if calibration.half_width is None else calibration.half_width
    return {"lower": predicted - half_width, "upper": predicted + half_width}


def _correct_by_other_folds(scores: pd.DataFrame) -> list[tuple[pd.Series, Calibration]]:
    """If one fold gets no delta, none does. Returns each fold's rows and its calibration."""
    folds = [scores["fold"] == fold for fold in scores["fold"].unique()]
    by_fold = [(rows, calibration_of(scores[~rows])) for rows in folds]
    failed = next((calibration for _, calibration in by_fold if calibration.reason), None)
    for rows, calibration in by_fold:
        _correct(scores, rows, failed or calibration)
    return by_fold


def _correct(scores: pd.DataFrame, rows: pd.Series, calibration: Calibration) -> None:
    predicted, measured = scores.loc[rows, "predicted"], scores.loc[rows, "measured"]
    scores.loc[rows, "delta"] = calibration.delta(predicted.to_numpy(), measured.to_numpy())
    scores.loc[rows, "delta_percent"] = 100 * (predicted - measured) / measured.where(measured != 0)
    scores.loc[rows, "delta_problem"] = calibration.reason
