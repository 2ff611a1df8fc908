"""The commands and configs, for use from Python."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deltabmi.commands import building
from deltabmi.commands.catalogue import COMMANDS
from deltabmi.commands.compose import Composer
from deltabmi.commands.launching import launch
from deltabmi.commands.predict import TrainedModel, trained_model
from deltabmi.errors import DeltaBMIError, suggest

if TYPE_CHECKING:
    from deltabmi.cohort.cohort import Cohort

MULTIRUN = ("-m", "--multirun")


def run(command: str, *overrides: str) -> Any:
    """Run a command as the terminal would: run("train", "data=ptbxl", "data.root=ptb-xl").

    A sweep returns its leaderboard.
    """
    if command not in COMMANDS:
        raise DeltaBMIError(f"There is no command '{command}'. {suggest(command, COMMANDS)}")
    options = [override for override in overrides if override not in MULTIRUN]
    return launch(command, options, Composer(), multirun=len(options) < len(overrides))


def load(run: str | PathLike[str] = "pretrained", *overrides: str) -> TrainedModel:
    """A trained model, ready to predict. Overrides are those of `deltabmi predict`."""
    return trained_model(Composer().compose("predict", [f"run={run}", *overrides], allow_missing=True))


def load_cohort(
    root: str | PathLike[str], config: str | PathLike[str] | None = None, measure: bool = False
) -> "Cohort":
    """A cohort folder. `config` is a cohort.yaml kept elsewhere; `measure` adds the block ecg_measures."""
    from deltabmi.cohort.ecg_block import with_ecg_block

    composed = Composer().compose("cache", []) | {
        "data": building.folder_data(Path(root), Path(config) if config else None)
    }
    cohort = building.cohort_of(composed)
    return with_ecg_block(cohort, building.cache_of(composed)) if measure else cohort


def build(group: str, name: str, **options: Any) -> Any:
    """An analysis, model or data source with its config's defaults: build("analysis", "prognosis", exposure="sbp")."""
    config = Composer().compose("evaluate" if group == "analysis" else "train", [f"{group}={name}"], allow_missing=True)
    node = config[group][name] if group == "analysis" else config[group]
    return building.instantiate(node | options, "")
