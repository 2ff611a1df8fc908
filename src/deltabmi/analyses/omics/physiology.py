"""analysis=physiology and analysis=diversity: how measured and inferred BMI go with each feature of a block."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.omics.sources import MEASURED, Source, adjusted_for, flow, on_model_scale, sources, with_fdr
from deltabmi.analyses.scored import Scored, listing
from deltabmi.cohort.cohort import numeric_column, stray_text
from deltabmi.cohort.columns import YES_NO, yes_or_no
from deltabmi.cohort.derived import block_of
from deltabmi.cohort.names import DIVERSITY, name_and_unit
from deltabmi.errors import Unavailable
from deltabmi.options import NonNegative
from deltabmi.plots.estimates import dots
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.multiplicity import FDR
from deltabmi.stats.regression import EFFECT, adjusted_effect
from deltabmi.stats.skew import normalised

MAX_SHOWN = 30
OWN_INPUT = "an input of this model"


@dataclass(frozen=True)
class Physiology:
    block: str
    max_gap_days: NonNegative | None
    covariates: tuple[str, ...]

    def run(self, scored: Scored) -> Findings:
        found = sources(scored, self.covariates)
        features, notes = block_features(found[0], self.block, self.max_gap_days)
        parts = [associations(found[0], features, measured=True), *(associations(source, features) for source in found)]
        table = with_fdr(pd.concat(parts, ignore_index=True))
        if table["p"].isna().all():
            raise Unavailable(f"Too few scored people have values of the block '{self.block}' that differ.")
        target = name_and_unit(found[0].target)[0]
        clear = table[table["bh_p"] < FDR].groupby("source", sort=False).size()
        counts = [f"{clear.get(s.label, 0)} with that from {s.label}" for s in found]
        strongest = table.assign(size=table["effect"].abs()).groupby("feature")["size"].max().nlargest(MAX_SHOWN).index
        shown = table.set_index("feature").loc[strongest].reset_index()
        counted, left_out = flow(found)
        prepared = "Counts were rarefied to one depth; the indices are √observed taxa, Shannon² and √Chao1. " * (
            self.block == DIVERSITY
        )
        return Findings(
            title=f"{target} and {'gut diversity' if self.block == DIVERSITY else self.block}",
            answer=[
                f"Of {features.shape[1]} features, {clear.get(MEASURED, 0)} go with measured {target} at a 5% false "
                f"discovery rate, {listing(counts)}."
            ],
            methods=(
                f"{prepared}Values beyond ±3 SD were blanked, and each feature was given its least skewed "
                f"transformation and z-scored. The logarithm of measured and of each predicted {target} was regressed "
                f"on each feature, adjusted for {adjusted_for(found[0], False)}, with robust errors and "
                f"Benjamini–Hochberg correction over {table['p'].count():,} tests. No model was tested against its "
                "own inputs."
            ),
            metrics={f"{self.block}/associated/{label}": clear.get(label, 0) for label in table["source"].unique()},
            tables={
                "associations": Table(table, f"Change in ln {target} per SD of each feature."),
                "transformations": Table(notes, "How each feature was prepared."),
                "flow": counted,
            },
            figures={
                "forest": Plot(
                    dots(shown, "feature", "effect", f"Change in ln {target} per SD", series="source"),
                    "Adjusted associations with 95% intervals.",
                )
            },
            private={"left_out": left_out},
            rank=34,
        )


def block_features(source: Source, name: str, max_gap_days: float | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A block's features at each visit of the table, normalised on the source's people, and how."""
    block, visits = block_of(source.scored.cohort, name), source.scored.table["visit_id"]
    features = block.features
    if block.gap_days is not None and max_gap_days is not None:
        features = features[(block.gap_days.abs() <= max_gap_days).reindex(features.index)]
    features = features.reindex(visits).set_axis(visits.index)
    numbers = {}
    for feature, values in features.items():
        if len(stray_text(values)):
            numeric_column(features, feature, f"the block {name}")
        if values.dtype == object and values.dropna().str.lower().isin(YES_NO).all():
            values = yes_or_no(values)
        numbers[feature] = values if pd.api.types.is_numeric_dtype(values) else np.nan
    return normalised_table(pd.DataFrame(numbers, visits.index), source.rows)


def normalised_table(features: pd.DataFrame, reference: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame]:
    columns, notes = {}, []
    for name, values in features.astype(float).items():
        before = values.loc[reference].to_numpy()
        z, transformation = normalised(values.to_numpy(), before)
        if transformation:
            columns[name] = z
        blanked = np.isfinite(before).sum() - np.isfinite(z[features.index.get_indexer(reference)]).sum()
        notes.append(
            (name, transformation or "left out: not numeric, or nearly constant", blanked if transformation else 0)
        )
    return pd.DataFrame(columns, features.index), pd.DataFrame(
        notes, columns=["feature", "transformation", "n_blanked"]
    )


def associations(source: Source, features: pd.DataFrame, measured: bool = False) -> pd.DataFrame:
    y = on_model_scale(source.column("measured" if measured else "predicted")[source.rows]).to_numpy()
    design, rows = source.design(with_target=False), []
    for name, values in features.items():
        effect = (
            {"reason": OWN_INPUT}
            if not measured and source.reads(values)
            else adjusted_effect(y, values[source.rows].to_numpy(), design, source.clusters)
        )
        rows.append({"feature": name, "source": MEASURED if measured else source.label, **effect})
    return pd.DataFrame(rows, columns=["feature", "source", *EFFECT])
