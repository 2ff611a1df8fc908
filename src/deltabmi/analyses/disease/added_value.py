"""analysis=added_value: does the exposure improve a risk model that already has the covariates?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.adjusted import Adjusted, Subjects
from deltabmi.analyses.disease.risk_models import NO_FIT, RiskModels
from deltabmi.analyses.scored import Scored, with_interval
from deltabmi.analyses.strata import EVERYONE, strata
from deltabmi.cohort.outcomes import follow_ups
from deltabmi.errors import Unavailable
from deltabmi.options import Count, Draws, NonNegative, Positive, Seed
from deltabmi.plots.estimates import dots
from deltabmi.plots.risks import decision_curves
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.discrimination import Outcomes, compare_risks
from deltabmi.stats.multiplicity import holm

THRESHOLDS = 15
MEASURES = ("c_base", "c_full", "c_change", "nri", "nri_events", "nri_non_events")
CURVES = ("treat_all", "base", "full", "gain")
PLACE = ["outcome", "stratum", "n", "events"]


@dataclass(frozen=True)
class AddedValue(Adjusted):
    outcomes: tuple[str, ...] | None
    strata: tuple[str, ...]
    horizon_years: Positive
    landmark_days: NonNegative
    min_events: Count
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        subjects = self.subjects(scored)
        outcomes = follow_ups(scored.cohort, self.outcomes, subjects.visits, self.landmark_days)
        rows, curves = [], list[dict[str, object]]()
        for outcome in outcomes:
            for stratum, members in strata(scored, subjects.visits.index, self.strata).items():
                models = RiskModels(subjects, outcome, members)
                place = {"outcome": outcome.label, "stratum": stratum, **models.counts}
                found, curve = self._compare(models, with_curves=stratum == EVERYONE)
                rows.append(place | {"name": outcome.name} | found)
                curves += [place | point for point in curve]
        intervals = [name + end for name in MEASURES for end in ("", "_low", "_high")]
        table = pd.DataFrame(rows).reindex(columns=[*PLACE, "name", "chi_square", "degrees", "p", *intervals, "reason"])
        overall = table[table["stratum"] == EVERYONE].drop(columns="stratum")
        if overall["p"].isna().all():
            raise Unavailable(f"No outcome has enough events for added value: {overall['reason'].iloc[0]}.")
        overall.insert(overall.columns.get_loc("p") + 1, "holm_p", holm(overall["p"].to_numpy()))
        label, years, benefit = subjects.exposure.label, f"{self.horizon_years:g} years", pd.DataFrame(curves)
        figures = {}
        if len(benefit):
            figures["change_in_c"] = Plot(
                dots(table.dropna(subset="c_change"), "stratum", "c_change", "Change in Harrell's C", series="outcome"),
                f"What {label} adds to the cross-fitted C, with 95% intervals.",
            )
            figures["decision_curves"] = Plot(
                decision_curves(benefit, label), f"Net benefit of acting on the risk by {years}, per 100 people."
            )
        return Findings(
            title=f"Added value of {label}",
            answer=[f"Adding {label} to {subjects.adjusted_for}:", *map(self._sentence, overall.to_dict("records"))],
            methods=self._methods(subjects),
            metrics={
                f"added_value/{row['name']}/{name}": row[name]
                for row in overall.to_dict("records")
                for name in ("n", "events", "p", *intervals)
            },
            tables={
                "summary": Table(
                    overall.drop(
                        columns=["name", *(name for name in intervals if name.startswith("nri_") and "events" in name)]
                    ),
                    f"Likelihood-ratio test, Harrell's C without and with {label}, and continuous NRI at {years}.",
                ),
                "strata": Table(table.drop(columns="name"), "The same within each stratum. p is not corrected here."),
                "decision_curves": Table(benefit.drop(columns="stratum", errors="ignore"), f"Net benefit at {years}."),
                "flow": subjects.flow(),
            },
            figures=figures,
            private=subjects.private,
            rank=2,
        )

    def _compare(self, models: RiskModels, with_curves: bool) -> tuple[dict[str, object], list[dict[str, object]]]:
        if reason := models.why_not(self.min_events):
            return {"reason": reason}, []
        nothing = models.terms[:, :0]
        if not (test := models.likelihood_ratio(nothing, models.terms)):
            return {"reason": NO_FIT}, []
        if reason := models.why_no_risks(self.horizon_years):
            return {**test, "reason": reason}, []
        base, full = (models.risks(terms, self.horizon_years) for terms in (nothing, models.terms))
        if base is None or full is None:
            return {**test, "reason": f"in one fold, {NO_FIT}"}, []
        # Up to the risk of the top twentieth: beyond it, a curve would rest on a few people.
        highest = min(0.9, float(f"{np.quantile(full, 0.95):.2g}"))
        thresholds = np.linspace(0, highest, THRESHOLDS + 1)[1 : None if with_curves else 1]
        outcomes, units = Outcomes(models.time, models.event, self.horizon_years), models.subjects.units[models.rows]
        found = compare_risks(outcomes, np.array([base, full]), thresholds, units, self.draws, self.seed)
        measures = {key: value for name in MEASURES for key, value in found[name][0].columns(name).items()}
        curve = [
            {"threshold": threshold} | {key: v for name in CURVES for key, v in found[name][at].columns(name).items()}
            for at, threshold in enumerate(thresholds)
        ]
        return {**test, **measures, "reason": ""}, curve

    def _sentence(self, row: dict) -> str:
        counts = f"{shown_count(row['events'])} new cases in {shown_count(row['n'])} people"
        if np.isnan(row["p"]):
            return f"{row['outcome']}: not estimated ({row['reason']}; {counts})."
        verdict = "fits better" if row["holm_p"] < 0.05 else "does not fit clearly better"
        start = (
            f"{row['outcome']}: the model {verdict} (likelihood ratio, corrected p = {row['holm_p']:.2g}; {counts})."
        )
        if row["reason"]:
            return f"{start} There is no C or NRI: {row['reason']}."
        return (
            f"{start} C goes from {row['c_base']:.3f} to {row['c_full']:.3f}, a change of "
            f"{with_interval(row, 'c_change', 3)}; the NRI is {with_interval(row, 'nri')}."
        )

    def _methods(self, subjects: Subjects) -> str:
        families = " With relatives, its statistic was divided by their design effect." * (
            subjects.clusters is not None
        )
        return (
            f"Cox models of {subjects.adjusted_for} were compared with and without {subjects.exposure.label}, each "
            f"stratum by itself, by the likelihood-ratio test with Holm's correction over the outcomes.{families} Each "
            f"person's risk by {self.horizon_years:g} years came from models of the other nine folds. From those risks "
            "came Harrell's C over all follow-up, the continuous net reclassification improvement (NRI) and net "
            "benefit, both by Kaplan–Meier with death as censoring. Intervals are percentiles of "
            f"{self.draws:,} paired bootstrap resamples of people, relatives together, with the risks held fixed. The "
            "NRI can be positive for a useless marker, so the test comes first."
        )
