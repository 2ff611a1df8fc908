"""init=RUN: the model to start from, and who can no longer be held out."""

import logging
import shlex
from dataclasses import dataclass, replace

import pandas as pd

from deltabmi.cohort.cohort import Cohort
from deltabmi.commands.compose import literal
from deltabmi.commands.seen import earlier_splits, people_of
from deltabmi.errors import DeltaBMIError
from deltabmi.models.base import Inputs, Model
from deltabmi.privacy import shown_count
from deltabmi.runs.folder import PRETRAINED, Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    run: Run
    model: Model
    stored: Model  # the same, or all the folds

    @classmethod
    def of(cls, path: str, model: Model) -> "Start":
        if not model.architecture:
            raise DeltaBMIError("init=RUN is for networks, such as model=resnet. This model is fitted afresh.")
        run = Run.trained(path)
        stored = run.model()
        start = stored.starting_point
        if type(start) is not type(model):
            raise DeltaBMIError(f"init={path} holds another kind of model. Give the model=NAME that it was made with.")
        wanted = {name: getattr(start, name) for name in model.architecture}
        if changes := [f"model.{name}={literal(v)}" for name, v in wanted.items() if v != getattr(model, name)]:
            raise DeltaBMIError(f"init={path} has another architecture. Add {shlex.join(changes)}")
        return cls(run, start, stored)

    def people(self, cohort: Cohort, inputs: Inputs) -> list[pd.DataFrame]:
        people = people_of(self.run, self.stored, cohort, inputs.visits)
        if not people and self.run.path != PRETRAINED:
            log.warning("%s is an export, which names nobody. Make sure that it has not seen these.", self.run.path)
        return people

    def without_leaks(self, inputs: Inputs, people: list[pd.DataFrame], cross_fitted: bool) -> tuple[Inputs, int]:
        """Move whomever the first model used to the split that it had them in. Returns how many people moved."""
        visits = inputs.visits
        earlier = earlier_splits(visits, people)
        if cross_fitted and (seen := visits.loc[earlier != "test", "person_id"].nunique()):
            raise DeltaBMIError(
                f"{self.run.path} has learned from {seen:,} of these people, so no fold can hold them out. Leave out "
                "folds, or list them under `exclude` in cohort.yaml."
            )
        moved = earlier < visits["split"].astype(earlier.dtype)
        visits = visits.assign(split=visits["split"].mask(moved, earlier.astype(str)))
        if moved.any() and not (visits["split"] == "val").any():
            raise DeltaBMIError(f"{self.run.path} has learned from all the validation people. Fine-tune on new people.")
        return replace(inputs, visits=visits), visits.loc[moved, "person_id"].nunique()

    def describe(self, people: list[pd.DataFrame], moved: int) -> str:
        if not people:
            origin = f"an exported model of {self.run.info.cohort}"
            return f"It was fine-tuned from {origin}, whose training people could not be checked."
        return (
            f"It was fine-tuned from an earlier model; {shown_count(moved)} held-out people whom that model had used "
            "were moved to the split that they had there."
        )
