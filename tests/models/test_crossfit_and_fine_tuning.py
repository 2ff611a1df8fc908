from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deltabmi
from deltabmi.ecg.cache import Cache
from deltabmi.models.base import Job, Trainer
from tests.helpers import QUIET, TINY, cli, folder_data, metrics_of, train_on

CPU = Trainer("cpu", "auto", None, None)
BRIEF = [*TINY, "model.epochs=1"]


def test_folds_give_everyone_a_delta_and_new_people_the_mean(simulated, tmp_path):
    run = train_on(simulated, tmp_path / "run", *TINY, "folds=3")
    scores, cohort, model = run.scores(), deltabmi.load_cohort(simulated), run.model()
    assert scores.held_out.all()
    assert scores.delta.notna().equals(scores.measured.notna())
    assert abs(scores.delta.corr(scores.measured)) < 0.1
    assert cli("evaluate", f"run={run.path}", "analysis.prognosis.strata=[]", *QUIET) == 0
    assert metrics_of(run.path)["test/r2"] > 0.4
    assert metrics_of(run.path)["prognosis/composite/hr_per_sd"] > 1.2

    inputs = model.prepare(cohort, "bmi", Cache(None, 1, 0.5))
    few = inputs.visits[:5]
    each = np.array([member.estimate(inputs, few, CPU) for member in model._members().values()])
    assert scores.predicted[:5].tolist() == pytest.approx(each[(few.fold - 1) % 3, range(5)], abs=1e-3)
    new = deltabmi.load(run.path).predict(cohort.ecg_paths(few))
    assert new.predicted.tolist() == pytest.approx(each.mean(axis=0), abs=1e-3)
    with pytest.raises(deltabmi.DeltaBMIError, match="learned from all the validation people"):
        train_on(simulated, tmp_path / "tuned", *TINY, f"init={run.path}")


def test_a_folds_own_targets_do_not_reach_its_predictions(simulated, tmp_path):
    def predictions(inputs, name):
        model = deltabmi.build("model", "resnet", members=1, width=0.25, epochs=2, passes=1, windows=1).in_folds(2)
        model.fit(inputs, "bmi", Job(0, CPU, tmp_path / name))
        return model.score(inputs, CPU).predicted

    inputs = deltabmi.build("model", "resnet").prepare(deltabmi.load_cohort(simulated), "bmi", Cache(None, 1, 0.5))
    visits, odd = inputs.visits, (inputs.visits.fold % 2 == 1).to_numpy()
    changed = replace(inputs, visits=visits.assign(measured=visits.measured.mask(odd, 60 - visits.measured)))
    before, after = predictions(inputs, "a"), predictions(changed, "b")
    assert before[odd].equals(after[odd])
    assert not before[~odd].equals(after[~odd])


def test_fine_tuning_goes_on_from_the_weights_and_holds_out_nobody_who_was_seen(study, simulated, tmp_path):
    base = pd.read_parquet(study / "resnet/scores.parquet")
    options = [*BRIEF, "model.learning_rate=1e-5", "data.split_seed=1"]
    tuned = train_on(simulated, tmp_path / "tuned", *options, f"init={study}/resnet")
    scores = tuned.scores()
    assert scores.predicted.corr(base.predicted) > 0.97
    assert set(base.split[scores.held_out]) == {"test"}
    assert set(base.split[scores.split == "val"]) == {"val", "test"}
    assert cli("evaluate", f"run={tuned.path}", "analysis=accuracy", *QUIET) == 0
    assert metrics_of(tuned.path)["test/n"] == scores.person_id[scores.held_out & scores.measured.notna()].nunique()

    assert cli("export", f"run={tuned.path}", f"out={tmp_path}/exported") == 0
    assert not list((tmp_path / "exported").rglob("*.parquet"))
    same = [*folder_data(simulated), "data.split_seed=1", "analysis=accuracy", f"out={tmp_path}/again", *QUIET]
    assert cli("evaluate", f"run={tmp_path}/exported", *same) == 2
    for wrong, message in [(["folds=2"], "no fold can hold them out"), (["model.width=2"], "Add model.width=1.0")]:
        with pytest.raises(deltabmi.DeltaBMIError, match=message):
            train_on(simulated, tmp_path / "refused", *BRIEF, f"init={study}/resnet", *wrong)


def test_a_model_tuned_elsewhere_remembers_the_first_cohort(study, simulated, tmp_path):
    other = deltabmi.run("simulate", f"out={tmp_path}/other", "people=200", "rate=100", "seed=8", "omics=false")
    train_on(other, tmp_path / "child", *BRIEF, "target=age", f"init={study}/resnet")
    grandchild = train_on(other, tmp_path / "grandchild", *BRIEF, f"init={tmp_path}/child")
    back = [*folder_data(simulated), "analysis=accuracy", f"out={tmp_path}/back", *QUIET]
    scored = deltabmi.run("evaluate", f"run={grandchild.path}", *back).scores()
    base = pd.read_parquet(study / "resnet/scores.parquet")
    assert set(scored.person_id) == set(base.person_id[base.split == "test"])


def test_a_vae_is_fine_tuned_too(study, simulated, tmp_path):
    options = ["model=vae", "model.epochs=1", "model.learning_rate=1e-6", f"init={study}/vae"]
    error = train_on(simulated, tmp_path, *options).metrics()["val/error_uv"]
    assert error == pytest.approx(metrics_of(study / "vae")["val/error_uv"], rel=0.05)
