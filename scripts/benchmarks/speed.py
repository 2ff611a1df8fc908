"""Times deltabmi beside the plain baseline, in one run: python scripts/benchmarks/speed.py PTBXL RUN [JOB ...]

RUN is a trained model=resnet. The jobs are startup, predict and network; the default is all of them.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import torch
from plain import PlainNetwork
from timing import DELTABMI, command, median_seconds

import deltabmi
from deltabmi.models.ecg.batches import batch_size_for
from deltabmi.models.hardware import Hardware, has_fast_bf16

RECORDS = 2000


def show(title, seconds):
    print(title)
    for name, value in seconds.items():
        ratio = f"{seconds['plain'] / value:6.2f}×" if "plain" in seconds else ""
        print(f"  {name:<32}{value:8.2f} s{ratio}", flush=True)


def startup(ptbxl, run):
    jobs = {
        "--help": command(DELTABMI, "--help"),
        "a mistyped option of train": command(DELTABMI, "train", "model.widht=2", status=2),
        "a mistyped option of a step": command(DELTABMI, "study", "steps.prognosis.exposur=x", status=2),
    }
    show("Start-up", median_seconds(jobs, 5))


def predict(ptbxl, run):
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work) / "ecgs"
        folder.mkdir()
        for header in sorted(ptbxl.glob("records100/*/*.hea"))[:RECORDS]:
            for file in (header, header.with_suffix(".dat")):
                shutil.copy(file, folder)
        model = deltabmi.load(run)
        ours = [DELTABMI, "predict", f"run={run}", f"out={work}/ours.csv"]
        jobs = {
            "plain": command(sys.executable, Path(__file__).with_name("plain.py"), folder, f"{work}/plain.csv"),
            "deltabmi predict": command(*ours, f"input={folder}"),
            "load(run).predict, in Python": lambda: model.predict(folder),
        }
        show(f"Files to predictions, {RECORDS:,} records", median_seconds(jobs))
        show("One record", median_seconds({"deltabmi predict": command(*ours, f"input={next(folder.glob('*.hea'))}")}))


def network(ptbxl, run):
    signals, targets = torch.randn(32, 8, 4096), torch.randn(32, 1)
    contenders = {"plain": (PlainNetwork(), False)}
    for bf16 in {False, has_fast_bf16("cpu")}:
        built = deltabmi.build("model", "resnet_paper").build().networks[0]
        contenders[f"resnet_paper, {'bf16' if bf16 else 'float32'}"] = (built, bf16)

    def training(model, bf16):
        optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=not isinstance(model, PlainNetwork))

        def step():
            with Hardware("cpu", bf16).autocast():
                loss = (model(signals) - targets).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        return step

    def prediction(model, bf16):
        if not isinstance(model.eval(), PlainNetwork):
            model.fold_batch_norms()

        def batches():
            with torch.inference_mode(), Hardware("cpu", bf16).autocast():
                for batch in signals.repeat(2, 1, 1).split(batch_size_for(4000)):
                    model(batch)

        return batches

    show("A training step of 32 ECGs", median_seconds({name: training(*c) for name, c in contenders.items()}, 5))
    show("Predicting 64 ECGs", median_seconds({name: prediction(*c) for name, c in contenders.items()}, 5))


if __name__ == "__main__":
    for name in sys.argv[3:] or ["startup", "predict", "network"]:
        {"startup": startup, "predict": predict, "network": network}[name](Path(sys.argv[1]), sys.argv[2])
