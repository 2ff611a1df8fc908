"""The `deltabmi` command. It imports nothing heavy until the options have been checked."""

import argparse
import gc
import sys
from collections.abc import Sequence

from deltabmi.commands.catalogue import COMMANDS, collect_rarely, command_help, print_logs, summary
from deltabmi.errors import DeltaBMIError, suggest
from deltabmi.version import VERSION

USAGE = """deltabmi: from raw ECGs to ΔBMI and its hazard ratios.

usage: deltabmi COMMAND [KEY=VALUE ...]

{commands}

`deltabmi COMMAND --help` lists a command's options. To begin, on simulated data: deltabmi study"""
FLAGS = """flags:
  -m, --multirun        sweep over KEY=A,B or KEY=interval(A,B); each trial gets a folder in `out`
  --cfg job             print the composed config and stop
  --config-dir DIR      a folder of your own configs, laid out like ours
  --config-name NAME    start from NAME.yaml in that folder"""


def console(arguments: Sequence[str] | None = None) -> int:
    """`main` in a process of its own, which need not tidy its memory at the end."""
    collect_rarely()
    try:
        return main(arguments)
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    print_logs()
    try:
        _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except DeltaBMIError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"Error: {error}. Check the path, its permissions and the free space.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    return 0


def _dispatch(arguments: list[str]) -> None:
    command = arguments[0] if arguments else "--help"
    if command in ("-h", "--help", "help"):
        return print(USAGE.format(commands="\n".join(f"  {name:<10}{summary(name)}" for name in COMMANDS)))
    if command == "--version":
        return print(f"deltabmi {VERSION}")
    if command not in COMMANDS:
        raise DeltaBMIError(f"There is no command '{command}'. {suggest(command, COMMANDS)}")

    parser = argparse.ArgumentParser(f"deltabmi {command}", add_help=False, allow_abbrev=False)
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job"])
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("-cd", "--config-dir")
    parser.add_argument("-cn", "--config-name")
    flags, overrides = parser.parse_known_args(arguments[1:])
    if flags.help:
        return print(f"usage: deltabmi {command} [KEY=VALUE ...]\n\n{command_help(command, overrides)}\n{FLAGS}")

    from deltabmi.commands.compose import Composer
    from deltabmi.commands.launching import launch

    launch(command, overrides, Composer(flags.config_dir, flags.config_name), flags.multirun, only_show=bool(flags.cfg))
