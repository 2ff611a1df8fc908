"""Weights & Biases, given aggregates only: no person, path, host name or console output."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from deltabmi.files import remove
from deltabmi.privacy import MASK
from deltabmi.runs.findings import Section
from deltabmi.runs.folder import Run

log = logging.getLogger(__name__)

# wandb reads these before it has settings, and would otherwise report errors and look for a container.
ENVIRONMENT = {"WANDB_ERROR_REPORTING": "false", "WANDB_DOCKER": "none", "WANDB_SILENT": "true"}
PRIVATE_SETTINGS = {
    "console": "off",
    "host": "hidden",
    "disable_git": True,
    "disable_code": True,
    "save_code": False,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
    "symlink": False,
    "init_timeout": 30,
}


@dataclass(frozen=True)
class Logger:
    mode: Literal["offline", "online", "disabled"]
    project: str
    entity: str | None
    group: str | None
    tags: tuple[str, ...]


class Tracker:
    """An open W&B run, or none."""

    def __init__(self, run: Any = None) -> None:
        self._run = run

    def log_epoch(self, metrics: Mapping[str, float]) -> None:
        if self._run:
            self._run.log(dict(metrics))

    def log_section(self, section: Section) -> None:
        if not self._run:
            return
        import wandb

        prefix = section.folder.name
        panels = {
            f"{prefix}/figures/{name}": wandb.Image(str(section.folder / f"{name}.png"), caption=caption)
            for name, caption in section.figures.items()
        }
        for name, stored in section.tables.items():
            rows = [[None if cell == MASK else cell for cell in row] for row in stored["rows"]]
            key = f"{prefix}/tables/{name}"
            panels[key] = wandb.Table(stored["columns"], rows, allow_mixed_types=True)
            if self._run.offline:
                # Bound first, a table is kept as a run file. Otherwise it waits in a staging folder
                # under the user's home, and that path is written into the run.
                panels[key].bind_to_run(self._run, key, self._run.step)
        self._run.log(panels)
        self._run.summary.update(section.metrics)


@contextmanager
def tracking(logger: Logger, run: Run, job_type: str, config: Mapping[str, Any]) -> Iterator[Tracker]:
    """`config` must already be free of paths. The W&B run is stored under the run folder."""
    if logger.mode == "disabled":
        yield Tracker()
        return
    with _environment(ENVIRONMENT | {"WANDB_MODE": logger.mode}):
        import wandb

        def start(mode: Literal["offline", "online", "disabled"]) -> Any:
            return wandb.init(
                mode=mode,
                dir=run.path,
                project=logger.project,
                entity=logger.entity,
                group=logger.group,
                job_type=job_type,
                name=f"{job_type}-{run.info.key[:6]}",
                tags=[*logger.tags, *(["simulated"] if run.info.simulated else [])],
                config={**config, "cohort": run.info.cohort, "simulated": run.info.simulated},
                reinit="create_new",
                settings=wandb.Settings(**PRIVATE_SETTINGS),
            )

        try:
            opened = start(logger.mode)
        except wandb.Error as error:
            log.warning("W&B did not start (%s), so this run is logged offline.", error)
            opened = start("offline")
        opened.define_metric("epoch")
        for curves in ("train/*", "val/*"):
            opened.define_metric(curves, step_metric="epoch")
        exit_code = 1
        try:
            yield Tracker(opened)
            exit_code = 0
        finally:
            opened.finish(exit_code)
            # wandb's debug logs name local paths, and run folders get passed around. A killed run leaves some too.
            for logs in run.path.glob("wandb/*/logs"):
                remove(logs)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
