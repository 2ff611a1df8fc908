"""What an analysis is given: a cohort, the runs that scored it, and one table that joins them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import pandas as pd

from deltabmi.cohort.cohort import Cohort, find_column
from deltabmi.cohort.names import name_and_unit
from deltabmi.errors import NoSuchColumn, Unavailable
from deltabmi.models.base import Inputs, Model
from deltabmi.runs.findings import Findings

MAIN = ""
SEEN = "left out: the model learned from this person or a relative"
BOOKKEEPING = ["visit_id", "person_id", "split", "fold", "content", "held_out", "delta_problem"]


@dataclass(frozen=True)
class ScoredRun:
    model: Model
    scores: pd.DataFrame
    inputs: Inputs  # the visits of `scores` in the same order, and those without a score
    fingerprint: str  # of what the model read
    external: bool


@dataclass(frozen=True, eq=False)
class Scored:
    """The run named "" gives the columns `delta`, `predicted`, …; one named ecg gives `ecg.delta`, …"""

    cohort: Cohort
    runs: Mapping[str, ScoredRun] = field(default_factory=dict)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per visit. Scores are present only where they are out of sample."""
        table = self.cohort.visits
        for name, run in self.runs.items():
            usable = run.scores[run.scores["held_out"]].set_index("visit_id")
            scores = usable.drop(columns=BOOKKEEPING, errors="ignore").add_prefix(f"{name}." if name else "")
            table = table.rename(columns={column: f"cohort.{column}" for column in scores}).join(scores, on="visit_id")
        return table

    @property
    def main(self) -> ScoredRun:
        if MAIN not in self.runs:
            raise Unavailable("This analysis needs a trained model: give run=RUN.")
        return self.runs[MAIN]

    def run_of(self, column: str) -> ScoredRun | None:
        """The run that a column of the table comes from, if any."""
        name, _, score = column.rpartition(".")
        run = self.runs.get(name)
        return run if run and score in run.scores and score not in BOOKKEEPING else None

    def values(self, name: str, purpose: str) -> pd.Series:
        """A column of the table, or BLOCK.FEATURE of a block, under its own spelling."""
        if name not in self.table and name.partition(".")[0] in self.cohort.blocks:
            return self.cohort.values(name, purpose)
        if name == "delta" and name not in self.table:
            raise Unavailable("ΔBMI needs a model that predicts it, as run=RUN. Or name a column with exposure=COLUMN.")
        values = self.table[find_column(self.table, name, purpose)]
        run = self.run_of(str(values.name))
        if run and values.isna().all() and (problem := delta_problem(run)):
            raise Unavailable(f"The model gives no {name}: {problem}.")
        return values

    def label(self, column: str) -> tuple[str, str]:
        """How to print a column's name, and its unit if known."""
        run = self.run_of(column)
        if run is None:
            return name_and_unit(column)
        name, _, score = column.rpartition(".")
        target, unit = name_and_unit(run.model.target)
        known = {
            "delta": (f"Δ{target}", unit),
            "delta_percent": (f"Δ{target}%", "%"),
            "predicted": (f"predicted {target}", unit),
        }
        text, unit = known.get(score, name_and_unit(score))
        return (f"{text} ({name})" if name else text), unit


class Analysis(Protocol):
    """A frozen dataclass of options. It raises Unavailable when the cohort lacks what it needs."""

    def run(self, scored: Scored) -> Findings: ...


def present(scored: Scored, names: Iterable[str]) -> list[str]:
    """The table's spelling of each name, less those that end in ? and have no values."""
    found = []
    for name in names:
        try:
            values = scored.values(name.removesuffix("?"), "adjustment")
        except (Unavailable, NoSuchColumn):
            if not name.endswith("?"):
                raise
            continue
        if values.notna().any() or not name.endswith("?"):
            found.append(str(values.name))
    return found


def delta_problem(run: ScoredRun) -> str:
    problems = run.scores.get("delta_problem", pd.Series()).dropna()
    return str(problems.iloc[0]) if len(problems) else ""


def with_unit(label: str, unit: str) -> str:
    return f"{label} ({unit})" if unit else label


def amount(value: float, unit: str) -> str:
    return f"{value:z{'.2f' if abs(value) >= 0.1 else '.2g'}} {unit}".strip().replace("-", "−")


def listing(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def with_interval(row: Mapping[str, float], name: str, decimals: int = 2) -> str:
    """As in "0.34 (95% CI 0.33 to 0.35)"."""
    value, low, high = (f"{row[name + end]:z.{decimals}f}".replace("-", "−") for end in ("", "_low", "_high"))
    return f"{value} (95% CI {low} to {high})"
