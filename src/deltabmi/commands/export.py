"""deltabmi export"""

import logging
import shutil
from pathlib import Path

import pandas as pd

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.compose import without_paths
from deltabmi.errors import DeltaBMIError
from deltabmi.files import require_empty, whole, write_csv
from deltabmi.runs.folder import Run

log = logging.getLogger(__name__)


def export(config: Config) -> Run:
    """Copy only what is known to be free of people, so that a file added to the run by hand stays behind."""
    run, out = Run.open(config["run"]), building.out_of(config)
    if run.info.status != "complete":
        raise DeltaBMIError(f"{run.path} is not finished. Run the command that wrote it again, then export.")
    require_empty(out)
    with whole(out) as folder:
        for part in reversed(run.parts()):  # a study's report is made from its steps
            _export_one(part, folder / part.path.relative_to(run.path))
    log.info("Exported to %s", out)
    return Run.open(out)


def _export_one(run: Run, folder: Path) -> None:
    copy = Run(folder, run.info)
    copy.update()
    copy.write_config(without_paths(run.config()))
    if run.info.command == "train":
        run.model().save(folder / "model")
    if (run.path / "calibration.json").is_file():
        shutil.copyfile(run.path / "calibration.json", folder / "calibration.json")
    for name, section in run.own_sections().items():
        target = folder / "analyses" / name
        target.mkdir(parents=True)
        for table_name, table in section.tables.items():
            write_csv(target / f"{table_name}.csv", pd.DataFrame(table["rows"], columns=table["columns"]))
        for file in ["findings.json", *(f"{figure}.{kind}" for figure in section.figures for kind in ("png", "svg"))]:
            shutil.copyfile(section.folder / file, target / file)
    copy.publish()
