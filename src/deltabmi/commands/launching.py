"""Runs a command line: once or as a sweep, here or on a cluster."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import yaml

from deltabmi.commands.catalogue import WRITE_RUNS, Config, execute
from deltabmi.commands.compose import Composer, key_of
from deltabmi.errors import DeltaBMIError


def launch(command: str, overrides: Sequence[str], composer: Composer, multirun: bool, only_show: bool = False) -> Any:
    groups = {override: key_of(override).partition(".")[0] for override in overrides}
    own = [override for override in overrides if groups[override] not in ("sweep", "launcher")]
    if len(own) < len(overrides) and command not in WRITE_RUNS:
        raise DeltaBMIError(f"sweep and launcher are options of {', '.join(WRITE_RUNS)}.")
    if not multirun and len(own) == len(overrides):
        config = composer.compose(command, own, only_show)
        return _show(config) if only_show else execute(command, config)

    from deltabmi.commands.sweeps.launchers import Slurm, launcher_of
    from deltabmi.commands.sweeps.space import Space

    settings = composer.launching([override for override in overrides if override not in own])
    launcher = launcher_of(settings["launcher"])
    if multirun or "sweep" in groups.values():
        space = Space.of(command, own, settings["sweep"], composer)
        if only_show or command not in WRITE_RUNS:
            for trial in space.examples():
                _show(trial.config) if only_show else execute(command, trial.config)
            return None

        from deltabmi.commands.sweeps.sweep import sweep

        return sweep(space, launcher)
    config = composer.compose(command, own, only_show)
    if only_show:
        return _show(config | {"launcher": settings["launcher"]})
    if isinstance(launcher, Slurm):
        return launcher.run_one(partial(execute, command, config), config)
    return execute(command, config)


def _show(config: Config) -> None:
    print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
