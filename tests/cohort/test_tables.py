"""The same table, as people save it, gives the same cohort or a message that names the cause."""

import gzip

import pandas as pd
import pytest

import deltabmi
from deltabmi import DeltaBMIError
from tests.helpers import cohort_from

CLEAN = "person_id,date,age,sex,bmi\n007,2020-03-25,50.5,female,24.25\n12,2021-01-02,61,male,\n"


def assert_clean(cohort):
    visits = cohort.visits
    assert visits.person_id.tolist() == ["007", "12"]
    assert visits.date.dt.strftime("%Y-%m-%d").tolist() == ["2020-03-25", "2021-01-02"]
    assert visits.age.tolist() == [50.5, 61]
    assert visits.sex.tolist() == ["female", "male"]
    assert visits.bmi.fillna(-1).tolist() == [24.25, -1]


def dated(first, second):
    return CLEAN.replace("2020-03-25", first).replace("2021-01-02", second)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        "Export of 3 May\n\n" + CLEAN.replace("\n12", "\n\n,,,,\n12") + "\n\n",
        CLEAN.replace("\n12", "\nperson_id,date,age,sex,bmi\n12"),
        CLEAN.replace("person_id,date,age,sex,bmi", "Person ID,DATE,Age,Sex,BMI").replace("female", "F"),
        CLEAN.replace("\n12,", "\n12.0,").replace("male,\n", "male,NA\n"),
        dated("25/03/2020", "02/01/2021"),
        dated("3/25/2020 2:30 PM", "1/2/2021 9:00 AM"),
        dated("25.03.2020", "2.1.2021"),
        dated("25MAR2020", "2 January 2021"),
        dated("20200325", "2021/01/02"),
        dated("2020-03-25T23:30:00-05:00", "2021-01-02T00:10:00Z"),
    ],
)
def test_spellings_of_one_table(tmp_path, text):
    assert_clean(cohort_from(tmp_path, visits=text))


@pytest.mark.parametrize("name", ["Visits.xlsx", "visits.parquet", "visits.tsv.gz"])
def test_formats(tmp_path, name):
    table = cohort_from(tmp_path / "clean", visits=CLEAN).visits[["person_id", "date", "age", "sex", "bmi"]]
    if name.endswith("xlsx"):
        table.to_excel(tmp_path / name, index=False, startrow=2)
    elif name.endswith("parquet"):
        table.to_parquet(tmp_path / name)
    else:
        (tmp_path / name).write_bytes(gzip.compress(CLEAN.replace(",", "\t").encode()))
    assert_clean(deltabmi.load_cohort(tmp_path))


def test_sas_files_as_nchs_ships_them(real_data, tmp_path):
    raw = real_data / "nhanes" / "raw"
    demographics, body = (next(raw.glob(f"{name}*")) for name in ("DEMO_H", "BMX_H"))
    config = f"""
visits:
  file: {demographics}
  columns: {{person_id: SEQN, age: RIDAGEYR, sex: RIAGENDR}}
  sex: {{male: 1, female: 2}}
blocks:
  body: {{file: {body}, columns: {{person_id: SEQN}}, features: [BMXBMI]}}
"""
    cohort = cohort_from(tmp_path, config)
    assert cohort.visits.person_id[0] == "73557"
    assert cohort.visits.age.min() == 0
    assert cohort.blocks["body"].features.BMXBMI["73557#1"] == pytest.approx(26.7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dated("03/04/2020", "02/01/2021"), r"column 'date', row 2: '03/04/2020'.*day or the month.*date_format"),
        (dated("25/03/2020", "01/22/2021"), "day or the month"),
        (dated("25/03/20", "02/01/21"), "not a full date"),
        (dated("43915", "44198"), "not a full date"),
        (dated("2020-02-30", "2021-01-02"), "row 2.*not a full date"),
        (dated("March 2020", "2021-01-02"), "row 2.*not a full date"),
        (CLEAN.replace("female", "2"), "column 'sex', row 2.*Declare the codes"),
        (CLEAN.replace("24.25", "obese"), "column 'bmi', row 2: 'obese'"),
        ('person_id,bmi\n1,"24,250"\n', "decimal"),
        (CLEAN.replace("24.25", "24,25"), "more cells than its header|Expected 5"),
        (CLEAN.replace("007", "1.23457E+11"), "spreadsheet has rounded"),
        (CLEAN.replace("person_id", "patient"), "no column 'person_id'.*patient"),
        (CLEAN.replace("age", "bmi"), "two columns named"),
        ("person_id,height,weight\n1,180,80\n", "Declare their units"),
        ("person_id,bmi\n1,2425\n2,3010\n3,2200\n", "as most values are"),
        ("visit_id,person_id\na,1\na,2\n", "column 'visit_id', row 3"),
        ("person_id,age,split\n1,40,train\n1,41,test\n", "two splits"),
        ("person_id,bmi\n", "no row"),
        ("", "It is empty"),
    ],
)
def test_unclear_tables_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(DeltaBMIError, match=message):
        cohort_from(tmp_path, visits=text)


def test_another_encoding_must_be_declared(tmp_path):
    (tmp_path / "visits.csv").write_bytes("person_id,site\n1,Besançon\n".encode("cp1252"))
    with pytest.raises(DeltaBMIError, match="encoding: cp1252"):
        cohort_from(tmp_path)
    assert cohort_from(tmp_path, "encoding: cp1252").visits.site[0] == "Besançon"


def test_cohort_yaml_maps_columns_units_and_codes(tmp_path):
    config = """
date_format: "%d/%m/%y"
visits:
  file: exams.csv
  columns: {person_id: MRN, date: Seen, height: HT, weight: WT, sex: G}
  units: {height: in, weight: lb}
  sex: {male: 0, female: 1}
  missing: {WT: -9}
  where: {kind: [routine]}
"""
    rows = "MRN,Seen,HT,WT,G,kind\n1,03/04/20,70,154,0,Routine\n2,03/04/20,60,-9,1,routine\n3,03/04/20,60,99,1,urgent\n"
    cohort = cohort_from(tmp_path, config, exams=rows)
    assert cohort.visits.bmi[0] == pytest.approx(22.1, abs=0.05)
    assert pd.isna(cohort.visits.bmi[1])
    assert cohort.visits.date[0] == pd.Timestamp("2020-04-03")
    assert cohort.visits.sex.tolist() == ["male", "female"]
    assert cohort.problems[["row", "reason"]].to_numpy().tolist() == [[4, "left out: not selected by `where`"]]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("visit: {file: x.csv}", "visit is not an option"),
        ("visits: {columns: {bmi: BMX}}", "no column 'BMX'"),
        ("visits: {units: {age: decades}}", "unit 'decades'"),
        ("name: a\nname: b", "stands twice"),
        ("visits:\n\tfile: x", "not valid YAML"),
        ("visits: {file: gone.csv}", "does not exist"),
    ],
)
def test_mistakes_in_cohort_yaml(tmp_path, config, message):
    with pytest.raises(DeltaBMIError, match=message):
        cohort_from(tmp_path, config, visits=CLEAN)


def test_rows_left_out_are_listed_with_row_and_reason(tmp_path):
    cohort = cohort_from(tmp_path, visits="person_id,bmi\n1,25\n\n,30\n2,4649.4\n1,25\n")
    assert dict(zip(cohort.problems.row, cohort.problems.reason, strict=True)) == {
        4: "left out: no person_id",
        5: "bmi emptied: outside 10 to 100",
        6: "left out: repeats an earlier row",
    }
