"""deltabmi predict"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.per_file import rows_for, write_rows
from deltabmi.ecg.reading import find_ecgs
from deltabmi.models.base import Model, Trainer
from deltabmi.runs.folder import Run

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainedModel:
    run: Run
    model: Model
    trainer: Trainer
    workers: int | None

    def predict(self, paths: str | PathLike[str] | Iterable[str | PathLike[str]]) -> "pd.DataFrame":
        """A row per ECG: file, the model's scores, and the problem if there are none."""
        given = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
        files = [file for path in given for file in (find_ecgs(path) if path.is_dir() else [path])]
        return rows_for(files, self.model.columns, self.chunks)

    def chunks(self, files: Sequence[Path]) -> Iterable["pd.DataFrame"]:
        return self.model.predict(files, self.trainer, self.workers)


def trained_model(config: Config) -> TrainedModel:
    run = Run.trained(config["run"])
    if run.info.simulated:
        log.warning("This model was trained on simulated data: its predictions say nothing about real people.")
    return TrainedModel(run, run.model(), building.trainer_of(config), building.cache_of(config).workers)


def predict(config: Config) -> "pd.DataFrame":
    trained = trained_model(config)
    return write_rows(config, trained.model.columns, trained.chunks, "Predicted")
