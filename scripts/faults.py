"""Kills commands at random moments, starves them of space and runs two at once: python scripts/faults.py [ROUNDS]

After each fault the same command must finish, with the tables of an undisturbed run. It needs Linux or macOS.
"""

import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

DELTABMI = str(Path(sys.executable).with_name("deltabmi"))
DATA = ["data=folder", "data.root=cohort", "logger.mode=disabled"]
COMMANDS = {
    "simulate": ["simulate", "people=500", "rate=100"],
    "network": ["train", *DATA, "model.members=1", "model.epochs=4", "model.passes=2", "model.width=0.25"],
    "table": ["train", *DATA, "model=lasso", "model.blocks=[labs]"],
    "sweep": ["train", "-m", *DATA, "model=ridge,ols", "model.blocks=[labs]"],
    "evaluate": ["evaluate", "run=table", "analysis=[accuracy,phewas]", "logger.mode=disabled"],
    "study": [
        "study",
        *DATA,
        "recipe=weight_loss_response",
        "steps.response.model.blocks=[labs]",
        "steps.accuracy.analysis.response.permutations=2",
    ],
    "predict": ["predict", "input=cohort/ecgs"],
    "export": ["export", "run=table"],
}


def start(name, out, most_bytes=None):
    def starve():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    words, environment = [DELTABMI, *COMMANDS[name], f"out={out}"], os.environ | {"DELTABMI_CACHE": f"cache-{out}"}
    return subprocess.Popen(
        words,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=most_bytes and starve,
    )


def finish(process):
    said = process.communicate()[0]
    if "Traceback" in said:
        print(f"  A traceback from {process.args}:\n{said[-1500:]}")
    return process.returncode, said


def tables(out):
    files = [Path(out)] if Path(out).is_file() else [*Path(out).rglob("*.csv"), *Path(out).rglob("*.parquet")]
    read = {
        file.relative_to(out): pd.read_parquet(file) if file.suffix == ".parquet" else pd.read_csv(file)
        for file in files
        if file.stat().st_size > 1
    }
    return {
        name: table.drop(columns=table.filter(regex="seconds|folder").columns).round(4).to_csv()
        for name, table in read.items()
    }


def kill(name, out, seconds):
    process = start(name, out)
    time.sleep(random.uniform(0.3, 1) * seconds)
    process.kill()
    finish(process)


def fill(name, out, seconds):
    finish(start(name, out, random.choice([2_000, 20_000, 100_000])))


def race(name, out, seconds):
    for process in [start(name, out), start(name, out)]:
        finish(process)


if __name__ == "__main__":
    failures = 0
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        for name in COMMANDS:
            whole, began = "cohort" if name == "simulate" else name, time.perf_counter()
            status, said = finish(start(name, whole))
            assert status == 0, said
            seconds, expected = time.perf_counter() - began, tables(whole)
            for number, fault in enumerate([kill, kill, fill, race] * int((sys.argv[1:] or [1])[0])):
                fault(name, out := f"{name}{number}", seconds)
                said = finish(start(name, out))[1]  # it may refuse a folder that is already whole
                failures += not (recovered := Path(out).exists() and tables(out) == expected)
                print(f"{name}, {fault.__name__}: {'recovered' if recovered else said[-600:]}", flush=True)
    sys.exit(failures)
