"""Cohorts made of ECG files, vitals, wide tables and MIMIC-IV."""

import gzip
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import deltabmi
from deltabmi.cohort.outcomes import follow_up
from deltabmi.commands.building import cache_of
from deltabmi.commands.compose import Composer
from tests.helpers import QUIET, cli, cohort_from, heartbeat, metrics_of, write_muse

DOCS = Path(__file__).parents[2] / "docs"
BODY = "<HeightCM>200</HeightCM><WeightKG>100</WeightKG>"


def test_a_folder_of_exports_is_a_cohort(tmp_path):
    for number, person in enumerate(["007", "007", "8", "9", "10", "xxxxxx"]):
        write_muse(tmp_path / f"{number}.xml", heartbeat(seed=number), person, f"01-{number + 1}-2020", BODY)
    (tmp_path / "cut.xml").write_text("<RestingECG>")
    cohort = deltabmi.load_cohort(tmp_path)
    assert cohort.visits.person_id.tolist() == ["007", "007", "10", "8", "9"]
    assert cohort.visits.loc[1, ["date", "age", "sex", "bmi", "ecg"]].tolist() == [
        *(pd.Timestamp("2020-01-02"), 58, "female", 25, "1.xml")
    ]
    assert cohort.problems.row.tolist() == ["cut.xml", "5.xml"]

    write_muse(tmp_path / "6.xml", heartbeat(seed=6), "")
    with pytest.raises(deltabmi.DeltaBMIError, match="2 of 7 ECG files have no patient ID"):
        deltabmi.load_cohort(tmp_path)
    assert cohort_from(tmp_path, "ecg: {one_per_person: true}").visits.person_id.nunique() == 6


def test_a_copy_in_another_format_does_not_count_twice(tmp_path):
    write_muse(tmp_path / "a.xml", heartbeat())
    np.save(tmp_path / "b.npy", np.rint(np.stack([heartbeat(), heartbeat(seed=1)]) / 0.005))
    rows = "person_id,bmi,ecg\np,20,a.xml\nq,21,b.npy#0\nr,22,b.npy#1\n"
    cohort = cohort_from(tmp_path, "ecg: {fs: 500, unit: 5uV, leads: standard}", visits=rows)
    inputs = deltabmi.build("model", "resnet").prepare(cohort, "bmi", cache_of(Composer().compose("cache", [])))
    assert inputs.visits.person_id.tolist() == ["r"]


def test_vitals_go_to_the_nearest_visit_within_the_window(tmp_path):
    visits = "person_id,date\na,2020-01-10 23:00\na,2020-06-01\nb,2020-01-10\nc,2020-01-10\n"
    vitals = (
        "person_id,date,height,weight,ward\na,2019-01-01,2,80,x\na,2020-01-08,,84,y\na,2020-01-12,,99,z\n"
        "a,2020-01-10,,,x\nb,2020-02-09,2,100,x\nb,2020-02-09,2,120,x\nb,2020-02-09,2,104,x\nd,2020-01-01,2,80,x\n"
    )
    cohort = cohort_from(tmp_path, "vitals: {units: {height: m, weight: kg}}", visits=visits, vitals=vitals)
    np.testing.assert_array_equal(
        cohort.visits[["bmi", "vitals_gap_days"]].T, [[21, np.nan, 26, np.nan], [-2, np.nan, 30, np.nan]]
    )
    assert cohort.visits.ward[0] == "y"
    assert cohort.problems.reason.value_counts().tolist() == [2, 1]


@pytest.mark.parametrize(
    "codes", ["I10|E119", "\"['I10', 'E119']\"", '"I10 Essential, primary|E11.9 Without complications"']
)
def test_the_uk_biobank_description_reads_an_export_of_its_layout(tmp_path, codes):
    (tmp_path / "participants.csv").write_text(
        "eid,p31,p53_i2,p21003_i2,p21001_i2,p40000_i0,p191,p41270,p41280_a0,p41280_a1\n"
        f"1,0,2016-01-01,60,27.5,,,{codes},2010-05-01,2018-01-01\n2,1,2016-01-01,61,25,,2017-01-01,,,\n"
        "3,1,2016-01-01,61,25,2020-01-01,,,,\n4,1,,,,,,K57,2012-01-01,\n"
    )
    write_muse(tmp_path / "ecgs/1_20205_2_0.xml", heartbeat())
    cohort = deltabmi.load_cohort(tmp_path, DOCS / "uk_biobank.yaml")
    assert cohort.visits.ecg.notna().tolist() == [True, False, False, False]
    assert cohort.people.observed_until.dt.year.tolist() == [2022, 2017, 2022, 2022]
    followed = follow_up(cohort, "diabetes", cohort.visits[:3], 90).table
    assert followed.time.tolist() == pytest.approx([2, 1, 4], abs=0.01)
    assert followed.event.tolist() == [True, False, False]


def test_tables_past_a_limit_are_refused(tmp_path):
    (tmp_path / "visits.csv.gz").write_bytes(gzip.compress(bytes(200 * 2**20)))
    with pytest.raises(deltabmi.DeltaBMIError, match="500 times its size"):
        deltabmi.load_cohort(tmp_path)
    aliases = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(9))
    with pytest.raises(deltabmi.DeltaBMIError, match="past 500,000 values"):
        cohort_from(tmp_path, aliases)


def test_the_first_study_page_works_as_written(simulated, tmp_path, monkeypatch):
    visits = pd.read_csv(simulated / "visits.csv").dropna(subset=["ecg", "bmi"]).drop_duplicates("person_id")[:150]
    for number, visit in enumerate(visits.itertuples(), start=1):
        signal = np.repeat(deltabmi.read_ecg(simulated / visit.ecg).signal, 4, axis=1)
        write_muse(tmp_path / f"my_cohort/xml/{number}.xml", signal, f"{number:09}")
    sheet = {"MRN": range(1, 151), "Visit date": pd.Timestamp("2020-02-03"), "Height": 170, "Weight": visits.bmi * 2.89}
    pd.DataFrame(sheet).to_excel(tmp_path / "my_cohort/clinic.xlsx", index=False)
    page = (DOCS / "first-study.md").read_text(encoding="utf-8")
    (tmp_path / "my_cohort/cohort.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    monkeypatch.chdir(tmp_path)
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
        assert cli(*shlex.split(line)[1:]) == 0, line
    assert metrics_of(tmp_path / "runs/external")["test/n"] == 150
    assert metrics_of(tmp_path / "runs/tuned")["test/r2"] > metrics_of(tmp_path / "runs/external")["test/r2"]
    rows, scores = pd.read_csv("predictions.csv"), pd.read_parquet("runs/external/scores.parquet")
    errors = (scores.predicted - scores.measured).abs()
    assert (errors <= (rows.upper - rows.predicted)[0] + 1e-3).mean() == pytest.approx(0.9, abs=0.01)
    for file in [*tmp_path.glob("runs/**/*.*"), tmp_path / "predictions.csv"]:
        assert file.is_dir() or b"Surname" not in file.read_bytes()


def test_mimic_links_ecgs_to_bmi_and_dated_codes_in_the_full_layout_too(real_data, tmp_path, capsys):
    demo = real_data / "mimic_demo"
    ecgs = shutil.copytree(demo / "mimic-iv-ecg-demo", tmp_path / "physionet.org/files/mimic-iv-ecg/1.0")
    options = ["data=mimic", f"data.root={tmp_path}", f"data.hosp={demo}/mimic-iv-demo/hosp"]
    cohort = deltabmi.build("data", "mimic", root=str(demo)).load(None)
    assert cohort.visits.person_id.nunique() == 49
    omr = pd.read_csv(demo / "mimic-iv-demo/hosp/omr.csv.gz", dtype=str)
    omr["chartdate"] = pd.to_datetime(omr.chartdate)
    for visit in cohort.visits.itertuples():
        own = omr[(omr.subject_id == visit.person_id) & omr.result_name.str.startswith("BMI")]
        own = own[own.result_value.astype(float) < 100]
        gaps = (own.chartdate - visit.date.normalize()).dt.days.abs()
        assert gaps.min() <= 30
        assert visit.bmi in own.result_value[gaps == gaps.min()].astype(float).tolist()
        assert (ecgs / f"{visit.ecg}.hea").exists()
    assert cohort.diagnoses.date.notna().all()
    assert {*cohort.diagnoses.system} == {"icd9", "icd10"}

    assert cli("evaluate", "run=pretrained", *options, f"out={tmp_path}/out", *QUIET) == 0
    assert metrics_of(tmp_path / "out")["test/n"] == 49
    assert capsys.readouterr().out.count("not estimated, as there are fewer than 20 events") == 4
