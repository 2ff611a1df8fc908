"""analysis=prognosis: does the exposure foretell a first diagnosis, beyond BMI, age and sex?"""

from dataclasses import dataclass, replace

import pandas as pd

from deltabmi.analyses.baseline import baseline_table
from deltabmi.analyses.disease.curves import incidence_by_group
from deltabmi.analyses.disease.exposure import Exposure, describe_exposure
from deltabmi.analyses.disease.hazards import LINEAR, PER_SD, PER_UNIT, SPLINE, contrast, hazard_ratios
from deltabmi.analyses.disease.prognosis_text import alongside, answer, methods
from deltabmi.analyses.sample import Sample, index_sample, spline_names
from deltabmi.analyses.scored import Scored, amount, listing, with_unit
from deltabmi.analyses.strata import EVERYONE, strata
from deltabmi.cohort.outcomes import FollowUp, default_outcomes, follow_ups
from deltabmi.cohort.tables import column_key
from deltabmi.options import Count, NonNegative
from deltabmi.plots.survival import forest, incidence_curves
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.multiplicity import holm

MAX_FOREST_ROWS = 60


@dataclass(frozen=True)
class Prognosis:
    """The options are explained in configs/analysis/prognosis.yaml."""

    exposure: str
    outcomes: tuple[str, ...] | None
    adjust: tuple[str, ...]
    covariates: tuple[str, ...]
    splines: tuple[str, ...]
    strata: tuple[str, ...]
    cuts: tuple[float, ...] | None
    reference: str | None
    weights: str | None
    landmark_days: NonNegative
    min_events: Count

    def run(self, scored: Scored) -> Findings:
        names = self.outcomes or default_outcomes(scored.cohort)
        sample = index_sample(scored, self.exposure, [*self.adjust, *self.covariates], self.weights)
        exposure = describe_exposure(scored, sample, self.cuts, self.reference)
        masks = strata(scored, sample.visits.index, self.strata)
        outcomes = follow_ups(scored.cohort, names, sample.visits, self.landmark_days)
        splines = spline_names(scored, sample, self.splines)
        ratios = pd.DataFrame(
            row
            for outcome in outcomes
            for row in hazard_ratios(sample, exposure, outcome, masks, splines, self.min_events)
        )
        headline = _headline(ratios, exposure, outcomes)
        overall = headline[headline["stratum"] == EVERYONE].drop(columns="stratum")
        overall.insert(overall.columns.get_loc("p") + 1, "holm_p", holm(overall["p"].to_numpy()))

        adjusted = listing([scored.label(name)[0] for name in sample.covariates]) or "nothing"
        scale = (
            f"per SD of {exposure.label} ({amount(exposure.sd, exposure.unit)})"
            if exposure.sd
            else f"by {exposure.label}"
        )
        figures, incidence = self._curves(sample, exposure, outcomes)
        others = self._other_scores(scored, sample, outcomes, splines)
        return Findings(
            title=f"{exposure.label} and later disease",
            answer=answer(exposure, overall, _extremes(ratios, exposure), adjusted) + alongside(others),
            methods=methods(self, sample, exposure, outcomes, adjusted, [scored.label(name)[0] for name in splines]),
            metrics=_metrics(ratios, exposure),
            tables={
                "summary": Table(
                    overall.drop(columns=["outcome", "proportional_p"]).rename(columns={"label": "outcome"}),
                    f"Hazard ratios {scale}, adjusted for {adjusted}: with splines, and linearly as in the paper.",
                ),
                **(
                    {"other_scores": Table(others, "Other runs' scores in the same models, per SD.")}
                    if len(others)
                    else {}
                ),
                "flow": Table(_flow(sample, outcomes), "From the cohort to each analysis."),
                "baseline": Table(_baseline(scored, sample, exposure), "People at their index visit, unweighted."),
                "proportional_hazards": Table(
                    overall[["outcome", "term", "n", "events", "proportional_p"]].rename(
                        columns={"proportional_p": "p"}
                    ),
                    "Test of proportional hazards for the exposure. A small p means that its ratio changes over time.",
                ),
                "hazard_ratios": Table(ratios.drop(columns="proportional_p"), "Every model. p is not corrected here."),
                "incidence": Table(incidence, "Cumulative incidence and numbers at risk."),
            },
            figures=_forests(headline, scale, adjusted) | figures,
            private={
                "people": _people(sample, exposure, outcomes),
                "left_out": sample.left_out.reset_index(name="reason"),
            },
        )

    def _other_scores(
        self, scored: Scored, sample: Sample, outcomes: list[FollowUp], splines: list[str]
    ) -> pd.DataFrame:
        """The ratios of covariates that are scores too, as when one model holds the ECG's and the blood's ΔBMI."""
        rows = []
        for name in sample.covariates.select_dtypes("number"):
            if not scored.run_of(name) or name in splines:
                continue
            adjusters = sample.covariates.drop(columns=name).join(sample.exposure)
            swapped = replace(sample, exposure=sample.covariates[name], covariates=adjusters)
            other, everyone = describe_exposure(scored, swapped, None, None), strata(scored, sample.visits.index, ())
            rows += [
                row | {"score": other.label, "outcome": outcome.label}
                for outcome in outcomes
                for row in hazard_ratios(swapped, other, outcome, everyone, splines, self.min_events)
                if (row["term"], row["adjustment"]) == (PER_SD, SPLINE)
            ]
        return pd.DataFrame(rows, columns=["score", "outcome", "n", "events", "hr", "hr_low", "hr_high", "p", "reason"])

    def _curves(
        self, sample: Sample, exposure: Exposure, outcomes: list[FollowUp]
    ) -> tuple[dict[str, Plot], pd.DataFrame]:
        figures, tables = {}, []
        for outcome in outcomes:
            followed = outcome.table[outcome.table["excluded"] == ""]
            if followed["event"].sum() < self.min_events:
                continue
            curves, ticks = incidence_by_group(sample, exposure, outcome)
            competing = ", with death as a competing event" if followed["died"].any() else ""
            figures[f"incidence_{outcome.name}"] = Plot(
                incidence_curves(curves, ticks, outcome.label, exposure.label),
                f"{outcome.label}: unadjusted cumulative incidence with 95% bands{competing}.",
            )
            tables.append(curves[curves["years"].isin(ticks)].assign(outcome=outcome.name))
        table = pd.concat(tables) if tables else pd.DataFrame()
        leading = ["outcome", "group", "n", "events"]
        return figures, table.reindex(columns=[*leading, *table.columns.difference(leading, sort=False)])


def _headline(ratios: pd.DataFrame, exposure: Exposure, outcomes: list[FollowUp]) -> pd.DataFrame:
    """The ratio per SD, or each level's for a categorical exposure, with the linear model's beside it."""
    terms = ratios[ratios["term"] == PER_SD] if exposure.sd else ratios
    keys = ["outcome", "stratum", "term"]
    spline, linear = (
        terms[terms["adjustment"] == form].drop(columns="adjustment").set_index(keys) for form in (SPLINE, LINEAR)
    )
    headline = spline.drop(columns="reason").join(linear[["hr", "hr_low", "hr_high"]].add_prefix("linear_"))
    headline = headline.assign(reason=spline["reason"]).reset_index()
    headline.insert(0, "label", headline["outcome"].map({outcome.name: outcome.label for outcome in outcomes}))
    return headline


def _extremes(ratios: pd.DataFrame, exposure: Exposure) -> pd.DataFrame:
    """The last group against the first, in everyone, by outcome."""
    last = ratios["term"] == contrast(exposure, exposure.levels[-1])
    return ratios[last & (ratios["stratum"] == EVERYONE) & (ratios["adjustment"] == SPLINE)].set_index("outcome")


def _metrics(ratios: pd.DataFrame, exposure: Exposure) -> dict[str, float]:
    keys = [column_key(level) for level in exposure.levels]
    if len({*keys}) < len(keys):  # as for B+ and B-
        keys = [f"{key}_{position}" for position, key in enumerate(keys)]
    form = "hr_{}" if exposure.sd else "level_{}/hr"
    names = {contrast(exposure, level): form.format(key) for level, key in zip(exposure.levels, keys, strict=True)}
    names |= {PER_SD: "hr_per_sd", PER_UNIT: "hr_per_unit"}
    metrics = {"prognosis/exposure_sd": exposure.sd} if exposure.sd else {}
    for row in ratios[ratios["stratum"] == EVERYONE].itertuples():
        outcome = f"prognosis/{row.outcome}"
        name = f"{outcome}/{'linear/' if row.adjustment == LINEAR else ''}{names[row.term]}"
        metrics |= {name: row.hr, f"{name}_low": row.hr_low, f"{name}_high": row.hr_high}
        metrics |= {f"{outcome}/n": row.n, f"{outcome}/events": row.events}
        if row.adjustment == SPLINE and row.term == PER_SD:
            metrics |= {f"{outcome}/p": row.p, f"{outcome}/proportional_hazards_p": row.proportional_p}
    return metrics


def _forests(headline: pd.DataFrame, scale: str, adjusted: str) -> dict[str, Plot]:
    if headline["hr"].isna().all():
        return {}
    labels = headline["stratum"].where(headline["term"] == PER_SD, headline["stratum"] + ": " + headline["term"])
    rows = headline.assign(section=headline["label"], label=labels.str.replace(">=", "≥"))
    pages = (
        {"forest": rows}
        if len(rows) <= MAX_FOREST_ROWS
        else {f"forest_{n}": r for n, r in rows.groupby("outcome", sort=False)}
    )
    caption = f"Hazard ratios {scale}, adjusted for {adjusted}. Squares and lines: spline adjustment. Rings: linear."
    return {name: Plot(forest(page, f"Hazard ratio {scale}"), caption) for name, page in pages.items()}


def _flow(sample: Sample, outcomes: list[FollowUp]) -> pd.DataFrame:
    rows = [("all", "People in the cohort", len(sample.visits) + len(sample.left_out))]
    rows += [("all", f"Left out: {why}", n) for why, n in sample.left_out.value_counts(sort=False).items()]
    rows.append(("all", "People with an index visit", len(sample.visits)))
    for outcome in outcomes:
        excluded = outcome.table["excluded"]
        rows += [(outcome.name, f"Left out: {why}", n) for why, n in excluded[excluded != ""].value_counts().items()]
        rows.append((outcome.name, "Analysed", (excluded == "").sum()))
    return pd.DataFrame(rows, columns=["outcome", "stage", "n"])


def _baseline(scored: Scored, sample: Sample, exposure: Exposure) -> pd.DataFrame:
    usual = sample.visits.filter(["age", "sex", "ethnicity", "bmi"])
    shown = pd.concat([usual, sample.covariates, sample.exposure], axis=1)
    shown = shown.loc[:, ~shown.columns.duplicated()].rename(columns=lambda name: with_unit(*scored.label(name)))
    groups = {EVERYONE: exposure.groups.notna()} | {level: exposure.groups == level for level in exposure.levels}
    return baseline_table(shown, groups)


def _people(sample: Sample, exposure: Exposure, outcomes: list[FollowUp]) -> pd.DataFrame:
    """The data as the models saw them, for checking in other software."""
    parts = [sample.visits[["person_id", "visit_id"]], sample.exposure, exposure.groups.rename("exposure_group")]
    follow = [outcome.table[["time", "event", "excluded"]].add_prefix(f"{outcome.name}_") for outcome in outcomes]
    people = pd.concat([*parts, sample.covariates, sample.weights, *follow], axis=1)
    return people.loc[:, ~people.columns.duplicated()]
