"""Standard blood tests, found by name among the visits and blocks, and converted from their declared units."""

import re
from collections.abc import Mapping

import pandas as pd

from deltabmi.cohort.cohort import Block, Cohort, numeric_column
from deltabmi.cohort.description import BlockSpec
from deltabmi.cohort.tables import column_key
from deltabmi.errors import DeltaBMIError, Unavailable, suggest

CHOLESTEROL = {"mg/dL": 1.0, "mmol/L": 38.67}
# Factors to the first unit, and the range in which any cohort's median lies.
UNITS: dict[str, tuple[dict[str, float], tuple[float, float]]] = {
    "triglycerides": ({"mg/dL": 1.0, "mmol/L": 88.57}, (30, 600)),
    "hdl": (CHOLESTEROL, (15, 150)),
    "ldl": (CHOLESTEROL, (25, 350)),
    "glucose": ({"mg/dL": 1.0, "mmol/L": 18.016}, (50, 400)),
    "insulin": ({"uU/mL": 1.0, "uIU/mL": 1.0, "mU/L": 1.0, "mIU/L": 1.0, "pmol/L": 1 / 6}, (1, 150)),
    "creatinine": ({"mg/dL": 1.0, "umol/L": 1 / 88.42}, (0.3, 8)),
    "crp": ({"mg/L": 1.0, "mg/dL": 10.0}, (0.2, 200)),
}
HOMA_IR, HOMA_DIVISOR = "homa_ir", 405
STANDARD_MEASURES = ("triglycerides", "hdl", "ldl", "glucose", "insulin", HOMA_IR)


def unit_key(unit: str) -> str:
    return re.sub(r"\s", "", unit).lower().replace("µ", "u").replace("μ", "u")


def conversion(name: str, unit: str, wanted: str) -> float | None:
    """The factor from one unit to another, or None if it is not known."""
    if unit_key(unit) == unit_key(wanted):
        return 1.0
    factors = {unit_key(known): factor for known, factor in UNITS.get(column_key(name), ({},))[0].items()}
    both_known = unit_key(unit) in factors and unit_key(wanted) in factors
    return factors[unit_key(unit)] / factors[unit_key(wanted)] if both_known else None


def place_of(cohort: Cohort, name: str) -> tuple[str, str] | None:
    """The block, or "" for the visits, and the column of a name or BLOCK.NAME. A declared unit comes first."""
    found = {
        (block, column): (not units.get(column), table[column].dtype == object)
        for block in ("", *_labs_first(cohort))
        for table, units in [_table(cohort, block)]
        for column in table
        if column_key(name) in (column_key(column), column_key(f"{block}.{column}"))
    }
    return min(found, key=found.__getitem__, default=None)


def as_recorded(cohort: Cohort, name: str) -> tuple[pd.Series, str] | None:
    """A test's values for each row of the visits, and its unit or ""."""
    if (place := place_of(cohort, name)) is None:
        return None
    table, units = _table(cohort, place[0])
    values = table[numeric_column(table, place[1], "a blood test")]
    return (cohort.visits["visit_id"].map(values) if place[0] else values).rename(name), units.get(place[1], "")


def marker(cohort: Cohort, name: str) -> pd.Series:
    """In the first of its units."""
    if name == HOMA_IR:
        return (marker(cohort, "glucose") * marker(cohort, "insulin") / HOMA_DIVISOR).rename(name)
    factors, (low, high) = UNITS[name]
    usual = next(iter(factors))
    values, unit = as_recorded(cohort, name) or (None, "")
    if values is None:
        raise Unavailable(
            f"The cohort has no '{name}'. Map its column in cohort.yaml and give its unit, as in "
            f"`columns: {{{name}: MY_COLUMN}}` and `units: {{{name}: {usual}}}`."
        )
    if not unit:
        raise Unavailable(
            f"'{name}' has no declared unit. Add `units: {{{name}: {usual}}}` to its table in cohort.yaml, "
            f"choosing from {', '.join(factors)}."
        )
    if (factor := conversion(name, unit, usual)) is None:
        raise DeltaBMIError(f"cohort.yaml gives '{name}' the unit '{unit}'. {suggest(unit, factors)}")
    if values.notna().any() and not low <= values.median() * factor <= high:
        raise DeltaBMIError(
            f"cohort.yaml gives '{name}' the unit {unit}, but its median is {values.median():.3g}. Correct the unit."
        )
    return values * factor


def threshold(cohort: Cohort, name: str, mg_per_dl: float) -> float:
    """On the scale of `marker`. In mmol/L it has two decimals, as in guidelines, so that 5.55 meets 100 mg/dL."""
    _, unit = as_recorded(cohort, name) or (None, "")
    factor = conversion(name, unit, "mg/dL") or 1.0
    return round(mg_per_dl / factor, 2) * factor


def standard_block(cohort: Cohort) -> Block:
    """The six measures that the omics models are compared with."""
    features = pd.concat([marker(cohort, name) for name in STANDARD_MEASURES], axis=1)
    units = {name: next(iter(factors)) for name, (factors, _) in UNITS.items() if name in features}
    return Block(features.set_axis(cohort.visits["visit_id"]).dropna(), spec=BlockSpec(units=units))


def _table(cohort: Cohort, block: str) -> tuple[pd.DataFrame, Mapping[str, str]]:
    return (cohort.blocks[block].features, cohort.blocks[block].spec.units) if block else (cohort.visits, cohort.units)


def _labs_first(cohort: Cohort) -> list[str]:
    """An untargeted panel may hold a "glucose" too."""
    return sorted(cohort.blocks, key=lambda name: column_key(name) != "labs")
