import shutil

import numpy as np
import pandas as pd
import pytest

import deltabmi
from deltabmi.runs.folder import locked
from tests.helpers import QUIET, cli, folder_data, metrics_of

QUICK = ["analysis=prognosis", "analysis.prognosis.outcomes=[composite]", "analysis.prognosis.strata=[]", *QUIET]


def edited(simulated, folder, edit):
    """The simulated cohort with other visits, and the same ECG files."""
    shutil.copytree(simulated, folder, ignore=shutil.ignore_patterns("ecgs"))
    visits = pd.read_csv(simulated / "visits.csv")
    edit(visits.assign(ecg=f"{simulated}/" + visits.ecg)).to_csv(folder / "visits.csv", index=False)
    return folder_data(folder)


def test_a_moved_run_gains_analyses_and_accepts_a_new_column(trained, simulated, study, tmp_path):
    data = edited(simulated, tmp_path / "data", lambda visits: visits.assign(smoker="no")[::-1])
    assert cli("evaluate", f"run={trained}", *data, *QUICK, "analysis.prognosis.covariates=[smoker]") == 0
    name = "prognosis/composite/hr_per_sd"
    assert metrics_of(trained)[name] == pytest.approx(metrics_of(study)[name])
    assert "val/r2" in metrics_of(trained)


def test_changed_data_is_refused_and_as_an_external_cohort_loses_the_training_people(
    trained, simulated, tmp_path, capsys
):
    data = edited(simulated, tmp_path / "data", lambda visits: visits.assign(bmi=visits.bmi + (visits.index == 5)))
    assert cli("evaluate", f"run={trained}", *data, *QUICK) == 2
    assert "not the data that" in capsys.readouterr().err

    assert cli("evaluate", f"run={trained}", *data, *QUICK, f"out={tmp_path}/out") == 0
    held_out = pd.read_parquet(trained / "scores.parquet").query("split == 'test'")
    assert set(pd.read_parquet(tmp_path / "out/scores.parquet").person_id) == set(held_out.person_id)


def test_an_external_cohort_with_the_same_ids_is_used_whole(study, tmp_path):
    external = ["data=simulated", "data.people=250", "data.seed=9", "data.rate=200", "data.mains_hz=60"]
    assert cli("evaluate", f"run={study}", *external, "analysis=accuracy", *QUIET, f"out={tmp_path}") == 0
    metrics = metrics_of(tmp_path)
    assert metrics["test/n"] == 250
    assert metrics["test/r2"] > 0.4
    # The correction is fitted on first visits; the correlation is over all of them.
    first = pd.read_parquet(tmp_path / "scores.parquet").drop_duplicates("person_id")
    assert abs(first.delta.corr(first.measured)) < 0.03


def test_other_runs_join_by_name(trained, study, tmp_path):
    assert cli("evaluate", f"+with.ecg={trained}", "exposure=ecg.delta", *QUICK, f"out={tmp_path}/out") == 0
    name = "prognosis/composite/hr_per_sd"
    assert metrics_of(tmp_path / "out")[name] == pytest.approx(metrics_of(study)[name])


def test_a_run_folder_cannot_name_code_to_run(trained):
    config = trained / "config.yaml"
    config.write_text(config.read_text().replace("deltabmi.cohort.sources.folder.Folder", "subprocess.Popen"))
    with pytest.raises(deltabmi.DeltaBMIError, match="does not say where its cohort is"):
        deltabmi.run("evaluate", f"run={trained}")


def test_one_writer_at_a_time(trained):
    with locked(trained), pytest.raises(deltabmi.DeltaBMIError, match="Another command is writing"):
        deltabmi.run("evaluate", f"run={trained}", *QUICK)


def test_later_visits_of_the_training_people_are_not_external(trained, simulated, tmp_path):
    other = deltabmi.run("simulate", f"out={tmp_path}/other", "people=150", "rate=100", "seed=5")
    visits = pd.read_csv(other / "visits.csv")
    before = pd.read_csv(simulated / "visits.csv").groupby("person_id").bmi.first()
    visits["bmi"] = visits.person_id.map(before) + np.random.default_rng(0).normal(1, 1, len(visits))
    visits.to_csv(other / "visits.csv", index=False)
    assert (
        cli("evaluate", f"run={trained}", *folder_data(other), "analysis=accuracy", *QUIET, f"out={tmp_path}/out") == 0
    )
    held_out = pd.read_parquet(trained / "scores.parquet").query("split == 'test'")
    assert set(pd.read_parquet(tmp_path / "out/scores.parquet").person_id) <= set(held_out.person_id)


def test_results_that_other_options_replace_are_kept(trained):
    accuracy = ["evaluate", f"run={trained}", "analysis=accuracy", *QUIET]
    assert cli(*accuracy) == 0
    earlier = (trained / "analyses/accuracy/subgroups.csv").read_bytes()
    assert cli(*accuracy, "analysis.accuracy.strata=[setting]") == 0
    assert (trained / "analyses/accuracy/subgroups.csv").read_bytes() != earlier
    assert [file.read_bytes() for file in trained.glob("replaced/*/subgroups.csv")] == [earlier]
