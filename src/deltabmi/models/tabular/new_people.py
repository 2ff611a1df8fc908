"""Scores for the rows of a table that a model has not seen."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from deltabmi.cohort.blocks import KEY_COLUMNS, measured_block
from deltabmi.cohort.cohort import Block, Cohort
from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import BlockSpec, TableSpec
from deltabmi.cohort.tables import RawTable, column_key, frame_table, read_table
from deltabmi.cohort.visits import PLAUSIBLE
from deltabmi.ecg.cache import Cache
from deltabmi.models.tabular.model import TableModel
from deltabmi.models.tabular.panel import VISITS, Panel, Part, lacking, spellings

IDENTIFIER = re.compile(r"(\w+_)?(id|eid|seqn|mrn)|sample|subject|patient|participant|person|date")
SEXES_AS_NUMBERS = "is not male or female. Write the sexes as words."


def predict_cohort(model: TableModel, cohort: Cohort, cache: Cache) -> pd.DataFrame:
    """A row per visit, with a score or the reason for none."""
    target = model.target if model.target in cohort.visits and "predicted" in model.columns else ""
    inputs, ids = model.prepare(cohort, target, cache), cohort.visits["visit_id"]
    scores = model.predict_rows(inputs) if len(inputs.visits) else pd.DataFrame(columns=model.columns, dtype=float)
    scores = scores.set_axis(inputs.visits["visit_id"]).drop(columns=[] if target else "delta", errors="ignore")
    problems = inputs.left_out.set_index("row")["reason"].str.removeprefix("left out: ")
    return (
        cohort.visits[["visit_id", "person_id"]]
        .join(scores, on="visit_id")
        .assign(problem=ids.map(problems).fillna(""))
    )


def predict_table(model: TableModel, source: Path | pd.DataFrame, cache: Cache) -> pd.DataFrame:
    """As `predict_cohort`, for one table that holds all the features. Rows keep their order and identifiers."""
    raw = _read(model.panel, source)
    columns = Columns(raw, TableSpec(), ())
    rows = pd.Index(raw.cells.index.astype(str), name="visit_id")
    # All rows count as one person's: here a repeated row is no leak, and gets the same score again.
    visits = pd.DataFrame({"visit_id": rows, "person_id": "", "unit": "", "split": "test", "fold": 1})
    found = _find(model.panel, raw, model.takes_any_blocks)
    covariates = [name for part in model.panel.parts if part.block == VISITS for name in part.features]
    for ours, theirs in (spellings(["sex", model.target], list(raw.cells)) | found.get(VISITS, {})).items():
        if ours == "sex":
            if ours in covariates or getattr(model, "by_sex", False):
                visits[ours] = columns.sexes(theirs, {}, SEXES_AS_NUMBERS).to_numpy()
        elif column_key(ours) in map(column_key, model.worded):
            visits[ours] = columns.numbers_or_text(theirs).to_numpy()
        elif "predicted" in model.columns or ours in covariates:
            values = columns.numbers(theirs)
            visits[ours] = values.where(values.between(*PLAUSIBLE.get(ours, (-np.inf, np.inf)))).to_numpy()
    blocks = {
        part.block: _block(part, found[part.block], raw, rows)
        for part in model.panel.parts
        if part.block in found.keys() - {VISITS}
    }
    scores = predict_cohort(model, Cohort("table", Path(), visits, blocks=blocks), cache)

    used = {name for names in found.values() for name in names.values()}
    kept = [name for name in raw.cells if IDENTIFIER.fullmatch(column_key(name)) and name not in used]
    identity = pd.DataFrame({"row": raw.cells.index, **{name: columns.text(name).to_numpy() for name in kept}})
    return identity.join(scores.drop(columns=["visit_id", "person_id"]))


def _read(panel: Panel, source: Path | pd.DataFrame) -> RawTable:
    if isinstance(source, pd.DataFrame):
        return frame_table(source)
    names = [name for part in panel.parts for feature in part.features for name in _names(part, feature)]
    header = read_table(source, TableSpec(), [*names, *KEY_COLUMNS[:2]], ()).cells.columns
    return read_table(source, TableSpec(), header, [name for name in header if IDENTIFIER.fullmatch(column_key(name))])


def _names(part: Part, feature: str) -> list[str]:
    return [f"{part.block}.{feature}", part.file_names.get(feature, feature), feature]


def _find(panel: Panel, raw: RawTable, any_blocks: bool) -> dict[str, dict[str, str]]:
    """The table's column for each feature. One that two blocks share must be written BLOCK.FEATURE."""
    found: dict[str, dict[str, str]] = {}
    labels, absent = iter(panel.labels), list[str]()
    for part in panel.parts:
        before = len(absent)
        forms = [
            spellings(names, list(raw.cells)) for names in zip(*(_names(part, f) for f in part.features), strict=True)
        ]
        for feature, label in zip(part.features, labels, strict=False):
            options = [form.get(name) for form, name in zip(forms, _names(part, feature), strict=True)]
            if column := next(filter(None, options if label == feature else options[:1]), None):
                found.setdefault(part.block, {})[feature] = column
            else:
                absent.append(label)
        if any_blocks and (part.block == VISITS or part.block not in found):
            del absent[before:]
    if absent or not found:
        raise lacking(absent or panel.labels, len(panel.labels), str(raw.path), "panel=THIS_TABLE")
    return found


def _block(part: Part, found: dict[str, str], raw: RawTable, rows: pd.Index) -> Block:
    """Read with the codes that the model's own cohort declared."""
    spec = BlockSpec(scale=part.scale, below_detection=part.below_detection)  # type: ignore[arg-type]
    codes = {found[name]: codes for name, codes in part.missing.items()}
    columns = Columns(replace(raw, cells=raw.cells[list(found.values())]), TableSpec(missing=codes), ())
    block = measured_block(columns, spec, list(columns.cells))
    for name in block.features.select_dtypes(object):
        columns.numbers(name, "is not a number. Correct it, or empty the cell.")
    batch = spellings([part.batch], list(raw.cells)).get(part.batch) if part.batch else None

    def ours(cells: pd.DataFrame) -> pd.DataFrame:
        return cells.set_axis(rows).set_axis(list(found), axis=1)

    return Block(
        ours(block.features),
        spec=spec,
        batch=Columns(raw, TableSpec(), ()).identifiers(batch).set_axis(rows) if batch else None,
        undetected=None if block.undetected is None else ours(block.undetected),
    )
