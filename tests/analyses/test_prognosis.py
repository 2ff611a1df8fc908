import numpy as np
import pandas as pd
import pytest

import deltabmi
from deltabmi.analyses.scored import Scored
from deltabmi.cohort.simulation.population import simulate_population
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.runs.findings import write_findings
from tests.helpers import QUIET, cli, cohort_from, folder_data, metrics_of
from tests.reference.answers import HERE, R, tied_table


def prognosis(cohort, exposure, **options):
    return deltabmi.build("analysis", "prognosis", exposure=exposure, **{"strata": []} | options).run(Scored(cohort))


def covers_one(metrics, name):
    return metrics[f"prognosis/{name}_low"] < 1 < metrics[f"prognosis/{name}_high"]


def test_framingham_from_its_cohort_yaml_matches_coxph(real_data, tmp_path):
    source = [*folder_data(real_data / "framingham"), f"data.config={HERE / 'framingham.yaml'}"]
    options = ["analysis.prognosis.outcomes=[cvd,hypertension]", "analysis.prognosis.strata=[sex*bmi_paper]"]
    assert cli("evaluate", *source, "exposure=TOTCHOL", "analysis=prognosis", *options, *QUIET, f"out={tmp_path}") == 0

    ratios = pd.read_csv(tmp_path / "analyses/prognosis/hazard_ratios.csv")
    ratios, metrics = ratios.set_index(["outcome", "stratum", "adjustment", "term"]), metrics_of(tmp_path)
    for outcome in ("cvd", "hypertension"):
        for name, place in {
            "spline": ("Everyone", "spline", "per unit"),
            "linear": ("Everyone", "linear", "per unit"),
            "top": ("Everyone", "spline", "Top tertile vs Bottom tertile"),
            "obese_women": ("Sex: female, BMI >=30", "linear", "per unit"),
        }.items():
            row = ratios.loc[(outcome, *place)]
            ours = [np.log(row.hr), np.log(row.hr_high / row.hr) / 1.959964, row.n, row.events]
            theirs = [R[f"framingham/{outcome}/{name}/{part}"] for part in ("log_hr", "se", "n", "events")]
            assert ours == pytest.approx(theirs, rel=1e-5)
        per_sd = np.exp(R[f"framingham/{outcome}/spline/log_hr"] * R["framingham/sd"])
        assert metrics[f"prognosis/{outcome}/hr_per_sd"] == pytest.approx(per_sd)
        assert metrics[f"prognosis/{outcome}/proportional_hazards_p"] == pytest.approx(
            R[f"framingham/{outcome}/zph"], rel=1e-4
        )


def test_weights_and_relatives_reach_the_model(tmp_path):
    tied = tied_table()
    visits = tied.assign(person_id=tied.index, group_id=tied.family, y_time=tied.time, y_event=tied.status == 1)
    found = prognosis(cohort_from(tmp_path, visits=visits), "x", adjust=["z"], weights="w").metrics
    hr, high = (found[f"prognosis/y/linear/hr_per_unit{end}"] for end in ("", "_high"))
    assert [np.log(hr), np.log(high / hr) / 1.959964] == pytest.approx(
        [R["tied/both/log_hr"], R["tied/both/se"]], rel=1e-5
    )


def simulated_cohort(folder, effect, change=lambda population: None, people=6000):
    population = simulate_population(people, effect, np.random.default_rng(1))
    change(population)
    return cohort_from(folder, visits=population.visits, people=population.people, diagnoses=population.diagnoses)


def test_finds_the_planted_ratio_in_a_measured_column_by_given_cuts_or_levels(tmp_path):
    def add_levels(population):
        population.visits["build"] = np.where(population.visits.hidden_adiposity > 0, "stout", "lean")

    cohort = simulated_cohort(tmp_path, 0.5, add_levels)
    found = prognosis(cohort, "hidden_adiposity", outcomes=["composite"], cuts=[0]).metrics
    assert found["prognosis/composite/hr_per_sd_low"] < np.exp(0.5) < found["prognosis/composite/hr_per_sd_high"]
    by_level = prognosis(cohort, "build", outcomes=["composite"]).metrics
    assert by_level["prognosis/composite/level_stout/hr"] == pytest.approx(found["prognosis/composite/hr_over_0"])
    assert by_level["prognosis/composite/level_stout/hr_low"] > 1.5


def test_curved_bmi_risk_fools_the_linear_model_and_not_the_splines(tmp_path):
    def add_gap(population):
        # A prediction that bends with BMI leaves a bend in its gap.
        visits = population.visits
        visits["gap"] = 0.04 * (visits.bmi - 27) ** 2 + np.random.default_rng(0).normal(0, 2, len(visits))

    found = prognosis(simulated_cohort(tmp_path, 0, add_gap, 12_000), "gap", outcomes=["composite"]).metrics
    assert covers_one(found, "composite/hr_per_sd")
    assert not covers_one(found, "composite/linear/hr_per_sd")


def test_codes_that_arrive_late_fool_a_model_without_the_landmark(tmp_path):
    def add_marker_of_old_disease(population):
        visits, codes = population.visits, population.diagnoses.query("code.str.match('E11|250.[04][02]')")
        days = codes.date - codes.person_id.map(visits.groupby("person_id").date.min())
        ill = visits.person_id.isin(codes.person_id[days.dt.days <= 60])
        visits["marker"] = 2 * ill + np.random.default_rng(0).normal(size=len(visits))

    cohort = simulated_cohort(tmp_path, 0, add_marker_of_old_disease)
    assert covers_one(prognosis(cohort, "marker", outcomes=["diabetes"]).metrics, "diabetes/hr_per_sd")
    unguarded = prognosis(cohort, "marker", outcomes=["diabetes"], landmark_days=0).metrics
    assert unguarded["prognosis/diabetes/hr_per_sd_low"] > 1.15


def test_the_index_visit_is_the_first_with_exposure_and_bmi_and_the_flow_adds_up(tmp_path):
    visits = pd.DataFrame(
        [("late", 1, None, 1), ("late", 2, 25, None), ("late", 3, 25, 3), ("late", 4, 25, 4), ("never", 1, None, 1)]
        + [(f"p{n}", 1, 20 + n, n) for n in range(8)],
        columns=["person_id", "age", "bmi", "x"],
    ).assign(sex=["f"] * 12 + [None], y_time=np.arange(13.0, 0, -1), y_event=1)
    found = prognosis(cohort_from(tmp_path, visits=visits), "x")
    assert found.private["people"].set_index("person_id").x["late"] == 3
    assert found.tables["flow"].frame.set_index("stage").n.to_dict() == {
        "People in the cohort": 10,
        "Left out: no visit with x and BMI": 1,
        "Left out: sex missing at the index visit": 1,
        "People with an index visit": 8,
        "Analysed": 8,
    }
    assert "not estimated, as there are fewer than 20 events" in found.answer[1]
    assert not np.isfinite(found.metrics["prognosis/y/hr_per_sd"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": ["ethnicty"]}, "Did you mean 'ethnicity'"),
        ({"strata": ["person_id"]}, "over 60 different values"),
        ({"strata": ["age:old"]}, "numeric cuts"),
        ({"outcomes": ["diabetis"]}, "Did you mean 'diabetes'"),
        ({"weights": "hidden_adiposity"}, "none below zero"),
    ],
)
def test_wrong_options_are_explained(simulated, options, message):
    with pytest.raises(DeltaBMIError, match=message):
        prognosis(deltabmi.load_cohort(simulated), "hidden_adiposity", **options)


def test_a_measurement_with_a_stray_word_is_not_taken_for_categories(tmp_path):
    def add_pulse(population):
        pulse = np.random.default_rng(0).integers(60, 80, len(population.visits)).astype(str)
        population.visits["pulse"] = np.where(np.arange(len(pulse)) % 20, pulse, "#DIV/0!")

    with pytest.raises(DeltaBMIError, match="'pulse' mixes numbers with text"):
        prognosis(simulated_cohort(tmp_path, 0, add_pulse, 500), "hidden_adiposity", covariates=["pulse"])


@pytest.fixture(scope="module")
def coded(tmp_path_factory):
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"person_id": range(400), "y_time": rng.exponential(size=400), "y_event": 1})
    for name, levels in {
        "ethnicity": [1, 2, 3],
        "site": [1, 2, 3],
        "smoker": ["y", "n"],
        "blood": ["A", "B+", "B-"],
    }.items():
        visits[name] = rng.choice(levels, 400)
    visits["trace"] = rng.normal(size=400) * 1e-7
    return cohort_from(tmp_path_factory.mktemp("coded"), "visits: {categorical: site}", visits=visits)


def test_numbered_categories_are_levels_with_a_chosen_reference(coded):
    found = prognosis(coded, "site", adjust=["ethnicity"], reference="2")
    assert list(found.tables["summary"].frame.term) == ["1 vs 2", "3 vs 2"]
    assert "Ethnicity: 3, n (%)" in list(found.tables["baseline"].frame.characteristic)


def test_levels_of_any_name_keep_their_own_results(coded, tmp_path):
    assert write_findings(tmp_path / "x", prognosis(coded, "smoker", adjust=[]), False, "", "").tables["baseline"]
    metrics = prognosis(coded, "blood", adjust=[]).metrics
    assert metrics["prognosis/y/level_b_1/hr"] != metrics["prognosis/y/level_b_2/hr"]


def test_a_ratio_per_unit_that_overflows_gives_a_reason(coded):
    ratios = prognosis(coded, "trace", adjust=[]).tables["hazard_ratios"].frame.set_index("term")
    assert ratios.hr["per SD"].notna().all()
    assert ratios.reason["per unit"].str.contains("beyond the range").all()


@pytest.mark.parametrize("option", [{"covariates": ["smokr"]}, {"splines": ["agee"]}, {"strata": ["person_id"]}])
def test_a_mistaken_column_is_an_error_and_not_a_skip(coded, option):
    with pytest.raises(DeltaBMIError) as raised:
        prognosis(coded, "trace", adjust=[], **option)
    assert not isinstance(raised.value, Unavailable)
