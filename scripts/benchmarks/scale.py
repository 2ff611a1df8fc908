"""Memory, the loader and the GPU: python scripts/benchmarks/scale.py memory [PEOPLE ...] | loader | gpu

The data are simulated. `memory` needs Linux, and 5 GB in the cache.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import deltabmi
from deltabmi.commands import building
from deltabmi.commands.compose import Composer
from deltabmi.models.ecg.batches import Crops


def simulated(people):
    return ["data=simulated", f"data.people={people}", "data.rate=100", "data.omics=false", "data.genetics=false"]


def prepared(people):
    config = Composer().compose("train", simulated(people))
    model = deltabmi.build("model", "resnet")
    return model.prepare(building.cohort_of(config), "bmi", building.cache_of(config))


def memory(*sizes):
    """Anonymous resident memory, which leaves out the mapped cache: the system can take that back at any time."""
    peaks = []
    for people in sizes or (7_800, 78_500):
        ecgs, peak = len(prepared(people).visits), 0
        with tempfile.TemporaryDirectory() as out:
            options = [*simulated(people), "model.members=1", "model.epochs=1", "model.passes=1", f"out={out}"]
            train = subprocess.Popen(
                [sys.executable, Path(__file__).parents[2] / "train.py", *options], stdout=subprocess.DEVNULL
            )
            while train.poll() is None:
                found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{train.pid}/status").read_text())
                peak = max(peak, int(found[1]) / 1024 if found else 0)
                time.sleep(0.02)
        assert train.returncode == 0
        peaks.append(peak)
        print(f"{ecgs:,} ECGs: {peak:.0f} MB at most, {peak / peaks[0]:.2f} times the first", flush=True)


def loader(people=7_800):
    inputs = prepared(people)
    rows = inputs.visits["cache_row"].to_numpy()
    for name, window, members, batch in (("resnet", 96, 5, 64), ("whole recordings", 1000, 1, 32)):
        crops = Crops(inputs.data, rows, np.zeros((len(rows), 5), np.float32), window, members, 5, batch, 0)
        started = time.process_time()
        count = sum(signals.shape[0] * signals.shape[1] for signals, _ in crops)
        print(f"{name}: {count / (time.process_time() - started):,.0f} crops a CPU second from {len(rows):,} ECGs")


def gpu(people=7_800):
    settings = {
        "cpu": ["trainer.device=cpu"],
        "float32": ["trainer.precision=float32"],
        "bf16": [],
        "bf16, compiled": ["trainer.compile=true"],
    }
    for model, options in {"resnet": ["model.passes=2"], "resnet_paper": [], "vae": []}.items():
        for name, trainer in settings.items():
            if (model, name) in (("resnet_paper", "cpu"), ("vae", "float32")):
                continue
            with tempfile.TemporaryDirectory() as out:
                quiet = ["model.epochs=3", "logger.mode=disabled", f"out={out}"]
                run = deltabmi.run("train", f"model={model}", *simulated(people), *options, *trainer, *quiet)
                seconds = pd.read_csv(run.path / "analyses/training/curve.csv")["seconds"]
                metric = run.model().ranked_by[0]
                print(
                    f"{model}, {name}: first epoch {seconds[0]:.1f} s, last {seconds[2] - seconds[1]:.2f} s, "
                    f"{metric} {run.metrics()[metric]:.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    {"memory": memory, "loader": loader, "gpu": gpu}[sys.argv[1]](*sys.argv[2:])
