"""analysis=trajectories: how measured and inferred BMI change after baseline."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.omics import timeline
from deltabmi.analyses.omics.mismatch import HIGHER, LOWER, MATCHED
from deltabmi.analyses.omics.no_change import expected_changes, piecewise
from deltabmi.analyses.omics.sources import MEASURED, sources, with_fdr
from deltabmi.analyses.scored import Scored, listing, present, with_interval
from deltabmi.analyses.strata import EVERYONE
from deltabmi.cohort.names import BMI_CLASSES, NORMAL, OBESE, name_and_unit
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.options import Count, Positive, Seed
from deltabmi.plots.courses import trajectories
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.accuracy import Estimate
from deltabmi.stats.repeated import Fit, fit_mixed

MIN_PEOPLE, MIN_IN_PERIOD = 20, 5
CLASSES = list(BMI_CLASSES)[1:]
MISMATCHES = {NORMAL: HIGHER, OBESE: LOWER}


@dataclass(frozen=True)
class Trajectories:
    months: Positive
    knots: tuple[Positive, ...]
    shuffles: Count
    covariates: tuple[str, ...]
    seed: Seed

    def __post_init__(self) -> None:
        if any(knot >= self.months for knot in self.knots):
            raise DeltaBMIError(
                "The knots of analysis.trajectories must lie before its `months`. Give both, or knots=[]."
            )

    @property
    def times(self) -> np.ndarray:
        return np.unique([0, *self.knots, self.months])

    def run(self, scored: Scored) -> Findings:
        target, outcomes = _outcomes(scored)
        covariates, name = present(scored, self.covariates), name_and_unit(target)[0]
        leading = outcomes.iloc[:, :2]  # the measurement, and the main run if there is one
        everyone = timeline.repeat_visits(scored, leading.notna().all(axis=1), covariates, self.months)
        if everyone["person_id"].nunique() < MIN_PEOPLE:
            raise Unavailable(
                f"Trajectories need {MIN_PEOPLE} people with two visits within {self.months:g} months that have "
                f"{name}{' and a prediction' * bool(scored.runs)}. For a longer study, set "
                "analysis.trajectories.months and knots."
            )
        changes, models = [], []
        for label, values in outcomes.items():
            visits = everyone[values[everyone.index].notna() & values[everyone["baseline"]].notna().to_numpy()]
            visits = visits[visits.duplicated("person_id", keep=False)]
            if visits["person_id"].nunique() < MIN_PEOPLE:
                models.append(
                    {"source": label, "model": EVERYONE, "n": visits["person_id"].nunique(), "reason": "too few people"}
                )
                continue
            study = _Study(self, scored, covariates, visits, np.log(values[visits.index]), leading.loc[visits.index])
            for model, parts in study.models(classed=target == "bmi"):
                models.append({"source": label, **model})
                changes += [{"source": label, **part} for part in parts]
        changed, fitted = pd.DataFrame(changes), pd.DataFrame(models)
        fitted = fitted.reindex(
            columns=["source", "model", "n", "n_visits", "intercept_sd", "slope_sd", "residual_sd", "p", "reason"]
        )
        if changed["change"].isna().all():
            raise Unavailable(
                f"No trajectory could be fitted: {fitted['reason'][0]}. Set analysis.trajectories.months and knots to "
                "suit the visits."
            )
        last = changed[(changed["group"] == EVERYONE) & (changed["month"] == self.months)].dropna(subset="change")
        split = changed["group"].str.contains(",")
        figures = {
            key: Plot(trajectories(rows, f"Change in {name} (%)"), caption)
            for key, rows, caption in [
                (
                    "classes",
                    changed[~split],
                    "Change from baseline with 95% bands. Dashed: expected with no change at all.",
                ),
                (
                    "mismatch",
                    changed[split],
                    "The same by the main run's mismatch at baseline. Groups converge by chance alone (dashed).",
                ),
            ]
            if rows["change"].notna().any()
        }
        return Findings(
            title=f"{name} over time",
            answer=[
                f"By month {self.months:g}, in {shown_count(everyone['person_id'].nunique())} people, {name} changed "
                "by: "
                + "; ".join(
                    f"{row['source']} {with_interval(row, 'change', 1).replace(' (', '% (')}"
                    for row in last.to_dict("records")
                )
                + ".",
                "There is no control group here, so none of this shows an effect of an intervention.",
            ],
            methods=self._methods(scored, covariates, name),
            metrics={
                f"trajectories/{r['source']}/change{end}": r[f"change{end}"]
                for r in last.to_dict("records")
                for end in ("", "_low", "_high")
            },
            tables={
                "changes": Table(
                    changed,
                    f"Predicted {name} and its change from baseline in percent, beside the change that regression to "
                    "the mean alone would give.",
                ),
                "models": Table(
                    with_fdr(fitted),
                    "Each mixed model. p tests whether the mismatched group's course differs; regression to the mean "
                    "makes it differ too.",
                ),
            },
            figures=figures,
            private={"left_out": timeline.left_out(scored, everyone, self.months)},
            rank=28,
        )

    def _methods(self, scored: Scored, covariates: list[str], name: str) -> str:
        knots = f" with knots at {listing([f'{knot:g}' for knot in self.knots])} months" if self.knots else ""
        adjusted = listing([*(scored.label(column)[0] for column in covariates), "season where dates give one"])
        scoring = "Each visit was scored by the baseline model that had held the person out. " * bool(scored.runs)
        return (
            f"{scoring}Over {self.months:g} months, ln {name} was fitted by a linear mixed model (REML) that was "
            f"piecewise linear in time{knots}, adjusted for {adjusted}, with a random intercept and slope for each "
            "person. Intervals come from the covariance of the fixed effects. To show regression to the mean, the "
            f"common trend was removed, each person's visits were shuffled {self.shuffles} times, and the groups were "
            "formed again from each new first visit."
        )


@dataclass(frozen=True)
class _Study:
    """One outcome's visits, and the models of them."""

    options: Trajectories
    scored: Scored
    covariates: list[str]
    visits: pd.DataFrame
    y: pd.Series
    leading: pd.DataFrame

    def models(self, classed: bool) -> Iterator[tuple[dict[str, object], list[dict[str, object]]]]:
        groups = _groups(self.leading.loc[self.visits["baseline"]].to_numpy()) if classed else {}
        groups = {EVERYONE: np.ones(len(self.visits), bool)} | groups
        months, people = self.visits["months"].to_numpy(), pd.factorize(self.visits["person_id"])[0]
        logs = np.column_stack([self.y, np.log(self.leading)])
        chance = expected_changes(
            logs,
            months,
            people,
            self.options.times,
            _groups if classed else lambda _: {},
            self.options.shuffles,
            self.options.seed,
        )
        plans = {name: [name] for name in groups if "," not in name}
        plans |= {
            f"{name} by mismatch": [f"{name}, {MATCHED}", f"{name}, {way}"]
            for name, way in MISMATCHES.items()
            if f"{name}, {way}" in groups
        }
        for model, names in plans.items():
            masks = [groups[name] for name in names]
            fit = self._fit(masks)
            rows = np.any(masks, axis=0)
            size, terms = {"n": len({*people[rows]}), "n_visits": rows.sum()}, len(self.options.times)
            p = fit.p(list(range(terms + 1, 2 * terms))) if len(names) > 1 else np.nan
            parts = [
                {"group": name, "n": len({*people[mask]}), **row, "no_change": expected}
                for position, (name, mask) in enumerate(zip(names, masks, strict=True))
                for row, expected in zip(
                    self._changes(fit, position), chance.get(name, np.full(terms, np.nan)), strict=True
                )
            ]
            yield {"model": model, **size, **fit.details, "p": p, "reason": fit.reason}, parts

    def _fit(self, masks: list[np.ndarray]) -> Fit:
        """With two groups, the second has its own level and time terms."""
        times, months = self.options.times, self.visits["months"].to_numpy()
        if min((months[mask] == 0).sum() for mask in masks) < MIN_PEOPLE:
            return Fit.failed(f"needs {MIN_PEOPLE} people in each group")
        if min(np.histogram(-months[mask & (months > 0)], -times[::-1])[0].min() for mask in masks) < MIN_IN_PERIOD:
            return Fit.failed(f"needs {MIN_IN_PERIOD} visits in each period between the knots")
        rows = np.any(masks, axis=0)
        course = piecewise(months[rows], times)
        design = [
            course,
            *(course * mask[rows, None] for mask in masks[1:]),
            timeline.adjusters(self.scored, self.visits[rows], self.covariates),
        ]
        return fit_mixed(
            self.y.to_numpy()[rows], np.hstack(design), course[:, 1], self.visits["person_id"].to_numpy()[rows]
        )

    def _changes(self, fit: Fit, group: int) -> Iterator[dict[str, float]]:
        times = self.options.times
        weights = np.tile(piecewise(times, times), group + 1)
        weights = np.pad(weights, ((0, 0), (0, max(len(fit.coefficients) - weights.shape[1], 0))))
        for month, at in zip(times, weights, strict=True):
            level, change = (np.exp(astuple(fit.contrast(contrast))) for contrast in (at, at - weights[0]))
            yield (
                {"month": float(month)}
                | Estimate(*level).columns("level")
                | Estimate(*100 * (change - 1)).columns("change")
            )


def _outcomes(scored: Scored) -> tuple[str, pd.DataFrame]:
    """The measured target, then each run's prediction of it."""
    if not scored.runs:
        return "bmi", scored.values("bmi", "the trajectories").to_frame(MEASURED)
    found = sources(scored)
    outcomes = {MEASURED: scored.values(found[0].target, "the trajectories")}
    table = pd.DataFrame(outcomes | {source.label: source.fresh("predicted") for source in found})
    return found[0].target, table.where(table > 0)


def _groups(baseline: np.ndarray) -> dict[str, np.ndarray]:
    """From rows of measured BMI, and of inferred BMI if there is one."""
    edges = [low for low, _ in BMI_CLASSES.values()][1:]
    measured, *inferred = np.searchsorted(edges, baseline.T, side="right")
    groups = {name: measured == number for number, name in enumerate(CLASSES, start=1)}
    for name, way in MISMATCHES.items() if inferred else ():
        moved = inferred[0] > measured if way == HIGHER else inferred[0] < measured
        groups |= {
            f"{name}, {MATCHED}": groups[name] & (inferred[0] == measured),
            f"{name}, {way}": groups[name] & moved,
        }
    return groups
