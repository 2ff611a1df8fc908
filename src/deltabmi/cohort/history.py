"""Builds the people and diagnoses tables, which hold what happened to each person."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

import pandas as pd

from deltabmi.cohort.codes import bare_codes, system_name
from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import DiagnosesSpec
from deltabmi.cohort.problems import Problems
from deltabmi.cohort.tables import RawTable
from deltabmi.errors import DeltaBMIError

PEOPLE_DATES = ("observed_from", "observed_until", "death_date")
PEOPLE_COLUMNS = ("person_id", "group_id", *PEOPLE_DATES)
DIAGNOSES_COLUMNS = ("person_id", "date", "code", "system")


def read_people(columns: Columns, known: pd.Series, problems: Problems) -> pd.DataFrame:
    """One row per person with a visit, indexed by person_id."""
    people = pd.DataFrame(
        {
            name: columns.dates(name) if name in PEOPLE_DATES else columns.identifiers(name)
            for name in PEOPLE_COLUMNS
            if name in columns
        }
    )
    people = joined_rows("people", columns, people, known, problems).drop_duplicates()
    if people["person_id"].duplicated().any():
        columns.fail("person_id", people["person_id"].duplicated(), "has two rows that disagree. Keep one per person.")
    return people.set_index("person_id").sort_index()


def read_diagnoses(columns: Columns, spec: DiagnosesSpec, known: pd.Series, problems: Problems) -> pd.DataFrame:
    """person_id, date (empty where unknown), code (upper case, no dot) and system."""
    columns = _lengthened(columns, spec) if spec.wide else columns
    columns.require("person_id", "code")
    if "system" not in columns and not spec.system:
        raise DeltaBMIError(
            f"{columns.path} has no column 'system', and E11 or V58 mean different things in ICD-9 and ICD-10. "
            "Map the column in cohort.yaml, or declare `system: icd10` under `diagnoses:`."
        )
    systems = columns.text("system") if "system" in columns else pd.Series(None, columns.cells.index, object)
    systems = systems.fillna(spec.system) if spec.system else systems
    if (unnamed := systems.isna() & columns.cells["code"].notna()).any():
        columns.fail("code", unnamed, "has no system. Fill it in, or declare a default with `system:` in cohort.yaml.")
    systems = systems.map({name: system_name(name) for name in systems.dropna().unique()})
    diagnoses = pd.DataFrame(
        {
            "person_id": columns.identifiers("person_id"),
            "date": columns.dates("date") if "date" in columns else pd.NaT,
            "code": bare_codes(columns.text("code")),
            "system": systems,
        }
    )
    diagnoses = problems.drop("diagnoses", diagnoses, diagnoses["code"].isna(), "left out: no code")
    diagnoses = joined_rows("diagnoses", columns, diagnoses, known, problems)
    _require_icd_shape(columns, diagnoses)
    return diagnoses.drop_duplicates().sort_values(list(DIAGNOSES_COLUMNS), ignore_index=True)


def _lengthened(columns: Columns, spec: DiagnosesSpec) -> Columns:
    """A row for each code, from a row for each person in which the nth code goes with the nth date."""

    def numbered(pattern: str) -> pd.Series:
        names = [name for name in columns.cells if fnmatchcase(name.lower(), pattern.lower())]
        if not names:
            raise DeltaBMIError(f"{columns.path} has no column '{pattern}', which `wide` in cohort.yaml names.")
        cells = columns.cells[names].rename(columns=lambda name: int(re.search(r"\d*$", name)[0] or 0))  # type: ignore[index]
        return cells.stack().astype(str)

    parts = []
    for system, wide in spec.wide.items():
        codes = numbered(wide.code)
        if "*" not in wide.code:
            codes = codes.droplevel(1).str.strip("[]").str.split(r"\||(?<=['\"]),").explode()
            codes.index = pd.MultiIndex.from_arrays([codes.index, codes.groupby(level=0).cumcount()])
        codes = codes.str.strip(" '\"").str.partition(" ")[0] if len(codes) else codes  # a description may follow
        parts.append(pd.DataFrame({"code": codes, "date": numbered(wide.date).reindex(codes.index), "system": system}))
    long = pd.concat(parts).droplevel(1).join(columns.cells["person_id"]).reset_index(drop=True)
    return Columns(
        RawTable(columns.path, long, None), replace(columns.spec, columns={}, where={}, exclude={}, missing=()), ()
    )


def joined_rows(table: str, columns: Columns, rows: pd.DataFrame, known: pd.Series, problems: Problems) -> pd.DataFrame:
    """The rows whose key, the column that `known` is named after, stands in the visits."""
    key = str(known.name)
    strays = ~rows[key].isin(known)

    def loosely(identifiers: pd.Series) -> pd.Series:
        return identifiers.str.lower().str.lstrip("0")

    # Dropping these would turn people with a disease into people without one.
    respelled = loosely(rows.loc[strays, key].dropna().astype(str)).isin(loosely(known.drop_duplicates()))
    if respelled.any():
        columns.fail(
            key,
            respelled,
            "differs from an ID in the visits only by leading zeros or case. Spell both alike, or declare "
            "`ignore_leading_zeros: true` in cohort.yaml.",
        )
    if len(rows) and strays.all():
        columns.fail(
            key, strays, f"is not in the visits, nor is any other. Use the same IDs, such as '{known.iloc[0]}'."
        )
    return problems.drop(table, rows, strays, f"left out: {key} has no visit")


def _require_icd_shape(columns: Columns, diagnoses: pd.DataFrame) -> None:
    """A code under the wrong system, or several in one cell, would match no outcome and go unnoticed."""
    for system, shape in (("icd9", r"(\d{3}|V\d\d|E\d{3})\d{0,2}"), ("icd10", r"[A-Z]\d[0-9A-Z]{1,6}")):
        codes = diagnoses.loc[diagnoses["system"] == system, "code"]
        distinct = codes.drop_duplicates()
        wrong = codes.isin(distinct[~distinct.str.fullmatch(shape)])
        if wrong.any():
            columns.fail(
                "code",
                wrong,
                f"is not one {system} code. Give one code per row under its own system, or list the value under "
                "`missing:` in cohort.yaml.",
            )
