"""What is made for sharing holds no person, path or host name, and users' text stays text."""

import json
import re
import socket
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deltabmi.runs.findings import Findings, Table, write_findings
from tests.helpers import QUIET, cli, cohort_from, folder_data, metrics_of, wandb_leet


def assert_anonymous(folder):
    secrets = ["secret-", str(Path.home()) + "/", tempfile.gettempdir() + "/", sys.prefix]
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    for file in files:
        content = re.sub(rb'(base64,|"microvolts": ")[^"]*', b"", file.read_bytes())
        assert not re.search(rb"S000\d{3}", content), file
        assert not [secret for secret in secrets if secret.encode() in content], file


@pytest.mark.parametrize("step", ["resnet", "accuracy", "prognosis", "vae", "explain"])
def test_the_offline_wandb_run_holds_the_results_and_nothing_private(study, step):
    (run,) = (study / step).glob("wandb/offline-run-*")
    logged = json.loads(wandb_leet("summary", "--keys", "*", run))
    assert {name: logged["summary"][name] for name in metrics_of(study / step)} == pytest.approx(
        metrics_of(study / step)
    )
    assert logged["config"]["simulated"] is True
    assert list(run.glob("files/media/images/**/*.png"))
    assert list(run.glob("files/media/table/**/*.table.json"))
    if step == "resnet":
        assert logged["config"]["model.epochs"] == logged["history_keys"]["val/r2"]["count"] == 3

    assert_anonymous(study / step / "wandb")
    # A short host name turns up by chance in compressed bytes, so it is sought as a whole value.
    host = socket.gethostname()
    assert f'"{host}"' not in wandb_leet("inspect", "--json", run)
    assert bytes([len(host)]) + host.encode() not in next(run.glob("*.wandb")).read_bytes()


def test_an_export_and_its_report_hold_no_person_or_path(study, tmp_path):
    assert cli("export", f"run={study}", f"out={tmp_path}/out") == 0
    assert_anonymous(tmp_path / "out")
    assert not list(tmp_path.rglob("*.parquet"))
    assert (tmp_path / "out/report.html").read_bytes() == (study / "report.html").read_bytes()
    assert metrics_of(tmp_path / "out") == metrics_of(study)
    assert not re.search(r'(src|href)="(?!data:|#)', (study / "report.html").read_text(encoding="utf-8"))


def test_small_counts_are_masked_with_their_estimates(tmp_path):
    frame = pd.DataFrame({"group": ["a", "b", "c"], "n": [0, 4, 5], "mean": [np.nan, 31.7, 25.0]})
    findings = Findings("T", [], "", {"x/events": 3, "x/n": 5}, {"t": Table(frame, "")})
    section = write_findings(tmp_path / "x", findings, False, "", "")
    assert section.tables["t"]["rows"] == [["a", 0, None], ["b", "<5", None], ["c", 5, 25.0]]
    assert section.metrics == {"x/n": 5}


def test_users_text_stays_text_in_the_report_and_in_spreadsheets(tmp_path):
    rng = np.random.default_rng(0)
    visits = pd.DataFrame(
        {"person_id": [f"=1+{n}" for n in range(200)], "y_time": rng.exponential(size=200), "y_event": 1}
    )
    visits["arm"] = rng.choice(["<script>$x^$", "=cmd()"], 200)
    cohort_from(tmp_path, "name: <b>mine</b>", visits=visits)
    options = ["analysis=prognosis", "exposure=arm", "analysis.prognosis.adjust=[]", f"out={tmp_path}/out", *QUIET]
    assert cli("evaluate", *folder_data(tmp_path), *options) == 0

    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in report
    assert not re.search("<script|<b>", report)
    for table in tmp_path.glob("out/analyses/**/*.csv"):
        assert not re.search(r'(^|,)"?=', table.read_text(encoding="utf-8"), re.M), table
