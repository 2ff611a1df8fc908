"""Finds the profile model's biomarkers and covariates in a cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.columns import YES_NO
from deltabmi.cohort.markers import UNITS, place_of
from deltabmi.cohort.tables import column_key
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.models.tabular.panel import VISITS, Panel, Part, block_for

SMOKING = YES_NO | {"1": 1.0, "0": 0.0, "current": 1.0, "former": 0.0, "previous": 0.0, "never": 0.0}
OUTLYING = 5.0  # SDs


def with_smoking_as_flag(cohort: Cohort) -> Cohort:
    if (place := place_of(cohort, "smoking")) is None or place[0]:
        return cohort
    values = cohort.visits[place[1]]
    flags = values.astype(str).str.lower().str.removesuffix(".0").map(SMOKING)
    if (wrong := values.notna() & flags.isna()).any():
        raise DeltaBMIError(
            f"Column '{values.name}' holds '{values[wrong].iloc[0]}'. Smoking must be 1 or 0, yes or no, or current, "
            "former or never. Recode it, list that value under `missing:` in cohort.yaml, or take it out of "
            "model.adjust."
        )
    return replace(cohort, visits=cohort.visits.assign(**{place[1]: flags}))


def locate(cohort: Cohort, names: Sequence[str], option: str) -> list[tuple[str, str]]:
    """The block and column of each name. `a|b` is the first that the cohort has, and `a?` may be absent."""
    places = []
    for name in names:
        found = [place for one in name.removesuffix("?").split("|") if (place := place_of(cohort, one))]
        if not found and not name.endswith("?"):
            raise Unavailable(
                f"The cohort has no '{name}'. Map its column under `columns:` in cohort.yaml, or list your own in "
                f"{option}."
            )
        places += [(block or VISITS, column) for block, column in found[:1]]
    return places


def panel_of(cohort: Cohort, places: Sequence[tuple[str, str]], units: Mapping[str, str]) -> tuple[Panel, list[str]]:
    """Also the panel's label of each place. `units` replace the cohort's own, into which its values are converted."""
    parts = []
    for block in dict.fromkeys(block for block, _ in places):
        columns = list(dict.fromkeys(column for own, column in places if own == block))
        part = Part.of(block, block_for(cohort, block, columns).only(columns))
        wanted = {column: units[column_key(column)] for column in columns if column_key(column) in units}
        parts.append(replace(part, batch=None, batches=(), units=part.units | wanted))
    panel = Panel(tuple(parts))
    return panel, [panel.labels[panel.keys.index(f"{block}.{column}")] for block, column in places]


def plain(label: str) -> str:
    """A clinical test's standard name, whatever its block or letter case. Any other label stays as it is."""
    name = column_key(label.rpartition(".")[2])
    return name if name in (*UNITS, "sbp", "dbp", "alt", "smoking") else label


def outlying(values: pd.DataFrame) -> pd.Series:
    """In one pass, with the sexes pooled."""
    return (np.abs(values - values.mean()) >= OUTLYING * values.std().replace(0, np.inf)).any(axis=1)
