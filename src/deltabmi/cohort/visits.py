"""Builds the visits table: plausible values, stable identifiers, order in time, and the split."""

import re

import pandas as pd

from deltabmi.cohort.columns import CENTIMETRES, KILOGRAMS, YEARS, Columns
from deltabmi.cohort.description import VisitsSpec
from deltabmi.cohort.names import WAIST_TO_HEIGHT
from deltabmi.cohort.problems import Problems
from deltabmi.cohort.splits import SPLIT_OF_FOLD, SPLITS, hashed_folds, units_of, with_namesakes
from deltabmi.cohort.tables import column_key
from deltabmi.ecg.facts import LIFETIME, PLAUSIBLE, PLAUSIBLE_BODY
from deltabmi.errors import DeltaBMIError

TEXT_COLUMNS = ("visit_id", "person_id", "group_id", "date", "ecg")
TIME_ORDER = ("date", "outcome_clock", "visit_number", "age")
STANDARD_COLUMNS = (*TEXT_COLUMNS, *TIME_ORDER[1:], "sex", "bmi", "height", "weight", "ethnicity", "split", "fold")
NOBODY = re.compile(r"(grand )?totals?|unk(nown)?|anon(ym(ous|i[sz]ed))?|no[ _]?(pid|id)|de-?identified|redacted", re.I)
SPLIT_WORDS = {"training": "train", "validation": "val", "valid": "val", "holdout": "test"}


def read_visits(columns: Columns, spec: VisitsSpec, problems: Problems, table: str = "visits") -> pd.DataFrame:
    """Typed visits, indexed by row number in the file."""
    columns.require("person_id")
    visits = pd.DataFrame({name: _typed(columns, name, spec) for name in columns.cells})
    problems.add(table, pd.DataFrame(index=columns.unselected), columns.why_unselected)
    visits = problems.drop(table, visits, visits["person_id"].isna(), "left out: no person_id")
    nobody = visits["person_id"].str.fullmatch(NOBODY)
    visits = problems.drop(table, visits, nobody.astype(bool), "left out: person_id is a placeholder, or a total")
    if visits.empty:
        raise DeltaBMIError(f"{columns.path} has no row with a person_id. Check the file, and `where` in cohort.yaml.")

    alike = with_namesakes(visits["person_id"]).notna()
    problems.add(
        table, visits[alike], "kept in one split: IDs differ only in leading zeros (see `ignore_leading_zeros`)"
    )

    def empty_outside(name: str, low: float, high: float, source: str = "") -> None:
        wrong = visits[name].notna() & ~visits[name].between(low, high)
        if wrong.sum() > max(2, visits[name].count() / 2):
            said = f"gives a {name}" if source else "is"
            columns.fail(
                source or name,
                wrong,
                f"{said} outside {low} to {high}, as most values {'do' if source else 'are'}. Check the column and "
                "its unit.",
            )
        problems.add(table, visits[wrong], f"{name} emptied: outside {low} to {high}")
        visits[name] = visits[name].mask(wrong)

    for name, (low, high) in PLAUSIBLE_BODY.items():
        if columns.has_unit(name):
            empty_outside(name, low, high)
    if "bmi" not in visits and "height" in visits and "weight" in visits:
        if not (columns.has_unit("height") and columns.has_unit("weight")):
            raise DeltaBMIError(
                f"{columns.path} has height and weight but no 'bmi'. Declare their units under `{table}:` in "
                "cohort.yaml, as in `units: {height: cm, weight: kg}`."
            )
        visits["bmi"] = bmi_of(visits)
    waist = next((name for name in columns.units if column_key(name) == "waist"), None)
    if waist and columns.has_unit("height") and WAIST_TO_HEIGHT not in visits:
        visits[WAIST_TO_HEIGHT] = columns.measured_in(waist, CENTIMETRES) / visits["height"]
        empty_outside(WAIST_TO_HEIGHT, 0.2, 1.5, waist)
    for name, (low, high) in PLAUSIBLE.items():
        if name in visits:
            empty_outside(name, low, high)

    visits = problems.drop(table, visits, visits.duplicated(), "left out: repeats an earlier row")
    if "visit_id" in visits:
        wrong = visits["visit_id"].isna() | visits["visit_id"].duplicated()
        if wrong.any():
            columns.fail(
                "visit_id",
                wrong,
                "is empty or names two visits. Make it unique, or leave the column out: it is optional.",
            )
    return visits


def bmi_of(visits: pd.DataFrame) -> pd.Series:
    return visits["weight"] / (visits["height"] / 100) ** 2


def arrange_visits(visits: pd.DataFrame, people: pd.DataFrame, split_seed: int) -> pd.DataFrame:
    """Sort by person and time, and add visit_id, unit, fold and split. The file's row order plays no part."""
    order = [name for name in ("person_id", *TIME_ORDER, "visit_id", "ecg") if name in visits]
    content = pd.util.hash_pandas_object(visits[sorted(visits.columns)], index=False)
    visits = visits.loc[content.sort_values().index].sort_values(order, kind="stable", key=_numbers_in_order)
    visits = visits.reset_index(drop=True)
    if "visit_id" not in visits:
        stem = visits["person_id"]
        if "date" in visits:
            stem = stem + ("@" + visits["date"].dt.strftime("%Y-%m-%d")).fillna("")
        visits["visit_id"] = stem + "#" + (stem.groupby(stem).cumcount() + 1).astype(str)

    # A user's own `unit` (a ward, say) or `fold` keeps its values under another name.
    visits = visits.rename(columns={"unit": "cohort.unit", "fold": "cohort.fold"})
    visits["unit"] = units_of(visits["person_id"], people)
    visits["fold"] = hashed_folds(visits["unit"], split_seed)
    if "split" not in visits:
        visits["split"] = visits["fold"].map(SPLIT_OF_FOLD)
    divided = visits.groupby("unit")["split"].nunique() > 1
    if divided.any():
        raise DeltaBMIError(
            f"The visits' 'split' column puts {divided.idxmax()} in two splits ({divided.sum():,} in all). Keep "
            "each person and their relatives in one, or drop the column to have the split made for you."
        )
    return visits[["visit_id", "person_id", *visits.columns.drop(["visit_id", "person_id"])]]


def _numbers_in_order(column: pd.Series) -> pd.Series:
    """So that visit 2 comes before visit 10."""
    return column.str.rjust(40) if column.name == "visit_id" else column


def _typed(columns: Columns, name: str, spec: VisitsSpec) -> pd.Series:
    if name in ("visit_id", "person_id", "group_id"):
        return columns.identifiers(name)
    if name == "ecg":
        return columns.text(name).str.replace("\\", "/")
    if name == "date":
        return columns.dates(name)
    if name == "sex":
        return columns.sexes(name, spec.sex)
    if name == "split":
        splits = columns.text(name).str.lower().replace(SPLIT_WORDS)
        if not splits.isin(SPLITS).all():
            columns.fail(name, ~splits.isin(SPLITS), "is not train, val or test. Correct it, or rename the column.")
        return splits
    if name == "ethnicity" or name in [columns.find(declared, "categorical") for declared in spec.categorical]:
        return columns.identifiers(name).astype("category")
    if name in ("bmi", "visit_number"):
        return columns.numbers(name)
    if name in ("height", "weight") and columns.has_unit(name):
        return columns.measured_in(name, CENTIMETRES if name == "height" else KILOGRAMS)
    outcome, _, part = name.rpartition("_")
    is_outcome = f"{outcome}_time" in columns and f"{outcome}_event" in columns
    if name == "age":
        return columns.measured_in(name, YEARS)
    if name == "outcome_clock" or (is_outcome and part == "time"):
        years = columns.measured_in(name, YEARS)
        if (years > LIFETIME).any():
            columns.fail(
                name,
                years > LIFETIME,
                f"is over {LIFETIME} years. Declare it in cohort.yaml, as in `units: {{{name}: days}}`.",
            )
        return years
    if is_outcome and part in ("event", "prevalent"):
        return columns.flags(name)
    return columns.numbers_or_text(name)
