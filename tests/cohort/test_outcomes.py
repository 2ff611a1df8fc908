import pandas as pd
import pytest

from deltabmi import DeltaBMIError
from deltabmi.cohort.codes import bare_codes, matches
from deltabmi.cohort.outcomes import default_outcomes, follow_up
from deltabmi.errors import Unavailable
from tests.helpers import cohort_from

INDEX = pd.Timestamp("2010-01-01")


def one_person(folder, codes, until=1000, death=None, since=-100, outcome="diabetes", config=""):
    """Days count from the index visit. Returns (days followed, event, died), or why the person is left out."""

    def date(days):
        return "" if days is None else f"{INDEX + pd.Timedelta(days=days):%Y-%m-%d}"

    cohort = cohort_from(
        folder,
        config,
        visits="person_id,date\n1,2010-01-01 14:00\n",
        people=f"person_id,observed_from,observed_until,death_date\n1,{date(since)},{date(until)},{date(death)}\n",
        diagnoses="person_id,date,code,system\n" + "".join(f"1,{date(day)},{code}\n" for day, code in codes),
    )
    row = follow_up(cohort, outcome, cohort.visits, 90).table.iloc[0]
    return row.excluded or (round(row.time * 365.25), row.event, row.died)


@pytest.mark.parametrize(
    ("codes", "options", "expected"),
    [
        ([], {}, (1000, False, False)),
        ([(200, "J45,10")], {}, (1000, False, False)),
        ([(500, "E11.9,10"), (300, "25000,ICD-9-CM")], {}, (300, True, False)),
        ([(91, "e119,ICD10")], {}, (91, True, False)),
        ([(1200, "E11,10")], {}, (1000, False, False)),
        ([(400, "E10,10")], {}, (1000, False, False)),
        ([(400, "E11,9")], {"config": "diagnoses: {missing: E11}"}, (1000, False, False)),
        ([], {"death": 600}, (600, False, True)),
        ([], {"death": 1500}, (1000, False, False)),
        ([(600, "E11,10")], {"death": 600}, (600, True, False)),
        ([(0, "E11,10")], {}, "disease present at the index visit"),
        ([(-50, "250.01,9"), (400, "E11,10")], {}, "disease present at the index visit"),
        ([(90, "E11,10")], {}, "first coded within 90 days of the index visit"),
        ([(None, "E11,10")], {}, "a code for it has no date"),
        ([], {"until": 90}, "followed for 90 days or less"),
        ([(400, "E11,10")], {"until": -5}, "no follow-up"),
        ([], {"since": 30}, "observation starts after the index visit"),
        ([(700, "E11,10"), (400, "I12.0,10")], {"outcome": "composite"}, (400, True, False)),
        ([(700, "E11,10"), (-5, "272.4,9")], {"outcome": "composite"}, "disease present at the index visit"),
        ([(300, "042,9")], {"outcome": "hiv", "config": "outcomes: {hiv: {codes: {icd9: 042}}}"}, (300, True, False)),
    ],
)
def test_follow_up_from_codes(tmp_path, codes, options, expected):
    assert one_person(tmp_path, codes, **options) == expected


def test_a_code_system_that_the_outcome_lacks_is_an_error(tmp_path):
    with pytest.raises(DeltaBMIError, match=r"'snomed'.*does not cover"):
        one_person(tmp_path, [(300, "44054006,SNOMED")])


def test_follow_up_is_never_guessed_from_the_last_code(tmp_path):
    cohort = cohort_from(
        tmp_path, visits="person_id,date\n1,2010-01-01\n", diagnoses="person_id,date,code,system\n1,2012-01-01,E11,10\n"
    )
    with pytest.raises(Unavailable, match="observed_until"):
        default_outcomes(cohort)


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("250.x0", ["250.00", "25040", "250", "250.1", "250,1"], ["250.01", "25.00", "251.00"]),
        ("I10-I15", ["I10", "i13.2", "I15.9"], ["I16", "I09.9"]),
        ("401-405", ["401.9", "405"], ["40.1", "406"]),
        ("E78.x", ["E78", "E78.5"], ["E79"]),
    ],
)
def test_code_patterns(pattern, inside, outside):
    found = matches(bare_codes(pd.Series(inside + outside)), [pattern])
    assert found.tolist() == [True] * len(inside) + [False] * len(outside)


def test_columns_exclude_prevalent_cases_and_times_counted_from_an_earlier_visit(tmp_path):
    rows = "person_id,age,AF_time,AF_event\n1,50,0,1\n2,50,3,yes\n3,50,8,0\n3,56,8,0\n4,50,9,0\n5,50,,\n"
    cohort = cohort_from(tmp_path, visits=rows)
    table = follow_up(cohort, "af", cohort.visits.drop_duplicates("person_id", keep="last"), 90).table
    assert default_outcomes(cohort) == ["af"]
    assert table.excluded.tolist() == [
        "disease present at the index visit",
        "",
        "follow-up is counted from an earlier visit",
        "",
        "no follow-up",
    ]


def two_visits(times, events=(1, 1, 0, 0, 1, 1), **columns):
    return pd.DataFrame({"person_id": [1, 1, 2, 2, 3, 3], "y_time": times, "y_event": events, **columns})


def from_second_visits(cohort):
    return follow_up(cohort, "y", cohort.visits[1::2], 90).table


def test_follow_up_capped_at_a_horizon_is_not_taken_for_a_repeated_time(tmp_path):
    visits = two_visits([7, 5, 10, 10, 10.003, 8], age=[50, 52] * 3)
    assert list(from_second_visits(cohort_from(tmp_path, visits=visits)).excluded) == ["", "", ""]


def test_times_from_a_first_visit_need_an_order_of_visits(tmp_path):
    visits = two_visits([7, 7, 10, 10, 1, 1], age=50, period=[2, 1] * 3)
    with pytest.raises(DeltaBMIError, match="which visit that is"):
        from_second_visits(cohort_from(tmp_path, visits=visits))
    cohort = cohort_from(tmp_path, "visits: {columns: {visit_number: period}}")
    assert list(cohort.visits.visit_number) == [1, 2] * 3
    assert set(from_second_visits(cohort).excluded) == {"follow-up is counted from an earlier visit"}


def test_an_outcome_clock_restarts_time_at_a_later_visit(tmp_path):
    visits = two_visits([7, 7, 10, 10, 1, 1], outcome_clock=[0, 2] * 3)
    table = from_second_visits(cohort_from(tmp_path, visits=visits))
    assert list(table.time[:2]) == [5, 8]
    assert list(table.excluded) == ["", "", "disease present at the index visit"]


def test_days_are_not_taken_for_years(tmp_path):
    with pytest.raises(DeltaBMIError, match="y_time: days"):
        cohort_from(tmp_path, visits=two_visits([700, 700, 3650, 3650, 1, 1]))


def test_a_death_ends_follow_up_where_no_other_end_is_given(tmp_path):
    cohort = cohort_from(
        tmp_path,
        visits="person_id,date,observed_until,death_date\n1,2010-01-01,,2012-01-01\n2,2010-01-01,2015-01-01,\n",
        diagnoses="person_id,date,code,system\n1,2011-01-01,I10,icd10\n",
    )
    table = follow_up(cohort, "hypertension", cohort.visits, 90).table
    assert list(zip(table.event, table.excluded, strict=True)) == [(True, ""), (False, "")]


@pytest.mark.parametrize("codes", ["icd10: 'I10, I11'", "icd10: ['I10%']", "icd10: [401]", "icd10: [], icd9: [E11]"])
def test_a_pattern_that_could_match_nothing_is_refused(tmp_path, codes):
    with pytest.raises(DeltaBMIError, match=r"which is no icd\d+ code"):
        one_person(tmp_path, [(200, "I10,10")], outcome="own", config=f"outcomes: {{own: {{codes: {{{codes}}}}}}}")
