"""The Cox models of one outcome: every stratum, form of the exposure, and form of the adjustment."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import pandas as pd

from deltabmi.analyses.disease.exposure import Exposure
from deltabmi.analyses.sample import Sample
from deltabmi.cohort.outcomes import FollowUp
from deltabmi.stats.cox import CoxFit, fit_cox

SPLINE, LINEAR = "spline", "linear"
PER_SD, PER_UNIT = "per SD", "per unit"


def contrast(exposure: Exposure, level: str) -> str:
    return f"{level} vs {exposure.levels[0]}"


def hazard_ratios(
    sample: Sample,
    exposure: Exposure,
    outcome: FollowUp,
    strata: Mapping[str, pd.Series],
    splines: Collection[str],
    min_events: int,
) -> Iterator[dict[str, object]]:
    clusters = sample.clusters

    def fit(values: pd.Series, rows: pd.Series, adjustment: str) -> CoxFit:
        return fit_cox(
            outcome.table.loc[rows, "time"].to_numpy(),
            outcome.table.loc[rows, "event"].to_numpy(),
            values[rows],
            sample.covariates[rows],
            splines=splines if adjustment == SPLINE else (),
            weights=None if sample.weights is None else sample.weights[rows].to_numpy(),
            clusters=None if clusters is None else clusters[rows].to_numpy(),
            min_events=min_events,
        )

    def row(model: CoxFit, name: str, term: int = 0, per: float = 1.0) -> dict[str, object]:
        counts = {"term": name, "n": model.n, "events": model.events}
        ratio = model.hazard_ratio(term, per)
        if math.isinf(ratio["hr_high"]) or ratio["hr_low"] == 0:
            return row(replace(model, reason="one unit is far beyond the range of the exposure"), name)
        return counts | ratio | {"proportional_p": model.proportional_p, "reason": model.reason}

    for stratum, members in strata.items():
        rows = members & (outcome.table["excluded"] == "")
        for adjustment in (SPLINE, LINEAR):
            place = {"outcome": outcome.name, "stratum": stratum, "adjustment": adjustment}
            if exposure.sd:
                continuous = fit(sample.exposure, rows, adjustment)
                yield place | row(continuous, PER_SD, per=exposure.sd)
                yield place | row(continuous, PER_UNIT)
            grouped = fit(exposure.groups, rows, adjustment)
            for term, level in enumerate(exposure.levels[1:]):
                yield place | row(grouped, contrast(exposure, level), term)
