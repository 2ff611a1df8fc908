"""Pairs each visit with the nearest row of a separate table of measurements."""

import pandas as pd

from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import VitalsSpec
from deltabmi.cohort.history import joined_rows
from deltabmi.cohort.problems import Problems
from deltabmi.cohort.visits import bmi_of, read_visits
from deltabmi.ecg.facts import PLAUSIBLE
from deltabmi.errors import DeltaBMIError

BODY = ["bmi", "height", "weight"]
GAP = "vitals_gap_days"
TABLE = "vitals"


def with_vitals(
    visits: pd.DataFrame, columns: Columns, spec: VitalsSpec, problems: Problems, replacing: bool
) -> pd.DataFrame:
    """The visits' own values stay, unless the vitals are `replacing` body measures that a technician typed."""
    rows = read_visits(columns, spec, problems, TABLE).drop(columns=["visit_id", "ecg"], errors="ignore")
    rows = joined_rows(TABLE, columns, rows, visits["person_id"], problems)
    if "date" in rows and "date" in visits:
        rows = problems.drop(TABLE, rows, rows["date"].isna(), "left out: no date")
        found = nearest(visits, _with_carried_height(rows, columns), spec.max_gap_days)
        why = f"no vitals within {spec.max_gap_days:g} days"
    elif (twice := rows["person_id"].duplicated()).any():
        lacking = "the visits have" if "date" in rows else "it has"
        columns.fail(
            "person_id", twice, f"has two rows, and {lacking} no `date` to choose by. Add one, or keep one row."
        )
    else:
        found = visits[["person_id"]].join(rows.set_index("person_id"), on="person_id", how="inner")
        found, why = found.drop(columns="person_id"), "no vitals"
    if found.empty:
        raise DeltaBMIError(f"Every visit has {why} in {columns.path}. Check its dates, or raise `max_gap_days`.")
    problems.add("visits", visits.drop(found.index), f"kept, with {why}")
    if replacing and "bmi" in found:
        visits = visits.drop(columns=BODY, errors="ignore")
    found = found.reindex(visits.index)
    return visits.assign(**{name: visits[name].fillna(v) if name in visits else v for name, v in found.items()})


def nearest(visits: pd.DataFrame, rows: pd.DataFrame, max_gap_days: float) -> pd.DataFrame:
    """For each visit that has one, the person's row of the nearest calendar day; the earlier of two as near.

    Only rows with a BMI count, if there are any. Of several on one day, the one with the median BMI is taken.
    """
    rows = rows.dropna(subset="bmi") if "bmi" in rows else rows
    rows = rows.assign(date=rows["date"].dt.normalize(), content=pd.util.hash_pandas_object(rows, index=False))
    rows = rows.sort_values([name for name in ("date", "bmi", "content") if name in rows]).drop(columns="content")
    days = rows.groupby(["person_id", "date"])
    rows = rows[days.cumcount() == (days["date"].transform("size") - 1) // 2]
    asked = visits[["person_id"]].assign(date=visits["date"].dt.normalize()).dropna().sort_values("date")
    found = pd.merge_asof(
        asked,
        rows.assign(**{GAP: rows["date"]}),
        "date",
        by="person_id",
        direction="nearest",
        tolerance=pd.Timedelta(days=max_gap_days),
    ).set_axis(asked.index)
    found[GAP] = (found[GAP] - found["date"]).dt.days
    return found.dropna(subset=GAP).drop(columns=["person_id", "date"])


def _with_carried_height(rows: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Clinics weigh an adult at each visit, and measure height once."""
    if not (columns.has_unit("height") and columns.has_unit("weight")):
        return rows
    height = rows["height"].fillna(rows.groupby("person_id")["height"].transform("median"))
    bmi = bmi_of(rows.assign(height=height))
    return rows.assign(height=height, bmi=rows["bmi"].fillna(bmi.where(bmi.between(*PLAUSIBLE["bmi"]))))
