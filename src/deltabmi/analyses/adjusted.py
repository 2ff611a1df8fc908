"""What the analyses of one exposure share: who is in them, and the exposure and covariates as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from deltabmi.analyses.disease.exposure import Exposure, describe_exposure
from deltabmi.analyses.sample import Sample, index_sample, spline_names
from deltabmi.analyses.scored import Scored, amount, listing, present
from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import TableSpec
from deltabmi.cohort.splits import FOLDS, hashed_folds
from deltabmi.cohort.tables import RawTable
from deltabmi.runs.findings import Findings, Table
from deltabmi.stats.design import design_matrix

Conditions = tuple[str, ...] | str  # values, or comparisons such as <40


@dataclass(frozen=True)
class Adjusted:
    """The options are explained in configs/analysis/shared/exposure.yaml."""

    exposure: str
    reference: str | None
    adjust: tuple[str, ...]
    covariates: tuple[str, ...]
    splines: tuple[str, ...]
    only: dict[str, Conditions]

    def subjects(self, scored: Scored, unwanted: Mapping[str, pd.Series] | None = None) -> "Subjects":
        """`unwanted` are further reasons to leave a person out, as masks over the scored table."""
        reasons = {f"not selected by {name}": ~meets(scored, name, values) for name, values in self.only.items()}
        covariates = present(scored, [*self.adjust, *self.covariates])
        sample = index_sample(scored, self.exposure, covariates, None, reasons | dict(unwanted or {}))
        exposure = describe_exposure(scored, sample, None, self.reference)
        return Subjects(scored, sample, exposure, spline_names(scored, sample, self.splines))


@dataclass(frozen=True, eq=False)
class Subjects:
    scored: Scored
    sample: Sample
    exposure: Exposure
    splines: Sequence[str]
    basis: np.ndarray | None = None  # several columns that together stand for the exposure

    @property
    def visits(self) -> pd.DataFrame:
        return self.sample.visits

    @cached_property
    def terms(self) -> np.ndarray:
        """The exposure in SDs, or an indicator for each level after the reference."""
        if self.basis is not None:
            return self.basis
        if self.exposure.sd:
            return self.sample.exposure.to_numpy()[:, None] / self.exposure.sd
        return design_matrix(self.exposure.groups.to_frame())

    @cached_property
    def shares(self) -> np.ndarray:
        """Of the people in each level after the reference."""
        return self.terms.mean(axis=0)

    @property
    def term_names(self) -> list[str]:
        first, *others = self.exposure.levels
        return ["per SD"] if self.exposure.sd else [f"{level} vs {first}" for level in others]

    @property
    def trait(self) -> np.ndarray:
        """The exposure as one number; a categorical one is 1 outside its reference level."""
        return self.terms.sum(axis=1)

    @property
    def trait_label(self) -> str:
        return self.exposure.label + f" other than {self.exposure.levels[0]}" * (not self.exposure.sd)

    @cached_property
    def design(self) -> np.ndarray:
        return design_matrix(self.sample.covariates, self.splines)

    @cached_property
    def units(self) -> np.ndarray:
        return pd.factorize(self.visits["unit"])[0]

    @cached_property
    def folds(self) -> np.ndarray:
        """Ten, also where the people come from the few folds that a model held out."""
        own = self.visits["fold"]
        return (own if own.nunique() == FOLDS else hashed_folds(self.visits["unit"], seed=-1)).to_numpy()

    @property
    def clusters(self) -> np.ndarray | None:
        return None if self.sample.clusters is None else self.units

    @property
    def scale(self) -> str:
        exposure = self.exposure
        return (
            f"per SD of {exposure.label} ({amount(exposure.sd, exposure.unit)})"
            if exposure.sd
            else f"by {exposure.label}"
        )

    @property
    def adjusted_for(self) -> str:
        names = [self.scored.label(name)[0] + " (spline)" * (name in self.splines) for name in self.sample.covariates]
        return listing(names) or "nothing"

    def flow(self, *stages: tuple[str, int]) -> Table:
        left_out = self.sample.left_out
        rows = [("People in the cohort", len(self.visits) + len(left_out))]
        rows += [(f"Left out: {why}", n) for why, n in left_out.value_counts(sort=False).items()]
        rows += [("People with an index visit", len(self.visits)), *stages]
        return Table(pd.DataFrame(rows, columns=["stage", "n"]), "From the cohort to the analysis.")

    def counted(self) -> Findings:
        return Findings("", [], "", tables={"flow": self.flow()}, private=self.private)

    @property
    def private(self) -> dict[str, pd.DataFrame]:
        return {"left_out": self.sample.left_out.reset_index(name="reason")}


def meets(scored: Scored, name: str, conditions: Conditions) -> pd.Series:
    return meets_values(scored.values(name, "choosing people"), conditions)


def meets_values(values: pd.Series, conditions: Conditions) -> pd.Series:
    """For each visit, whether it has one of the values or meets one of the comparisons."""
    table = Columns(RawTable(Path("The cohort"), values.to_frame(), "."), TableSpec(), ())
    return table.meets(
        table.find(str(values.name), "only"), [conditions] if isinstance(conditions, str) else conditions
    )
