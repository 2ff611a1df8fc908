"""analysis=lifestyle: do habits go with later disease, and more so inside the subgroups?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deltabmi.analyses.adjusted import meets_values
from deltabmi.analyses.scored import Scored, listing, present, with_interval
from deltabmi.analyses.subgroups.description import first_scored, named_values, subgroup_model
from deltabmi.cohort.description import OutcomeSpec
from deltabmi.cohort.outcomes import FollowUp, default_outcomes, follow_ups
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.models.subgroups.manifold import REFERENCE
from deltabmi.models.subgroups.parameters import CONCORDANT
from deltabmi.options import Count, NonNegative
from deltabmi.plots.grids import small_curves
from deltabmi.privacy import SMALLEST_COUNT
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.cox import fit_cox
from deltabmi.stats.incidence import cumulative_incidence
from deltabmi.stats.multiplicity import FDR, benjamini_hochberg

PAPER_OUTCOMES = {
    "ischaemic_heart_disease": OutcomeSpec(
        "Ischaemic heart disease", codes={"icd10": ("I25",), "icd9": ("412", "414")}
    ),
    "copd": OutcomeSpec("COPD", codes={"icd10": ("J44",), "icd9": ("491.2", "493.2", "496")}),
    "kidney_disease": OutcomeSpec("Chronic kidney disease", codes={"icd10": ("N18",), "icd9": ("585",)}),
}
INSIDE, OUTSIDE, INTERACTION = "subgroups", "reference", "interaction"
GRID_POINTS = 100
Row = dict[str, object]


@dataclass(frozen=True)
class Lifestyle:
    unhealthy: dict[str, tuple[str, ...]]
    healthy: dict[str, tuple[str, ...]]
    outcomes: tuple[str, ...] | None
    adjust: tuple[str, ...]
    splines: tuple[str, ...]
    landmark_days: NonNegative
    min_events: Count

    def run(self, scored: Scored) -> Findings:
        subgroup_model(scored)
        people = first_scored(scored)
        habits = {
            str(values.name): self._is_unhealthy(name, values[people.index])
            for name in self.unhealthy
            if (values := named_values(scored, f"{name}?")) is not None
        }
        if not habits:
            raise Unavailable(f"The cohort has none of the habits {listing(list(self.unhealthy))}.")
        covariates = pd.DataFrame(
            {name: scored.values(name, "adjustment")[people.index] for name in present(scored, self.adjust)},
            people.index,
        )
        inside, rows, curves = (~people["group"].isin([CONCORDANT, REFERENCE])).astype(float), [], []
        for outcome in self._outcomes(scored, people):
            for name, habit in habits.items():
                data = outcome.table.assign(habit=habit, inside=inside, unit=people["unit"])
                data = data[(data["excluded"] == "") & habit.notna() & covariates.notna().all(axis=1)]
                if data["event"].sum() >= self.min_events:
                    rows += [{"outcome": outcome.label, "habit": name} | row for row in self._rows(data, covariates)]
                    curves += [curve.assign(panel=f"{outcome.label}: {name}") for curve in _curves(data)]
        table = pd.DataFrame(rows)
        if not len(table) or table["p"].isna().all():
            raise Unavailable(f"No outcome has {self.min_events} events among people with a known habit.")
        is_test = table["group"] == INTERACTION
        table["bh_p"] = table.groupby(is_test)["p"].transform(lambda p: benjamini_hochberg(p.to_numpy()))
        clearest, tests = table[~is_test].nsmallest(1, "p").iloc[0], table[is_test].dropna(subset="p")
        count = (table[~is_test]["bh_p"] < FDR).sum()
        named = (
            f" The clearest is {clearest['habit']} and {clearest['outcome'].lower()}, hazard ratio "
            f"{with_interval(clearest, 'hr')}. None shows a cause."
        )
        answer = [
            f"{count} of {table[~is_test]['p'].count()} comparisons of an unhealthy with a healthy habit differ at a "
            f"5% false discovery rate.{named * bool(count)}",
            f"In {(tests['bh_p'] < FDR).sum()} of {len(tests)}, the habit's ratio differs between the subgroups "
            "and the reference."
            if len(tests)
            else "There are no subgroups in which to test whether a habit matters more.",
        ]
        rules = "; ".join(
            f"{name} {' or '.join(self.unhealthy[key])}"
            for key in self.unhealthy
            for name in habits
            if name.lower() == key.lower()
        )
        return Findings(
            "Habits and later disease",
            answer,
            f"Unhealthy meant: {rules}. People without an answer were left out of that comparison. In the union of the "
            "subgroups and in the reference, habits were compared by the log-rank test and by Cox models adjusted for "
            f"{listing([scored.label(name)[0] for name in covariates]) or 'nothing'}; one more model tested the "
            "interaction.",
            {"lifestyle/interactions": (tests["bh_p"] < FDR).sum()},
            {
                "comparisons": Table(
                    table, "Unhealthy against healthy. The interaction is the ratio of the two groups' ratios."
                )
            },
            {
                "incidence": Plot(
                    small_curves(
                        pd.concat(curves),
                        "panel",
                        "years",
                        "incidence",
                        "series",
                        ["Years", "Cumulative incidence"],
                        len(habits),
                    ),
                    "Unadjusted cumulative incidence, with death as a competing event.",
                )
            },
            rank=14,
        )

    def _is_unhealthy(self, name: str, values: pd.Series) -> pd.Series:
        unhealthy = meets_values(values, self.unhealthy[name])
        neither = values.notna() & ~unhealthy & ~meets_values(values, self.healthy.get(name, ()))
        if name in self.healthy and neither.any():
            raise DeltaBMIError(
                f"Column '{values.name}' holds '{values[neither].iloc[0]}', which is not known as healthy or not. Add "
                f"it to analysis.lifestyle.healthy.{name} or .unhealthy.{name}, or list it under `missing:` in "
                "cohort.yaml."
            )
        return unhealthy.astype(float).where(values.notna())

    def _outcomes(self, scored: Scored, people: pd.DataFrame) -> list[FollowUp]:
        cohort, names = scored.cohort, self.outcomes or default_outcomes(scored.cohort)
        if "composite" in names and cohort.diagnoses is not None and not self.outcomes:
            names = ["diabetes", *PAPER_OUTCOMES, *cohort.outcomes]
        return follow_ups(
            replace(cohort, outcomes={**PAPER_OUTCOMES, **cohort.outcomes}), names, people, self.landmark_days
        )

    def _rows(self, data: pd.DataFrame, covariates: pd.DataFrame) -> Iterator[Row]:
        from lifelines.statistics import multivariate_logrank_test

        def ratio(own: pd.DataFrame, exposure: pd.Series, others: list[str]) -> Row:
            clusters = own["unit"].to_numpy() if own["unit"].duplicated().any() else None
            adjusters = covariates.loc[own.index].join(own[others].add_prefix("."))
            fit = fit_cox(
                own["time"].to_numpy(),
                own["event"].to_numpy(),
                exposure.astype(str),
                adjusters,
                splines=self.splines,
                clusters=clusters,
                min_events=self.min_events,
            )
            return {**fit.hazard_ratio(), "reason": fit.reason}

        for inside, own in data.groupby("inside"):
            row: Row = {"group": INSIDE if inside else OUTSIDE}
            for habit, name in enumerate(("healthy", "unhealthy")):
                events = own.loc[own["habit"] == habit, "event"]
                row |= {f"n_{name}": len(events), f"events_{name}": events.sum(), f"incidence_{name}": events.mean()}
            testable = own["habit"].nunique() > 1 and own["event"].sum() >= self.min_events
            row["log_rank_p"] = (
                multivariate_logrank_test(own["time"], own["habit"], own["event"]).p_value if testable else np.nan
            )
            yield row | ratio(own, own["habit"], [])
        if data["inside"].any():
            yield {"group": INTERACTION} | ratio(data, data["habit"] * data["inside"], ["habit", "inside"])


def _curves(data: pd.DataFrame) -> Iterator[pd.DataFrame]:
    grid = np.linspace(0, data["time"].quantile(0.95), GRID_POINTS)
    for (inside, habit), own in data.groupby(["inside", "habit"]):
        curve = cumulative_incidence(own["time"].to_numpy(), own["event"].to_numpy(), own["died"].to_numpy(), grid)
        if own["event"].sum() >= SMALLEST_COUNT:
            series = f"{(INSIDE if inside else OUTSIDE).capitalize()}, {'un' * int(habit)}healthy"
            yield curve[curve["n_at_risk"] >= SMALLEST_COUNT].assign(series=series)
