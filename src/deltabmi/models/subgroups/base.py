"""What the subgroup models share. They see no outcome, so they learn once from everyone and score everyone."""

import json
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from deltabmi.cohort.problems import visit_problems
from deltabmi.models.base import IDENTITY, Inputs, Job, Trainer
from deltabmi.models.tabular.model import TableModel
from deltabmi.options import Count
from deltabmi.stats.multiplicity import ALPHA

FEWEST_PEOPLE, FEWEST_TO_JUDGE_UNITS = 100, 20
STABLE = 0.5  # Hennig's Jaccard index, below which a cluster has dissolved


@dataclass
class SubgroupModel(TableModel):
    nulls: Count
    resamples: Count
    check_people: Count

    learns_from_everyone = True
    explained_by = "subgroups"
    ranked_by = ("val/stability", 1)

    @property
    def measured_on(self) -> Any:
        return type(self).__name__

    @property
    @abstractmethod
    def groupings(self) -> list[str]:
        """The score columns that divide people, each with the reference as its first level."""

    @abstractmethod
    def learn(self, inputs: Inputs, first: pd.DataFrame, job: Job) -> None:
        """From each person's first visit. It leaves the facts `subgroups`, `stability` and `people`."""

    def fit(self, inputs: Inputs, target: str, job: Job) -> pd.DataFrame:
        self.target, self.known_panel = "", inputs.data.panel
        self.learn(inputs, inputs.visits.drop_duplicates("person_id"), job)
        self.facts = json.loads(json.dumps(self.facts), parse_constant=lambda _: None)  # a test not reached is NaN
        return pd.DataFrame()

    def score(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        return inputs.visits[IDENTITY].reset_index(drop=True).join(self.predict_rows(inputs)).assign(held_out=True)

    def score_external(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        return self.score(inputs, trainer)

    def validation_metrics(self, scores: pd.DataFrame) -> dict[str, float]:
        facts = self.facts
        return {"val/stability": facts["stability"], "val/n": facts["people"], "subgroups/count": facts["subgroups"]}

    @property
    def alpha(self) -> float:
        return max(ALPHA, 1 / (self.nulls + 1))


def leaving_out(inputs: Inputs, unwanted: pd.Series | np.ndarray, reason: str) -> Inputs:
    problems = visit_problems("visits", inputs.visits[unwanted], f"left out: {reason}")
    return replace(inputs, visits=inputs.visits[~unwanted], left_out=pd.concat([inputs.left_out, problems]))


def some_rows(n: int, most: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(n, min(n, most), replace=False))
