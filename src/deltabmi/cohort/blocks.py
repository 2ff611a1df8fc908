"""Joins feature blocks to visits: by visit, or by person and nearest date."""

from fnmatch import fnmatchcase

import pandas as pd

from deltabmi.cohort.cohort import Block
from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import BlockSpec
from deltabmi.cohort.history import joined_rows
from deltabmi.cohort.problems import Problems
from deltabmi.errors import DeltaBMIError, suggest

KEY_COLUMNS = ("visit_id", "person_id", "date")


def carve_block(name: str, spec: BlockSpec, visits: pd.DataFrame) -> Block:
    """A block made of columns of the visits table."""
    if not spec.features:
        raise DeltaBMIError(f"Block '{name}' in cohort.yaml needs `file:`, or `features:` from the visits table.")
    return Block(visits.set_index("visit_id")[_select(name, spec.features, list(visits.columns[1:]))])


def read_block(name: str, columns: Columns, spec: BlockSpec, visits: pd.DataFrame, problems: Problems) -> Block:
    key = "visit_id" if "visit_id" in columns else "person_id"
    dated = key == "person_id" and "date" in columns and "date" in visits
    keys = [key, "date"] if dated else [key]
    features = _select(name, spec.features or ("*",), [c for c in columns.cells if c not in KEY_COLUMNS])
    rows = pd.DataFrame(
        {key: columns.identifiers(key)}
        | ({"date": columns.dates("date")} if dated else {})
        | {feature: columns.numbers_or_text(feature) for feature in features}
    )
    table = f"block {name}"
    rows = joined_rows(table, columns, rows, visits[key], problems)
    if dated:
        rows = problems.drop(table, rows, rows["date"].isna(), "left out: no date")
    if rows.duplicated(keys).any():
        rows = problems.drop(table, rows, rows.duplicated(), "left out: repeats an earlier row")
    if rows.duplicated(keys).any():
        columns.fail(key, rows.duplicated(keys), f"has two rows of one {' and '.join(keys)}. Keep one, or add a date.")

    if not dated:
        joined = visits[list(dict.fromkeys(["visit_id", key]))].merge(rows, on=key)
        return Block(joined.set_index("visit_id")[features])
    joined = pd.merge_asof(
        visits[list(KEY_COLUMNS)].dropna().sort_values("date"),
        rows.assign(_sampled=rows["date"]).sort_values("date"),
        on="date",
        by="person_id",
        direction="nearest",
        tolerance=None if spec.max_gap_days is None else pd.Timedelta(days=spec.max_gap_days),
    )
    joined = joined.dropna(subset="_sampled").set_index("visit_id").sort_index()
    return Block(joined[features], (joined["_sampled"] - joined["date"]) / pd.Timedelta(days=1))


def _select(block: str, patterns: tuple[str, ...], available: list[str]) -> list[str]:
    selected: list[str] = []
    for pattern in patterns:
        found = [pattern] if pattern in available else [c for c in available if fnmatchcase(c.lower(), pattern.lower())]
        if not found:
            raise DeltaBMIError(f"Block '{block}' has no feature column '{pattern}'. {suggest(pattern, available)}")
        selected += found
    return list(dict.fromkeys(selected))
