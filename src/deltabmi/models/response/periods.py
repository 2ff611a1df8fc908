"""A trial's periods as the response model reads them: the outcome, the diet, and blocks from before the diet."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deltabmi.cohort.cohort import Block, Cohort, numeric_column
from deltabmi.cohort.names import MEAL_TEST, MICROBIOME
from deltabmi.cohort.tables import column_key
from deltabmi.cohort.taxa import abundances
from deltabmi.errors import DeltaBMIError, NoSuchColumn, Unavailable
from deltabmi.models.base import Inputs
from deltabmi.models.response.ensemble import Source
from deltabmi.models.response.features import DietIndicators, MealFeatures, SnpFlags, TaxaFilter
from deltabmi.models.response.genetics import SNPS
from deltabmi.models.tabular.panel import VISITS, Panel, Part
from deltabmi.models.tabular.preparation import Standardiser

BASELINE, COVARIATES = "baseline", "covariates"
IMPOSSIBLE_CHANGE = (-0.7, 1.5)
RESTATES, FEWEST_TO_JUDGE = 0.95, 20


def weight_change(cohort: Cohort, before: str, after: str) -> pd.Series:
    try:
        start, end = (cohort.visits[numeric_column(cohort.visits, name, "the weights")] for name in (before, after))
    except NoSuchColumn as error:
        raise Unavailable(f"{error} Or name the weights with model.before and model.after.") from None
    change = (end / start.where(start > 0) - 1).where(end > 0)
    if abs(change.median()) > 0.5:
        raise DeltaBMIError(
            f"'{after}' is typically {1 + change.median():.3g} times '{before}'. Give two weights in one unit."
        )
    return change.where(change.between(*IMPOSSIBLE_CHANGE))


def diet_names(values: pd.Series) -> pd.Series:
    return values.astype(str).str.strip().str.lower().str.removesuffix(".0").where(values.notna())


def holds_taxa(name: str, scale: str) -> bool:
    return scale in ("counts", "proportions") or column_key(name) == MICROBIOME


def from_before(name: str, block: Block, days_before: float | None, days_after: float) -> Block:
    """Without the samples that were taken once the diet had begun. An empty cell among taxa is an absent taxon."""
    block = block.until(days_after) if block.until else block
    features = block.features
    if holds_taxa(name, block.spec.scale):
        features = abundances(name, block)[0].loc[lambda taxa: taxa.any(axis=1)]
    if block.gap_days is not None and days_before is not None:
        features = features[block.gap_days[features.index] >= -days_before]
    undetected = None if block.undetected is None else block.undetected.loc[features.index]
    return replace(block, features=features, undetected=undetected)


def absent(part: Part) -> Block:
    return Block(pd.DataFrame(columns=list(part.features), dtype=float))


def sources_of(panel: Panel, levels: Sequence[str], fixed: int, top_taxa: int, max_missing: float) -> list[Source]:
    """The baseline, which is the first `fixed` of the visit columns; then the other visit columns, and each block."""
    labels, (raw, _) = np.array(panel.labels), panel.treatment
    in_visits = np.flatnonzero([panel.parts[part].block == VISITS for part in panel.part_of])
    sources = [
        Source(BASELINE, labels[in_visits[:fixed]].tolist(), in_visits[:fixed], DietIndicators(tuple(levels)), 0)
    ]
    for number, part in enumerate(panel.parts):
        columns = in_visits[fixed:] if part.block == VISITS else np.flatnonzero(panel.part_of == number)
        names, transformer = labels[columns].tolist(), None
        if holds_taxa(part.block, part.scale):
            transformer = TaxaFilter(top_taxa)
        elif column_key(part.block) == MEAL_TEST:
            transformer = MealFeatures(part.features)
        elif part.block == SNPS:
            transformer = SnpFlags()
        elif len(columns):
            transformer = Standardiser((raw[columns[0]],) * len(columns), (0 if part.batch else -1,) * len(columns))
            columns = np.r_[columns, len(labels) + panel.batched.index(number)] if part.batch else columns
        if transformer is not None:
            sources.append(
                Source(COVARIATES if part.block == VISITS else part.block, names, columns, transformer, max_missing)
            )
    return sources


def refuse_the_future(inputs: Inputs, after: pd.Series) -> None:
    """A block may have been carved from a wide table that holds the outcome too."""
    features, change = inputs.data.frame(inputs.visits).replace(-np.inf, np.nan), inputs.visits["change"]
    copies = features.eq(after[features.index], axis=0).sum() > 0.9 * features.count()
    with np.errstate(divide="ignore", invalid="ignore"):
        follows = features.rank().corrwith(change.rank()).abs() > RESTATES
    ranks, responded = features.rank(), inputs.visits["measured"] == 1
    areas = 0.5 + (ranks[responded].mean() - ranks[~responded].mean()) / ranks.count()
    follows |= ((areas - 0.5).abs() > 0.49) & (np.minimum(ranks[responded].count(), ranks[~responded].count()) >= 15)
    for name in features.columns[(copies | follows) & (features.count() >= FEWEST_TO_JUDGE)]:
        raise DeltaBMIError(
            f"'{name}' restates the weight after the diet, its change or the response, so it was not known at the "
            f"start. Leave it out with 'model.without=[{name}]', and so any other later measurement."
        )
