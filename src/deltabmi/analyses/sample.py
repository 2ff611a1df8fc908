"""Who enters an association analysis: one index visit per person, chosen before any outcome is seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.scored import SEEN, Scored
from deltabmi.analyses.strata import as_levels
from deltabmi.cohort.tables import column_key
from deltabmi.errors import DeltaBMIError, Unavailable

IN_SAMPLE = "used to train or calibrate the model"


@dataclass(frozen=True)
class Sample:
    """All parts but `left_out` share the index of the scored table."""

    visits: pd.DataFrame
    exposure: pd.Series
    covariates: pd.DataFrame
    weights: pd.Series | None
    left_out: pd.Series  # a reason by person_id, in the order that the reasons were applied

    @property
    def clusters(self) -> pd.Series | None:
        """Groups of relatives, if the sample has any."""
        return self.visits["unit"] if self.visits["unit"].duplicated().any() else None


def index_sample(
    scored: Scored,
    exposure: str,
    covariates: Sequence[str],
    weights: str | None,
    unwanted: Mapping[str, pd.Series] | None = None,
) -> Sample:
    """`unwanted` are further reasons to leave a person out, as masks that are read at the index visit."""
    table, values = scored.table, scored.values(exposure, "the exposure")
    run = scored.run_of(str(values.name))
    # A gap must be adjusted for the measurement that it is a gap from.
    names = [*covariates, *([run.model.target] if run and run.model.target else [])]
    columns = {str(column.name): column for column in (scored.values(name, "adjustment") for name in names)}
    columns.pop(str(values.name), None)
    adjusters = pd.DataFrame(columns, table.index)

    reasons: dict[str, pd.Series] = {}
    if run:
        in_sample = run.scores.loc[~run.scores["held_out"], "person_id"]
        seen = run.inputs.left_out.loc[run.inputs.left_out["reason"] == SEEN, "person_id"]
        reasons[IN_SAMPLE] = table["person_id"].isin([*in_sample, *seen])
    usable = values.notna() & (table["bmi"].notna() if "bmi" in adjusters else True)
    if run and run.model.target in adjusters:
        usable &= adjusters[run.model.target].notna()
    needed = scored.label(str(values.name))[0] + (" and BMI" if "bmi" in adjusters else "")
    reasons[f"no visit with {needed}"] = ~table["person_id"].isin(table.loc[usable, "person_id"])
    # Each person's first usable visit, or else any one, which then carries their reason.
    index = (
        table.loc[usable.sort_values(ascending=False, kind="stable").index].drop_duplicates("person_id").sort_index()
    )
    reasons |= unwanted or {}
    reasons |= {f"{name} missing at the index visit": adjusters[name].isna() for name in adjusters}
    weight = None
    if weights:
        weight = scored.values(weights, "the sampling weights")
        if not pd.api.types.is_numeric_dtype(weight) or (weight < 0).any():
            raise DeltaBMIError(f"The sampling weights in '{weight.name}' must be numbers, none below zero.")
        reasons["no sampling weight above zero"] = ~(weight > 0)

    step = pd.Series(np.select([m[index.index] for m in reasons.values()], list(range(len(reasons))), -1), index.index)
    kept, gone = step.index[step < 0], step[step >= 0].sort_values(kind="stable")
    if values[kept].nunique() < 2:
        raise Unavailable(
            f"Too few people have {needed} and every covariate, or the exposure does not vary among them."
        )
    return Sample(
        visits=index.loc[kept],
        exposure=typed(values[kept], "an exposure"),
        covariates=pd.DataFrame({name: typed(adjusters.loc[kept, name], "a covariate") for name in adjusters}, kept),
        weights=None if weight is None else weight[kept],
        left_out=pd.Series(np.array(list(reasons))[gone], index.loc[gone.index, "person_id"]),
    )


def spline_names(scored: Scored, sample: Sample, splines: Sequence[str]) -> list[str]:
    """The covariates that get a spline: those asked for, and the measurement that a gap is a gap from."""
    for name in {*splines} - {"bmi", "age"}:  # the defaults need not be in the cohort
        scored.values(name, "a spline")
    run = scored.run_of(str(sample.exposure.name))
    wanted = {column_key(name) for name in (*splines, *([run.model.target] if run and splines else []))}
    return [name for name in sample.covariates.select_dtypes("number") if column_key(name) in wanted]


def typed(values: pd.Series, purpose: str) -> pd.Series:
    if pd.api.types.is_datetime64_any_dtype(values):  # calendar time, in years
        return values.dt.year + values.dt.dayofyear / 365.25
    return values.astype(float) if pd.api.types.is_numeric_dtype(values) else as_levels(values, purpose)
