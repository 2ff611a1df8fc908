"""Chooses a tabular model's features, and finds the visits that have them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.cohort.blocks import select
from deltabmi.cohort.cohort import Block, Cohort
from deltabmi.cohort.names import ECG_BLOCK, MEAL_TEST, MICROBIOME, PHENOTYPES
from deltabmi.cohort.problems import COLUMNS, visit_problems
from deltabmi.cohort.tables import column_key
from deltabmi.errors import Unavailable
from deltabmi.files import digest
from deltabmi.models.base import Inputs
from deltabmi.models.tabular.panel import VISITS, Panel, Part, block_for, values_of

NOT_BLOOD = (ECG_BLOCK, MEAL_TEST, MICROBIOME, PHENOTYPES)
TELLS_APART = 200  # bits; a row that holds this much can belong to one sample only


@dataclass(frozen=True)
class Matrix:
    """A row for each visit of the cohort, which Inputs.visits points to with `data_row`."""

    panel: Panel
    values: np.ndarray
    batches: np.ndarray  # a column for each batched part: the number of the batch, or NaN
    own_scaling: np.ndarray  # features of another platform, to be z-scored within this cohort

    def of(self, visits: pd.DataFrame) -> np.ndarray:
        rows = visits["data_row"].to_numpy()
        return np.hstack([self.values[rows], self.batches[rows]])

    def frame(self, visits: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.values[visits["data_row"]], visits.index, self.panel.labels)


def blood_blocks(cohort: Cohort) -> list[str]:
    names = [
        name for name, block in cohort.blocks.items() if column_key(name) not in NOT_BLOOD and not block.holds_taxa
    ]
    if not names:
        raise Unavailable("The cohort has no block of analytes. Add blocks/NAME.csv, or `blocks:` to cohort.yaml.")
    return sorted(names)


def choose_panel(
    cohort: Cohort,
    blocks: Sequence[str],
    covariates: Sequence[str],
    features: Sequence[str],
    without: Sequence[str],
    max_missing: float,
) -> tuple[Panel, pd.DataFrame]:
    """The panel, and the features left out of it as problems. No target is looked at."""
    sources = {name: block_for(cohort, name) for name in blocks}
    names = {f"{block}.{name}": name for block, source in sources.items() for name in source.features}
    known = [*dict.fromkeys(names.values()), *names]
    wanted, unwanted = ({*select(patterns, known, "The model's panel")} for patterns in (features, without))
    parts, dropped = [], []
    for block, source in sources.items():
        chosen = [
            name
            for name in source.features
            if (not features or {name, f"{block}.{name}"} & wanted) and not {name, f"{block}.{name}"} & unwanted
        ]
        reasons = _unusable_features(cohort, source.only(chosen), max_missing)
        dropped += [(f"block {block}", name, None, f"features left out: {why}", "") for name, why in reasons.items()]
        if kept := sorted(name for name in chosen if name not in reasons):
            parts.append(Part.of(block, source.only(kept)))
    if covariates:
        parts.append(Part.of(VISITS, block_for(cohort, VISITS, covariates)))
    if not parts:
        raise Unavailable(
            f"No feature of {', '.join(blocks)} is numeric, varies, and is missing in at most {max_missing:.0%} of "
            "people. `deltabmi check` shows the blocks; model.max_missing sets that share."
        )
    return Panel(tuple(parts)), pd.DataFrame(dropped, columns=COLUMNS)


def table_inputs(
    cohort: Cohort,
    panel: Panel,
    measured: pd.Series | float,
    max_missing: float | None,
    max_gap_days: float | None,
    more_reasons: Mapping[str, pd.Series],
) -> Inputs:
    """Without `max_missing`, a visit may lack any block."""
    visits = cohort.visits.assign(measured=measured, data_row=np.arange(len(cohort.visits)))
    ids, reasons = visits["visit_id"], {}
    columns, batches, own_scaling = [], [np.empty((len(ids), 0))], []
    for part in panel.parts:
        block = block_for(cohort, part.block, part.features)
        columns.append(values := values_of(part, block).reindex(ids).to_numpy())
        own_scaling += [block.spec.scaling == "cohort"] * len(part.features)
        if part.batch:
            numbers = {name: float(number) for number, name in enumerate(part.batches)}
            batches.append(
                ids.map(pd.Series() if block.batch is None else block.batch).map(numbers).to_numpy(float)[:, None]
            )
        if max_missing is None:
            continue
        missing = np.isnan(values).mean(axis=1)
        what = "the covariates" if part.block == VISITS else part.block
        reasons[f"no values of {what}"] = missing == 1
        if block.gap_days is not None and max_gap_days is not None:
            reasons[f"{what} sampled over {max_gap_days:g} days from the visit"] = (
                ids.map(block.gap_days).abs() > max_gap_days
            )
        reasons[f"over {max_missing:.0%} of {what} missing"] = missing > max_missing + 1e-9
    matrix = Matrix(panel, np.hstack(columns), np.hstack(batches), np.array(own_scaling))

    reasons |= more_reasons
    reason = pd.Series(np.select(list(map(np.asarray, reasons.values())), list(reasons), ""), visits.index, object)
    usable = reason == ""
    visits["content"] = _contents(matrix.values, visits, usable)
    shared = visits[usable].groupby("content")["person_id"].transform("nunique") > 1
    reason[shared.index[shared]] = "the same values under two people"
    usable = reason == ""
    left_out = visit_problems("visits", visits[~usable], "left out: " + reason[~usable])
    read = [[part.block, part.features, part.scale] for part in panel.parts]
    details = digest([read, visits.loc[usable, "fold"].tolist(), matrix.batches[usable].tolist()])
    return Inputs(visits[usable], left_out, matrix, details)


def baseline(visits: pd.DataFrame) -> pd.DataFrame:
    """Each person's first visit with the target: all that a tabular model learns from."""
    return visits.dropna(subset="measured").drop_duplicates("person_id")


def _unusable_features(cohort: Cohort, block: Block, max_missing: float) -> dict[str, str]:
    """Judged at each person's first sample, so that later visits change nothing."""
    sampled = cohort.visits[cohort.visits["visit_id"].isin(block.features.dropna(how="all").index)]
    first = block.features.loc[sampled.drop_duplicates("person_id")["visit_id"]]
    reasons = {}
    for name, values in first.items():
        numeric = pd.api.types.is_numeric_dtype(values)
        if column_key(name).endswith("_id") or not (
            numeric or (values.dtype == object and values.dropna().astype(str).str.fullmatch(r"[-+\d.,eE]+").any())
        ):
            reasons[name] = "no measurement"
        elif values.isna().mean() > max_missing:
            reasons[name] = f"missing in over {max_missing:.0%} of people"
        elif numeric and not values.max() > values.min():
            reasons[name] = "the same in everyone"
    return reasons


def _contents(values: np.ndarray, visits: pd.DataFrame, usable: pd.Series) -> list[str]:
    """A fingerprint of each row. Strangers can share a row of a few tests, so there it includes the person."""
    rows = np.nan_to_num(values.astype(np.float32), nan=float(np.finfo(np.float32).max)) + np.float32(0)
    sample = np.sort(rows[usable.to_numpy()][:1000], axis=0)
    bits = np.log2(1 + (sample[1:] != sample[:-1]).sum(axis=0)).sum()
    salts = visits["person_id"].mask((bits >= TELLS_APART) & (np.isnan(values).mean(axis=1) < 0.5), "")
    return [
        hashlib.sha256(row.tobytes() + salt.encode()).hexdigest()[:16] for row, salt in zip(rows, salts, strict=True)
    ]
