"""Builds models, sources and analyses from their part of a config."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deltabmi.commands.catalogue import Config
from deltabmi.commands.compose import PATH_KEY, Composer, flatten, without_paths
from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.models.base import Trainer
from deltabmi.options import Seed, parse
from deltabmi.runs.folder import PRETRAINED, Run, RunInfo
from deltabmi.runs.tracking import Logger, Tracker, tracking

if TYPE_CHECKING:
    from deltabmi.cohort.cohort import Cohort


EXTERNAL = "external"


def instantiate(node: Config, where: str) -> Any:
    """The dataclass that `_target_` names, with its options checked."""
    options = dict(node)
    module, _, name = str(options.pop("_target_", "")).rpartition(".")
    try:
        kind = getattr(import_module(module), name)
    except (ModuleNotFoundError, AttributeError, ValueError):
        raise DeltaBMIError(f"{where}_target_ names no class: '{module}.{name}'.") from None
    return parse(kind, options, where)


def analyses_of(config: Config) -> dict[str, Any]:
    return {name: instantiate(node, f"analysis.{name}.") for name, node in (config.get("analysis") or {}).items()}


def cache_of(config: Config) -> Cache:
    return parse(Cache, config["cache"], "cache.")


def trainer_of(config: Config) -> Trainer:
    return parse(Trainer, config["trainer"], "trainer.")


def cohort_of(config: Config) -> "Cohort":
    return instantiate(config["data"], "data.").load(cache_of(config))


def folder_data(root: str | Path, config: str | Path | None = None) -> Config:
    return Composer().compose("check", ["data=folder", f"data.root={root}", f"data.config={config or 'null'}"])["data"]


def external_data(cohort: "Cohort") -> Config:
    if cohort.external is None:
        raise Unavailable("It needs a second cohort. Name its folder in cohort.yaml, as in `external: {root: DIR}`.")
    return folder_data(cohort.external.root, cohort.external.config)


def out_of(config: Config) -> Path:
    if not config["out"]:
        raise DeltaBMIError("Say where the results go, with out=DIR.")
    return Path(config["out"]).expanduser().absolute()


def check_run_options(config: Config) -> None:
    """Refuse a wrong value before the slow work rather than after it."""
    parse(Logger, config["logger"], "logger.")
    parse(Seed, config["seed"], "seed")
    parse(bool, config["overwrite"], "overwrite")
    cache_of(config)
    trainer_of(config)


def run_info(command: Any, key: str, config: Config, cohort: "Cohort", data_fingerprint: str = "") -> RunInfo:
    return RunInfo(
        command=command,
        key=key,
        seed=config["seed"],
        cohort=cohort.name,
        simulated=cohort.simulated,
        note=cohort.note,
        cohort_fingerprint=cohort.fingerprint,
        data_fingerprint=data_fingerprint or cohort.fingerprint,
    )


def with_absolute_paths(config: Config, prefix: str = "") -> Config:
    """The config as it is stored, so that it means the same from any working folder."""

    def absolute(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return with_absolute_paths(value, f"{key}.")
        is_path = value and PATH_KEY.fullmatch(key) and (key, value) != ("panel", EXTERNAL)
        is_path = is_path and (value != PRETRAINED.name or Path(value).exists() or key == "out")
        return str(Path(value).expanduser().absolute()) if is_path else value

    return {key: absolute(f"{prefix}{key}", value) for key, value in config.items()}


@contextmanager
def tracker_of(config: Config, run: Run, job_type: str, about: Run | None = None) -> Iterator[Tracker]:
    """A run `about` a trained model joins that model's group, and shows its options."""
    logger = parse(Logger, config["logger"], "logger.")
    if about:
        trained = about.config()
        logger = replace(logger, group=logger.group or trained["logger"]["group"])
        config = {"model": trained["model"], "target": trained["target"], **config}
    flat = {key: value for key, value in flatten(without_paths(config)) if not key.startswith("logger.")}
    shown = {key.replace("._target_", ".kind"): value for key, value in flat.items()}
    shown |= {key: str(value).rpartition(".")[2] for key, value in shown.items() if key.endswith(".kind")}
    with tracking(logger, run, job_type, (about or run).info.key[:8], shown) as tracker:
        yield tracker
