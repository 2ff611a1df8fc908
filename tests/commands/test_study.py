import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

from tests.helpers import QUIET, cli, metrics_of, study_options

BEYOND_THE_ECG = ["prognosis", "added_value", "robustness", "phewas", "block_scan", "gwas"]
STEPS = ["resnet", "accuracy", "vae", "reconstruction", "explain", *BEYOND_THE_ECG]


def statuses(out):
    return {name: step["status"] for name, step in json.loads((out / "run.json").read_text())["steps"].items()}


def test_the_report_recovers_the_planted_association(study, simulated):
    metrics, truth = metrics_of(study), json.loads((simulated / "truth.json").read_text())
    people = pd.read_csv(study / "prognosis/analyses/prognosis/private/people.csv")
    hidden = pd.read_csv(simulated / "visits.csv").set_index("visit_id").hidden_adiposity[people.visit_id]
    agreement = np.corrcoef(people.delta, hidden)[0, 1]
    assert agreement > 0.7
    low, high = (metrics[f"prognosis/composite/hr_per_sd_{end}"] for end in ("low", "high"))
    assert 1 < low < truth["hr_per_sd"] ** agreement < high
    report = (study / "report.html").read_text(encoding="utf-8")
    assert f"higher risk, HR {metrics['prognosis/composite/hr_per_sd']:.2f}" in report
    assert "Simulated data." in report
    assert statuses(study) == dict.fromkeys(STEPS, "complete")


def test_accuracy_and_delta_can_be_recomputed_from_the_scores(study):
    scores, metrics = pd.read_parquet(study / "resnet/scores.parquet"), metrics_of(study)
    test, val = scores.query("split == 'test'"), scores.query("split == 'val'").drop_duplicates("person_id")
    slope, intercept = np.polyfit(val.measured, val.predicted, 1)
    assert test.delta.to_numpy() == pytest.approx((test.predicted - intercept) / slope - test.measured, abs=0.02)
    assert scores.query("split != 'test'").delta.isna().all()
    assert metrics["test/r2"] == pytest.approx(r2_score(test.measured, test.predicted))
    assert metrics["test/mae"] == pytest.approx(mean_absolute_error(test.measured, test.predicted))
    mean = np.full(len(test), scores.query("split == 'train'").measured.mean())
    assert metrics["test/baseline_mean/r2"] == pytest.approx(r2_score(test.measured, mean))
    assert metrics["test/baseline_age_sex/r2"] < 0.1 < 0.4 < metrics["test/r2"]
    assert metrics["test/coverage"] == pytest.approx(test.measured.between(test.lower, test.upper).mean())


def test_training_shows_nothing_of_the_test_split(study):
    assert {name.partition("/")[0] for name in metrics_of(study / "resnet")} == {"train", "val"}


def test_steps_are_reused_until_their_options_change_and_a_model_is_not_overwritten(study, simulated, tmp_path, capsys):
    out = shutil.copytree(study, tmp_path / "study")
    options = ["study", *study_options(simulated), f"out={out}", *QUIET]
    assert cli(*options, "steps.accuracy.analysis.accuracy.draws=200") == 0
    assert statuses(out) == dict.fromkeys(STEPS, "reused") | {"accuracy": "complete"}

    before = {name: (out / name).read_bytes() for name in ("report.html", "resnet/model/weights.safetensors")}
    assert cli(*options, "seed=1") == 2
    assert "overwrite=true" in capsys.readouterr().err
    assert before == {name: (out / name).read_bytes() for name in before}


def test_ptbxl_runs_to_a_report_that_says_it_has_no_follow_up(real_data, tmp_path):
    source = tmp_path / "ptbxl"
    source.mkdir()
    table = pd.read_csv(real_data / "ptbxl/ptbxl_database.csv").dropna(subset=["height", "weight"])
    table[:450].to_csv(source / "ptbxl_database.csv", index=False)
    (source / "records100").symlink_to(real_data / "ptbxl/records100")
    quick = ["steps.resnet.model.members=1", "steps.resnet.model.epochs=1", "steps.resnet.model.leads=[I]"]
    quick += ["steps.vae.model.leads=[I]", "steps.vae.model.epochs=2", "steps.explain.analysis.explain.traversals=1"]
    assert cli("study", "data=ptbxl", f"data.root={source}", f"out={tmp_path}/out", "target=age", *quick, *QUIET) == 0
    assert statuses(tmp_path / "out") == dict.fromkeys(STEPS, "complete") | dict.fromkeys(BEYOND_THE_ECG, "skipped")
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "PTB-XL has no follow-up for the Cox step" in report
    assert "predicted age" in report


def test_a_wrong_value_in_the_last_step_stops_before_the_first(tmp_path, capsys):
    assert cli("study", "steps.explain.analysis.explain.depth=0", f"out={tmp_path}/out") == 2
    assert "analysis.explain.depth cannot be 0" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
