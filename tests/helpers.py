"""Small builders shared by the tests."""

import json
import os
import subprocess
import sys
from base64 import b64encode

import numpy as np
import pandas as pd
import wfdb

import deltabmi
from deltabmi.analyses.scored import Scored
from deltabmi.cohort.simulation.heart import Heart, record_ecg
from deltabmi.commands.building import cache_of, trainer_of
from deltabmi.commands.cli import main
from deltabmi.commands.compose import Composer
from deltabmi.commands.scoring import score_runs
from deltabmi.ecg.record import STANDARD_LEADS
from deltabmi.runs.folder import Run

TINY = ["model.members=1", "model.epochs=3", "model.passes=4", "model.batch_size=32", "model.windows=4"]
TINY += ["model.leads=[I,II,V2,V5]", "model.channels=[16,16,16,24]"]
QUIET = ["logger.mode=disabled"]
HEART = Heart(axis=45, voltage=1, heart_rate=70, pr_ms=160, qrs_ms=92, qt_ms=390, chest_rotation=20)


def heartbeat(fs=500, seed=0):
    return record_ecg(HEART, fs, 50, np.random.default_rng(seed))


def write_ecg(stem, signal, fs=500, leads=STANDARD_LEADS, unit="mV"):
    wfdb.write_signals(
        stem, signal.T.copy(), fs=fs, kind="physical", formats="16", channel_names=leads, units=[unit] * len(leads)
    )
    return stem.with_suffix(".hea")


def write_muse(path, signal, person="1", date="01-31-2020", extra="", leads=STANDARD_LEADS, kinds=("Median", "Rhythm")):
    def block(kind):
        counts = np.rint(signal[:, : 600 if kind == "Median" else None] / 0.005).astype("<i2")
        data = "".join(
            f"<LeadData><LeadAmplitudeUnitsPerBit>5</LeadAmplitudeUnitsPerBit><LeadID>{lead}</LeadID>"
            f"<LeadAmplitudeUnits>MICROVOLTS</LeadAmplitudeUnits><WaveFormData>{b64encode(row).decode()}</WaveFormData>"
            "</LeadData>"
            for lead, row in zip(leads, counts, strict=True)
        )
        return f"<Waveform><WaveformType>{kind}</WaveformType><SampleBase>500</SampleBase>{data}</Waveform>"

    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"<RestingECG><PatientDemographics><PatientID>{person}</PatientID><PatientLastName>Surname</PatientLastName>"
        f"<DateofBirth>07-23-1961</DateofBirth><Gender>FEMALE</Gender>{extra}</PatientDemographics><TestDemographics>"
        f"<AcquisitionDate>{date}</AcquisitionDate></TestDemographics>{''.join(map(block, kinds))}</RestingECG>"
    )
    return path


def cohort_from(folder, config="", **tables):
    """Write each table, text or a frame, as NAME.csv and load the folder."""
    for name, table in tables.items():
        path = folder / f"{name.replace('__', '/')}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        text = table.to_csv(index=False) if isinstance(table, pd.DataFrame) else table
        path.write_text(text, encoding="utf-8", newline="")
    if config:
        (folder / "cohort.yaml").write_text(config, encoding="utf-8")
    return deltabmi.load_cohort(folder)


def train_on(root, out, *overrides):
    return deltabmi.run("train", *folder_data(root), f"out={out}", *QUIET, *overrides)


def scored_by(cohort, runs):
    """`runs` are folders by name, where "" is the main one."""
    config = Composer().compose("evaluate", [])
    opened = {key: Run.open(path) for key, path in runs.items()}
    return Scored(cohort, score_runs(opened, cohort, cache_of(config), trainer_of(config)))


def analysed(name, cohort, runs, **options):
    return deltabmi.build("analysis", name, **options).run(scored_by(cohort, runs))


def step_table(study, step, name):
    return pd.read_csv(next((study / step).glob(f"analyses/*/{name}.csv")))


def noise_tables(n, features, seed=0, signal=0.0):
    """Visits, and a block whose first column carries `signal` of log BMI's SD."""
    rng = np.random.default_rng(seed)
    x, ids = rng.normal(size=(n, features)), [f"p{number}" for number in range(n)]
    z = signal * x[:, 0] + np.sqrt(1 - signal**2) * rng.normal(size=n)
    visits = {
        "person_id": ids,
        "bmi": 27 * np.exp(0.16 * z),
        "age": rng.uniform(30, 70, n),
        "sex": rng.choice([*"mf"], n),
    }
    return pd.DataFrame(visits), pd.DataFrame(x).add_prefix("x").assign(person_id=ids)


def cli(*arguments):
    return main([str(argument) for argument in arguments])


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def wandb_leet(*arguments):
    command = [sys.executable, "-m", "wandb", "leet", *map(str, arguments)]
    environment = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    return subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout


def folder_data(root):
    return ["data=folder", f"data.root={root}"]


def study_options(simulated):
    quick = [*(f"steps.resnet.{option}" for option in TINY), "steps.prognosis.analysis.prognosis.strata=[sex]"]
    quick += ["steps.vae.model.epochs=8", "steps.explain.analysis.explain.traversals=3"]
    quick += ["steps.added_value.analysis.added_value.strata=[]", "steps.block_scan.analysis.block_scan.blocks=[labs]"]
    quick += ["steps.robustness.analysis.robustness.outcomes=[composite]"]
    return [*folder_data(simulated), *quick]
