"""Finds whom a model has learned from, in a cohort that may be a later export of its own."""

import logging
from collections.abc import Sequence

import pandas as pd

from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.splits import SPLITS
from deltabmi.models.base import Model
from deltabmi.runs.folder import PRETRAINED, Run

log = logging.getLogger(__name__)

SEEN_FILE = "recordings.txt"


def people_of(run: Run, model: Model, cohort: Cohort, visits: pd.DataFrame) -> list[pd.DataFrame]:
    """A table for the run and for each that it was fine-tuned from.

    An export has none, unless it was trained on this same public cohort, whose splits are fixed. The packaged model
    lists the fingerprints of its public recordings.
    """
    scores = run.scores()
    if scores is None and not (cohort.official_splits and cohort.name == run.info.cohort):
        if run.path != PRETRAINED:
            log.warning("An export lists no people, so nobody whom it learned from can be recognised and left out.")
            return []
        contents = (PRETRAINED / SEEN_FILE).read_text(encoding="utf-8").split()
        return [
            pd.DataFrame(
                {"person_id": "", "content": contents, "measured": float("nan"), "split": "train", "target": ""}
            )
        ]
    own = (visits if scores is None else scores)[["person_id", "content", "measured", "split"]]
    own = own.assign(target=model.target)
    return [own.assign(split="train") if model.cross_fitted else own, *run.ancestors()]


def earlier_splits(visits: pd.DataFrame, tables: Sequence[pd.DataFrame]) -> pd.Series:
    """For each visit, the most use that any of the models made of the person or a relative; "test" is none.

    A person is known by a recording, and by ID unless the two cohorts merely number their people alike.
    """
    splits = pd.Series(pd.Categorical(["test"] * len(visits), SPLITS, ordered=True), visits.index)
    for table in tables:
        keys = ["content", "person_id"] if _share_identifiers(visits, table) else ["content"]
        if len(keys) == 1 and visits["person_id"].isin(table.loc[table["split"] != "test", "person_id"]).any():
            log.warning(
                "Some IDs are also in the training cohort. Their data are unlike, so they count as other people."
            )
        for split in ("val", "train"):
            used = table[table["split"] == split]
            known = pd.concat([visits[key].isin(used[key]) for key in keys], axis=1).any(axis=1)
            splits[visits["unit"].isin(visits.loc[known, "unit"]) & (splits > split)] = split
    return splits


def _share_identifiers(visits: pd.DataFrame, stored: pd.DataFrame) -> bool:
    """Whether equal IDs go with equal recordings, or with measurements that are far more alike than strangers'."""
    if len(visits[["person_id", "content"]].merge(stored[["person_id", "content"]])):
        return True
    target = stored["target"].iloc[0]
    if target not in visits:  # nothing says that they are strangers
        return bool(target) and visits["person_id"].isin(stored["person_id"]).any()
    now, before = (
        visits.groupby("person_id")[target].first().dropna(),
        stored.groupby("person_id")["measured"].first().dropna(),
    )
    now, before = now.align(before, join="inner")
    if now.nunique() > 2 and ((now - before).abs() <= 0.051).mean() > 0.5:
        return True
    return min(now.nunique(), before.nunique()) > 1 and now.corr(before) > max(0.3, 3 / len(now) ** 0.5)
