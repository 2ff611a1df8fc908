"""Times the ECG readers and `predict`: python scripts/benchmarks/readers.py FORMATS [readers] [predict]

FORMATS is the folder of sample files. The peers come with `pip install ecgdatakit sierraecg`.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import edfio
import h5py
import numpy as np
import pandas as pd
import pydicom
import wfdb
from scipy.io import loadmat
from timing import DELTABMI, command, median_seconds

import deltabmi


def readers(formats):
    import sierraecg
    from ecgdatakit import FileParser

    def kit(path):
        return FileParser().parse(path)

    def code(path):
        with h5py.File(path.rpartition("#")[0]) as file:
            return file["tracings"][0]

    peers = {
        "real/muse_example1.xml": {"ecgdatakit": kit},
        "real/philips_1_04.xml": {"ecgdatakit": kit, "sierraecg": sierraecg.read_file},
        "real/aecg_philips.xml": {"ecgdatakit": kit},
        "constructed/cardiosoft_ukb_layout.xml": {},
        "real/toolkit_example.scp": {"ecgdatakit": kit},
        "real/toolkit_example.dcm": {
            "ecgdatakit": kit,
            "pydicom": lambda path: pydicom.dcmread(path).waveform_array(0),
        },
        "constructed/edf_12lead_uv.edf": {"edfio": lambda path: [one.data for one in edfio.read_edf(path).signals]},
        "real/00101_hr.hea": {"wfdb": partial(wfdb.read_record, layout="uniform")},
        "real/A1983.mat": {"scipy": loadmat},
        "constructed/code15_layout.hdf5#1238362": {"h5py": code},
        "constructed/batch_uv_int16.npy#0": {"numpy": lambda path: np.load(path[:-2])[0] / 1000},
        "constructed/csv_semicolon_mv.csv": {"pandas": partial(pd.read_csv, sep=";", decimal=",")},
    }
    warnings.simplefilter("ignore")
    ours = partial(deltabmi.read_ecg, fs=500, unit="mV", leads="standard")
    for name, others in peers.items():
        jobs = {who: partial(read, f"{formats}/{name}") for who, read in {"deltabmi": ours, **others}.items()}
        seconds = median_seconds(jobs, 31)
        own = seconds.pop("deltabmi")
        beside = "".join(f"; {who} {1000 * value:.2f} ms, {value / own:.1f} times" for who, value in seconds.items())
        print(f"{name}: {1000 * own:.2f} ms{beside}", flush=True)


def predict(formats):
    real = Path(formats).absolute() / "real"
    samples = [path for path in sorted(real.iterdir()) if path.suffix.lower() in (".xml", ".dcm", ".scp", ".edf")]
    with tempfile.TemporaryDirectory() as work:
        one = command(DELTABMI, "predict", f"input={real}/muse_example1.xml", f"out={work}/one.csv")
        print(f"One XML file, whole command: {median_seconds({'one': one}, 7)['one']:.2f} s", flush=True)
        for count in (2_000, 20_000):
            (folder := Path(work, str(count))).mkdir()
            for number, sample in enumerate(islice(cycle(samples), count)):
                (folder / f"{number}{sample.suffix}").symlink_to(sample)
            (folder / "0_cut.xml").write_text("<RestingECG>")
            started = time.perf_counter()
            job = subprocess.Popen(
                [DELTABMI, "predict", f"input={folder}", f"out={folder}.csv"], stdout=subprocess.DEVNULL
            )
            peak = os.wait4(job.pid, 0)[2].ru_maxrss / 1024
            print(
                f"{len(pd.read_csv(f'{folder}.csv')):,} mixed files: {time.perf_counter() - started:.0f} s, "
                f"{peak:.0f} MB"
            )


if __name__ == "__main__":
    for name in sys.argv[2:] or ("readers", "predict"):
        {"readers": readers, "predict": predict}[name](sys.argv[1])
