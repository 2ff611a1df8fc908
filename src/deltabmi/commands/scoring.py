"""Gives a cohort the scores of a finished run: the stored ones, or new ones if the cohort is another."""

from dataclasses import replace

import pandas as pd

from deltabmi.analyses.scored import ScoredRun
from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.problems import COLUMNS
from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.models.base import Inputs, Trainer
from deltabmi.runs.folder import Run

SEEN = "left out: the model learned from this person or a relative"


def score_cohort(run: Run, cohort: Cohort, cache: Cache, trainer: Trainer, may_be_external: bool) -> ScoredRun:
    model, stored = run.model(), run.scores()
    inputs = model.prepare(cohort, model.target, cache)
    if inputs.fingerprint == run.info.data_fingerprint:
        scores = model.score(inputs, trainer) if stored is None else stored
        return ScoredRun(model, scores, inputs.left_out, inputs.fingerprint, external=False)
    if not may_be_external:
        raise DeltaBMIError(
            f"These are not the data that {run.path} was trained on: visits, splits, {model.target} values or ECGs "
            "differ. Train again, or evaluate them as an external cohort by giving both data=… and out=DIR."
        )
    fingerprint = inputs.fingerprint
    inputs = inputs if stored is None else _unseen(inputs, stored)
    return ScoredRun(model, model.score_external(inputs, trainer), inputs.left_out, fingerprint, external=True)


def _unseen(inputs: Inputs, stored: pd.DataFrame) -> Inputs:
    """Drop whoever the model learned from, since an "external" cohort may be a later export of the same one.

    A person is known by a recording. They are also known by ID, if most people who share an ID with the
    training cohort also share a measured value; otherwise equal IDs are a coincidence of numbering.
    """
    visits, learned = inputs.visits, stored[~stored["held_out"]]
    seen = visits["content"].isin(learned["content"])
    pairs = visits[["person_id", "measured"]].dropna().merge(stored[["person_id", "measured"]].dropna(), on="person_id")
    agree = ((pairs["measured_x"] - pairs["measured_y"]).abs() <= 0.051).groupby(pairs["person_id"]).any()
    if len(agree) and agree.mean() > 0.5:
        seen |= visits["person_id"].isin(learned["person_id"])
    seen = visits["unit"].isin(visits.loc[seen, "unit"])
    if seen.all():
        raise Unavailable("This cohort has nobody with usable inputs whom the model did not learn from.")
    dropped = visits[seen].assign(table="visits", row=visits.loc[seen, "visit_id"], reason=SEEN, detail="")
    return replace(inputs, visits=visits[~seen], left_out=pd.concat([inputs.left_out, dropped[COLUMNS]]))
