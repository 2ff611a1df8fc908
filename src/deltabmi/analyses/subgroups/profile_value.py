"""analysis=profile_value: do the profiles improve a risk model that already has their biomarkers?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from deltabmi.analyses.disease.risk_models import NO_FIT, RiskModels
from deltabmi.analyses.sample import typed
from deltabmi.analyses.scored import Scored, present, with_interval
from deltabmi.analyses.strata import EVERYONE
from deltabmi.analyses.subgroups.allocated import Part, as_ratios, with_pooled
from deltabmi.analyses.subgroups.base_model import like_score2, score2_factors
from deltabmi.analyses.subgroups.nested import Nested, Row
from deltabmi.analyses.subgroups.profile_risks import WithOutcomes
from deltabmi.cohort.outcomes import FollowUp
from deltabmi.errors import Unavailable
from deltabmi.options import Count, Positive
from deltabmi.plots.estimates import ratio_dots
from deltabmi.plots.risks import decision_curves
from deltabmi.privacy import SMALLEST_COUNT, shown_count
from deltabmi.runs.findings import Findings, Plot, Table, joined
from deltabmi.stats.cox import Z95
from deltabmi.stats.discrimination import Outcomes, compare_risks
from deltabmi.stats.multiplicity import ALPHA, holm

THRESHOLDS, PLOTTED, PER = np.arange(1, 26) / 100, 0.15, 10_000
PROFILES, BENCHMARK, AVERAGE = "profiles added to the base model", "LDL added to age", "Mean of cohorts"
CAPTIONS = {
    "nested_models": "Likelihood-ratio test of the log-ratios, also beyond splines of every biomarker; the share of "
    "new information; and cross-fitted C.",
    "new_information": "The share of new information in each profile, and by thirds of the base model's risk.",
    "lasso": "Hazard ratios per SD of each log-ratio, without and with a LASSO penalty on every term.",
    "shift": "Hazard ratios for moving 10 points of the population's weight from BC to a profile. It is no change of "
    "10 points in one person's probability.",
    "decision_curves": "Net benefit, with the extra true positives and interventions avoided per 10,000 people.",
}


@dataclass(frozen=True)
class ProfileValue(WithOutcomes):
    covariates: tuple[str, ...]
    horizon_years: Positive
    min_events: Count
    shift_at: dict[str, float]
    lasso: bool

    def run(self, scored: Scored) -> Findings:
        model, subjects = self.everyone(scored)
        rows: dict[str, list[Row]] = defaultdict(list)
        for part in self.parts(model, subjects):
            for outcome in self.followed(part) if part.p.shape[1] > 1 else ():
                for name, row in self._compare(self._nested(part, outcome)):
                    rows[name].append({"outcome": outcome.label, **part.place, **row})
        if "shift" not in rows:
            reasons = [row["reason"] for row in rows["nested_models"]] or ["too few people"]
            raise Unavailable(f"No outcome has enough events for the nested models: {reasons[0]}.")
        tables = {name: pd.DataFrame(own) for name, own in rows.items()}
        tables["shift"] = as_ratios(with_pooled(tables["shift"], ["outcome", "sex", "profile"]), "hr")
        summary = tables["nested_models"] = _with_pooled_c(tables["nested_models"])
        overall = summary["cohort"] == EVERYONE
        summary.insert(summary.columns.get_loc("p") + 1, "holm_p", holm(summary["p"].where(overall).to_numpy()))
        shifts = tables["shift"][tables["shift"]["cohort"] == EVERYONE]
        figures = {}
        if len(shifts):
            figures["shift"] = Plot(
                ratio_dots(shifts, "outcome", "hr", "Hazard ratio", "profile", "sex"), CAPTIONS["shift"]
            )
        if "decision_curves" in tables:
            curves = tables["decision_curves"] = _with_average(tables["decision_curves"])
            drawn = curves.query(f"cohort == '{EVERYONE}' and group == '{EVERYONE}' and added == '{PROFILES}'")
            drawn = drawn[drawn["threshold"] <= PLOTTED].assign(
                outcome=lambda own: own["sex"].str[0].str.upper() + ": " + own["outcome"]
            )
            if len(drawn):
                caption = f"Net benefit of acting on the cross-fitted risk by {self.horizon_years:g} years."
                figures["decision_curves"] = Plot(decision_curves(drawn, "profiles"), caption)
        found = Findings(
            "",
            [_sentence(row) for row in summary[overall].to_dict("records")],
            self._methods(bool(score2_factors(model)), self.by or model.cohorts),
            {
                f"{row['outcome']}/{row['sex']}/{name}": row.get(name, np.nan)
                for row in summary[overall].to_dict("records")
                for name in ("p", "new_information", "c_change")
            },
            {name: Table(tables[name], caption) for name, caption in CAPTIONS.items() if name in tables},
            figures,
        )
        if self.by:
            p = holm(summary["p"].mask(overall).to_numpy())
            answer = (
                f"Within the levels of {self.by}, the profiles clearly improve {(p < ALPHA).sum()} of "
                f"{np.isfinite(p).sum()} models."
            )
            found = replace(found, answer=[answer], figures={})
        title = "Added value of the profiles" + f" by {self.by}" * bool(self.by)
        return joined(title, [found, subjects.counted()], 18 if self.by else 14, "profile_value/")

    def _nested(self, part: Part, outcome: FollowUp) -> Nested:
        scored, table = part.subjects.scored, outcome.table
        others = {
            name: typed(scored.values(name, "adjustment")[table.index], "a covariate")
            for name in present(scored, self.covariates)
        }
        table.loc[pd.DataFrame(others, table.index).isna().any(axis=1), "excluded"] = "a covariate is missing"
        flags = part.flags([*self.diseases, *self.medicines]).fillna(0).assign(**others, cohort=part.levels)
        flags = pd.get_dummies(flags, drop_first=True).astype(float)
        # A flag with next to no events on one side has no finite coefficient.
        cases = flags[table["event"] & (table["excluded"] == "")]
        commonest = cases.eq(cases.median()).sum()
        rare = flags.columns[(flags.nunique() <= 2) & (len(cases) - commonest < SMALLEST_COUNT)]
        factors = None if outcome.name == "diabetes" else score2_factors(part.model)
        derive = partial(like_score2, factors=factors, sex=part.sex) if factors else pd.DataFrame
        return Nested(part, outcome, flags.drop(columns=rare), derive)

    def _compare(self, nested: Nested) -> Iterator[tuple[str, Row]]:
        models, part = nested.models, nested.part
        reason = models.why_not(self.min_events)
        if not (test := None if reason else models.likelihood_ratio(models.terms[:, :0], models.terms)):
            yield "nested_models", models.counts | {"reason": reason or NO_FIT}
            return
        row = models.counts | test | {"beyond_splines_p": nested.beyond_splines()}
        row["new_information"] = nested.new_information(np.ones(len(models.time)))
        measures, curves = self._risks(models, PROFILES, part.p[models.rows])
        yield "nested_models", row | measures
        if {"ldl", "age"} <= {*nested.people}:
            ldl = nested.people[["ldl"]]
            curves += self._risks(nested.adjusted_for(nested.people[["age"]], (ldl / ldl.std()).to_numpy()), BENCHMARK)[
                1
            ]
        yield from (("decision_curves", point) for point in curves)
        yield from (
            ("shift", {"profile": own["profile"]} | models.counts | own) for own in nested.shifts(self.shift_at)
        )
        if part.cohort == EVERYONE:
            yield from (("new_information", own) for own in nested.information_by_group())
            yield from (("lasso", own) for own in (nested.lasso() if self.lasso else ()))

    def _risks(self, models: RiskModels, added: str, groups: pd.DataFrame | None = None) -> tuple[Row, list[Row]]:
        if reason := models.why_no_risks(self.horizon_years):
            return {"reason": reason}, []
        risks = [models.risks(terms, self.horizon_years) for terms in (models.terms[:, :0], models.terms)]
        if any(own is None for own in risks):
            return {"reason": f"in one fold, {NO_FIT}"}, []
        outcomes, both = Outcomes(models.time, models.event, self.horizon_years), np.array(risks)
        found = compare_risks(outcomes, both, THRESHOLDS, models.subjects.units[models.rows], self.draws, self.seed)
        curves = [
            pd.DataFrame({name: [one.value for one in found[name]] for name in ("treat_all", "base", "full")}).assign(
                group=EVERYONE,
                gain_low=[one.low for one in found["gain"]],
                gain_high=[one.high for one in found["gain"]],
            )
        ]
        for name, weights in () if groups is None else groups.items():
            if weights @ models.event >= self.min_events:
                ordered = weights.to_numpy()[outcomes.order]
                (base, everyone), (full, _) = (
                    outcomes.net_benefit(outcomes.levels(own, THRESHOLDS), THRESHOLDS, ordered) for own in both
                )
                curves.append(pd.DataFrame({"treat_all": everyone, "base": base, "full": full, "group": name}))
        table = pd.concat([curve.assign(threshold=THRESHOLDS) for curve in curves]).assign(added=added)
        table["gain"], odds = table["full"] - table["base"], table["threshold"] / (1 - table["threshold"])
        table = table[
            ["added", "group", "threshold", "treat_all", "base", "full", "gain", "gain_low", "gain_high"]
        ].assign(
            extra_true_positives=PER * table["gain"],
            extra_avoided=PER * table["gain"] / odds,
            avoided_against_all=PER * (table["full"] - table["treat_all"]) / odds,
        )
        measures = {"c_base": found["c_base"][0].value, "c_full": found["c_full"][0].value}
        return measures | found["c_change"][0].columns("c_change") | {"reason": ""}, table.to_dict("records")

    def _methods(self, score2: bool, by: str | None) -> str:
        styled = (
            " For outcomes other than diabetes it followed SCORE2-Diabetes: total cholesterol, ln eGFR and its square "
            "replaced LDL, triglycerides, creatinine and diastolic pressure, with interactions by age."
        )
        at = ", ".join(f"{name} {value:g}" for name, value in self.shift_at.items())
        return (
            "Within each sex, Cox models were compared with and without ln(p/p_BC) of each profile, with probabilities "
            "clipped at 10⁻¹⁵. The base model had the biomarkers, the profile model's covariates, any cohort, and each "
            f"listed disease and medicine with {SMALLEST_COUNT} events on both sides (unanswered counted as "
            f"no).{styled * score2} "
            f"C and net benefit at {self.horizon_years:g} years came from risks cross-fitted over ten folds, with "
            f"{self.draws:,} paired bootstrap resamples. The shift was worked out for a disease-free person with {at}."
            + f" Levels of {by} were pooled with random effects (REML)."
            * bool(by)
        )


def _with_pooled_c(table: pd.DataFrame) -> pd.DataFrame:
    if "c_change" not in table:
        return table
    se = (table["c_change_high"] - table["c_change_low"]) / (2 * Z95)
    estimated = table.assign(effect=table["c_change"], se=se).dropna(subset="se")
    pooled = with_pooled(estimated, ["outcome", "sex"])[len(estimated) :]
    table = pd.concat([table, pooled], ignore_index=True)
    for end, reach in (("", 0), ("_low", -Z95), ("_high", Z95)):
        table[f"c_change{end}"] = table[f"c_change{end}"].fillna(table["effect"] + reach * table["se"])
    return table.drop(columns=["effect", "se", "fixed", "fixed_se"], errors="ignore")


def _with_average(curves: pd.DataFrame) -> pd.DataFrame:
    groups = curves[curves["cohort"] != EVERYONE].groupby(["outcome", "sex", "added", "group", "threshold"], sort=False)
    means = groups.mean(numeric_only=True)[groups.size() > 1].drop(columns=["gain_low", "gain_high"])
    return pd.concat([curves, means.reset_index().assign(cohort=AVERAGE)]) if len(means) else curves


def _sentence(row: dict) -> str:
    start = f"{row['outcome']}, {row['sex']} ({shown_count(row['events'])} events in {shown_count(row['n'])} people):"
    if np.isnan(row["p"]):
        return f"{start} not estimated ({row['reason']})."
    text = f"{start} the profiles do not clearly improve the fit (corrected p = {row['holm_p']:.2g})."
    if row["holm_p"] < ALPHA:
        splines = "also" if row["beyond_splines_p"] < ALPHA else "but not clearly"
        text = (
            f"{start} the profiles improve the fit (corrected p = {row['holm_p']:.2g}; {row['new_information']:.1%} "
            f"new information), {splines} beyond splines of the biomarkers."
        )
    return text if row["reason"] else f"{text} C changes by {with_interval(row, 'c_change', 3)}."
