import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import deltabmi
from tests.helpers import QUIET, cli, folder_data, metrics_of

BRIEF = ["analysis.explain.traversals=1", *QUIET]


def table(run, name):
    return pd.read_csv(run / f"analyses/explain/{name}.csv")


def test_the_top_features_move_the_planted_axis_voltage_and_rate(study):
    ranking = table(study / "explain", "shap").set_index("feature")
    changes = table(study / "explain", "changes").set_index(["measurement", "feature"]).standardised
    for measurement, planted_sign in {"QRS axis": -1, "QRS voltage": -1, "heart rate": 1}.items():
        mover = changes[measurement].abs().idxmax()
        assert mover in ranking.index[:4]
        assert np.sign(changes[measurement, mover] * ranking.rise[mover]) == planted_sign
        assert measurement in ranking.changes[mover]
    assert metrics_of(study)["explain/surrogate_r2"] > 0.8


def test_the_slider_changes_the_trace_and_the_prediction_in_a_browser(study):
    chromium = shutil.which("chromium")
    if not chromium and "DELTABMI_TEST_DATA" not in os.environ:
        pytest.skip("chromium is not on PATH")
    assert chromium, "Install chromium for this test."
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page(offline=True)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((study / "report.html").as_uri())

        def shown():
            prediction = float(page.locator(".prediction").inner_text().split()[0])
            return page.locator(".trace").get_attribute("d"), page.locator(".explorer svg").screenshot(), prediction

        ranking, slider = table(study / "explain", "shap"), page.get_by_role("slider")
        states = []
        for step in ("4", "8"):  # -1 and +1 SD
            slider.fill(step)
            states.append(shown())
        page.get_by_role("combobox").select_option(index=1)
        states.append(shown())
    assert not errors
    assert [state[0].count("M") for state in states] == [12] * 3
    assert len({state[0] for state in states}) == len({state[1] for state in states}) == 3
    assert states[1][2] - states[0][2] == pytest.approx(ranking.rise[0], abs=0.11)


def test_explains_an_external_cohort_with_its_own_measurements(study, tmp_path):
    cohort = deltabmi.run("simulate", f"out={tmp_path}/cohort", "people=260", "rate=100", "seed=3")
    measured = deltabmi.load_cohort(cohort, measure=True).blocks["ecg_measures"].features
    (cohort / "blocks").mkdir(exist_ok=True)
    measured[["qrs_axis"]].rename(columns={"qrs_axis": "R axis"}).to_csv(cohort / "blocks/machine.csv")
    options = [*folder_data(cohort), "analysis.explain.measurements=machine", f"out={tmp_path}/out", *BRIEF]
    assert cli("explain", f"run={study}", f"vae={study}", *options) == 0
    assert metrics_of(tmp_path / "out")["explain/surrogate_r2"] > 0.6
    assert set(table(tmp_path / "out", "correlations").measurement) == {"R axis"}
    assert table(tmp_path / "out", "correlations").r.abs().max() > 0.8


def test_runs_that_split_people_differently_or_swap_roles_are_refused(study, simulated, tmp_path, capsys):
    other = ["model=vae", "model.epochs=1", "data.split_seed=1", f"out={tmp_path}/vae", *QUIET]
    assert cli("train", *folder_data(simulated), *other) == 0
    assert cli("export", f"run={tmp_path}/vae", f"out={tmp_path}/exported") == 0
    for run, vae, message in [
        (study, tmp_path / "vae", "split people differently"),
        (study, tmp_path / "exported", "split people differently"),
        (study / "resnet", study / "resnet", "needs a trained model=vae"),
        (study / "vae", study / "vae", "must be a model that predicts"),
    ]:
        assert cli("explain", f"run={run}", f"vae={vae}", f"out={tmp_path}/out", *BRIEF) == 2
        assert message in capsys.readouterr().err


def test_an_export_gains_no_people_and_a_vae_is_not_tested_on_its_own(study, simulated, tmp_path, capsys):
    assert cli("export", f"run={study}", f"out={tmp_path}/shared") == 0
    assert cli("explain", f"run={tmp_path}/shared", f"vae={tmp_path}/shared", *folder_data(simulated)) == 2
    assert "is an export" in capsys.readouterr().err

    resplit = [*folder_data(simulated), "data.split_seed=1", "analysis=reconstruction", f"out={tmp_path}/out", *QUIET]
    assert cli("evaluate", f"run={study}/vae", *resplit) == 0
    before, now = (
        pd.read_parquet(run / "scores.parquet").query("split == 'test'") for run in (study / "vae", tmp_path / "out")
    )
    assert set(now.person_id) < set(before.person_id)


@pytest.mark.parametrize("exposure", ["factor_1", "ecg_measures.qrs_axis"])
def test_factors_and_measurements_are_exposures_for_everyone(study, tmp_path, exposure):
    options = ["analysis=prognosis", "analysis.prognosis.outcomes=[composite]", "analysis.prognosis.strata=[]"]
    assert cli("evaluate", f"run={study}/vae", f"exposure={exposure}", *options, f"out={tmp_path}", *QUIET) == 0
    assert metrics_of(tmp_path)["prognosis/composite/n"] > 500
    assert metrics_of(tmp_path)["prognosis/composite/p"] < 0.01
