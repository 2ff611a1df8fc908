"""Gives a cohort the scores of a finished run: the stored ones, or new ones if the cohort is another."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from deltabmi.analyses.scored import MAIN, SEEN, ScoredRun
from deltabmi.cohort.cohort import Block, Cohort
from deltabmi.cohort.description import BlockSpec
from deltabmi.cohort.problems import visit_problems
from deltabmi.commands.seen import earlier_splits, people_of
from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.models.base import Inputs, Model, Trainer
from deltabmi.runs.folder import Run


def score_runs(
    runs: Mapping[str, Run], cohort: Cohort, cache: Cache, trainer: Trainer, main_may_be_external: bool = True
) -> dict[str, ScoredRun]:
    """The main run is scored last, since it may read the others' scores."""
    scored: dict[str, ScoredRun] = {}
    for name in sorted(runs, key=lambda name: name == MAIN):
        may_be_external = main_may_be_external or name != MAIN
        scored[name] = _score(runs[name], cohort, scored, cache, trainer, may_be_external)
    return {name: scored[name] for name in runs}


def lent_scores(run: ScoredRun, reader: Model) -> pd.DataFrame:
    """A run's out-of-sample scores. `delta` holds the measured target, so a model that may predict that gets none."""
    scores = run.scores[run.scores["held_out"]].set_index("visit_id")
    columns = [name for name in run.model.columns if name not in ("lower", "upper")]
    columns += ["delta"] * (reader.takes_any_blocks and "delta" in scores)
    return scores[[*columns, *(["fold"] if run.model.cross_fitted and not run.external else [])]]


def with_scores(cohort: Cohort, lent: Mapping[str, pd.DataFrame]) -> Cohort:
    """A block of the cohort's own keeps its name."""
    spec = BlockSpec(scale="log")
    return cohort.with_blocks(
        {
            name: Block(scores.drop(columns="fold", errors="ignore"), spec=spec, folds=scores.get("fold"))
            for name, scores in lent.items()
            if name not in cohort.blocks
        }
    )


def _score(
    run: Run, cohort: Cohort, others: Mapping[str, ScoredRun], cache: Cache, trainer: Trainer, may_be_external: bool
) -> ScoredRun:
    model, stored, borrowed = run.model(), run.scores(), run.borrowed()
    inputs = model.prepare(with_scores(cohort, borrowed), model.target, cache) if borrowed else None
    if inputs is None or (inputs.fingerprint != run.info.data_fingerprint and may_be_external):
        for name in borrowed.keys() - others.keys():
            raise DeltaBMIError(f"{run.path} reads the scores of another run. For new data, add +with.{name}=RUN.")
        lent = {name: lent_scores(other, model) for name, other in others.items() if model.reads_tables}
        inputs = model.prepare(with_scores(cohort, lent), model.target, cache)
    if inputs.fingerprint != run.info.data_fingerprint and stored is not None and _only_refused(inputs, stored, run):
        stored = stored[stored["visit_id"].isin(inputs.visits["visit_id"])].reset_index(drop=True)
        return ScoredRun(model, stored, inputs, inputs.fingerprint, external=False)
    if inputs.fingerprint == run.info.data_fingerprint:
        if stored is None and run.info.splits_moved:
            raise DeltaBMIError(f"{run.path} is an export, which cannot say who is held out here. Use the run itself.")
        if stored is not None and run.info.splits_moved:
            inputs = replace(inputs, visits=inputs.visits.assign(split=stored["split"].to_numpy()))
        scores = model.score(inputs, trainer) if stored is None else stored
        return ScoredRun(model, scores, inputs, run.info.data_fingerprint, external=False)
    if not may_be_external:
        raise DeltaBMIError(
            f"These are not the data that {run.path} was trained on: visits, splits, target values or inputs "
            "differ. Train again, or evaluate them as an external cohort by giving both data=… and out=DIR."
        )
    fingerprint = inputs.fingerprint
    if people := people_of(run, model, cohort, inputs.visits):
        inputs = _unseen(inputs, people, model)
    if inputs.visits.empty:
        raise Unavailable("No visit of this cohort has the model's inputs. `deltabmi check` shows what it has.")
    return ScoredRun(model, model.score_external(inputs, trainer), inputs, fingerprint, external=True)


def _only_refused(inputs: Inputs, stored: pd.DataFrame, run: Run) -> bool:
    """Whether the data are unchanged, and it is a stricter quality gate that leaves out some scored recordings."""
    if inputs.refused is None:
        return False
    once_usable = inputs.refused[inputs.refused["visit_id"].isin(stored["visit_id"])]
    return (
        replace(inputs, visits=pd.concat([inputs.visits, once_usable]).sort_index()).fingerprint
        == run.info.data_fingerprint
    )


def _unseen(inputs: Inputs, people: list[pd.DataFrame], model: Model) -> Inputs:
    """Drop whoever the model learned from, since an "external" cohort may be a later export of the same one."""
    visits = inputs.visits
    seen = earlier_splits(visits, people) != "test"
    if not model.target:  # such a model may score them, but they are no test of it
        return replace(inputs, visits=visits.assign(split=visits["split"].mask(seen, "train")))
    if seen.all():
        raise Unavailable("This cohort has nobody with usable inputs whom the model did not learn from.")
    dropped = visit_problems("visits", visits[seen], SEEN)
    return replace(inputs, visits=visits[~seen], left_out=pd.concat([inputs.left_out, dropped]))
