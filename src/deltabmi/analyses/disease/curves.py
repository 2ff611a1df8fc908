"""Cumulative incidence of one outcome in each exposure group."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from deltabmi.analyses.disease.exposure import Exposure
from deltabmi.analyses.sample import Sample
from deltabmi.cohort.outcomes import FollowUp
from deltabmi.stats.incidence import cumulative_incidence

GRID_POINTS = 200


def incidence_by_group(sample: Sample, exposure: Exposure, outcome: FollowUp) -> tuple[pd.DataFrame, list[float]]:
    """The curves on a fine grid, and the round times among its points at which to tabulate them."""
    followed = outcome.table[outcome.table["excluded"] == ""]
    end = followed["time"].quantile(0.95)  # beyond it the curves rest on a few people
    ticks = [float(tick) for tick in MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]).tick_values(0, end) if tick <= end]
    grid = np.union1d(np.linspace(0, end, GRID_POINTS), ticks)
    curves = [
        cumulative_incidence(
            people["time"].to_numpy(),
            people["event"].to_numpy(),
            people["died"].to_numpy(),
            grid,
            None if sample.weights is None else sample.weights[people.index].to_numpy(),
        ).assign(group=level, n=len(people), events=people["event"].sum())
        for level, people in followed.groupby(exposure.groups, observed=True)
    ]
    return pd.concat(curves, ignore_index=True), ticks
