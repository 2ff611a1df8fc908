"""Validation R² against CPU time, for both ResNets: python scripts/benchmarks/learning.py PTBXL OUT

Each trains on one thread, and OUT/learning.png shows the curves. It takes about an hour; runs that are
already in OUT are kept.
"""

import sys
from pathlib import Path

import pandas as pd

import deltabmi
from deltabmi.plots.style import new_figure, save_figure, styled

RUNS = {
    "resnet_one_minute": ("resnet, one member", ["model=resnet", "model.members=1", "model.epochs=7"]),
    "resnet": ("resnet", ["model=resnet"]),
    # The published rate of 0.001 is too high for 4,700 ECGs, and its plateau schedule needs dozens of epochs.
    # Here the network gets a schedule that ends with its budget, and the default model's loss and side targets.
    "resnet_paper": (
        "resnet_paper",
        [
            "model=resnet_paper",
            "model.schedule=one_cycle",
            "model.learning_rate=0.0003",
            "model.batch_size=16",
            "model.epochs=5",
            "model.loss=huber",
            "model.side_targets=[age,sex,height,weight]",
            "model.side_weight=0.3",
        ],
    ),
}


@styled()
def main(ptbxl, out):
    figure, (axes,) = new_figure(5.6, 3.3)
    for name, (label, options) in RUNS.items():
        file = out / name / "analyses" / "training" / "curve.csv"
        if not file.exists():
            data = ["data=ptbxl", f"data.root={ptbxl}"]
            deltabmi.run("train", *data, *options, f"out={out / name}", "trainer.threads=1", "logger.mode=disabled")
        curve = pd.read_csv(file)
        axes.plot(curve.cpu_seconds / 60, curve.val_r2, ".-", label=label)
        print(f"{label}: best R² {curve.val_r2.max():.3f} in {curve.cpu_seconds.max() / 60:.1f} CPU-minutes")
    axes.set(xscale="log", xlabel="CPU-minutes of training", ylabel="R² on PTB-XL fold 8", ylim=(0, 0.42))
    axes.set_xticks([0.1, 0.3, 1, 3, 10, 50], ["0.1", "0.3", "1", "3", "10", "50"])
    axes.legend(loc="lower left")
    save_figure(figure, out / "learning")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
