"""The commands, and their help, which is read from the config files."""

import gc
import logging
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any

COMMANDS = ("study", "train", "evaluate", "explain", "predict", "measure", "export", "check", "simulate", "cache")
WRITE_RUNS = COMMANDS[:4]
CONFIGS = Path(str(files("deltabmi.configs")))

Config = dict[str, Any]


def execute(command: str, config: Config, **shared: Any) -> Any:
    return getattr(import_module(f"deltabmi.commands.{command}"), command)(config, **shared)


def collect_rarely() -> None:
    """Imports make a million objects, and to keep tracing them costs most of a second."""
    gc.set_threshold(50_000, 20, 20)


def print_logs(level: int = logging.INFO) -> None:
    log = logging.getLogger("deltabmi")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stdout)], False
    log.setLevel(level)


def summary(command: str) -> str:
    return _text(command).partition("\n")[0].removeprefix("# ")


def choices(group: str, config_dir: str | None = None) -> list[str]:
    folders = [CONFIGS, *([Path(config_dir).expanduser()] if config_dir else [])]
    return sorted({path.stem for folder in folders for path in (folder / group).glob("*.yaml")})


def command_help(command: str, overrides: Sequence[str]) -> str:
    """The command's options with their comments, then those of each group's chosen config."""
    texts = [_text(name) for name in (command, *re.findall(r"^  - (?!_self_)(\w+)$", _text(command), re.M))]
    texts += [_text("launch")] * (command in WRITE_RUNS)
    asked = dict(override.partition("=")[::2] for override in overrides)
    parts = [summary(command), "".join(_options(text) for text in texts)]
    for group, at_top, default in re.findall(r"^  - (\w+)(@_global_)?: (\[.*\]|\w+)", "".join(texts), re.M):
        for choice in re.findall(r"\w+", asked.get(group, default)):
            heading = f"{group}={choice} (choose from {', '.join(choices(group))})"
            options = _with_shared(group, choice) if choice in choices(group) else ""
            prefix = "" if at_top or group == "recipe" else f"{group}.{choice}." if group == "analysis" else f"{group}."
            parts.append(f"{heading}\n" + re.sub(r"^  (?=\w)", f"  {prefix}", options, flags=re.M))
    return "\n".join(part.rstrip() + "\n" for part in parts)


def _with_shared(group: str, choice: str) -> str:
    shared = re.findall(r"^  - (?!_self_)([\w/]+)(?:@_here_)?$", _text(f"{group}/{choice}"), re.M)
    own = _options(_text(f"{group}/{choice}"))
    given = set(re.findall(r"^  (\w+):", own, re.M))
    inherited = "".join(_with_shared(group, name) for name in shared).splitlines(keepends=True)
    return own + "".join(line for line in inherited if line.strip().partition(":")[0] not in given)


def _text(name: str) -> str:
    return (CONFIGS / f"{name}.yaml").read_text(encoding="utf-8")


def _options(text: str) -> str:
    body = re.sub(r"\A(#.*\n)*(defaults:\n(  - .*\n)*)?\n?(_target_.*\n)?", "", text)
    return "".join(f"  {line}\n" for line in body.splitlines() if line)
