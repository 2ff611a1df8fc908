"""Weights & Biases, given aggregates only: no person, path, host name or console output."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from deltabmi.errors import Pruned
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
    "init_timeout": 20,
    "finish_timeout": 60,  # what has not gone up by then stays on disk for `wandb sync`
}
RETRY_SECONDS = 600  # so that not every trial of a sweep waits for a server that is down
_offline_until = 0.0


@dataclass(frozen=True)
class Logger:
    mode: Literal["offline", "online", "disabled"]
    project: str
    entity: str | None
    group: str | None
    tags: tuple[str, ...]
    weights: bool = False


class Tracker:
    """An open W&B run, or none. If W&B fails, the work goes on without it."""

    def __init__(self, run: Any = None, weights: bool = False) -> None:
        self._run, self._weights = run, weights

    def log_epoch(self, metrics: Mapping[str, float]) -> None:
        self._send(lambda run: run.log(dict(metrics)))

    def log_section(self, section: Section) -> None:
        self._send(lambda run: run.log(_panels(run, section)))
        self._send(lambda run: run.summary.update(section.metrics))

    def log_model(self, folder: Path) -> None:
        if self._weights:
            self._send(lambda run: run.log_artifact(str(folder), f"model-{run.config['model_id']}", "model"))

    def finish(self, outcome: Literal["complete", "pruned", "failed"]) -> None:
        self._send(lambda run: run.summary.update({"outcome": outcome}))
        self._send(lambda run: run.finish(int(outcome == "failed")))

    def _send(self, call: Callable[[Any], object]) -> None:
        if self._run is None:
            return
        try:
            call(self._run)
        except Exception as error:  # its client reports a lost service through many exception types
            log.warning("W&B failed (%s). The run folder still gets every result.", error)


@contextmanager
def tracking(logger: Logger, run: Run, job_type: str, model_id: str, config: Mapping[str, Any]) -> Iterator[Tracker]:
    """`config` is flat and free of paths. Runs about one model share `model_id`. They are stored in the run folder."""
    if logger.mode == "disabled":
        yield Tracker()
        return
    with _environment(ENVIRONMENT | {"WANDB_MODE": logger.mode}):
        options = {
            "dir": run.path,
            "project": logger.project,
            "entity": logger.entity,
            "group": logger.group or model_id,
            "job_type": job_type,
            "name": f"{job_type}-{model_id}",
            "tags": [*logger.tags, *(["simulated"] if run.info.simulated else [])],
            "config": {**config, "model_id": model_id, "cohort": run.info.cohort, "simulated": run.info.simulated},
        }
        tracker = Tracker(_open(logger.mode == "online", options), logger.weights)
        try:
            yield tracker
        except BaseException as error:
            tracker.finish("pruned" if isinstance(error, Pruned) else "failed")
            raise
        else:
            tracker.finish("complete")
        finally:
            # wandb's debug logs name local paths, and run folders get passed around. A killed run leaves some too.
            for logs in run.path.glob("wandb/*/logs"):
                remove(logs)


def _open(online: bool, options: Mapping[str, Any]) -> Any:
    """Online if that works, or else offline, or else not at all."""
    import wandb
    from wandb.sdk.lib.wbauth import authenticate_session

    global _offline_until
    modes: tuple[Literal["online", "offline"], ...] = ("online", "offline")
    for mode in modes if online and time.monotonic() >= _offline_until else modes[1:]:
        try:
            # Without a key, wandb.init would wait for one to be typed.
            host = mode == "online" and wandb.setup().settings.base_url
            if host and not authenticate_session(host=host, source="deltabmi", prompt=False):
                raise wandb.Error("there is no key; run `wandb login`")
            opened = wandb.init(mode=mode, reinit="create_new", settings=wandb.Settings(**PRIVATE_SETTINGS), **options)
        except Exception as error:
            _offline_until = time.monotonic() + RETRY_SECONDS
            log.warning("W&B did not start %s (%s).", mode, str(error).partition("\n")[0].rstrip("."))
            continue
        if online and mode == "offline":
            log.warning("This run is logged offline. `wandb sync %s` sends it later.", Path(opened.dir).parent)
        opened.define_metric("epoch")
        for curves in ("train/*", "val/*"):
            opened.define_metric(curves, step_metric="epoch")
        return opened
    return None


def _panels(run: Any, section: Section) -> dict[str, Any]:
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
        if run.offline:
            # Bound first, a table is kept as a run file. Otherwise it waits in a staging folder
            # under the user's home, and that path is written into the run.
            panels[key].bind_to_run(run, key, run.step)
    return panels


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
