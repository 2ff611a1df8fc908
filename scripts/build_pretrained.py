"""Rebuilds the packaged model: python scripts/build_pretrained.py PTBXL WORK_FOLDER

The package's model is replaced only by one that is clearly better on the validation fold. Only then is the test fold
scored, and the table for docs/model-card.md printed.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd

import deltabmi
from deltabmi.commands.catalogue import print_logs
from deltabmi.commands.seen import SEEN_FILE
from deltabmi.runs.folder import PRETRAINED, Run

CLEARLY = 0.01  # of R²; seeds differ by about this much

if __name__ == "__main__":
    print_logs()
    ptbxl, work = sys.argv[1], Path(sys.argv[2])
    options = ["data=ptbxl", f"data.root={ptbxl}", "trainer.precision=float32", "logger.mode=disabled"]
    run = deltabmi.run("train", *options, f"out={work / 'run'}")
    if PRETRAINED.exists() and run.metrics()["val/r2"] < (old := Run.open(PRETRAINED).metrics()["val/r2"]) + CLEARLY:
        sys.exit(f"Kept the packaged model: its validation R² is {old:.3f}, against {run.metrics()['val/r2']:.3f}.")
    deltabmi.run("evaluate", f"run={run.path}", "analysis=accuracy", "logger.mode=disabled")
    shutil.rmtree(PRETRAINED, ignore_errors=True)
    deltabmi.run("export", f"run={run.path}", f"out={PRETRAINED}")
    shutil.rmtree(PRETRAINED / "analyses")
    (PRETRAINED / "report.html").unlink()
    (PRETRAINED / SEEN_FILE).write_text("\n".join(sorted(run.scores().query("split != 'test'")["content"])) + "\n")
    accuracy, coverage = (pd.read_csv(run.path / f"analyses/accuracy/{name}.csv") for name in ("subgroups", "coverage"))
    table = accuracy[accuracy["predictor"] == "model"].merge(coverage[["group", "coverage"]])
    print(table[["group", "n", "r2", "r2_low", "r2_high", "mae", "bias", "coverage"]].round(2).to_string(index=False))
