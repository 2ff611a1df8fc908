"""What a sweep varies, read from Hydra's overrides."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from deltabmi.commands.catalogue import Config, choices
from deltabmi.commands.compose import TEXT_KEY, Composer, key_of, parsed
from deltabmi.errors import DeltaBMIError
from deltabmi.files import digest
from deltabmi.options import Count, Seed, parse

USUAL_TRIALS, MAX_GRID = 20, 1000


@dataclass(frozen=True)
class Settings:
    options: tuple[str, ...]
    trials: Count | None
    prune: bool
    seed: Seed


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool
    whole: bool


@dataclass(frozen=True)
class Trial:
    number: int
    values: Mapping[str, str]  # of the swept options
    config: Config


@dataclass(frozen=True)
class Space:
    command: str
    options: Mapping[str, list[str] | Interval]  # by key, with any + or ~; a fixed option has one value
    settings: Settings
    composer: Composer
    out: Path

    @classmethod
    def of(cls, command: str, overrides: Sequence[str], sweep: Config, composer: Composer) -> "Space":
        settings, given = parse(Settings, sweep, "sweep."), {key_of(override) for override in overrides}
        merged = [*(override for override in settings.options if key_of(override) not in given), *overrides]
        options = {o.partition("=")[0]: _values(o, composer) for o in merged if key_of(o) != "out"}
        space = cls(command, options, settings, composer, composer.out(command, merged))
        space._check()
        return space

    @property
    def swept(self) -> dict[str, list[str] | Interval]:
        return {key: values for key, values in self.options.items() if isinstance(values, Interval) or len(values) > 1}

    @property
    def adaptive(self) -> bool:
        return bool(self.settings.trials) or any(isinstance(values, Interval) for values in self.options.values())

    @property
    def size(self) -> int:
        if self.adaptive:
            return self.settings.trials or USUAL_TRIALS
        return prod(len(_ends(values)) for values in self.swept.values())

    def examples(self) -> list[Trial]:
        """All trials of a grid; or one of a search, which shows up a mistyped option."""
        values = [_ends(values)[: 1 if self.adaptive else None] for values in self.swept.values()]
        return [self.trial(n, dict(zip(self.swept, one, strict=True))) for n, one in enumerate(product(*values))]

    def trial(self, number: int, values: Mapping[str, str]) -> Trial:
        chosen = {key: values[key] if key in values else _ends(own)[0] for key, own in self.options.items()}
        overrides = {key: f"{key}={value}" if value or key[0] != "~" else key for key, value in chosen.items()}
        name = f"{number}_{'' if self.adaptive else ','.join(overrides[key] for key in values)}"
        folder = self.out / re.sub(r"[^\w.=,-]+", "_", name)[:100].rstrip("_")
        config = self.composer.compose(self.command, [*overrides.values(), f"out={folder}"])
        for run in [config, *(step["config"] for step in config.get("steps", {}).values())]:
            if "logger" in run:  # the folder's name could tell of a person or a site
                run["logger"]["group"] = run["logger"]["group"] or f"sweep-{digest(self.out)[:8]}"
        return Trial(number, {key_of(key): value for key, value in values.items()}, config)

    def _check(self) -> None:
        if not self.adaptive:
            if self.size > MAX_GRID:
                raise DeltaBMIError(f"This grid has {self.size:,} trials, over {MAX_GRID:,}. Try sweep.trials=50.")
            return
        if self.command != "train":
            raise DeltaBMIError(
                "Only `deltabmi train` can search: any other would choose by the test people's results. Write KEY=A,B."
            )
        if not self.swept:
            raise DeltaBMIError("A search needs something to vary, as in 'model.dropout=interval(0,0.5)'.")
        for key in self.swept:
            if key_of(key).partition(".")[0] in ("data", "target", "folds"):
                raise DeltaBMIError(f"Trials that differ in {key} cannot be compared. Run a search for each value.")


def _ends(values: list[str] | Interval) -> list[str]:
    return values if isinstance(values, list) else [f"{values.low:g}", f"{values.high:g}"]


def _values(override: str, composer: Composer) -> list[str] | Interval:
    key, _, value = override.partition("=")
    if TEXT_KEY.fullmatch(re.sub(r"^steps\.[^.]+\.", "", key_of(key))):
        return [value] if value.startswith(("'", '"')) or Path(value).exists() else value.split(",")
    read: Any = parsed(override)
    if read.is_interval_sweep():
        ends = read.value()
        low, high, log = ends.start, ends.end, "log" in ends.tags
        if low >= high or (log and low <= 0):
            raise DeltaBMIError(f"In '{override}', the first end must be the lower one{', and above 0' * log}.")
        return Interval(low, high, log, whole=isinstance(low, int))
    if value.startswith("glob("):
        names = read.value().filter(choices(key_of(key), composer.config_dir))
    else:
        names = list(read.sweep_string_iterator()) if read.is_sweep_override() else [value]
    if not names:
        raise DeltaBMIError(f"'{override}' gives no value.")
    return names
