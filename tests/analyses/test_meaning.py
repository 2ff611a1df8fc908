"""Added value, robustness, and the disease and block scans."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import deltabmi
from deltabmi.analyses.scored import Scored
from deltabmi.cohort.phecodes import DiseaseMap
from tests.helpers import cohort_from

HIDDEN = {"exposure": "hidden_adiposity"}


def run(name, cohort, **options):
    return deltabmi.build("analysis", name, **HIDDEN | options).run(Scored(cohort))


@pytest.fixture(scope="module")
def planted(simulated):
    return deltabmi.load_cohort(simulated)


@pytest.fixture(scope="module")
def null(tmp_path_factory):
    out = tmp_path_factory.mktemp("null") / "cohort"
    return deltabmi.load_cohort(deltabmi.run("simulate", f"out={out}", "people=1500", "effect=0", "ecgs=false"))


def test_added_value_finds_the_planted_effect_and_nothing_in_a_null_cohort(planted, null):
    found, nothing = (run("added_value", cohort, draws=200, strata=["sex"]).tables for cohort in (planted, null))
    assert (found["summary"].frame[["c_change_low", "nri_low"]] > 0).all(axis=None)
    assert found["summary"].frame.holm_p.max() < 1e-4
    assert found["decision_curves"].frame.query("outcome == 'Cardiometabolic disease'").gain_low.max() > 0
    assert len(found["strata"].frame) == 12
    assert nothing["summary"].frame.holm_p.min() > 0.05
    assert nothing["summary"].frame.c_change_low.max() < 0


def test_a_horizon_past_the_follow_up_gives_the_test_and_a_reason(planted):
    found = run("added_value", planted, exposure="ethnicity", horizon_years=40, strata=[], outcomes=["composite"])
    (row,) = found.tables["summary"].frame.itertuples()
    assert (row.degrees, np.isnan(row.c_change)) == (2, True)
    assert "followed that long" in row.reason


def test_robustness_repeats_the_main_ratio_and_exposes_a_confounder(planted):
    noise = np.random.default_rng(0).normal(0, 3, len(planted.visits))
    cohort = replace(planted, visits=planted.visits.assign(proxy=planted.visits.hidden_adiposity + noise))
    options = {"exposure": "proxy", "outcomes": ["composite"]}
    found = run("robustness", cohort, further={"truth": ["hidden_adiposity"]}, exclude={"age": ">=60"}, **options)
    checks = found.tables["sensitivity"].frame.set_index("check")
    assert checks.hr["Main model"] == pytest.approx(
        run("prognosis", cohort, strata=[], **options).metrics["prognosis/composite/hr_per_sd"]
    )
    assert checks.hr_low["+ truth"] < 1 < checks.hr_low.drop("+ truth").min()
    assert checks.n["Landmark at 730 days"] < checks.n["Main model"] < checks.n["Landmark at 0 days"]
    assert checks.n["Without age >=60"] < 0.8 * checks.n["Main model"]
    assert found.metrics["robustness/repeat_icc"] == pytest.approx(0.5, abs=0.1)
    slope = found.tables["calibration_slopes"].frame.iloc[0]
    assert slope.slope_low < 1 < slope.slope_high + 0.05


def test_the_dose_response_bends_only_where_it_was_planted(tmp_path):
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"person_id": range(1500), "x": rng.normal(size=1500), "bent_event": 1, "straight_event": 1})
    visits = visits.assign(
        bent_time=rng.exponential(np.exp(-0.4 * visits.x**2)), straight_time=rng.exponential(np.exp(-0.4 * visits.x))
    )
    found = run("robustness", cohort_from(tmp_path, visits=visits), exposure="x", adjust=[], horizon_years=1).tables
    assert (found["non_linearity"].frame.set_index("outcome").holm_p < 0.001).to_dict() == {
        "Bent": True,
        "Straight": False,
    }
    line = found["dose_response"].frame.query("outcome == 'Straight'")
    assert np.log(line.hr).tolist() == pytest.approx(0.4 * (line.exposure - visits.x.median()), abs=0.12)


@pytest.mark.parametrize("model", ["logistic", "cox"])
def test_the_disease_scan_finds_what_was_planted_and_is_uniform_on_nothing(planted, null, model):
    hits = {*run("phewas", planted, model=model).tables["hits"].frame.disease}
    wanted = {*json.loads((planted.root / "truth.json").read_text())["disease_hits"]}
    assert wanted <= hits <= wanted | {"E11", "E78", "I10", "I11", "ICD-9 250", "ICD-9 272", "ICD-9 401"}
    nothing = run("phewas", null, model=model)
    assert nothing.metrics["phewas/hits"] == 0
    assert kstest(nothing.tables["diseases"].frame.p, "uniform").pvalue > 0.01


def test_the_cox_scan_agrees_with_prognosis_on_one_disease(planted):
    alone = replace(planted, visits=planted.visits.assign(unit=planted.visits.person_id))
    outcome = deltabmi.cohort.description.OutcomeSpec(codes={"icd10": ("I48",), "icd9": ()})
    theirs = run("prognosis", replace(alone, outcomes={"af": outcome}), outcomes=["af"], strata=[]).metrics
    ours = run("phewas", alone, model="cox").tables["diseases"].frame.set_index("disease").loc["I48"]
    assert (ours.n, ours.events) == (theirs["prognosis/af/n"], theirs["prognosis/af/events"])
    assert ours.hr == pytest.approx(theirs["prognosis/af/hr_per_sd"], rel=0.01)


@pytest.mark.parametrize("name", ["", "phecode_map_v1_2_icd9.csv.gz"])
def test_public_phecode_layouts_give_parents_exclusions_and_sexes(real_data, tmp_path, name):
    codes = {"250.00": range(40), "250.01": range(40, 50), "185": range(30), "V58.67": [], "401.9": range(150, 190)}
    rows = [(person, code.replace(".", "")) for code, people in codes.items() for person in people]
    visits = pd.DataFrame(
        {"person_id": range(200), "sex": [*"mmmf"] * 50, "x": np.random.default_rng(0).normal(size=200)}
    )
    cohort = cohort_from(
        tmp_path,
        "diagnoses: {system: icd9}",
        visits=visits,
        diagnoses=pd.DataFrame(rows, columns=["person_id", "code"]),
    )
    found = run("phewas", cohort, exposure="x", adjust=["sex"], phecodes=str(real_data / "phecodes" / name))
    table = found.tables["diseases"].frame.set_index("disease")
    assert table.loc["250.2", ["name", "n", "events"]].tolist() == ["Type 2 diabetes", 190, 40]
    assert table.events["250"] == 50
    assert table.loc["185", ["sex", "n", "events"]].tolist() == ["male", 150, 23]


def test_codes_keep_their_system_and_prevention_is_no_case(real_data):
    keys = [("icd10", "I21P"), ("icd10", "I21"), ("icd9", "E8490"), ("icd10", "E849"), ("icd10", "I10X")]
    counts = pd.Series(1, pd.MultiIndex.from_tuples(keys))
    mapped, plain = (one.diseases_of(counts) for one in (DiseaseMap.read(real_data / "phecodes"), DiseaseMap()))
    assert mapped[keys[0]] == plain[keys[0]] == set()
    assert (mapped[keys[1]], mapped[keys[4]]) == ({"411", "411.2"}, {"401", "401.1"})
    assert "499" in mapped[keys[3]] - mapped[keys[2]]
    assert [plain[key] for key in keys[2:4]] == [{"ICD-9 E849"}, {"E84"}]


def test_the_block_scan_finds_planted_analytes_and_is_uniform_on_nothing(planted, null):
    options = {"blocks": ["metabolites"], "subsamples": 100, "draws": 100}
    found, nothing = (run("block_scan", cohort, **options) for cohort in (planted, null))
    causal = json.loads((planted.root / "truth.json").read_text())["causal_analytes"]["metabolites"]
    stable = found.tables["metabolites_model"].frame.set_index("feature").effect
    assert len(stable) >= 6
    assert np.sign(stable).tolist() == np.sign([causal[name] for name in stable.index]).tolist()
    assert 0.15 < found.metrics["block_scan/metabolites/r2_cross_fitted"] < found.metrics["block_scan/metabolites/r2"]
    assert nothing.metrics["block_scan/metabolites/hits"] == 0
    assert kstest(nothing.tables["metabolites"].frame.p, "uniform").pvalue > 0.001


@pytest.mark.parametrize("name", ["added_value", "robustness", "phewas", "block_scan", "gwas"])
def test_each_takes_a_categorical_exposure_and_covariate_and_a_choice_of_people(planted, name):
    level = pd.cut(planted.visits.hidden_adiposity, [-99, -1, 1, 99], labels=["low", "middle", "high"]).astype(str)
    quick = {"block_scan": {"blocks": ["proteins"], "subsamples": 20}, "phewas": {}, "gwas": {}}
    options = quick.get(name, {"outcomes": ["composite"], "draws": 100})
    cohort = replace(planted, visits=planted.visits.assign(level=level))
    found = run(
        name, cohort, exposure="level", reference="low", covariates=["ethnicity"], only={"age": "<70"}, **options
    )
    flow = found.tables["flow"].frame.set_index("stage").n
    assert flow["Left out: not selected by age"] == (planted.visits.drop_duplicates("person_id").age >= 70).sum()
    assert min(table.frame.p.min() for table in found.tables.values() if "p" in table.frame and len(table.frame)) < 1e-4
