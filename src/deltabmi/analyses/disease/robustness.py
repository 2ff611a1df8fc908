"""analysis=robustness: what a journal's reviewers ask after the main hazard ratios."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deltabmi.analyses.adjusted import Adjusted, Conditions, Subjects, meets
from deltabmi.analyses.disease import measurement_checks, risk_checks
from deltabmi.analyses.disease.risk_models import RiskModels
from deltabmi.analyses.sample import typed
from deltabmi.analyses.scored import Scored, listing, present, with_interval
from deltabmi.cohort.outcomes import FollowUp, follow_up, follow_ups
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.options import Count, Draws, NonNegative, Positive, Seed
from deltabmi.plots.survival import forest
from deltabmi.runs.findings import Findings, Plot, Table, joined

MAIN = "Main model"
MIN_KNOWN = 0.2  # a column that fewer people have would leave too few for the joint model
Check = tuple[str, RiskModels]


@dataclass(frozen=True)
class Robustness(Adjusted):
    outcomes: tuple[str, ...] | None
    landmark_days: NonNegative
    other_landmarks: tuple[NonNegative, ...]
    look_back_days: Positive | None
    further: dict[str, tuple[str, ...]]
    exclude: dict[str, Conditions]
    devices: tuple[str, ...]
    horizon_years: Positive
    min_events: Count
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        subjects = self.subjects(scored)
        parts = [
            *self._of_outcomes(subjects),
            measurement_checks.repeats(subjects, self.draws, self.seed),
            measurement_checks.included(subjects),
            measurement_checks.by_device(subjects, self.devices, self.draws, self.seed),
        ]
        if not any(part.tables for part in parts):
            raise Unavailable("The cohort has no follow-up, repeat visits, devices or dates to check.")
        return joined(f"Robustness of {subjects.exposure.label}", [*parts, subjects.counted()], 4, "robustness/")

    def _of_outcomes(self, subjects: Subjects) -> list[Findings]:
        try:
            outcomes = follow_ups(subjects.scored.cohort, self.outcomes, subjects.visits, self.landmark_days)
        except Unavailable:
            if self.outcomes:
                raise
            return [Findings("", ["The cohort has no follow-up, so no hazard ratio was checked."], "")]
        models = [RiskModels(subjects, outcome) for outcome in outcomes]
        usable = [one for one in models if not one.why_not(self.min_events)]
        return [
            self._sensitivity(subjects, outcomes),
            risk_checks.dose_response(usable),
            risk_checks.calibration(usable, self.horizon_years),
        ]

    def _sensitivity(self, subjects: Subjects, outcomes: list[FollowUp]) -> Findings:
        further, rows = self._further(subjects), []
        for outcome in outcomes:
            main = RiskModels(subjects, outcome)
            checks = [(MAIN, main, False), *([("Death as a competing risk", main, True)] * risk_checks.competes(main))]
            checks += [(name, models, False) for name, models in self._variants(subjects, outcome, further)]
            rows += [
                {"outcome": outcome.label, "name": outcome.name, "check": name, **row}
                for name, models, competing in checks
                for row in risk_checks.hazard_ratios(models, self.min_events, competing)
            ]
        table, answer, figures = pd.DataFrame(rows), [], {}
        for (name, term), own in table.dropna(subset="hr").groupby(["name", "term"], sort=False):
            main, others = own[own["check"] == MAIN], own[own["check"] != MAIN]
            if len(main) and len(others):
                unclear = others.loc[(others["hr_low"] < 1) & (others["hr_high"] > 1), "check"].tolist()
                ending = (
                    f"{len(unclear)} of their intervals include 1" if unclear else "none of their intervals includes 1"
                )
                answer.append(
                    f"{own['outcome'].iloc[0]}, {term}: HR {with_interval(main.iloc[0], 'hr')} in the main model, and "
                    f"{others['hr'].min():.2f} to {others['hr'].max():.2f} in {len(others)} others; {ending}."
                )
                shown = table[table["name"] == name]
                shown = shown.assign(
                    section=shown["outcome"] + ", " + shown["term"], label=shown["check"], linear_hr=np.nan
                )
                figures[f"sensitivity_{name}"] = Plot(
                    forest(shown, "Hazard ratio"),
                    f"{own['outcome'].iloc[0]}: the hazard ratio {subjects.scale} under each check.",
                )
        added = "; ".join(
            f"{name}: {listing([subjects.scored.label(c)[0] for c in own])}" for name, own in further.items()
        )
        methods = (
            f"The Cox model of {subjects.adjusted_for} was fitted again with other landmarks, in people with a "
            f"look-back period, without the excluded, and with further covariates{added and f' ({added})'}. Where "
            "those cost people, the main model is repeated in the rest. With death as a competing risk, the ratio is "
            "Fine and Gray's subdistribution one, with robust errors."
        )
        tables = {
            "sensitivity": Table(table.drop(columns="name"), f"Hazard ratios {subjects.scale}. p is not corrected.")
        }
        return Findings("", answer, methods, tables=tables, figures=figures)

    def _variants(self, subjects: Subjects, outcome: FollowUp, further: dict[str, pd.DataFrame]) -> Iterator[Check]:
        scored, visits = subjects.scored, subjects.visits
        for days in self.other_landmarks:
            later = follow_up(scored.cohort, outcome.name, visits, days)
            if days > self.landmark_days or (outcome.coded and days != self.landmark_days):
                yield f"Landmark at {days:g} days", RiskModels(subjects, later, later.table["time"] > days / 365.25)
        if self.look_back_days and "observed_from" in scored.cohort.people and "date" in visits:
            history = (visits["date"] - visits["person_id"].map(scored.cohort.people["observed_from"])).dt.days
            yield (
                f"Seen for {self.look_back_days:g} days before",
                RiskModels(subjects, outcome, history >= self.look_back_days),
            )
        for name, conditions in self.exclude.items():
            shown = conditions if isinstance(conditions, str) else ", ".join(conditions)
            if not (met := meets(scored, name, conditions)[visits.index]).any():
                raise DeltaBMIError(f"Nobody in the analysis has {name} {shown}. Correct analysis.robustness.exclude.")
            yield f"Without {name} {shown}", RiskModels(subjects, outcome, ~met)
        for name, columns in further.items():
            known = columns.notna().all(axis=1)
            wider = replace(subjects.sample, covariates=subjects.sample.covariates.join(columns))
            yield f"+ {name}", RiskModels(replace(subjects, sample=wider), outcome, known)
            if known.mean() < 0.95:
                yield "   without, in the same people", RiskModels(subjects, outcome, known)

    def _further(self, subjects: Subjects) -> dict[str, pd.DataFrame]:
        scored, sample, found = subjects.scored, subjects.sample, {}
        for name, wanted in self.further.items():
            own = [c for c in present(scored, wanted) if c not in sample.covariates and c != sample.exposure.name]
            values = {c: scored.values(c, "adjustment")[subjects.visits.index] for c in own}
            if known := {c: typed(v, "a covariate") for c, v in values.items() if v.nunique() > 1}:
                found[name] = pd.DataFrame(known)
        common = [own for own in found.values() if own.notna().all(axis=1).mean() > MIN_KNOWN]
        if len(common) > 1:
            together = pd.concat(common, axis=1)
            found["all of these"] = together.loc[:, ~together.columns.duplicated()]
        return found
