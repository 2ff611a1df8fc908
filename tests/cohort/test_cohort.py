import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deltabmi
from deltabmi import DeltaBMIError
from deltabmi.cohort.splits import SPLIT_OF_FOLD, hashed_folds
from tests.helpers import cohort_from

VISITS = "person_id,date,bmi\n1,2020-01-01,25\n1,2022-01-01,26\n2,2020-06-01,30\n"


def test_split_is_60_10_30():
    folds = hashed_folds(pd.Series(map(str, range(20_000))), seed=0)
    shares = folds.map(SPLIT_OF_FOLD).value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"train": 0.6, "val": 0.1, "test": 0.3}, abs=0.01)


def test_split_stays_the_same_between_releases():
    assert hashed_folds(pd.Series(["person 1", "person 2", "group 1"]), seed=0).tolist() == [5, 3, 1]


@given(st.lists(st.text(min_size=1), min_size=1), st.lists(st.text(min_size=1)))
def test_adding_people_moves_no_one(old, new):
    assert hashed_folds(pd.Series(new + old), 3).tolist()[len(new) :] == hashed_folds(pd.Series(old), 3).tolist()


def test_relatives_share_a_split(tmp_path):
    people = pd.DataFrame({"person_id": range(300), "group_id": [n // 5 for n in range(300)]})
    visits = cohort_from(tmp_path, visits=people[["person_id"]], people=people).visits
    assert visits.groupby(visits.person_id.astype(int) // 5).split.nunique().eq(1).all()
    assert visits.split.nunique() == 3


def test_resorting_files_changes_nothing(simulated, tmp_path):
    tables = {name: pd.read_csv(simulated / f"{name}.csv") for name in ("visits", "people", "diagnoses")}
    tables["visits"] = tables["visits"].drop(columns="visit_id")
    ordered = cohort_from(tmp_path / "a", **tables)
    shuffled = cohort_from(tmp_path / "b", **{name: t.sample(frac=1, random_state=0) for name, t in tables.items()})
    pd.testing.assert_frame_equal(ordered.visits, shuffled.visits)
    assert ordered.fingerprint == shuffled.fingerprint


def test_blocks_join_by_nearest_date_with_the_gap(tmp_path):
    labs = "person_id,date,hdl\n1,2021-12-22,2\n1,2019-01-01,1\n2,2020-06-04,3\n9,2020-01-01,4\n"
    cohort = cohort_from(tmp_path, visits=VISITS, blocks__labs=labs)
    assert cohort.blocks["labs"].features.hdl.tolist() == [1, 2, 3]
    assert cohort.blocks["labs"].gap_days.tolist() == [-365, -10, 3]
    assert cohort.problems.person_id.tolist() == ["9"]
    assert cohort_from(tmp_path, "blocks: {labs: {max_gap_days: 30}}").blocks["labs"].features.hdl.tolist() == [2, 3]


def test_blocks_join_by_visit_or_are_carved_from_a_wide_table(tmp_path):
    cohort = cohort_from(
        tmp_path,
        "blocks: {lipids: {features: [lab_*]}}",
        visits="visit_id,person_id,lab_a,lab_b,age\nv1,1,1,2,50\nv2,2,3,4,60\n",
        blocks__nmr="visit_id,valine\nv2,0.2\nv1,0.1\n",
    )
    assert cohort.blocks["lipids"].features.loc["v2"].to_dict() == {"lab_a": 3, "lab_b": 4}
    assert cohort.blocks["nmr"].features.valine.to_dict() == {"v1": 0.1, "v2": 0.2}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"diagnoses": "person_id,date,code\n1,2021-01-01,E11\n"}, "no column 'system'"),
        ({"diagnoses": "person_id,date,code,system\n1,2021-01-01,250.00,10\n"}, "not one icd10 code"),
        ({"diagnoses": "person_id,date,code,system\n1,2021-01-01,I10 E11,10\n"}, "not one icd10 code"),
        ({"diagnoses": "person_id,date,code,system\n1,2021-01-01,I10,10\n002,2021-01-01,I10,10\n"}, "leading zeros"),
        ({"people": "person_id,observed_until\nP1,2023-01-01\n"}, "is not in the visits"),
        ({"people": "person_id,observed_until\n1,2023-01-01\n1,2024-01-01\n"}, "disagree"),
        ({"blocks__labs": "person_id,hdl\n1,1\n1,2\n"}, "two rows"),
    ],
)
def test_tables_that_would_join_wrongly_are_refused(tmp_path, tables, message):
    with pytest.raises(DeltaBMIError, match=message):
        cohort_from(tmp_path, visits=VISITS, **tables)


def ptbxl(root, rate=100):
    return deltabmi.build("data", "ptbxl", root=str(root), rate=rate).load(None)


def test_ptbxl_keeps_plausible_adults_in_its_own_folds(real_data):
    cohort = ptbxl(real_data / "ptbxl")
    visits = cohort.visits
    assert len(visits) + len(cohort.problems) == 21_157
    assert len(visits) == 6076 - 36 - 6 - 6
    assert not visits.visit_id.isin(["6059", "7945", "4695", "2544", "2696", "3150", "139", "3800"]).any()
    assert visits.groupby("split").fold.unique().map(set).to_dict() == {
        "train": {*range(1, 8)},
        "val": {8},
        "test": {9},
    }
    assert visits.groupby("sex").height.mean().idxmax() == "male"
    assert 90 < len(ptbxl(real_data / "ptbxl", 500).visits) <= 100


def test_later_ptbxl_versions_write_old_age_as_300(real_data, tmp_path):
    table = pd.read_csv(real_data / "ptbxl" / "ptbxl_database.csv", nrows=200).assign(age=300, strat_fold=10)
    table.to_csv(tmp_path / "ptbxl_database.csv", index=False)
    (tmp_path / "records100").symlink_to(real_data / "ptbxl" / "records100")
    visits = ptbxl(tmp_path).visits
    assert {*visits.age, *visits.split} == {90, "test"}


def test_ptbxl_without_the_data_says_how_to_get_it(tmp_path):
    with pytest.raises(DeltaBMIError, match=r"physionet\.org/content/ptb-xl"):
        ptbxl(tmp_path)


def test_ids_that_differ_only_in_zeros_share_a_split_and_totals_are_nobody(tmp_path):
    ids = [*(f"{n:04d}" for n in range(1, 21)), *map(str, range(1, 21)), "Total", "unknown"]
    cohort = cohort_from(tmp_path, visits=pd.DataFrame({"person_id": ids, "bmi": 25}))
    assert cohort.visits.person_id.nunique() == 40
    assert cohort.visits.groupby(cohort.visits.person_id.astype(int)).fold.nunique().max() == 1
    assert len(cohort.problems) == 42


def test_dates_that_a_spreadsheet_half_converted_are_refused(tmp_path):
    dates = ["25/03/2020", "17/08/2020", "13/01/2021", "2020-01-06", "2020-11-02", "2021-03-04"]
    with pytest.raises(deltabmi.DeltaBMIError, match="day and month swapped"):
        cohort_from(tmp_path, visits=pd.DataFrame({"person_id": [*"abcdef"], "date": dates}))
