"""Gives a cohort the scores of a finished run: the stored ones, or new ones if the cohort is another."""

import logging
from dataclasses import replace

import pandas as pd

from deltabmi.analyses.scored import SEEN, ScoredRun
from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.problems import visit_problems
from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.models.base import Inputs, Trainer
from deltabmi.runs.folder import Run

log = logging.getLogger(__name__)


def score_cohort(run: Run, cohort: Cohort, cache: Cache, trainer: Trainer, may_be_external: bool) -> ScoredRun:
    model, stored = run.model(), run.scores()
    inputs = model.prepare(cohort, model.target, cache)
    if inputs.fingerprint == run.info.data_fingerprint:
        scores = model.score(inputs, trainer) if stored is None else stored
        return ScoredRun(model, scores, inputs, inputs.fingerprint, external=False)
    if not may_be_external:
        raise DeltaBMIError(
            f"These are not the data that {run.path} was trained on: visits, splits, target values or ECGs "
            "differ. Train again, or evaluate them as an external cohort by giving both data=… and out=DIR."
        )
    fingerprint = inputs.fingerprint
    inputs = inputs if stored is None else _unseen(inputs, stored)
    return ScoredRun(model, model.score_external(inputs, trainer), inputs, fingerprint, external=True)


def _unseen(inputs: Inputs, stored: pd.DataFrame) -> Inputs:
    """Drop whoever the model learned from, since an "external" cohort may be a later export of the same one.

    A person is known by a recording, and by ID unless the two cohorts merely number their people alike.
    """
    visits, learned = inputs.visits, stored[stored["split"] != "test"]
    seen = visits["content"].isin(learned["content"])
    if _share_identifiers(visits, stored):
        seen |= visits["person_id"].isin(learned["person_id"])
    elif visits["person_id"].isin(learned["person_id"]).any():
        log.warning("Some IDs are also in the training cohort. Their data are unlike, so they count as other people.")
    seen = visits["unit"].isin(visits.loc[seen, "unit"])
    if stored["held_out"].all():  # a model without a target may score them, but they are no test of it
        return replace(inputs, visits=visits.assign(split=visits["split"].mask(seen, "train")))
    if seen.all():
        raise Unavailable("This cohort has nobody with usable inputs whom the model did not learn from.")
    dropped = visit_problems("visits", visits[seen], SEEN)
    return replace(inputs, visits=visits[~seen], left_out=pd.concat([inputs.left_out, dropped]))


def _share_identifiers(visits: pd.DataFrame, stored: pd.DataFrame) -> bool:
    """Whether equal IDs go with equal recordings, or with measurements that are far more alike than strangers'."""
    if len(visits[["person_id", "content"]].merge(stored[["person_id", "content"]])):
        return True
    now, before = (table.groupby("person_id")["measured"].first().dropna() for table in (visits, stored))
    now, before = now.align(before, join="inner")
    if ((now - before).abs() <= 0.051).mean() > 0.5:
        return True
    return min(now.nunique(), before.nunique()) > 1 and now.corr(before) > max(0.3, 3 / len(now) ** 0.5)
