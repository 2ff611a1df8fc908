"""Joins feature blocks to visits: by visit, or by person and nearest date."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import pandas as pd

from deltabmi.cohort.cohort import Block
from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import BlockSpec
from deltabmi.cohort.history import joined_rows
from deltabmi.cohort.problems import Problems
from deltabmi.cohort.tables import RawTable, column_key
from deltabmi.errors import DeltaBMIError, suggest

KEY_COLUMNS = ("visit_id", "person_id", "date")


def carve_block(name: str, spec: BlockSpec, visits: pd.DataFrame, source: Columns) -> Block:
    """A block made of columns of the visits table, which `source` was read from."""
    if not spec.features:
        raise DeltaBMIError(f"Block '{name}' in cohort.yaml needs `file:`, or `features:` from the visits table.")
    available = [column for column in visits.columns[1:] if column_key(column) != column_key(spec.batch or "")]
    cells = visits.set_index("visit_id")[select(spec.features, available, f"Block '{name}'")]
    columns = Columns(
        RawTable(source.path, cells, source.decimal), BlockSpec(missing=spec.missing, units=spec.units), ()
    )
    block = measured_block(columns, spec, list(columns.cells))
    codes = {
        feature: (*source.missing_codes.get(feature, ()), *columns.missing_codes.get(feature, ()))
        for feature in block.features
    }
    spec = replace(spec, columns=source.in_file, units=source.units | columns.units, missing=codes)
    return replace(block, spec=spec, batch=_batch_of_visits(name, spec, visits))


def read_block(name: str, columns: Columns, visits: pd.DataFrame, problems: Problems) -> Block:
    spec = columns.spec
    assert isinstance(spec, BlockSpec)
    key = "visit_id" if "visit_id" in columns else "person_id"
    dated = key == "person_id" and "date" in columns and "date" in visits
    keys = [key, "date"] if dated else [key]
    batch = next((c for c in columns.cells if spec.batch and column_key(c) == column_key(spec.batch)), None)
    available = [c for c in columns.cells if c not in (*KEY_COLUMNS, batch)]
    block = measured_block(columns, spec, select(spec.features or ("*",), available, f"Block '{name}'"))

    rows = pd.DataFrame({key: columns.identifiers(key)} | ({"date": columns.dates("date")} if dated else {}))
    rows["values"] = pd.util.hash_pandas_object(block.features, index=False) if available else 0
    table = f"block {name}"
    rows = joined_rows(table, columns, rows, visits[key], problems)
    if dated:
        rows = problems.drop(table, rows, rows["date"].isna(), "left out: no date")
    rows = problems.drop(table, rows, rows.duplicated(), "left out: repeats an earlier row")
    if rows.duplicated(keys).any():
        columns.fail(key, rows.duplicated(keys), f"has two rows of one {' and '.join(keys)}. Keep one, or add a date.")

    def at_visits(joined: pd.DataFrame) -> Block:
        def by_visit(cells: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
            return cells.loc[joined["row"].astype(int)].set_axis(joined.index)

        return Block(
            by_visit(block.features),
            gap_days=(joined["sampled"] - joined["date"]) / pd.Timedelta(days=1) if "sampled" in joined else None,
            spec=replace(spec, columns=columns.in_file, units=columns.units, missing=columns.missing_codes),
            batch=by_visit(columns.identifiers(batch)) if batch else _batch_of_visits(name, spec, visits),
            undetected=None if block.undetected is None else by_visit(block.undetected),
        )

    def until(days: float) -> Block:
        if "date" not in visits:
            raise DeltaBMIError(
                f"{columns.path} has dates and the visits have none, so it is not known which samples came first. "
                "Give the visits a date, or keep only the baseline samples and remove their dates."
            )
        samples = rows.assign(row=rows.index, sampled=columns.dates("date").dt.normalize())[[key, "row", "sampled"]]
        starts = visits[list(KEY_COLUMNS)].dropna().assign(date=lambda own: own["date"].dt.normalize())
        starts = starts.assign(last=starts["date"] + pd.Timedelta(days=days)).sort_values("last")
        joined = pd.merge_asof(
            starts, samples.dropna().sort_values("sampled"), by=key, left_on="last", right_on="sampled"
        )
        return at_visits(joined.dropna(subset="sampled").set_index("visit_id").sort_index())

    nearest = at_visits(_join(visits, rows.assign(row=rows.index), key, dated, spec.max_gap_days))
    return replace(nearest, until=until) if "date" in columns else nearest


def measured_block(columns: Columns, spec: BlockSpec, names: Sequence[str]) -> Block:
    """The named columns as numbers where they can be, under the table's own index."""
    undetected = None
    if spec.below_detection:
        undetected = pd.DataFrame({name: columns.take_codes(name, spec.below_detection) for name in names})
    values = {}
    for name in names:
        cells = columns.cells[name]
        values[name] = cells if isinstance(cells.dtype, pd.CategoricalDtype) else columns.numbers_or_text(name)
        if undetected is not None and pd.api.types.is_numeric_dtype(values[name]):
            lowest = values[name].min()
            filler = {"raw": lowest / 2 if lowest > 0 else lowest, "log": lowest}.get(spec.scale, 0.0)
            values[name] = values[name].mask(undetected[name], filler)
    return Block(pd.DataFrame(values, columns.cells.index), spec=spec, undetected=undetected)


def select(patterns: Sequence[str], available: Sequence[str], owner: str) -> list[str]:
    """The names that the patterns match, in any letter case."""
    selected: list[str] = []
    for pattern in patterns:
        found = matching(pattern, available)
        if not found:
            raise DeltaBMIError(f"{owner} has no feature column '{pattern}'. {suggest(pattern, available)}")
        selected += found
    return list(dict.fromkeys(selected))


def matching(pattern: str, available: Sequence[str]) -> list[str]:
    return [pattern] if pattern in available else [c for c in available if fnmatchcase(c.lower(), pattern.lower())]


def _join(visits: pd.DataFrame, rows: pd.DataFrame, key: str, dated: bool, max_gap_days: float | None) -> pd.DataFrame:
    if not dated:
        return visits[list(dict.fromkeys(["visit_id", key]))].merge(rows, on=key).set_index("visit_id")
    joined = pd.merge_asof(
        visits[list(KEY_COLUMNS)].dropna().sort_values("date"),
        rows.assign(sampled=rows["date"]).sort_values("date"),
        on="date",
        by="person_id",
        direction="nearest",
        tolerance=None if max_gap_days is None else pd.Timedelta(days=max_gap_days),
    )
    return joined.dropna(subset="sampled").set_index("visit_id").sort_index()


def _batch_of_visits(name: str, spec: BlockSpec, visits: pd.DataFrame) -> pd.Series | None:
    if not spec.batch:
        return None
    for column, values in visits.set_index("visit_id").items():
        if column_key(column) == column_key(spec.batch):
            return values.astype(str).str.removesuffix(".0").where(values.notna())
    raise DeltaBMIError(
        f"Neither block '{name}' nor the visits have the column '{spec.batch}', which `batch` in cohort.yaml names. "
        + suggest(spec.batch, visits.columns)
    )
