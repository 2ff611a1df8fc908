"""deltabmi predict"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.ecg.reading import find_ecgs
from deltabmi.errors import DeltaBMIError
from deltabmi.files import require_own_csv, write_csv
from deltabmi.models.base import Model, Trainer
from deltabmi.runs.folder import Run

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

COLUMNS = ["file", "predicted", "lower", "upper", "problem"]


@dataclass(frozen=True)
class TrainedModel:
    run: Run
    model: Model
    trainer: Trainer
    workers: int | None

    def predict(self, paths: str | PathLike[str] | Iterable[str | PathLike[str]]) -> "pd.DataFrame":
        """A row per ECG: file, predicted, lower and upper (a 90% interval), and the problem if there is no number."""
        import pandas as pd

        given = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
        files = [file for path in given for file in (find_ecgs(path) if path.is_dir() else [path])]
        if not files:
            return pd.DataFrame(columns=COLUMNS)
        rows = pd.concat(self.model.predict(files, self.trainer, self.workers), ignore_index=True)
        return rows.assign(file=[str(file) for file in files])[COLUMNS]


def trained_model(config: Config) -> TrainedModel:
    run = Run.trained(config["run"])
    if run.info.simulated:
        log.warning("This model was trained on simulated data: its predictions say nothing about real people.")
    return TrainedModel(run, run.model(), building.trainer_of(config), building.cache_of(config).workers)


def predict(config: Config) -> "pd.DataFrame":
    out = building.out_of(config)
    require_own_csv(out, COLUMNS)
    rows = trained_model(config).predict(find_ecgs(Path(config["input"]).expanduser()))
    write_csv(out, rows.round(4))
    unusable = rows["predicted"].isna()
    if unusable.all():
        raise DeltaBMIError(f"No ECG could be used. {rows['file'][0]}: {rows['problem'][0]}. All reasons are in {out}.")
    problems = f"; {unusable.sum():,} more have a problem instead of a number" if unusable.any() else ""
    log.info("Predicted %s ECGs%s: %s", f"{(~unusable).sum():,}", problems, out)
    return rows
