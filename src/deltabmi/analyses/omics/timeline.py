"""Repeat visits counted from each person's baseline, with the covariates of their models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deltabmi.analyses.sample import typed
from deltabmi.analyses.scored import Scored
from deltabmi.errors import Unavailable
from deltabmi.stats.design import design_matrix, orthonormal

DAYS_PER_MONTH = 365.25 / 12
SEASONS = 4


def repeat_visits(scored: Scored, usable: pd.Series, covariates: Sequence[str], months: float) -> pd.DataFrame:
    """The usable visits within `months` of a person's first, of people who have two, under the table's index.

    `baseline` is the index of that first visit, where the covariates must be known.
    """
    table = scored.table
    if "date" in table:
        clock = (table["date"] - table["date"].min()).dt.days / DAYS_PER_MONTH
    elif "outcome_clock" in table:
        clock = table["outcome_clock"] * 12
    else:
        raise Unavailable(
            "It needs repeat visits with dates: a `date` column, or `outcome_clock` for time since baseline."
        )
    visits = table.loc[usable & clock.notna(), ["person_id", "unit"]].assign(clock=clock)
    visits["baseline"] = visits.index.to_series().groupby(visits["person_id"]).transform("first")
    visits["months"] = visits["clock"] - clock[visits["baseline"]].to_numpy()
    visits["season"] = table["date"].dt.month % 12 // 3 if "date" in table else 0
    known = np.all(
        [scored.values(name, "adjustment")[visits["baseline"]].notna() for name in covariates]
        or [[True] * len(visits)],
        axis=0,
    )
    visits = visits[known & (visits["months"] <= months)].drop_duplicates(["person_id", "months"])
    return visits[visits.duplicated("person_id", keep=False)]


def adjusters(scored: Scored, visits: pd.DataFrame, covariates: Sequence[str]) -> np.ndarray:
    """Baseline covariates and season, such that zeros stand for the mean over people and the four seasons."""
    values = {
        name: typed(scored.values(name, "adjustment")[visits["baseline"]], "a covariate").array for name in covariates
    }
    first = (visits["months"] == 0).to_numpy()
    personal = orthonormal(design_matrix(pd.DataFrame(values, range(len(visits))), ["age"]))
    # Dates made from a count of days all start on one day, and have no season.
    seasons = np.unique(visits["season"]) if visits.loc[first, "season"].nunique() > 1 else np.empty(0)
    seasonal = (visits["season"].to_numpy()[:, None] == seasons[1:]) - 1 / max(len(seasons), 1)
    return np.hstack([personal - personal[first].mean(axis=0), seasonal])


def left_out(scored: Scored, visits: pd.DataFrame, months: float) -> pd.DataFrame:
    people = scored.table[["person_id"]].drop_duplicates()
    reason = f"fewer than two usable visits within {months:g} months, or a covariate missing at the first"
    return people[~people["person_id"].isin(visits["person_id"])].assign(reason=reason)
