from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deltabmi
from deltabmi.analyses.scored import Scored
from deltabmi.errors import Unavailable
from tests.helpers import analysed, cohort_from, noise_tables, train_on
from tests.reference.answers import HERE

PEOPLE = """person_id,sex,sbp,dbp,triglycerides,hdl,glucose,med_lipids
a,f,129,84,149,50,99,no
b,f,130,70,150,49,100,no
c,m,110,85,90,40,80,yes
d,m,110,70,90,39,80,no
"""


@pytest.mark.parametrize("unit", ["mg/dL", "mmol/l"])
def test_the_health_criteria_are_the_same_in_either_unit(tmp_path, unit):
    people = cohort_from(tmp_path, visits=PEOPLE).visits[PEOPLE.split()[0].split(",")].copy()
    if unit != "mg/dL":
        people[["triglycerides", "hdl", "glucose"]] = (
            people[["triglycerides", "hdl", "glucose"]] / [88.57, 38.67, 18.016]
        ).round(2)
    config = f"visits: {{units: {{triglycerides: {unit}, hdl: {unit}, glucose: {unit}}}}}"
    _, met = deltabmi.build("analysis", "health").criteria(Scored(cohort_from(tmp_path, config, visits=people)))
    assert met.astype(int).to_numpy().tolist() == [[0, 0, 0, 0], [1, 1, 1, 1], [1, 0, 1, 0], [0, 0, 1, 0]]


@pytest.mark.parametrize(
    "units, message", [("{}", "has no declared unit"), ("{triglycerides: mmol/L}", "but its median is 120")]
)
def test_a_unit_is_never_guessed(tmp_path, units, message):
    cohort = cohort_from(tmp_path, f"visits: {{units: {units}}}", visits=PEOPLE)
    with pytest.raises(deltabmi.DeltaBMIError, match=message):
        deltabmi.build("analysis", "health").criteria(Scored(cohort))


def test_shrinkage_alone_makes_gaps_agree_and_the_partial_correlation_does_not(tmp_path):
    rng, (visits, _) = np.random.default_rng(1), noise_tables(1500, 1)
    z = np.log(visits.bmi / 27) / 0.16

    def noisy(**columns):
        return visits[["person_id"]].assign(
            **{
                name: centre + spread * (z + 1.2 * rng.normal(size=len(z)))
                for name, (centre, spread) in columns.items()
            }
        )

    markers = noisy(sbp=(125, 8), dbp=(78, 5), triglycerides=(140, 15), hdl=(50, -5), glucose=(98, 6))
    config = "visits: {units: {triglycerides: mg/dL, hdl: mg/dL, glucose: mg/dL}}"
    cohort = cohort_from(
        tmp_path, config, visits=visits.merge(markers), blocks__a=noisy(x=(0, 1)), blocks__b=noisy(y=(0, 1))
    )
    one, other = (train_on(tmp_path, tmp_path / name, "model=ols", f"model.blocks=[{name}]").path for name in "ab")
    runs = {"": one, "b": other}
    r = analysed("agreement", cohort, runs).tables["correlations"].frame.set_index("form")
    assert r.r["uncorrected"] > 0.5 and r.r_low["partial"] < 0 < r.r_high["partial"]
    assert analysed("health", cohort, runs).tables["effects"].frame.bh_p.min() > 0.05

    found = analysed("mismatch", cohort, runs)
    assert found.tables["effects"].frame.bh_p.min() > 0.05
    scores, rates = pd.read_parquet(one / "scores.parquet"), found.tables["rates"].frame
    normal = scores[scores.measured.between(18.5, 25, "left")]
    assert rates[rates["class"] == "normal"].higher.iloc[0] == pytest.approx((normal.predicted >= 25).mean())


def test_groups_converge_without_any_change_as_the_no_change_simulation_expects(tmp_path):
    rng, (people, _) = np.random.default_rng(0), noise_tables(700, 1)
    visits = pd.concat(
        people.assign(visit_id=people.person_id + f"-{n}", outcome_clock=n / 2 - 0.01 * (n > 0)) for n in range(4)
    )
    block = visits[["visit_id"]].assign(x=np.log(visits.bmi) + rng.normal(0, 0.12, len(visits)))
    visits["bmi"] *= np.exp(rng.normal(0, 0.01, len(visits)))
    cohort = cohort_from(tmp_path, visits=visits, blocks__blood=block)
    run = train_on(tmp_path, tmp_path / "run", "model=ols")
    changes = (
        analysed("trajectories", cohort, {"": run.path})
        .tables["changes"]
        .frame.query("month == 12 and source == 'blood'")
        .set_index("group")
    )
    assert changes.change_low["Everyone"] < 0 < changes.change_high["Everyone"]
    higher = changes.loc["normal, higher"]
    assert higher.change_high < -2 and higher.no_change == pytest.approx(
        higher.change, abs=3
    )  # 3 SD of their difference


def test_trajectories_run_on_framingham_and_say_when_visits_are_too_far_apart(real_data):
    cohort = deltabmi.load_cohort(real_data / "framingham", HERE / "framingham_visits.yaml")
    with pytest.raises(Unavailable, match=r"set analysis.trajectories.months"):
        analysed("trajectories", cohort, {})
    few = replace(cohort, visits=cohort.visits[:1500])
    change = analysed("trajectories", few, {}, months=160, knots=[72], shuffles=5).metrics[
        "trajectories/measured/change"
    ]
    first, last = (few.visits.query(f"visit_number == {n}").set_index("person_id").bmi for n in (1, 3))
    assert change == pytest.approx(100 * np.expm1(np.log(last / first).mean()), abs=0.6)
