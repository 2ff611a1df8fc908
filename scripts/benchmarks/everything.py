"""Times every step of every recipe, as a command and from Python: everything.py [--no-python] PEOPLE ... [RECIPE ...]

The cohorts are simulated. Rows are ranked by the seconds that a user waits, with start-up, figures and the report.
The peers are in the other scripts of this folder, each at its paper's size.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from importlib.resources import files

import pandas as pd
import yaml
from timing import DELTABMI

import deltabmi
from deltabmi.commands.catalogue import choices


def as_command(words):
    started = time.perf_counter()
    process = subprocess.Popen([DELTABMI, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    return {"command_s": time.perf_counter() - started, "GB": usage.ru_maxrss / 1e6, "failed": bool(status)}


def from_python(words):
    started = time.perf_counter()
    deltabmi.run(*words)
    return {"python_s": time.perf_counter() - started}


def steps(recipes, work):
    """Each step's name and words."""
    for recipe in recipes:
        for name, step in yaml.safe_load((files("deltabmi.configs") / f"recipe/{recipe}.yaml").read_text())[
            "steps"
        ].items():
            uses = [
                f"++{key}={work}/{recipe}/{used.rstrip('?').split('|')[0]}"
                for key, used in step.get("uses", {}).items()
            ]
            data = ["data=folder", f"data.root={work}/cohort", "logger.mode=disabled"]
            yield f"{recipe}/{name}", [step["command"], *step.get("overrides", ()), *uses, *data]
    yield "check", ["check", "data=folder", f"data.root={work}/cohort"]
    for command in ("predict", "measure"):
        yield f"{command}.csv", [command, f"input={work}/cohort/ecgs"]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    recipes, tables = [word for word in sys.argv[1:] if word in choices("recipe")] or choices("recipe"), {}
    for people in filter(str.isdecimal, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as work:
            rows = {"simulate": as_command(["simulate", f"people={people}", "seed=7", f"out={work}/cohort"])}
            for name, words in steps(recipes, work):
                os.environ["DELTABMI_CACHE"] = f"{work}/cache"
                rows[name] = as_command([*words, f"out={work}/{name}"])
                if "--no-python" not in sys.argv and not rows[name]["failed"]:
                    os.environ["DELTABMI_CACHE"] = f"{work}/python/cache"
                    rows[name] |= from_python([*words, f"out={work}/python/{name}"])
                print(people, name, rows[name], file=sys.stderr, flush=True)
        tables[people] = pd.DataFrame.from_dict(rows, orient="index")
    table = pd.concat(tables, axis=1)
    print(table.sort_values(table.columns[0], ascending=False).round(2).to_string())
