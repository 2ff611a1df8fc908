import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from lifelines import CoxPHFitter
from sklearn.metrics import adjusted_rand_score

import deltabmi
from deltabmi.analyses.subgroups.allocated import with_pooled
from deltabmi.analyses.subgroups.base_model import egfr
from deltabmi.analyses.subgroups.nested import log_ratios
from deltabmi.runs.folder import Run
from tests.helpers import QUIET, analysed, cli, cohort_from, folder_data, metrics_of, scored_by, step_table, train_on

CHECKS = ["nulls=4", "resamples=2", "check_people=800"]
PUBLISHED = "visits: {columns: {person_id: id, creatinine: scr, triglycerides: tg, glucose: fg}}"


@pytest.fixture
def planted(once):
    return once("planted", "simulate", "people=1800", "ecgs=false", "genetics=false", "effect=0.8")


@pytest.fixture
def recipe(planted, once):
    def run(name, *options):
        quick = [f"steps.{option}" for option in ("blood.model.blocks=[labs]", *options)]
        out = once(name, "study", f"recipe={name}", *folder_data(planted), *QUIET, *quick)
        assert {step.status for step in Run.open(out).info.steps.values()} == {"complete"}
        return out

    return run


@pytest.fixture
def profiles(recipe):
    options = [f"description.analysis.profiles.{o}" for o in ("mapped=200", "compared=200", "most_components=3")]
    options += [f"{step}.analysis.profile_value.outcomes=[composite]" for step in ("value", "ancestries")]
    return recipe("discordant_profiles", *options, *(f"profiles.model.{o}" for o in CHECKS))


@pytest.fixture
def manifold(recipe):
    options = [*(f"manifold.model.{o}" for o in CHECKS), "maps.analysis.maps.raw_people=200"]
    options += [f"{step}.analysis.{step}.outcomes=[diabetes]" for step in ("maps", "prognosis", "lifestyle")]
    return recipe("manifold_subgroups", *options)


def with_truth(run, cohort):
    visits = deltabmi.load_cohort(cohort).visits
    return pd.read_parquet(run / "scores.parquet").merge(visits.drop(columns="person_id"), on="visit_id")


def test_planted_profiles_are_found_and_their_higher_risk(planted, profiles):
    scores = with_truth(profiles / "profiles", planted)
    assert {*scores.group} == {*scores.planted_profile}
    assert adjusted_rand_score(scores.planted_profile, scores.group) >= 0.8
    rates = step_table(profiles, "risks", "incidence").query("condition == 'Cardiometabolic disease, 10 years'")
    assert np.log(rates.query("profile in ['DHT', 'DLT']").rate_ratio).mean() > 0.3
    assert (step_table(profiles, "subgroups", "against_delta").query("group == 'DHT'").effect_low > 0).all()
    assert (step_table(profiles, "description", "discordance").p < 0.01).all()


def test_the_nested_models_and_the_shift_are_those_of_lifelines(planted, profiles):
    cohort, model = deltabmi.load_cohort(planted), deltabmi.load(profiles / "profiles").model
    analysis = deltabmi.build("analysis", "profile_value", outcomes=["diabetes"], lasso=False, draws=100)
    found = analysed(
        "profile_value", cohort, {"": profiles / "profiles"}, outcomes=["diabetes"], lasso=False, draws=100
    )
    part = next(analysis.parts(*analysis.everyone(scored_by(cohort, {"": profiles / "profiles"}))))
    nested, own = analysis._nested(part, outcome := analysis.followed(part)[0]), model.by_sex["female"]
    base = nested.people.join(outcome.table[["time", "event"]])
    full = base.join(pd.DataFrame(log_ratios(part.p.to_numpy()), base.index, own.names[1:]))
    base, full = (CoxPHFitter().fit(table[outcome.table.excluded == ""], "time", "event") for table in (base, full))
    row, gains = (
        found.tables["nested_models"].frame.iloc[0],
        [m.log_likelihood_ratio_test().test_statistic for m in (base, full)],
    )
    assert (row.chi_square, row.new_information) == pytest.approx(
        (gains[1] - gains[0], 1 - gains[0] / gains[1]), abs=0.01
    )

    z = own.mixture.weights @ own.mixture.means + np.outer([0, 0.1], own.mixture.means[1])
    change = pd.Series(0.0, full.params_.index)
    change[model.markers] = (z[1] - z[0]) * own.residuals.spread
    change[own.names[1:]] = np.diff(log_ratios(np.exp(own.mixture.log_probabilities(z))), axis=0)[0]
    shift, error = found.tables["shift"].frame.iloc[0], np.sqrt(change @ full.variance_matrix_ @ change)
    assert (shift.hr, shift.hr_high) == pytest.approx(
        np.exp(change @ full.params_ + np.array([0, 1.96 * error])), rel=2e-3
    )

    described = step_table(profiles, "description", "biomarkers").query("sex == 'female' and profile == 'BC'")
    slope = (
        smf.wls("alt ~ bmi + age + smoking", nested.people, weights=part.p.BC).fit(cov_type="HC0").conf_int().loc["bmi"]
    )
    ours = described.set_index("biomarker").loc["alt", ["bmi_slope_low", "bmi_slope_high"]]
    assert list(ours * own.residuals.spread[model.markers.index("alt")]) == pytest.approx(list(slope), rel=1e-4)


def test_one_new_person_is_scored_and_a_runs_tables_are_parameters(planted, profiles, tmp_path, capsys):
    cohort, stored = deltabmi.load_cohort(planted), pd.read_parquet(profiles / "profiles/scores.parquet")
    table = cohort.visits.join(cohort.blocks["labs"].features, on="visit_id").set_index("visit_id").loc[stored.visit_id]
    one = deltabmi.load(profiles / "profiles").predict(table.iloc[[7]])
    assert (one.group[0], one.p_BC[0]) == (stored.group[7], pytest.approx(stored.p_BC[7]))
    with pytest.raises(deltabmi.DeltaBMIError, match=r"'glucose' averages 5"):
        deltabmi.load(profiles / "profiles").predict(table.assign(glucose=table.glucose / 18))
    given = [f"model.parameters={profiles}/profiles/analyses/training"]
    again = train_on(planted, tmp_path / "again", "model=profiles", *given).scores()
    np.testing.assert_allclose(again.p_BC, stored.p_BC, atol=1e-9)
    assert (
        cli("train", "model=lasso", f"+with.p={profiles}/profiles", *folder_data(planted), f"out={tmp_path}/leak") == 2
    )
    assert "worked out from BMI" in capsys.readouterr().err


def test_published_parameters_reproduce_the_worked_examples(real_data, tmp_path):
    source = real_data / "coral_profiles"
    shutil.copy(source / "worked_examples.csv", tmp_path / "visits.csv")
    cohort_from(tmp_path, PUBLISHED)
    run = train_on(tmp_path, tmp_path / "run", "model=profiles", f"model.parameters={source}")
    for name, tolerance in (("authors_examples", 1e-5), ("worked_examples", 1e-8)):
        found, expected = deltabmi.load(run.path).predict(source / f"{name}.csv"), pd.read_csv(source / f"{name}.csv")
        columns = list(expected.filter(regex="^p_"))
        np.testing.assert_allclose(found[columns], expected[columns], atol=tolerance, rtol=0)
    assert found.z_glucose.tolist() == pytest.approx(expected.z_fg.tolist(), abs=1e-8)
    assert found.flag.iloc[-1].startswith("crp is over 5 SD")

    american = expected.assign(fg=expected.fg * 18.016, scr=expected.scr / 88.42)
    cohort_from(tmp_path, PUBLISHED[:-1] + ", units: {fg: mg/dL, scr: mg/dL}}", visits=american)
    np.testing.assert_allclose(deltabmi.load(run.path).predict(tmp_path).p_BC, expected.p_BC, atol=1e-8)


@pytest.mark.parametrize(("model", "skewed"), [("profiles", False), ("profiles", True), ("manifold", False)])
def test_one_population_has_no_subgroups(model, skewed, tmp_path):
    rng, n = np.random.default_rng(0), 1200
    z = 0.75 * rng.normal(size=(n, 1)) + 0.65 * rng.normal(size=(n, 6))
    visits = pd.DataFrame(np.exp(z) if skewed else z).add_prefix("x").rename_axis("person_id").reset_index()
    visits = visits.assign(sex="f", bmi=rng.normal(27, 3, n), age=rng.uniform(40, 70, n))
    cohort_from(tmp_path, "blocks: {panel: {features: ['x*']}}", visits=visits)
    run = train_on(
        tmp_path, tmp_path / "run", f"model={model}", "model.blocks=[panel]", *(f"model.{o}" for o in CHECKS)
    )
    assert run.scores().group.nunique() == 1
    assert "No subgroups" in (tmp_path / "run/report.html").read_text()


def test_cohorts_are_pooled_only_if_none_was_dropped_for_its_few_cases():
    table = pd.DataFrame({"cohort": [*"abc"] * 2, "profile": [*"xxxyyy"], "effect": [1, 1, 1, 1, 1, np.nan], "se": 0.5})
    assert with_pooled(table, ["profile"]).query("cohort == 'Pooled'").profile.tolist() == ["x"]


def test_egfr_is_the_published_equation():
    # The National Kidney Foundation's calculator, for 1.0 mg/dL at 50 years.
    assert [round(egfr(np.float64(1), 50, sex)) for sex in ("female", "male")] == [69, 92]


def test_a_planted_manifold_subgroup_is_found_with_its_diseases(planted, manifold):
    scores, categories = with_truth(manifold / "manifold", planted), step_table(manifold, "manifold", "categories")
    assert adjusted_rand_score(categories.biomarker.str[4], categories.category) == 1
    assert adjusted_rand_score(scores.planted_subgroup, scores.group) >= 0.8
    assert metrics_of(manifold / "manifold")["subgroups/count"] == 1
    diseases = step_table(manifold, "diseases", "diseases_m1").set_index("disease")
    assert diseases.hr_low["I10"] > 1 > diseases.hr_low["M54"]
    assert diseases.recall["I10"] == pytest.approx(diseases.events_in_group["I10"] / diseases.events["I10"])
    assert step_table(manifold, "maps", "onset").set_index("category").p.lt(0.01).tolist() == [True, False, False]
    assert (step_table(manifold, "lifestyle", "comparisons").bh_p > 0.05).all()


def test_new_people_are_assigned_by_an_export_that_holds_nobody(planted, manifold, tmp_path):
    deltabmi.run("export", f"run={manifold}/manifold", f"out={tmp_path}/shared")
    assert not [*(tmp_path / "shared").rglob("*.parquet")]
    block, stored = (
        deltabmi.load_cohort(planted).blocks["nmr"].features,
        pd.read_parquet(manifold / "manifold/scores.parquet"),
    )
    table = block.loc[stored.visit_id[:200]].assign(nmr_a01=np.nan)
    assert (deltabmi.load(tmp_path / "shared").predict(table).group == stored.group[:200]).mean() > 0.98
    assert deltabmi.load(tmp_path / "shared").predict(table[:3] / 10).group.isna().all()


def test_a_habit_that_matters_only_in_the_subgroup_gives_an_interaction(planted, manifold):
    cohort, rng = deltabmi.load_cohort(planted), np.random.default_rng(0)
    visits = cohort.visits
    hazard = np.where((visits.planted_subgroup == 1) & (visits.smoking != "never"), 4, 1)
    visits = visits.assign(own_time=rng.exponential(5 / hazard), own_event=1.0, sleep_hours=np.nan)
    found = analysed("lifestyle", replace(cohort, visits=visits), {"": manifold / "manifold"}, outcomes=["own"])
    rows = found.tables["comparisons"].frame.set_index(["habit", "group"])
    assert rows.hr_low["smoking", "interaction"] < 4 < rows.hr_high["smoking", "interaction"]
    assert rows.log_rank_p["smoking", "subgroups"] < 1e-6 < 0.01 < rows.log_rank_p["smoking", "reference"]
    assert "sleep_hours" not in rows.index
    coded = visits.assign(smoking=visits.smoking.map({"never": 0, "former": 1, "current": 2}))
    with pytest.raises(deltabmi.DeltaBMIError, match="holds '2"):
        analysed("lifestyle", replace(cohort, visits=coded), {"": manifold / "manifold"})


def test_the_factors_of_a_vae_can_be_the_block(simulated, study, tmp_path):
    options = ["model=manifold", f"+with.vae={study}/vae", "model.blocks=[vae]", "model.categories=1"]
    run = train_on(simulated, tmp_path, *options, *(f"model.{o}" for o in CHECKS))
    assert any("factor" in name for name in run.model().panel.labels)
    assert run.scores().group.notna().all()
