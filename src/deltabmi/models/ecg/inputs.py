"""Which of a cohort's visits an ECG model can read."""

import numpy as np
import pandas as pd

from deltabmi.cohort.cohort import Cohort, find_column, numeric_column
from deltabmi.cohort.problems import visit_problems
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.preprocessing import Preparation
from deltabmi.errors import Unavailable
from deltabmi.models.base import Inputs

MIN_PEOPLE = {"train": 20, "val": 5}


def ecg_inputs(cohort: Cohort, target: str | None, settings: Preparation, cache: Cache) -> Inputs:
    """Visits with a usable recording, and its `cache_row`. One recording never counts twice."""
    find_column(cohort.visits, "ecg", "the ECG files")
    measured = cohort.visits[numeric_column(cohort.visits, target, "the target")] if target else np.nan
    visits = cohort.visits.assign(measured=measured, reason="", detail="", content="", cache_row=-1)
    recorded = visits.index[visits["ecg"].notna()]
    if recorded.empty:
        raise Unavailable("No visit names a file in its 'ecg' column.")

    signals = cache.signals(cohort.ecg_paths(visits.loc[recorded]), settings, cohort.declared)
    visits.loc[recorded, "cache_row"] = signals.rows
    visits.loc[recorded, "content"] = signals.waveforms.astype(str)
    visits.loc[visits["ecg"].isna(), "reason"] = "no ECG file named"
    if signals.problems:
        visits.loc[recorded[list(signals.problems)], ["reason", "detail"]] = np.array(list(signals.problems.values()))

    # Under two people, nobody can say whose it is, and it could sit in two splits.
    read = visits.assign(twin=pd.Series(signals.twins, recorded))[visits["reason"] == ""]
    shared = read.groupby("twin")["person_id"].transform("nunique") > 1
    repeated = read.sort_values("measured", key=pd.isna, kind="stable")["twin"].duplicated()
    visits.loc[repeated.index[repeated], "reason"] = "the same recording as another visit"
    visits.loc[read.index[shared], "reason"] = "the same recording under two people"

    usable = visits["reason"] == ""
    unusable = visits[~usable]
    left_out = visit_problems("ECGs", unusable, "left out: " + unusable["reason"], unusable["detail"])
    visits = visits.drop(columns=["reason", "detail"])
    return Inputs(visits[usable], left_out, signals, refused=visits[~usable & (visits["content"] != "")])


def split_of(visits: pd.DataFrame, split: str, target: str) -> pd.DataFrame:
    """The visits of one split that a model can learn from."""
    chosen = visits[(visits["split"] == split) & (visits["measured"].notna() | (not target))]
    if chosen["person_id"].nunique() < MIN_PEOPLE[split] or (target and chosen["measured"].nunique() < 2):
        raise Unavailable(
            f"Training needs at least {MIN_PEOPLE[split]} people in the '{split}' split with a usable ECG"
            f"{target and f' and differing values of {target}'}. `deltabmi check` shows what the cohort has."
        )
    return chosen
