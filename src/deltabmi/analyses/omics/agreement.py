"""analysis=agreement: do different blocks, and the ECG, find the same people heavier than the scales do?"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from deltabmi.analyses.omics.sources import Source, sources, with_fdr
from deltabmi.analyses.scored import Scored, with_interval
from deltabmi.cohort.names import name_and_unit
from deltabmi.errors import Unavailable
from deltabmi.plots.agreement import pair_grid
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.design import natural_spline
from deltabmi.stats.regression import partial_correlation

PARTIAL, CORRECTED, RAW = "partial", "corrected", "uncorrected"
MAX_TOLD = 4


@dataclass(frozen=True)
class Agreement:
    def run(self, scored: Scored) -> Findings:
        found = sources(scored, same_target=False)
        if len(found) < 2:
            raise Unavailable("Agreement needs a second model, of another block or of the ECG: add +with.NAME=RUN.")
        rows, panels = [], {}
        for one, other in combinations(found, 2):
            both = _shared(one, other, "delta_percent")
            measured = [natural_spline(s.column("measured")[both.index].to_numpy()) for s in (one, other) if len(both)]
            forms = {PARTIAL: (both, measured), CORRECTED: (_shared(one, other, "delta"), []), RAW: (both, [])}
            for form, (values, adjusters) in forms.items():
                families = scored.table.loc[values.index, "unit"].nunique()
                design = np.hstack([np.empty((len(values), 0)), *adjusters])
                r = partial_correlation(values.to_numpy(), design, families)
                reason = "" if np.isfinite(r["r"]) else "too few people have both gaps"
                rows.append(
                    {"first": one.label, "second": other.label, "form": form, "n": len(values), **r, "reason": reason}
                )
            panels[one.label, other.label] = both.to_numpy(), f"r = {rows[-1]['r']:z.2f}\npartial {rows[-3]['r']:z.2f}"
        table = with_fdr(pd.DataFrame(rows), "form")
        if table["r"].isna().all():
            raise Unavailable("Too few people have out-of-sample scores from two of the models.")
        gap = f"Δ{name_and_unit(found[0].target)[0]}"
        return Findings(
            title=f"Agreement of {gap} between models",
            answer=_answer(table, found, gap),
            methods=(
                f"{gap} in percent, 100 × (predicted − measured)/measured, was correlated between each pair of models "
                "at each person's first shared visit, with Benjamini–Hochberg correction. Every such gap falls as "
                "the measurement rises, which alone makes them agree. So the partial correlation given a spline of "
                "the measurement is shown first, and then that of the bias-corrected gaps."
            ),
            metrics={f"agreement/{r.first}/{r.second}/{r.form}_r": r.r for r in table.itertuples()},
            tables={"correlations": Table(table, f"Correlation of {gap} between models.")},
            figures={
                "pairs": Plot(
                    pair_grid([s.label for s in found], panels),
                    f"Uncorrected {gap} in percent, for each pair of models.",
                )
            },
            rank=20,
        )


def _shared(one: Source, other: Source, score: str) -> pd.DataFrame:
    both = pd.concat([one.column(score), other.column(score)], axis=1).dropna()
    return both[~one.scored.table.loc[both.index, "person_id"].duplicated()]


def _answer(table: pd.DataFrame, found: list[Source], gap: str) -> list[str]:
    """The main run contains its blocks, so pairs without it say more."""
    raw = table[table["form"] == RAW].set_index(["first", "second"])["r"]
    partial = table[(table["form"] == PARTIAL) & table["r"].notna()]
    told = partial.sort_values("first", key=lambda first: first == found[0].label, kind="stable")[:MAX_TOLD]
    return [
        f"{row['first']} and {row['second']}: given the measurement, {gap} correlates at r = {with_interval(row, 'r')} "
        f"in {shown_count(row['n'])} people; without adjustment, {raw[row['first'], row['second']]:z.2f}."
        for row in told.to_dict("records")
    ]
