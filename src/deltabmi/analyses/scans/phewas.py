"""analysis=phewas: the exposure against every disease in the diagnoses."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from deltabmi.analyses.adjusted import Adjusted, Subjects
from deltabmi.analyses.scans.history import History
from deltabmi.analyses.scored import Scored, listing
from deltabmi.cohort.phecodes import DiseaseMap
from deltabmi.cores import on_all_cores
from deltabmi.errors import Unavailable
from deltabmi.options import Count, NonNegative, Whole
from deltabmi.plots.scans import disease_manhattan
from deltabmi.privacy import SMALLEST_COUNT, shown_count
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.cox import Z95
from deltabmi.stats.design import design_matrix
from deltabmi.stats.disease_scan import Association, DiseaseScan
from deltabmi.stats.multiplicity import ALPHA, benjamini_hochberg

NAMED = 5


@dataclass(frozen=True)
class Phewas(Adjusted):
    phecodes: str | None
    model: Literal["logistic", "cox"]
    min_cases: Count
    min_codes: Count
    firth_below: Whole
    landmark_days: NonNegative

    def run(self, scored: Scored) -> Findings:
        if scored.cohort.diagnoses is None:
            raise Unavailable("A disease scan needs diagnoses: diagnoses.csv, or `diagnoses:` in cohort.yaml.")
        subjects, diseases = (
            self.subjects(scored),
            DiseaseMap.read(Path(self.phecodes).expanduser()) if self.phecodes else DiseaseMap(),
        )
        history = History(subjects, diseases, self.landmark_days if self.model == "cox" else None)
        found, rare = self._scan(subjects, history, diseases)
        if not any(np.isfinite(one.p) for one in found.values()):
            raise Unavailable(
                f"No disease has {self._least} cases among the {shown_count(len(subjects.visits))} people."
            )
        ratio, measure = ("hr", "Hazard") if self.model == "cox" else ("odds_ratio", "Odds")
        tests = pd.DataFrame(
            {
                "disease": name,
                "name": diseases.facts[name].get("name", name),
                "group": diseases.facts[name].get("group", "other"),
            }
            | {"sex": diseases.facts[name].get("sex", ""), "n": one.n, "events": one.events, "p": one.p}
            for name, one in found.items()
        )
        threshold = ALPHA / tests["p"].count()
        tests["bh_p"] = benjamini_hochberg(tests["p"].to_numpy())
        ratios = pd.DataFrame(row for name, one in found.items() for row in _ratios(name, one, subjects, ratio))
        table = tests.merge(ratios).sort_values(["p", "disease"], ignore_index=True)
        table = table[[*tests.columns[:-2], *ratios.columns[1:-2], "p", "bh_p", "method", "reason"]]
        hits, strongest = (
            table[table["p"] < threshold],
            table.dropna(subset="p").drop_duplicates("disease", keep="last"),
        )
        drawn = strongest.assign(
            up=strongest[ratio] > 1,
            first=strongest["disease"].str.replace("ICD-9", "~").groupby(strongest["group"]).transform("min"),
        )
        named = [
            f"{row.name} ({getattr(row, ratio):.2f})"
            for row in strongest[strongest["p"] < threshold][:NAMED].itertuples()
        ]
        count, uncoded = hits["disease"].nunique(), len(subjects.visits) - history.people_with_codes
        answer = [
            f"Of {tests['p'].count():,} diseases in {shown_count(history.followed.sum())} people, {count} go with "
            f"{subjects.exposure.label} after Bonferroni's correction, and {(tests['bh_p'] < ALPHA).sum()} at a 5% "
            "false discovery rate.",
            *(
                [f"The clearest, with {measure.lower()} ratios {subjects.term_names[-1]}: {listing(named)}."]
                * bool(named)
            ),
            f"{shown_count(uncoded)} people have no code at all, and count as controls."
            + " A diagnosis counts whenever it was made, so the disease may have come first."
            * (self.model == "logistic"),
        ]
        if failed := tests["p"].isna().sum():
            answer.append(f"{failed:,} more diseases could not be fitted; the table says why.")
        if (lost := history.unmapped["n"].sum() / history.counts["n"].sum()) >= 0.01:
            answer.append(f"{lost:.0%} of the records belong to no disease, and were left out.")
        if (run := scored.run_of(str(subjects.sample.exposure.name))) and run.model.reads_tables:
            answer.append(
                "The model reads laboratory values, which a disease may be defined by or its treatment change."
            )
        caption = f"{measure} ratios {subjects.scale}, adjusted for {subjects.adjusted_for}."
        return Findings(
            title=f"Disease scan of {subjects.exposure.label}",
            answer=answer,
            methods=self._methods(subjects, diseases, threshold, rare),
            metrics={"phewas/tests": tests["p"].count(), "phewas/hits": count, "phewas/n": history.followed.sum()},
            tables={
                "hits": Table(hits, f"{caption} Diseases with p under {threshold:.2g}."),
                "diseases": Table(table, "Every disease with enough cases."),
                "codes": Table(history.counts, "What became of the diagnoses."),
                "flow": subjects.flow(*history.stages),
            },
            figures={
                "manhattan": Plot(
                    disease_manhattan(drawn.sort_values(["first", "disease"]), threshold),
                    "Each disease by its group. A triangle points up for a ratio above 1; the line is "
                    "Bonferroni's threshold.",
                )
            },
            private=subjects.private | {"unmapped_codes": history.unmapped},
            rank=40,
        )

    @property
    def _least(self) -> int:
        return max(self.min_cases, SMALLEST_COUNT)

    def _scan(self, subjects: Subjects, history: History, diseases: DiseaseMap) -> tuple[dict[str, Association], int]:
        """Also returns how many diseases had too few cases."""
        sexes, scans = subjects.visits.get("sex", pd.Series("", subjects.visits.index)).to_numpy(), {}
        for sex in {diseases.facts[name].get("sex", "") for name in history.rows}:
            if (own := history.followed & ((sexes == sex) | (not sex))).sum() > self._least:
                design = design_matrix(subjects.sample.covariates[own], subjects.splines)
                time, clusters = (
                    None if values is None else values[own] for values in (history.end, subjects.clusters)
                )
                scans[sex] = (
                    own,
                    np.cumsum(own) - 1,
                    DiseaseScan(subjects.terms[own], design, time, clusters, self.firth_below),
                )

        def test(name: str) -> Association | None:
            if (sex := diseases.facts[name].get("sex", "")) not in scans or len(history.rows[name]) < self._least:
                return None
            own, number, scan = scans[sex]
            cases, onsets, barred = history.of(name, diseases.barring(name, names), self.min_codes)
            if own[cases].sum() < self._least:
                return None
            found = scan.fit(number[cases[own[cases]]], number[barred & own], onsets[own[cases]])
            return replace(found, recall=subjects.terms[cases[own[cases]]].mean(axis=0))

        names = sorted(history.rows)
        found = {name: one for name, one in zip(names, on_all_cores(test, names, None, "Diseases"), strict=True) if one}
        return found, len(names) - len(found)

    def _methods(self, subjects: Subjects, diseases: DiseaseMap, threshold: float, rare: int) -> str:
        grouping = (
            f"mapped to phecodes and their parents; {diseases.rules}"
            if self.phecodes
            else "grouped by their first three characters, each ICD version by itself"
        )
        model = (
            f"Cox regression of a first code more than {self.landmark_days:g} days after the index visit, without the "
            "people who had it or a related one by then"
            if self.model == "cox"
            else "logistic regression of having the disease at any time"
        )
        families = " Variances were multiplied by the design effect of relatives." * (subjects.clusters is not None)
        return (
            f"Diagnoses were {grouping}. A case needed {self.min_codes} or more records, on different days if dated. "
            f"Each disease with at least {self._least} cases ({rare:,} had fewer) was tested by {model}, on "
            f"{subjects.exposure.label} and {subjects.adjusted_for}. Under {self.firth_below} cases, or where a "
            "variable separated them, Firth's penalised likelihood and its ratio test were used; intervals are "
            f"Wald's, widened to agree with that test.{families} Bonferroni's threshold was {threshold:.2g}."
        )


def _ratios(name: str, found: Association, subjects: Subjects, ratio: str) -> list[dict[str, object]]:
    ends = np.full((len(subjects.term_names), 3), np.nan)
    if not found.reason:
        ends = np.exp(found.log_ratio[:, None] + np.outer(found.se, [0, -Z95, Z95]))
    groups = zip(found.recall, subjects.shares, strict=True)
    recalls = [{"events_in_group": round(r * found.events), "recall": r, "share_of_people": s} for r, s in groups]
    return [
        {"disease": name, "term": term, ratio: value, f"{ratio}_low": low, f"{ratio}_high": high}
        | ({} if subjects.exposure.sd else recall)
        | {"method": "Firth" * found.firth, "reason": found.reason}
        for term, (value, low, high), recall in zip(subjects.term_names, ends, recalls, strict=True)
    ]
