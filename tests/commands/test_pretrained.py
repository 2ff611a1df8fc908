import numpy as np
import pandas as pd
import pytest

import deltabmi
from deltabmi.ecg.record import STANDARD_LEADS
from deltabmi.errors import EcgError
from deltabmi.runs.folder import PRETRAINED
from tests.helpers import QUIET, cli, folder_data, heartbeat, metrics_of, write_muse


def test_it_is_small_and_holds_no_person():
    files = [file for file in PRETRAINED.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 5e6
    assert {file.suffix for file in files} == {".json", ".yaml", ".safetensors", ".txt"}


def test_every_sample_gets_a_number_or_a_reason(real_data, tmp_path):
    assert cli("predict", f"input={real_data}/formats", f"out={tmp_path}/rows.csv") == 0
    rows = pd.read_csv(tmp_path / "rows.csv")
    rows.index = rows.file.str.rpartition("/")[2]
    assert len(rows) == 27
    assert rows.predicted.isna().equals(rows.problem.notna())
    assert rows.predicted.dropna().between(17, 40).all()
    assert rows.predicted.count() == 21
    assert rows.predicted["toolkit_example.scp"] == pytest.approx(rows.predicted["toolkit_example.dcm"], abs=0.05)
    own, calibration = rows.loc["dicom_baseline.dcm"], deltabmi.load().model.calibration
    assert (own.measured, own.calibrated_on) == (pytest.approx(90 / 1.82**2, abs=1e-3), "PTB-XL")
    assert own.delta == pytest.approx(
        (own.predicted - calibration.intercept) / calibration.slope - own.measured, abs=0.01
    )


def test_ptbxl_copies_at_500_and_100_hz_get_like_predictions(real_data):
    fast = sorted((real_data / "ptbxl").glob("records500/*/*.hea"))
    slow = [str(path).replace("records500", "records100").replace("_hr", "_lr") for path in fast]
    first, second = (deltabmi.load().predict(paths).predicted for paths in (fast, slow))
    assert (first - second).abs().mean() < 0.3


def test_other_copies_of_its_own_training_people_are_not_external(real_data, tmp_path):
    options = ["data=ptbxl", f"data.root={real_data}/ptbxl", "data.rate=500"]
    visits = deltabmi.build("data", "ptbxl", root=f"{real_data}/ptbxl", rate=500).load(None).visits
    run = deltabmi.run("evaluate", "run=pretrained", *options, "analysis=accuracy", f"out={tmp_path}", *QUIET)
    assert {*run.scores().person_id} == {*visits.person_id[visits.split == "test"]}


def test_a_stored_run_is_evaluated_without_recordings_that_a_stricter_gate_refuses(trained, monkeypatch, tmp_path):
    def stricter(ecg):
        if np.nansum(ecg.signal) > 0 and ecg.signal[0, 0] > 0.05:
            raise EcgError("a new reason")

    monkeypatch.setattr("deltabmi.ecg.quality._check_limb_leads", stricter)
    options = ["analysis=accuracy", f"cache.dir={tmp_path}/new", "cache.workers=1", "cache.max_unusable=0.9", *QUIET]
    assert cli("evaluate", f"run={trained}", *options) == 0
    assert 50 < metrics_of(trained)["test/n_visits"] < pd.read_parquet(trained / "scores.parquet").delta.count()


def test_its_own_recordings_are_known_under_any_name(real_data, tmp_path):
    cohort = deltabmi.build("data", "ptbxl", root=f"{real_data}/ptbxl").load(None)
    visits = cohort.visits.dropna(subset="bmi").query("age >= 18").groupby("split").head(40)
    table = visits.assign(person_id="x" + visits.person_id, ecg=cohort.ecg_paths(visits))[["person_id", "ecg", "bmi"]]
    table.to_csv(tmp_path / "visits.csv", index=False)
    run = deltabmi.run(
        "evaluate", "run=pretrained", *folder_data(tmp_path), "analysis=accuracy", f"out={tmp_path}/out", *QUIET
    )
    assert {*run.scores().person_id} == {*table.person_id[visits.split == "test"]}


def test_a_child_and_a_table_with_a_gap_get_no_number(tmp_path):
    write_muse(tmp_path / "child.xml", heartbeat(), extra="<PatientAge>8</PatientAge><AgeUnits>YEARS</AgeUnits>")
    table = pd.DataFrame(heartbeat().T, columns=[f"{lead} (mV)" for lead in STANDARD_LEADS])
    table[1000:2500] = np.nan
    table.to_csv(tmp_path / "gap.csv", index=False, na_rep="NaN")
    write_muse(tmp_path / "adult.xml", heartbeat())
    rows = deltabmi.run("predict", f"input={tmp_path}", "ecg.fs=500", f"out={tmp_path.parent}/child.csv")
    assert rows.predicted.isna().tolist() == [False, True, True]
    assert [problem.split()[0] for problem in rows.problem[1:]] == ["under", "gaps"]
