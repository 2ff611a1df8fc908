"""deltabmi predict"""

import logging
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.per_file import files_to_write, rows_for, save_rows
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.reading import find_ecgs, recordings_in
from deltabmi.errors import DeltaBMIError
from deltabmi.files import require_own_csv
from deltabmi.models.base import Model
from deltabmi.models.regressor import Regressor
from deltabmi.runs.folder import PRETRAINED, Run

if TYPE_CHECKING:
    import pandas as pd

    from deltabmi.cohort.cohort import Cohort

    Source: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]] | pd.DataFrame | Cohort

log = logging.getLogger(__name__)

ADULT = 18


@dataclass(frozen=True)
class TrainedModel:
    run: Run
    model: Model
    config: Config
    calibrated_on: str  # the cohort behind its intervals and `delta`

    @property
    def cache(self) -> Cache:
        return building.cache_of(self.config)

    def predict(self, source: "Source") -> "pd.DataFrame":
        """A row per ECG file, or per row of a table or visit of a cohort: the scores, or the problem."""
        if self.model.reads_tables:
            return self._of_table(source)
        if not isinstance(source, Iterable | PathLike) or hasattr(source, "columns"):
            raise DeltaBMIError("This model reads ECG files, not a table. Give their paths.")
        given = [Path(path).expanduser() for path in ([source] if isinstance(source, str | PathLike) else source)]
        files = [file for path in given for file in (find_ecgs(path) if path.is_dir() else recordings_in(path))]
        return self.of_files(files)

    def of_files(self, files: Sequence[Path]) -> "pd.DataFrame":
        """Where a file states the target, or the height and weight for a BMI, it gets a `delta` too."""
        compute = partial(self.model.predict, trainer=building.trainer_of(self.config))
        rows = rows_for(files, self.model.columns, compute, self.config, aside="torch" not in sys.modules)
        if self.run.path == PRETRAINED:
            young = rows["facts"].map(lambda facts: facts.plausible("age")).astype(float).lt(ADULT) & rows[
                "problem"
            ].eq("")
            rows.loc[young, self.model.columns] = float("nan")
            rows.loc[young, "problem"] = f"under {ADULT} years old: the packaged model knows only adults"
        measured = rows.pop("facts").map(lambda facts: facts.plausible(self.model.target)).astype(float)
        if not (isinstance(self.model, Regressor) and measured[rows["problem"] == ""].notna().any()):
            return rows
        delta = self.model.calibration.delta(rows["predicted"].to_numpy(float), measured.to_numpy())
        return rows.assign(measured=measured, delta=delta, calibrated_on=self.calibrated_on)

    def _of_table(self, source: "Source") -> "pd.DataFrame":
        import pandas as pd

        from deltabmi.cohort.cohort import Cohort
        from deltabmi.models.tabular.model import TableModel
        from deltabmi.models.tabular.new_people import predict_cohort, predict_table

        assert isinstance(self.model, TableModel)
        if isinstance(source, str | PathLike):
            path = Path(source).expanduser()
            if not path.exists():
                raise DeltaBMIError(
                    f"{path} does not exist. Give a table with the model's features, or a cohort folder."
                )
            if not path.is_dir():
                return predict_table(self.model, path, self.cache)
            source = building.instantiate(building.folder_data(path), "data.").load(self.cache)
        if isinstance(source, Cohort):
            return predict_cohort(self.model, source, self.cache)
        if isinstance(source, pd.DataFrame):
            return predict_table(self.model, source, self.cache)
        return pd.concat([self._of_table(path) for path in source], ignore_index=True)


def trained_model(config: Config) -> TrainedModel:
    run = Run.trained(config["run"])
    if run.info.simulated:
        log.warning("This model was trained on simulated data: its predictions say nothing about real people.")
    model, calibrated_on = run.model(), run.info.cohort
    if config.get("calibration"):
        if not isinstance(model, Regressor):
            raise DeltaBMIError("This model predicts no target, so it has no calibration.")
        other = Run.open(config["calibration"])
        model.calibration, calibrated_on = other.calibration_of(run), other.info.cohort
    return TrainedModel(run, model, config, calibrated_on)


def predict(config: Config) -> "pd.DataFrame":
    trained = trained_model(config)
    if isinstance(trained.model, Regressor):
        log.info("Intervals and delta are calibrated on %s. For research, not for clinical use.", trained.calibrated_on)
        if reason := trained.model.calibration.reason:
            log.warning("There is no delta: %s.", reason)
    if not trained.model.reads_tables:
        rows = trained.of_files(files_to_write(config, trained.model.columns))
        return save_rows(rows, building.out_of(config), "Predicted", "ECG")
    rows, out = trained.predict(config["input"]), building.out_of(config)
    if rows.empty:
        raise DeltaBMIError(f"{config['input']} has no rows below its header.")
    require_own_csv(out, list(rows))
    return save_rows(rows, out, "Predicted", "row")
