"""Times sweeps: python scripts/benchmarks/sweeps.py overhead | pruning SWEEP

SWEEP is the finished `out` of `deltabmi train -m sweep=resnet sweep.prune=false`, whose curves are replayed.
"""

import json
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
from timing import DELTABMI, command, median_seconds

from deltabmi.commands.sweeps.search import pruner

SMALL = ["data=simulated", "model.members=1", "model.epochs=2", "model.passes=2"]
ORDERS = 200


def overhead():
    with tempfile.TemporaryDirectory() as work:
        folders = (Path(work) / str(number) for number in count())

        def train(*options):
            command(DELTABMI, "train", *SMALL, *options, f"out={(out := next(folders))}")()
            return out

        train()  # fills the cache
        seconds = median_seconds(
            {
                "separate commands": lambda: [train(f"seed={seed}") for seed in range(8)],
                "sweep": lambda: train("-m", "seed=range(8)"),
                "sweep, one at a time": lambda: train("-m", "seed=range(8)", "launcher.jobs=1"),
            },
            repeats=1,
        )
        for name, value in seconds.items():
            print(f"8 trials, {name}: {value:.1f} s, {seconds['separate commands'] / value:.1f} times as fast")
        started = time.perf_counter()
        fitting = pd.read_csv(train("-m", "seed=range(16)", "launcher.jobs=1") / "leaderboard.csv")["train/seconds"]
        beyond = time.perf_counter() - started - fitting.sum()
        print(f"16 trials, beyond their epochs: {beyond / 16:.2f} s a trial, with the sweep's start and leaderboard")


def replay(curves):
    """The share of the CPU time that is spent, and the best validation R² among the trials that finish."""
    study, seconds = optuna.create_study(direction="maximize", pruner=pruner(len(curves[0]))), 0
    for curve in curves:
        trial = study.ask()
        for row in curve.itertuples():
            trial.report(row.val_r2, row.epoch)
            if pruned := row.epoch < len(curve) and trial.should_prune():
                break
        seconds += row.cpu_seconds
        study.tell(trial, *((None, optuna.trial.TrialState.PRUNED) if pruned else (curve["val_r2"].max(),)))
    return seconds / sum(curve["cpu_seconds"].iloc[-1] for curve in curves), study.best_value


def pruning(sweep):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    trials = sorted(Path(sweep).glob("[0-9]*"), key=lambda folder: int(folder.name))
    curves = [pd.read_csv(folder / "analyses/training/curve.csv") for folder in trials]
    best = max(json.loads((folder / "metrics.json").read_text())["val/r2"] for folder in trials)
    share, found = replay(curves)
    print(f"{len(curves)} trials, best R² {best:.3f}. With pruning: {share:.0%} of the time, and R² {found:.3f}")
    rng = np.random.default_rng(0)
    shares, founds = np.transpose([replay([curves[at] for at in rng.permutation(len(curves))]) for _ in range(ORDERS)])
    print(f"In {ORDERS} other orders: {shares.mean():.0%} of the time, half or less in {np.mean(shares <= 0.5):.0%}")
    print(f"  R² lost: {best - founds.mean():.4f} on average, {best - founds.min():.4f} at most")


if __name__ == "__main__":
    {"overhead": overhead, "pruning": pruning}[sys.argv[1]](*sys.argv[2:])
