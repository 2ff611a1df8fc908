"""data=mimic: MIMIC-IV-ECG with the hospital tables of MIMIC-IV, the demos or the full releases."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import DiagnosesSpec, TableSpec
from deltabmi.cohort.history import DIAGNOSES_COLUMNS, read_diagnoses
from deltabmi.cohort.problems import Problems
from deltabmi.cohort.tables import RawTable, read_table
from deltabmi.cohort.visits import arrange_visits
from deltabmi.cohort.vitals import nearest
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.facts import PLAUSIBLE
from deltabmi.errors import DeltaBMIError
from deltabmi.options import NonNegative, Seed

DOWNLOAD = (
    "Download MIMIC-IV-ECG and the hosp module of MIMIC-IV, or their open demos, from https://physionet.org, and set "
    "data.root to a folder that holds both. data.hosp names the hosp folder if it lies elsewhere."
)
NOTE = (
    "Diagnoses are billing codes, dated at discharge. Follow-up ends at a person's last discharge, measurement or ECG "
    "in this hospital."
)
DEPTH = 4  # wget keeps physionet.org/files/PROJECT/VERSION
BMI_NAMES = ("BMI (kg/m2)", "BMI")
ETHNICITIES = "^(WHITE|BLACK|HISPANIC|ASIAN|AMERICAN INDIAN|NATIVE HAWAIIAN|OTHER|MULTIPLE|PORTUGUESE|SOUTH AMERICAN)"


@dataclass(frozen=True)
class Mimic:
    root: str
    hosp: str | None
    max_gap_days: NonNegative
    require_bmi: bool
    split_seed: Seed

    def load(self, cache: Cache) -> Cohort:
        listing = _find(self.root, "record_list.csv")
        hosp, problems = _find(self.hosp or self.root, "omr.csv").parent, Problems()
        records = _read(listing, "study_id", "path", dates=["ecg_time"])
        patients = _read(_find(hosp, "patients.csv"), "gender", "anchor_age", "anchor_year", dates=["dod"])
        stays = _read(_find(hosp, "admissions.csv"), "hadm_id", "race", dates=["admittime", "dischtime"])
        measures = _read(_find(hosp, "omr.csv"), "result_name", "result_value", dates=["chartdate"])
        patients = patients.set_index("person_id")

        visits = records.rename(columns={"study_id": "visit_id", "ecg_time": "date", "path": "ecg"})
        visits = problems.drop("visits", visits, ~visits["person_id"].isin(patients.index), "left out: not in patients")
        own = patients.loc[visits["person_id"]].set_axis(visits.index)
        visits["age"] = own["anchor_age"].astype(float) + visits["date"].dt.year - own["anchor_year"].astype(float)
        visits["sex"] = own["gender"].map({"M": "male", "F": "female"})
        visits = problems.drop("visits", visits, visits["age"] < 18, "left out: under 18")
        visits = visits.join(nearest(visits, _bmis(measures, problems), self.max_gap_days))
        why = f"left out: no BMI within {self.max_gap_days:g} days"
        visits = problems.drop("visits", visits, visits["bmi"].isna() & self.require_bmi, why)
        there = visits["ecg"].map(lambda name: (listing.parent / f"{name}.hea").is_file()).astype(bool)
        visits = problems.drop("visits", visits, ~there, "left out: waveform not downloaded")
        if visits.empty:
            raise DeltaBMIError(f"No ECG in {listing.parent} has a patient with a BMI in {hosp}. {DOWNLOAD}")
        stays = stays.sort_values(["admittime", "hadm_id"])
        stated = stays["race"].str.extract(ETHNICITIES)[0].str.capitalize().groupby(stays["person_id"]).first()
        visits["ethnicity"] = visits["person_id"].map(stated).astype("category")
        visits["setting"] = _settings(visits, stays)

        dated = ((records, "ecg_time"), (stays, "dischtime"), (measures, "chartdate"))
        contacts = pd.concat(table.groupby("person_id")[column].max() for table, column in dated)
        people = pd.DataFrame({"observed_until": contacts.groupby(level=0).max(), "death_date": patients["dod"]})
        people = people[people.index.isin(visits["person_id"])].rename_axis("person_id").sort_index()
        return Cohort(
            "MIMIC-IV",
            listing.parent,
            arrange_visits(visits, people, self.split_seed),
            people,
            _diagnoses(_find(hosp, "diagnoses_icd.csv"), stays, visits["person_id"], problems),
            problems=problems.frame(),
            note=NOTE,
        )


def _find(folder: str | Path, name: str) -> Path:
    root = Path(folder).expanduser().absolute()
    for depth in range(DEPTH + 2):
        found = {path.parent: path for end in (".gz", "") for path in root.glob(f"{'*/' * depth}{name}{end}")}
        if len(found) > 1:
            raise DeltaBMIError(
                f"{root} has {name} in {' and '.join(map(str, found))}. Name the folder of one release."
            )
        for path in found.values():
            return path
    raise DeltaBMIError(f"{root} has no {name}. {DOWNLOAD}")


def _read(path: Path, *texts: str, dates: list[str]) -> pd.DataFrame:
    names = ("subject_id", *texts, *dates)
    table = Columns(read_table(path, TableSpec(), ["subject_id"], names), TableSpec(), ())
    table.require(*names)
    columns = {name: table.text(name) for name in texts} | {name: table.dates(name) for name in dates}
    return pd.DataFrame({"person_id": table.identifiers("subject_id"), **columns})


def _bmis(measures: pd.DataFrame, problems: Problems) -> pd.DataFrame:
    rows, (low, high) = measures[measures["result_name"].isin(BMI_NAMES)], PLAUSIBLE["bmi"]
    rows = rows[["person_id"]].assign(date=rows["chartdate"], bmi=pd.to_numeric(rows["result_value"], errors="coerce"))
    return problems.drop("omr", rows, ~rows["bmi"].between(low, high), f"left out: BMI outside {low} to {high}")


def _settings(visits: pd.DataFrame, stays: pd.DataFrame) -> pd.Series:
    asked = visits[["person_id", "date"]].dropna().sort_values("date")
    latest = pd.merge_asof(
        asked, stays.dropna(subset="admittime"), left_on="date", right_on="admittime", by="person_id"
    )
    return (latest["date"] <= latest["dischtime"]).map({True: "admitted", False: "not admitted"}).set_axis(asked.index)


def _diagnoses(path: Path, stays: pd.DataFrame, known: pd.Series, problems: Problems) -> pd.DataFrame:
    codes = _read(path, "hadm_id", "icd_code", "icd_version", dates=[])
    codes = codes[codes["person_id"].isin(known) & (codes["icd_code"] != "NoDx")]
    codes = codes.assign(date=codes["hadm_id"].map(stays.set_index("hadm_id")["dischtime"]))
    cells = codes.rename(columns={"icd_code": "code", "icd_version": "system"})[list(DIAGNOSES_COLUMNS)]
    return read_diagnoses(Columns(RawTable(path, cells, None), TableSpec(), ()), DiagnosesSpec(), known, problems)
