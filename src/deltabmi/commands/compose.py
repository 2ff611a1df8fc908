"""Composes a command's config with Hydra, and turns Hydra's errors into advice."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from deltabmi.commands.catalogue import CONFIGS, Config, choices
from deltabmi.errors import DeltaBMIError, suggest

# Hydra's grammar would reject "ECG export (1)" and read 2024_01 as a number, so these are quoted for the user.
PATH_KEY = re.compile(
    r"out|run|vae|init|input|panel|calibration|with\..+|data\.(root|config|hosp)|model\.(parameters|scores)|analysis\.\w+\.(phecodes|genes|results|ld_panel)|cache\.dir"
)
TEXT_KEY = re.compile(
    rf"{PATH_KEY.pattern}|target|ecg\.unit|model\.(hold_out|cohorts|before|after|diet)|(analysis\.\w+\.)?(exposure|weights|reference|measurements)|logger\.(project|entity|group)"
)


@dataclass(frozen=True)
class Composer:
    config_dir: str | None = None
    config_name: str | None = None

    def compose(self, command: str, overrides: Sequence[str], allow_missing: bool = False) -> Config:
        """The resolved config as plain values. A study's holds the whole config of each step."""
        for_steps = [override for override in overrides if key_of(override).startswith("steps.")]
        own = [override for override in overrides if command != "study" or override not in for_steps]
        config = self._compose(self.config_name or command, own)
        if not allow_missing and (missing := [key for key, value in flatten(config) if value == "???"]):
            raise DeltaBMIError(f"`deltabmi {command}` needs {' and '.join(f'{key}=…' for key in missing)}")
        if command == "study":
            config["steps"] = self._steps(config, for_steps)
        return config

    def launching(self, overrides: Sequence[str]) -> Config:
        """The `sweep` and `launcher` options, which belong to no single run."""
        return self._compose("launch", overrides)

    def out(self, command: str, overrides: Sequence[str]) -> Path:
        out = self._compose(self.config_name or command, [one for one in overrides if key_of(one) == "out"]).get("out")
        if out in (None, "???"):
            raise DeltaBMIError("A multirun needs out=DIR, in which each trial gets a folder.")
        return Path(out).expanduser().absolute()

    def _steps(self, study: Config, overrides: Sequence[str]) -> Config:
        """Each step takes the study's options, then the recipe's overrides, then the user's."""
        asked: dict[str, list[str]] = {name: [] for name in study["steps"]}
        for override in overrides:
            parts = re.fullmatch(r"([+~]*)steps\.([^.=]+)\.(.+)", override, re.S)
            if not parts or parts[2] not in asked:
                wrong = parts[2] if parts else override
                raise DeltaBMIError(f"Write steps.NAME.KEY=VALUE; '{wrong}' is no step. {suggest(wrong, asked)}")
            asked[parts[2]].append(parts[1] + parts[3])

        steps = {}
        for name in sorted(asked, key=lambda name: not asked[name]):  # a typing error is found first
            step = study["steps"][name]
            own = [*step.get("overrides", []), *asked[name]]
            given = {key_of(override) for override in own}
            uses = {key: used for key, used in step.get("uses", {}).items() if key not in given}
            places = [f"{key}={Path(study['out']) / used}" for key, used in {**uses, "out": name}.items()]
            data = [] if "data" in given else [f"++data.{key}={literal(value)}" for key, value in study["data"].items()]
            inherited = [
                f"{key}={literal(value)}"
                for key, value in flatten(study)
                if key.partition(".")[0] not in ("data", "steps", "out", *given)
                and (key not in ("target", "folds") or step["command"] == "train")
            ]
            config = self._compose(step["command"], own, before=[*data, *inherited], after=places, step=name)
            if data:  # the command's default source must leave none of its options behind
                config["data"] = {key: config["data"][key] for key in study["data"]}
            steps[name] = {"command": step["command"], "uses": uses, "config": config}
        return {name: steps[name] for name in asked}

    def _compose(
        self, name: str, overrides: Sequence[str], before: Sequence[str] = (), after: Sequence[str] = (), step: str = ""
    ) -> Config:
        folder, search = CONFIGS, []
        if self.config_dir:
            folder, search = (
                Path(self.config_dir).expanduser().absolute(),
                ["hydra.searchpath=[pkg://deltabmi.configs]"],
            )
            if not folder.is_dir():
                raise DeltaBMIError(f"--config-dir {folder} is not a folder.")
            if not (folder / f"{name.removesuffix('.yaml')}.yaml").exists():
                folder, search = CONFIGS, [f"hydra.searchpath=[{literal(f'file://{folder}')}]"]
        quoted = [*before, *map(_quoted, [*overrides, *after])]
        try:
            with initialize_config_dir(str(folder), version_base="1.3"):
                try:
                    config = compose(name, [*search, *quoted])
                except HydraException as error:
                    if not (unknown := re.match(r"Could not override '([^']+)'", str(error))):
                        raise
                    groups = [override for override in quoted if (CONFIGS / key_of(override)).is_dir()]
                    valid = compose(name, [*search, *(group for group in groups if key_of(group) != unknown[1])])
                    raise _unknown_option(unknown[1], cast(Config, OmegaConf.to_container(valid)), step) from None
            return cast(Config, OmegaConf.to_container(config, resolve=True))
        except MissingConfigException as error:
            group, _, choice = (error.missing_cfg_file or "").rpartition("/")
            hint = (
                suggest(choice, choices(group, self.config_dir)) if group else "Check --config-dir and --config-name."
            )
            raise DeltaBMIError(f"There is no {group or 'config'} '{choice}'. {hint}") from None
        except OverrideParseException as error:
            raise _unreadable(error.override) from None
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            hint = " A sweep needs -m; a list is written [a,b]." if "Ambiguous value" in str(error) else ""
            raise DeltaBMIError(
                " ".join(str(error).splitlines()[: 2 if "composing config:" in str(error) else 1]) + hint
            ) from None


def flatten(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def without_paths(config: Config, prefix: str = "") -> Config:
    """The config as it may be shared."""
    return {
        key: without_paths(value, f"{prefix}{key}.") if isinstance(value, dict) else value
        for key, value in config.items()
        if not PATH_KEY.fullmatch(re.sub(r"^steps\.[^.]+\.config\.", "", f"{prefix}{key}"))
    }


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def literal(value: Any) -> str:
    """A value in Hydra's grammar."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(literal, value))}]"
    if isinstance(value, str):
        return QuotedString(value.replace("${", r"\${"), Quote.single).with_quotes()
    return "null" if value is None else str(value)


def _quoted(override: str) -> str:
    key, equals, value = override.partition("=")
    if not equals and not key.startswith("~"):
        raise DeltaBMIError(f"'{override}' is not an option. Options are written KEY=VALUE; see --help.")
    if not equals or not TEXT_KEY.fullmatch(key_of(key)) or value == "null":
        return override
    if not value:
        raise DeltaBMIError(f"{key}= has no value.")
    already_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    key = f"++{key_of(key)}" if key_of(key).startswith("with.") else key
    return f"{key}={value if already_quoted else literal(value)}"


def parsed(override: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([_quoted(override)])[0]
    except OverrideParseException:
        raise _unreadable(override) from None
    except HydraException as error:
        raise DeltaBMIError(f"Cannot read '{override}': {str(error).splitlines()[0]}") from None


def _unreadable(override: str) -> DeltaBMIError:
    return DeltaBMIError(
        f"Cannot read '{override}'. Write lists as [a,b], and put text with accents or punctuation in quotes, as in "
        "\"analysis.prognosis.covariates=['âge (ans)']\"."
    )


def _unknown_option(key: str, config: Config, step: str) -> DeltaBMIError:
    known = [name for name, _ in flatten(config) if not name.endswith("_target_")]
    first = key.partition(".")[0]
    if key in ("data.root", "data.config"):
        hint = "Choose the source first, with data=folder or data=ptbxl."
    elif first == "ecg" and "ecg" not in config:
        hint = "For a cohort, write it in cohort.yaml, as in `ecg: {fs: 500, unit: uV, leads: standard}`."
    elif first == "launcher" and config.get("launcher", {}).get("kind") == "local":
        hint = f"For a cluster's options, add launcher=slurm. {suggest(key, known)}"
    elif "steps" in config and first in ("model", "analysis", "exposure"):
        names = [name for name, spec in config["steps"].items() if (spec["command"] == "train") == (first == "model")]
        named = [name for name in names if name in key or (name, key) == ("prognosis", "exposure")]
        name = [*named, *names, "NAME"][0]
        hint = f"In a study, give it to a step: steps.{name}.{key}=…"
    else:
        same_ending = [name for name in known if name.endswith(f".{key}")]
        hint = f"Did you mean '{same_ending[0]}'?" if same_ending else suggest(key, [*known, *config])
    return DeltaBMIError(f"There is no option '{key}'{f' in the step {step}' if step else ''}. {hint}")
