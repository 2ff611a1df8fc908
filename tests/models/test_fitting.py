from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deltabmi
from deltabmi.ecg.cache import Cache
from deltabmi.models.base import Inputs, Job, Model, Trainer
from deltabmi.models.regressor import Regressor
from tests.helpers import cohort_from, heartbeat, write_ecg

CPU, CACHE = Trainer("cpu", "auto", None, None), Cache(None, 1, 0.5)


def small(**options):
    shape = {"members": 2, "width": 0.25, "epochs": 3, "passes": 1, "windows": 2, "dropout": 0.1}
    return deltabmi.build("model", "resnet", **shape | options)


@pytest.fixture(scope="module")
def inputs(simulated):
    return small().prepare(deltabmi.load_cohort(simulated), "bmi", CACHE)


def predictions(inputs, workspace, seed=0, on_epoch=lambda row: None):
    model = small()
    model.fit(inputs, "bmi", Job(seed, CPU, workspace, on_epoch))
    return model.score(inputs, CPU).predicted


def test_a_seed_gives_one_result_even_through_a_kill_or_a_damaged_checkpoint(inputs, tmp_path):
    def die(row):
        if row["epoch"] == 2:
            raise RuntimeError("killed")

    unbroken = predictions(inputs, tmp_path / "unbroken")
    with pytest.raises(RuntimeError, match="killed"):
        predictions(inputs, tmp_path / "killed", on_epoch=die)
    for _ in range(2):  # the second time, every epoch is already done
        assert predictions(inputs, tmp_path / "killed").equals(unbroken)
    (tmp_path / "killed" / "last.ckpt").write_bytes(b"PK half a file")
    assert predictions(inputs, tmp_path / "killed").equals(unbroken)
    assert not predictions(inputs, tmp_path / "other", seed=1).equals(unbroken)


def test_the_test_people_have_no_influence(inputs, tmp_path):
    visits = inputs.visits
    changed = replace(inputs, visits=visits.assign(measured=visits.measured.mask(visits.split == "test", 99)))
    assert predictions(changed, tmp_path / "a").equals(predictions(inputs, tmp_path / "b"))


def test_it_stops_early_and_keeps_the_best_weights(inputs, tmp_path):
    # Validation targets that run against the training ones make every later epoch worse.
    visits = inputs.visits
    contrary = replace(
        inputs, visits=visits.assign(measured=visits.measured.mask(visits.split == "val", 54 - visits.measured))
    )
    model = small(epochs=30, patience=2, passes=2)
    curve = model.fit(contrary, "bmi", Job(0, CPU, tmp_path))
    scores = model.score(contrary, CPU)
    assert len(curve) == curve["val/loss"].idxmin() + 3 < 30
    assert model.validation_metrics(scores)["val/r2"] == pytest.approx(curve["val/r2"].max(), abs=0.005)
    assert scores.delta.isna().all()
    assert "not clearly above zero" in model.calibration.reason


def test_a_saved_model_scores_alike_and_cannot_name_other_code(inputs, tmp_path):
    model = small()
    model.fit(inputs, "bmi", Job(0, CPU, tmp_path))
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(Model.load(tmp_path / "model").score(inputs, CPU), model.score(inputs, CPU))
    for kind in ("os.system", "base.Path", "..files.remove"):
        (tmp_path / "model" / "model.json").write_text(f'{{"kind": "{kind}"}}')
        with pytest.raises(deltabmi.DeltaBMIError, match="which this version lacks"):
            Model.load(tmp_path / "model")


def test_one_recording_never_counts_twice(tmp_path):
    for name, seed in (("a", 0), ("a_copy", 0), ("b", 1), ("b_copy", 1), ("c", 2)):
        write_ecg(tmp_path / name, heartbeat(seed=seed))
    rows = (
        "visit_id,person_id,bmi,ecg\n1,p,20,a\n2,q,21,a_copy\n3,r,,b\n4,r,22,b_copy\n5,s,23,c\n6,t,24,\n7,u,25,gone\n"
    )
    found = small().prepare(cohort_from(tmp_path, visits=rows), "bmi", CACHE)
    assert found.visits.visit_id.tolist() == ["4", "5"]
    assert found.left_out.reason.str.removeprefix("left out: ").tolist() == [
        *["the same recording under two people"] * 2,
        "the same recording as another visit",
        "no ECG file named",
        "file not found",
    ]


@pytest.mark.parametrize(("people", "held_out"), [(1000, 1.0), (6000, 0.9)])
def test_an_external_cohort_is_corrected_on_other_people_of_its_own(monkeypatch, people, held_out):
    rng = np.random.default_rng(0)
    measured, ids = rng.normal(28, 5, people), np.arange(people).astype(str)
    visits = pd.DataFrame({"visit_id": ids, "person_id": ids, "split": "train", "content": ids, "measured": measured})
    visits["fold"] = np.arange(people) % 10 + 1
    predicted = 20 + 0.4 * measured + rng.normal(0, 2, people)
    model = small()
    model.calibration = deltabmi.stats.calibration.calibrate(measured, measured)
    monkeypatch.setattr(type(model), "estimate", lambda *_: predicted)
    scores = Regressor.score_external(model, Inputs(visits, pd.DataFrame(), None), CPU)

    others = visits.fold == 1 if held_out < 1 else visits.fold != 2
    slope, intercept = np.polyfit(measured[others], predicted[others], 1)
    assert scores.held_out.mean() == held_out
    assert scores.delta[1] == pytest.approx((predicted[1] - intercept) / slope - measured[1])
    assert scores.delta.notna().equals(scores.held_out)


def test_bf16_trains_and_predicts_much_as_float32(inputs, tmp_path):
    model, bf16 = small(members=1, epochs=1), replace(CPU, precision="bf16")
    model.fit(inputs, "bmi", Job(0, bf16, tmp_path))
    rounded, exact = (model.estimate(inputs, inputs.visits[:64], t) for t in (bf16, replace(CPU, precision="float32")))
    assert rounded == pytest.approx(exact, abs=0.1)
