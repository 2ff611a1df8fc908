"""analysis=network: pairs of analytes whose relation depends on the inferred BMI, and whether it then changes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.omics import timeline
from deltabmi.analyses.omics.physiology import normalised_table
from deltabmi.analyses.omics.sources import Source, adjusted_for, flow, on_model_scale, require_bmi, sources, with_fdr
from deltabmi.analyses.scored import Scored
from deltabmi.cohort.names import BMI_CLASSES, OBESE, name_and_unit
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.models.tabular.inputs import blood_blocks, choose_panel
from deltabmi.models.tabular.panel import block_for, values_of
from deltabmi.options import Count, Positive, Probability
from deltabmi.plots.network import chords
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.design import orthonormal
from deltabmi.stats.multiplicity import FDR, benjamini_hochberg
from deltabmi.stats.pairs import pair_interactions
from deltabmi.stats.regression import EFFECT
from deltabmi.stats.repeated import Fit, fit_gee

MAX_ANALYTES, MIN_PEOPLE, MIN_FOLLOWED, MAX_DRAWN = 6000, 50, 20, 40


@dataclass(frozen=True)
class Network:
    blocks: tuple[str, ...] | None
    max_missing: Probability
    curved: bool
    months: Positive
    max_followed: Count
    covariates: tuple[str, ...]

    def run(self, scored: Scored) -> Findings:
        source = sources(scored, self.covariates)[0]
        people = source.sample.visits.drop_duplicates("unit").index  # the errors assume unrelated people
        if len(people) < MIN_PEOPLE:
            raise Unavailable(f"The network needs {MIN_PEOPLE} unrelated people with a prediction.")
        analytes, notes = normalised_table(self._analytes(scored), people)
        if analytes.shape[1] < 2:
            raise Unavailable("The network needs at least two analytes that vary.")
        edges, tested = self._edges(source, analytes, people)
        followed, why_not = self._follow_up(source, analytes, edges)
        target = name_and_unit(source.target)[0]
        answer = [
            f"Of {tested:,} pairs in {shown_count(len(people))} people, {len(edges):,} depend on the {target} from "
            f"{source.label}, at a 5% false discovery rate."
        ]
        if why_not and len(edges):
            answer.append(f"They were not followed over time. {why_not}")
        elif len(followed):
            answer.append(
                f"Of the {followed['p'].count():,} followed in people inferred obese, "
                f"{(followed['bh_p'] < FDR).sum():,} changed over time."
            )
        counted, left_out = flow([source])
        changed = followed.loc[followed["bh_p"] < FDR].index
        drawn = edges.assign(marked=edges.index.isin(changed))[:MAX_DRAWN]
        caption = f"The clearest pairs. Orange: their slope grows with {target}; blue: it shrinks. "
        caption += "Solid: it changed over time."
        return Findings(
            title="The analyte network",
            answer=answer,
            methods=(
                f"{analytes.shape[1]:,} analytes had outliers blanked and were made least skewed and z-scored. In one "
                f"person per family, each pair was fitted as A ~ B × ln predicted {target}, adjusted for "
                f"{adjusted_for(source, False)}{' and the square of that prediction' * self.curved}, in the people "
                "with both. A is the earlier analyte by block and name. Errors are robust (HC1) with Satterthwaite's "
                f"degrees of freedom, and corrected by Benjamini–Hochberg. Up to {self.max_followed} of the clearest "
                f"pairs were then fitted as A ~ B × time within {self.months:g} months by GEE (exchangeable), with "
                "season, in people whose predicted BMI was 30 or more at baseline. That group also regresses to the "
                "mean."
            ),
            metrics={"network/pairs": tested, "network/edges": len(edges), "network/changed": len(changed)},
            tables={
                "edges": Table(edges, f"Change in the slope of A on B per unit of ln predicted {target}."),
                "over_time": Table(followed, "Change in the slope of A on B per year."),
                "transformations": Table(notes, "How each analyte was prepared."),
                "flow": counted,
            },
            figures={"network": Plot(chords(drawn), caption)} if len(edges) else {},
            private={"left_out": left_out},
            rank=36,
        )

    def _analytes(self, scored: Scored) -> pd.DataFrame:
        cohort = scored.cohort
        panel = choose_panel(cohort, self.blocks or blood_blocks(cohort), (), (), (), self.max_missing)[0]
        if len(panel.labels) > MAX_ANALYTES:
            raise DeltaBMIError(
                f"The network takes {MAX_ANALYTES:,} analytes at most. Choose fewer with analysis.network.blocks."
            )
        parts = []
        for part in panel.parts:
            block = block_for(cohort, part.block)
            values_of(part, block)  # refuses text and undeclared codes
            parts.append(block.features[list(part.features)].reindex(cohort.visits["visit_id"]))
        return pd.concat(parts, axis=1).set_axis(panel.labels, axis=1).set_axis(cohort.visits.index)

    def _edges(self, source: Source, analytes: pd.DataFrame, people: pd.Index) -> tuple[pd.DataFrame, int]:
        from scipy.stats import t

        moderator = on_model_scale(source.column("predicted")[people]).to_numpy()
        # Without it, an A that is curved in BMI would seem to interact with any B that follows BMI.
        curve = [(moderator - moderator.mean()) ** 2] if self.curved else []
        found = pair_interactions(
            analytes.loc[people].to_numpy(), moderator, np.column_stack([source.design(people, False), *curve])
        )
        p = found.p
        adjusted = benjamini_hochberg(p)
        clear = np.flatnonzero(adjusted < FDR)
        clear = clear[np.argsort(p[clear], kind="stable")]
        effect, reach = found.effect[clear], t.ppf(0.975, found.df[clear]) * found.se[clear]
        edges = {
            "a": analytes.columns[found.a[clear]],
            "b": analytes.columns[found.b[clear]],
            "n": found.n[clear].astype(int),
        }
        edges |= {
            "effect": effect,
            "effect_low": effect - reach,
            "effect_high": effect + reach,
            "p": p[clear],
            "bh_p": adjusted[clear],
        }
        return pd.DataFrame(edges), int(np.isfinite(p).sum())

    def _follow_up(self, source: Source, analytes: pd.DataFrame, edges: pd.DataFrame) -> tuple[pd.DataFrame, str]:
        rows, why_not = [], ""
        try:
            visits = self._followed(source)
            adjusters = timeline.adjusters(source.scored, visits, source.covariates)
            rows = [
                _change(visits, adjusters, analytes.loc[visits.index, [a, b]])
                for a, b in edges[["a", "b"]].to_numpy()[: self.max_followed]
            ]
        except Unavailable as error:
            why_not = str(error)
        return with_fdr(pd.DataFrame(rows, columns=["a", "b", "n", "n_visits", *EFFECT[1:]])), why_not

    def _followed(self, source: Source) -> pd.DataFrame:
        require_bmi(source, "The follow-up")
        predicted = source.fresh("predicted")
        visits = timeline.repeat_visits(source.scored, predicted.notna(), source.covariates, self.months)
        visits = visits[predicted[visits["baseline"]].to_numpy() >= BMI_CLASSES[OBESE][0]]
        if visits["person_id"].nunique() < MIN_FOLLOWED:
            raise Unavailable(
                f"It needs {MIN_FOLLOWED} people inferred obese with two samples within {self.months:g} months."
            )
        return visits


def _change(visits: pd.DataFrame, adjusters: np.ndarray, pair: pd.DataFrame) -> dict[str, object]:
    rows = pair.notna().all(axis=1).to_numpy()
    (a, b), years, people = (
        pair.to_numpy()[rows].T,
        visits["months"].to_numpy()[rows] / 12,
        visits["person_id"].to_numpy()[rows],
    )
    design = np.column_stack([b * years, b, years, np.ones(len(b)), orthonormal(adjusters[rows])])
    fit = (
        fit_gee(a, design, people)
        if len({*people}) >= MIN_FOLLOWED
        else Fit.failed(f"needs {MIN_FOLLOWED} people with both")
    )
    effect = fit.contrast(np.eye(design.shape[1])[0]).columns("effect")
    return {
        "a": pair.columns[0],
        "b": pair.columns[1],
        "n": len({*people}),
        "n_visits": len(a),
        **effect,
        "p": fit.p([0]),
        "reason": fit.reason,
    }
