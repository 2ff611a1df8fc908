"""analysis=panel: what a model loses when it is refitted on the analytes that another platform also has."""

from dataclasses import dataclass

import pandas as pd

from deltabmi.analyses.omics import weights
from deltabmi.analyses.omics.comparison import differences_between
from deltabmi.analyses.omics.sources import Source
from deltabmi.analyses.scored import Scored, with_interval
from deltabmi.errors import Unavailable
from deltabmi.options import Draws, Seed
from deltabmi.plots.agreement import against_identity
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.regression import partial_correlation

FULL = "full"


@dataclass(frozen=True)
class RestrictedPanel:
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        if FULL not in scored.runs:
            raise Unavailable("It compares the restricted run with the full one: add +with.full=RUN.")
        pair = [
            Source("restricted", "", scored.main, scored, ()),
            Source(FULL, f"{FULL}.", scored.runs[FULL], scored, ()),
        ]
        heads = [weights.head_of(source.run, "A comparison of panels") for source in pair]
        means = pd.concat(
            {
                s.label: weights.by_fold(head).mean().set_axis(head.panel.keys)
                for s, head in zip(pair, heads, strict=True)
            },
            axis=1,
        )
        used = means[(means.fillna(0) != 0).any(axis=1)]
        predictions = pd.concat({source.label: source.column("predicted") for source in pair}, axis=1).dropna()
        predictions = predictions[~scored.table.loc[predictions.index, "person_id"].duplicated()]
        kind = "coefficients" if weights.is_linear(heads[0]) else "importances"
        compared = {"predictions": predictions, kind: used.dropna()}
        agreement = pd.DataFrame(
            {"of": name, "pairs": len(both)} | partial_correlation(both.to_numpy()) for name, both in compared.items()
        ).drop(columns="p")
        loss = differences_between(pair, self.draws, self.seed).drop(columns=["bh_p", "welch_bh_p"])
        sizes = [len(head.panel.labels) for head in heads]
        answer = [f"The restricted panel has {sizes[0]:,} of the full one's {sizes[1]:,} analytes."]
        if not loss["reason"][0]:
            answer[0] += (
                f" Its log-scale R² differs by {with_interval(loss.iloc[0], 'difference', 3)}, and its predictions "
                f"correlate with the full model's at r = {agreement['r'][0]:z.2f}."
            )
        return Findings(
            title="The restricted panel",
            answer=answer,
            methods=(
                "The model was refitted on the same folds with only the analytes that both panels have. Its "
                f"out-of-fold predictions and mean {kind} were compared with the full model's, and their R² by "
                f"{self.draws:,} paired bootstrap resamples of people."
            ),
            metrics={"panel/r2_difference": loss["difference"][0], "panel/prediction_r": agreement["r"][0]},
            tables={
                "loss": Table(loss, "The restricted model's log-scale R² less the full one's."),
                "agreement": Table(agreement, "Correlation between the two models."),
                kind: Table(
                    used.rename_axis("analyte").reset_index(), f"Mean {kind}; empty where a panel lacks the analyte."
                ),
            },
            figures={
                "panel": Plot(
                    against_identity({name.capitalize(): both for name, both in compared.items()}),
                    "The restricted model against the full one.",
                )
            },
            rank=14,
        )
