"""Subgroups, written as `sex`, `age:50:65` (bands), `sex*bmi_paper` (crossed) or `ethnicity?` (if present)."""

from collections.abc import Iterable
from itertools import pairwise, product

import numpy as np
import pandas as pd

from deltabmi.analyses.scored import Scored
from deltabmi.cohort.cohort import stray_text
from deltabmi.errors import DeltaBMIError, NoSuchColumn, Unavailable
from deltabmi.privacy import SMALLEST_COUNT

EVERYONE = "Everyone"
MAX_LEVELS = 60
IDENTIFIERS = ("person_id", "visit_id", "unit", "ecg")
PAPER_BMI = {"BMI 18.5 to <25": (18.5, 25), "BMI >=25": (25, np.inf), "BMI >=30": (30, np.inf)}


def strata(scored: Scored, rows: pd.Index, specs: Iterable[str]) -> dict[str, pd.Series]:
    """A mask over `rows` of the table for everyone, then for each stratum large enough to be named."""
    masks = {EVERYONE: pd.Series(True, rows)}
    for spec in specs:
        try:
            factors = [_levels(scored, rows, part.strip()) for part in spec.removesuffix("?").split("*")]
        except (Unavailable, NoSuchColumn):
            if spec.endswith("?"):
                continue
            raise
        for crossed in product(*(factor.items() for factor in factors)):
            mask = pd.concat([mask for _, mask in crossed], axis=1).all(axis=1)
            if scored.table.loc[rows[mask], "person_id"].nunique() >= SMALLEST_COUNT:
                masks[", ".join(label for label, _ in crossed)] = mask
    return masks


def as_levels(values: pd.Series, purpose: str) -> pd.Series:
    """A column as sorted categories. One with very many would print what is nearly a list of people."""
    if len(stray_text(values)):
        raise DeltaBMIError(
            f"Column '{values.name}' mixes numbers with text, so it cannot be {purpose}. `deltabmi check` shows such "
            "a cell; correct it, or list it under `missing:` in cohort.yaml."
        )
    if values.nunique() > MAX_LEVELS:
        raise DeltaBMIError(
            f"Column '{values.name}' has over {MAX_LEVELS} different values, too many for {purpose}. Merge some, or "
            f"cut numbers into bands, as in {values.name}:50:65."
        )
    if values.name in IDENTIFIERS or values.value_counts().max() < SMALLEST_COUNT < values.nunique():
        raise DeltaBMIError(f"Column '{values.name}' tells people apart, so it cannot be {purpose}.")
    levels = values.astype("category").cat.remove_unused_categories()
    return levels.cat.rename_categories(lambda v: f"{v:.12g}" if isinstance(v, float) else str(v))


def _levels(scored: Scored, rows: pd.Index, spec: str) -> dict[str, pd.Series]:
    name, *cuts = spec.split(":")
    values = scored.values("bmi" if name == "bmi_paper" else name, "a stratum").loc[rows]
    if name == "bmi_paper":
        return {label: values.between(low, high, "left") for label, (low, high) in PAPER_BMI.items()}
    label = scored.label(str(values.name))[0]
    label = label[:1].upper() + label[1:]
    if not cuts:
        levels = as_levels(values, "a stratum")
        return {f"{label}: {level}": levels == level for level in levels.cat.categories}

    edges = pd.to_numeric(pd.Series(cuts), errors="coerce").sort_values().drop_duplicates()
    if edges.isna().any() or not pd.api.types.is_numeric_dtype(values):
        raise DeltaBMIError(f"The stratum '{spec}' needs a numeric column and numeric cuts, as in age:50:65.")
    bands = {}
    for low, high in pairwise([-np.inf, *edges, np.inf]):
        band = f"<{high:g}" if low == -np.inf else f">={low:g}" if high == np.inf else f"{low:g} to <{high:g}"
        bands[f"{label} {band}"] = values.between(low, high, "left")
    return bands
