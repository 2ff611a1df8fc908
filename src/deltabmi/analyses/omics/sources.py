"""The runs whose inferred BMIs an analysis sets side by side, each with its own sample of people."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from deltabmi.analyses.sample import Sample, index_sample
from deltabmi.analyses.scored import MAIN, Scored, ScoredRun, listing, present
from deltabmi.cohort.names import BMI_CLASSES, name_and_unit
from deltabmi.cohort.tables import column_key
from deltabmi.errors import Unavailable
from deltabmi.models.tabular.body import near_copies
from deltabmi.models.tabular.head import Head
from deltabmi.runs.findings import Table
from deltabmi.stats.design import design_matrix
from deltabmi.stats.multiplicity import benjamini_hochberg

MEASURED = "measured"
SAME_TEST = 0.9  # an input that correlates beyond this is the same test under another name
SPLINES = ("age", "bmi")


@dataclass(frozen=True, eq=False)
class Source:
    label: str
    prefix: str
    run: ScoredRun
    scored: Scored
    covariates: Sequence[str]

    @property
    def target(self) -> str:
        return self.run.model.target

    def column(self, score: str) -> pd.Series:
        """At every visit; NaN where the run has no out-of-sample score."""
        return self.scored.table[self.prefix + score]

    def fresh(self, score: str) -> pd.Series:
        """As `column`, but a sample that was joined to several of a person's visits counts only at the first."""
        again = self.run.scores.loc[self.run.scores.duplicated(["person_id", "content"]), "visit_id"]
        return self.column(score).mask(self.scored.table["visit_id"].isin(again))

    @cached_property
    def sample(self) -> Sample:
        """Each person's first scored visit. Its covariates include the measured target."""
        return index_sample(self.scored, f"{self.prefix}predicted", self.covariates, None)

    @property
    def rows(self) -> pd.Index:
        return self.sample.visits.index

    @property
    def clusters(self) -> np.ndarray | None:
        return self.clusters_of(self.rows)

    def clusters_of(self, rows: pd.Index) -> np.ndarray | None:
        return None if self.sample.clusters is None else self.sample.clusters[rows].to_numpy()

    def design(self, rows: pd.Index | None = None, with_target: bool = True) -> np.ndarray:
        covariates = self.sample.covariates.drop(columns=[] if with_target else self.target)
        return design_matrix(covariates if rows is None else covariates.loc[rows], (*SPLINES, self.target))

    def reads(self, values: pd.Series) -> bool:
        """Whether a column of the table is one of the model's inputs, by its name or by being nearly the same."""
        if not isinstance(self.run.model, Head):
            return False
        if column_key(values.name) in map(column_key, self.run.model.all_inputs):
            return True
        return bool(near_copies(self._inputs, values[self._inputs.index], SAME_TEST))

    @cached_property
    def _inputs(self) -> pd.DataFrame:
        visits = self.run.inputs.visits
        return self.run.inputs.data.frame(visits.loc[self.rows[:: 1 + len(self.rows) // 3000]])


def sources(scored: Scored, covariates: Iterable[str] = (), same_target: bool = True) -> list[Source]:
    """The main run and then the joined ones, without any that merely repeats another's predictions."""
    if "predicted" not in scored.main.scores:
        raise Unavailable("This analysis needs a model that predicts a target, such as model=lasso.")
    names, found = present(scored, covariates), list[Source]()
    for name, run in sorted(scored.runs.items(), key=lambda item: item[0] != MAIN):
        if "predicted" not in run.scores or (same_target and run.model.target != scored.main.model.target):
            continue
        source = Source(name or label_of(scored), name and f"{name}.", run, scored, names)
        if not any(source.column("predicted").equals(other.column("predicted")) for other in found):
            found.append(source)
    return found


def label_of(scored: Scored) -> str:
    """The main run's, which the user did not name."""
    label, main = scored.main.model.source, scored.main
    twin = scored.runs.get(label)
    return label if twin is None or twin.scores.equals(main.scores) else f"{label} (main run)"


def require_bmi(source: Source, what: str) -> None:
    if source.target != "bmi":
        raise Unavailable(f"{what} needs a model of BMI, and this one predicts {name_and_unit(source.target)[0]}.")


def bmi_class(bmi: pd.Series) -> pd.Series:
    edges = [-np.inf, *(high for _, high in BMI_CLASSES.values())]
    return pd.cut(bmi, edges, right=False, labels=list(BMI_CLASSES))


def on_model_scale(values: pd.Series) -> pd.Series:
    """Logarithms, as in the paper, unless the target can be zero or less."""
    return np.log(values) if (values.dropna() > 0).all() else values


def with_fdr(table: pd.DataFrame, family: str | None = None) -> pd.DataFrame:
    """Adds bh_p after p, corrected within each value of the column `family`."""
    p = table["p"].astype(float)
    adjusted = p.groupby(table[family] if family else np.zeros(len(p))).transform(
        lambda s: benjamini_hochberg(s.to_numpy())
    )
    table = table.assign(p=p)
    table.insert(table.columns.get_loc("p") + 1, "bh_p", adjusted)
    return table


def adjusted_for(source: Source, with_target: bool = True) -> str:
    names = [name for name in source.sample.covariates if with_target or name != source.target]
    shown = [source.scored.label(name)[0] + " (spline)" * (name in (*SPLINES, source.target)) for name in names]
    return listing(shown) or "nothing"


def flow(found: Sequence[Source]) -> tuple[Table, pd.DataFrame]:
    """Who each run's sample leaves out: counted, and by person."""
    left_out = pd.concat(s.sample.left_out.reset_index(name="reason").assign(source=s.label) for s in found)
    rows = []
    for source in found:
        rows += [
            (source.label, f"Left out: {why}", n) for why, n in source.sample.left_out.value_counts(sort=False).items()
        ]
        rows.append((source.label, "People with an index visit", len(source.rows)))
    return Table(pd.DataFrame(rows, columns=["source", "stage", "n"]), "From the cohort to the analysis."), left_out
