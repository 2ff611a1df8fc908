import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import deltabmi
from tests.helpers import QUIET, analysed, cli, cohort_from, folder_data, metrics_of, noise_tables, train_on
from tests.reference.answers import HERE

NHANES = Path(__file__).parents[3] / "docs/nhanes.yaml"


def r2_of_logs(run):
    scores = run.scores().dropna(subset="measured")
    return r2_score(np.log(scores.measured), np.log(scores.predicted))


@pytest.mark.parametrize(
    "folder, config, block, target",
    [("nhanes", NHANES, "labs", 0.34), ("qmdiab", HERE / "qmdiab.yaml", "plasma", 0.36)],
)
def test_the_lasso_reaches_its_targets_on_real_data(real_data, tmp_path, folder, config, block, target):
    run = train_on(
        real_data / folder, tmp_path / "run", f"data.config={config}", "model=lasso", f"model.blocks=[{block}]"
    )
    assert r2_of_logs(run) >= target


def test_noise_gives_no_accuracy_and_no_delta(tmp_path):
    visits, block = noise_tables(200, 300)
    cohort_from(tmp_path, visits=visits, blocks__omics=block)
    run = train_on(tmp_path, tmp_path / "run", "model=lasso", "model.penalties=30")
    assert r2_of_logs(run) <= 0.01
    assert run.scores().delta.isna().all()


@pytest.mark.parametrize(
    "options",
    [
        ["model=ridge", "model.by_sex=true"],
        ["model=ols", "model.covariates=[age,sex]", "model.impute=forest"],
        ["model=forest", "model.trees=8"],
        ["model=xgboost", "model.max_trees=60", "model.learning_rate=0.2"],
    ],
)
def test_each_head_learns_is_stored_and_is_explained(tmp_path, options):
    visits, block = noise_tables(300, 4, signal=0.8)
    block.loc[5, "x1"] = np.nan
    cohort = cohort_from(tmp_path, visits=visits, blocks__omics=block)
    run = train_on(tmp_path, tmp_path / "run", "model.max_missing=0.3", *options)
    assert r2_of_logs(run) > 0.35
    model = run.model()
    again = model.score(model.prepare(cohort, "bmi", None), None)
    assert again.predicted.to_numpy() == pytest.approx(run.scores().predicted.to_numpy())
    assert cli("explain", f"run={run.path}", *QUIET) == 0
    assert pd.read_csv(run.path / "analyses/analytes/single.csv").analyte[1] == "x0"


def test_nothing_of_a_person_reaches_their_own_score_nor_of_the_test_people_the_validation(tmp_path):
    visits, block = noise_tables(200, 6, signal=0.7)
    before = cohort_from(tmp_path / "a", visits=visits, blocks__omics=block).visits
    changed = visits.person_id.isin(before.person_id[before.fold == 10])
    block.loc[changed & (block.index != changed.idxmax()), ["x0", "x1"]] *= 3
    cohort_from(tmp_path / "b", visits=visits.assign(bmi=visits.bmi.mask(changed, 55)), blocks__omics=block)
    runs = [train_on(tmp_path / name, tmp_path / name / "run", "model=lasso", "model.penalties=20") for name in "ab"]
    one, other = (run.scores().set_index("person_id").predicted[visits.person_id[changed.idxmax()]] for run in runs)
    assert one == pytest.approx(other, abs=1e-9)
    assert metrics_of(runs[0].path)["val/r2"] == metrics_of(runs[1].path)["val/r2"]


def test_delta_is_corrected_by_the_other_folds(lasso):
    scores = pd.read_parquet(lasso / "scores.parquet")
    own, others = scores.query("fold == 3"), scores.query("fold != 3").drop_duplicates("person_id")
    slope, intercept = np.polyfit(others.measured, others.predicted, 1)
    assert own.delta.to_numpy() == pytest.approx((own.predicted - intercept) / slope - own.measured)
    assert scores.held_out.all() and scores.measured.between(scores.lower, scores.upper).mean() == pytest.approx(
        0.9, abs=0.03
    )


@pytest.mark.parametrize("name", ["Waist (cm)", "bodyWeight", "BMXHIP", "delta", "analyte_7"])
def test_a_predictor_that_restates_the_target_is_refused(tmp_path, name):
    visits, block = noise_tables(100, 3)
    block[name] = np.log(visits.bmi) if name == "analyte_7" else block.x0 + 9
    cohort_from(
        tmp_path, visits=visits, blocks__omics=block.rename(columns={"x1": "high molecular weight adiponectin"})
    )
    with pytest.raises(deltabmi.DeltaBMIError, match=r"would restate bmi. Leave it out"):
        train_on(tmp_path, tmp_path / "run", "model=ols")
    assert train_on(tmp_path, tmp_path / "run", "model=ols", f"model.without=['{name}']").info.status == "complete"


def test_a_table_is_scored_by_name_with_the_cohorts_codes(lasso, blood, tmp_path):
    table = pd.read_csv(blood / "external/blocks/metabolites.csv")[:30]
    with pytest.raises(deltabmi.DeltaBMIError, match=r"lacks 30 of the model's 120 features: met_004.* panel="):
        deltabmi.load(lasso).predict(table)
    table.to_csv(tmp_path / "new.csv", index=False)
    run = train_on(blood, tmp_path / "run", "model=lasso", "model.blocks=[metabolites]", f"panel={tmp_path}/new.csv")
    model = deltabmi.load(run.path)
    rows = model.predict(tmp_path / "new.csv")
    assert list(rows) == ["row", "visit_id", "predicted", "lower", "upper", "problem"] and (table == "<LOD").any(
        axis=None
    )
    assert model.predict(table.iloc[:, ::-1].rename(columns=str.upper)).predicted.to_numpy() == pytest.approx(
        rows.predicted
    )
    assert model.predict(table[4:5]).predicted[0] == pytest.approx(rows.predicted[4])
    table.iloc[0, 2:30] = np.nan
    assert model.predict(table).problem[0] == "over 10% of metabolites missing"
    with pytest.raises(deltabmi.DeltaBMIError, match=r"'met_002' is typically .* SD from the model's"):
        model.predict(table.assign(met_002=table.met_002 / 40))
    with pytest.raises(deltabmi.DeltaBMIError, match="'met_002' holds -7"):
        model.predict(table.assign(met_002=table.met_002.mask(table.index == 3, -7)))


def test_another_platform_is_scaled_only_on_request_and_known_people_are_left_out(lasso, blood, tmp_path, capsys):
    other = deltabmi.run("simulate", f"out={tmp_path}/other", "people=300", "ecgs=false", "seed=5")
    table = pd.read_csv(other / "blocks/metabolites.csv")
    table.assign(**table.select_dtypes("number") * 1000).to_csv(other / "blocks/metabolites.csv", index=False)
    command = ["evaluate", f"run={lasso}", "analysis=accuracy", *QUIET]
    assert cli(*command, *folder_data(other), f"out={tmp_path}/stored") == 2
    assert "scaling: cohort" in capsys.readouterr().err
    (other / "cohort.yaml").write_text("blocks: {metabolites: {below_detection: <LOD, scaling: cohort}}")
    assert cli(*command, *folder_data(other), f"out={tmp_path}/own") == 0
    assert metrics_of(tmp_path / "own")["test/r2_log"] > 0.55

    later = shutil.copytree(blood, tmp_path / "later")
    pd.read_csv(later / "visits.csv")[10:].to_csv(later / "visits.csv", index=False)
    assert cli(*command, *folder_data(later), f"out={tmp_path}/again") == 2
    assert "nobody with usable inputs whom the model did not learn from" in capsys.readouterr().err


def test_a_base_model_adds_its_signal_and_one_of_noise_adds_nothing(tmp_path):
    visits, block = noise_tables(150, 3, signal=0.8)
    noise = noise_tables(150, 20, seed=1)[1]
    cohort = cohort_from(
        tmp_path, visits=visits, blocks__signal=block, blocks__noise=noise, blocks__other=noise_tables(150, 2, 2)[1]
    )
    gains = {}
    for name in ("signal", "noise"):
        base = train_on(
            tmp_path,
            tmp_path / name,
            "model=lasso",
            "model.penalties=2",
            f"model.eps={0.99 if name == 'noise' else 0.05}",
            "model.extend_grid=false",
            f"model.blocks=[{name}]",
        )
        fused = train_on(
            tmp_path, tmp_path / f"on_{name}", "model=ols", "model.blocks=[other,base]", f"+with.base={base.path}"
        )
        assert fused.model().panel.labels == ["x0", "x1", "base.predicted"]
        shutil.rmtree(base.path)
        gains[name] = analysed("accuracy", cohort, {"": fused.path}).metrics["test/r2_log"]
    assert gains["noise"] < 0.01 and gains["signal"] > 0.5


def test_the_microbiome_classifier_loses_accuracy_when_projects_are_held_out(real_data, tmp_path):
    options = [f"data.config={HERE}/atlas.yaml", "model=microbiome", "target=bmi_group", "model.hold_out=project"]
    run = train_on(
        real_data / "microbiome_atlas", tmp_path / "run", *options, "model.trees=60", "model.feature_fractions=[0.15]"
    )
    assert cli("evaluate", f"run={run.path}", "analysis=classification", *QUIET) == 0
    metrics = metrics_of(run.path)
    assert metrics["test/auc_groups_mixed"] > 0.68 and metrics["test/auc_drop"] > 0.05
    taxa = pd.read_csv(real_data / "microbiome_atlas/abundance.csv.gz")[:5]
    assert deltabmi.load(run.path).predict(taxa).probability.between(0, 1).all()


def test_groups_that_differ_only_in_their_share_of_cases_show_no_drop(tmp_path):
    rng = np.random.default_rng(0)
    project = np.arange(600) % 5
    visits = pd.DataFrame({"person_id": range(600), "project": project, "age": rng.uniform(20, 60, 600)})
    visits["bmi"] = np.where(rng.random(600) < 0.1 + 0.2 * project, 35, 22)
    taxa = pd.DataFrame(rng.poisson(20, (600, 12))).add_prefix("t").assign(person_id=range(600))
    cohort_from(tmp_path, visits=visits, blocks__microbiome=taxa)
    run = train_on(tmp_path, tmp_path / "run", "model=microbiome", "model.hold_out=project", "model.trees=30")
    metrics = deltabmi.run("evaluate", f"run={run.path}", "analysis=classification", *QUIET).metrics()
    assert metrics["test/auc_low"] < 0.5 < metrics["test/auc_high"]
    assert abs(metrics["test/auc_drop"]) < 0.08
    with pytest.raises(deltabmi.DeltaBMIError, match="is no BMI"):
        train_on(tmp_path, tmp_path / "age", "model=microbiome", "target=age")


def test_the_target_cannot_come_in_through_a_base_model(blood, tmp_path):
    train_on(blood, tmp_path / "base", "model=ols", "target=age", "model.blocks=[labs]", "model.covariates=[bmi]")
    with pytest.raises(deltabmi.DeltaBMIError, match="reads 'bmi'"):
        train_on(blood, tmp_path / "fused", "model=ols", "model.blocks=[proteins,b]", f"+with.b={tmp_path}/base")
    train_on(blood, tmp_path / "labs", "model=ols", "model.blocks=[labs]")
    fused = train_on(blood, tmp_path / "fused", "model=ols", "model.blocks=[proteins,b]", f"+with.b={tmp_path}/labs")
    assert "glucose" in fused.model().all_inputs
