import json

import pytest

from tests.helpers import QUIET, TINY, folder_data, metrics_of, step_table


@pytest.fixture
def omics(simulated, once):
    quick = ["forest.model.trees=5", "xgboost.model.max_trees=20", "trajectories.analysis.trajectories.shuffles=20"]
    quick += [
        f"{step}.model.{option}"
        for step in ("gut_measured", "gut_inferred")
        for option in ("trees=20", "feature_fractions=[0.2]")
    ]
    quick += [
        f"{step}.analysis.prognosis.{option}"
        for step in ("prognosis", "prognosis_corrected", "prognosis_joint")
        for option in ("outcomes=[composite]", "strata=[]")
    ]
    quick += [
        f"{step}.model.blocks=[labs,proteins]"
        for step in ("ridge", "elastic_net", "by_sex", "forest", "waist", "xgboost")
    ]
    quick += ["comparison.analysis.comparison.draws=100", "removal.analysis.removal.draws=100"]
    quick += [f"ecg.{option}" for option in (*TINY, "model.epochs=1", "model.passes=2", "folds=2")]
    return once("omics", "study", "recipe=omics_bmi", *folder_data(simulated), *QUIET, *(f"steps.{o}" for o in quick))


def test_no_step_is_skipped_and_the_planted_analytes_pairs_and_changes_are_found(omics, simulated):
    truth, metrics = json.loads((simulated / "truth.json").read_text()), metrics_of(omics)
    assert {step["status"] for step in json.loads((omics / "run.json").read_text())["steps"].values()} == {"complete"}
    causal = {name: r for block in truth["causal_analytes"].values() for name, r in block.items()}
    kept = step_table(omics, "analytes", "coefficients").query("folds == 10").set_index("analyte")["mean"]
    kept = kept.drop(kept.filter(like="nmr_a").index)  # their subgroup follows the hidden adiposity too
    assert len({*kept.index} & {*causal}) >= 22
    assert all(causal[name] * beta > 0 for name, beta in kept[:20].items())
    assert (
        sorted(step_table(omics, "network", "edges")[["a", "b"]][:3].to_numpy().tolist()) == truth["interacting_pairs"]
    )
    assert (step_table(omics, "network", "over_time").effect[:3] < 0).all()
    assert metrics["trajectories/measured/change_low"] < -2.96 < metrics["trajectories/measured/change_high"]
    assert metrics["removal/last_r2"] < 0.1 and metrics["test/auc"] > 0.7 and metrics["panel/r2_difference"] < 0


def test_the_removal_curve_starts_at_the_models_own_accuracy(omics):
    start = step_table(omics, "removal", "curve").r2[0]
    assert start == pytest.approx(metrics_of(omics)["comparison/combined/r2_log"], abs=1e-5)


def test_planted_phenotypes_are_found_null_ones_are_not_and_no_model_is_tested_on_its_inputs(omics):
    clear = step_table(omics, "physiology", "associations").query("bh_p < 0.01")
    assert {*clear.feature} == {
        "body_fat_percent",
        "android_gynoid_ratio",
        "daily_steps",
        "resting_pulse",
        "polygenic_score",
    }
    markers = step_table(omics, "mismatch", "effects").query("family == 'blood markers'")
    assert {*markers.dropna(subset="p").source} == {"metabolites", "proteins"}
    assert {*step_table(omics, "health", "effects").dropna(subset="own_inputs").source} == {"combined", "labs"}
    assert (step_table(omics, "diversity", "associations").query("feature == 'shannon'").effect < 0).all()


def test_one_cox_model_holds_both_gaps_and_no_person_is_in_the_report(omics):
    assert step_table(omics, "prognosis_joint", "other_scores").score.tolist() == ["ΔBMI (ecg)"]
    assert step_table(omics, "agreement", "correlations").query("second == 'ecg' and form == 'partial'").r.min() > 0
    report = (omics / "report.html").read_text(encoding="utf-8")
    assert "S0000" not in report and "X0000" not in report and "secret" not in report
