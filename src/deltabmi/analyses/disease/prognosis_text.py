"""The prognosis in words: its answer, and its methods paragraph."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from deltabmi.analyses.disease.exposure import Exposure
from deltabmi.analyses.sample import Sample
from deltabmi.analyses.scored import amount, listing, with_interval
from deltabmi.cohort.outcomes import FollowUp
from deltabmi.privacy import shown_count
from deltabmi.stats.multiplicity import ALPHA

if TYPE_CHECKING:
    from deltabmi.analyses.disease.prognosis import Prognosis


def answer(exposure: Exposure, overall: pd.DataFrame, extremes: pd.DataFrame, adjusted: str) -> list[str]:
    scale = (
        f"for each SD of {exposure.label} ({amount(exposure.sd, exposure.unit)})"
        if exposure.sd
        else f"between levels of {exposure.label}"
    )
    sentences = [f"Hazard ratios (HR) {scale}, adjusted for {adjusted}:"]
    for row in overall.itertuples():
        subject = row.label if exposure.sd else f"{row.label}, {row.term}"
        counts = f"{shown_count(row.events)} new cases in {shown_count(row.n)} people"
        if row.reason:
            sentences.append(f"{subject}: not estimated, as {_because(row.reason)} ({counts}).")
            continue
        direction = f"{'higher' if row.hr > 1 else 'lower'} risk"
        verdict = direction if row.holm_p < ALPHA else "no clear association"
        if row.p < ALPHA <= row.holm_p:
            verdict = f"{direction}, which does not survive correction for the number of tests"
        sentence = f"{subject}: {verdict}, HR {_ratio(row)}; {counts}."
        if exposure.sd and not (extreme := extremes.loc[row.outcome]).reason:
            sentence += f" {extreme.term.capitalize()}: {_ratio(extreme)}."
        if row.proportional_p < ALPHA:
            sentence += f" The ratio may change over time (p = {row.proportional_p:.2g}), so read it as an average."
        sentences.append(sentence)
    return sentences


def methods(
    options: "Prognosis",
    sample: Sample,
    exposure: Exposure,
    outcomes: list[FollowUp],
    adjusted: str,
    splines: list[str],
) -> str:
    forms = f"per unit, per SD and in {exposure.grouping}" if exposure.sd else "by level"
    coded = any(outcome.coded for outcome in outcomes)
    late = f", or were first coded with it or lost within {options.landmark_days:g} days," if coded else ""
    sentences = [
        f"Each of {shown_count(len(sample.visits))} people entered at their first visit with {exposure.label}"
        f"{' and BMI' if 'bmi' in sample.covariates else ''}.",
        "Outcomes were " + listing([f"{outcome.label} ({outcome.definition})" for outcome in outcomes]) + ".",
        f"People who already had an outcome{late} were left out of its analysis, and time ran from the index visit to "
        "the event, death or the end of observation.",
        f"Cox models (lifelines; Efron's method for ties) took {exposure.label} {forms}, adjusted for {adjusted}.",
    ]
    if splines:
        sentences.append(
            f"Restricted cubic splines with knots at the 5th, 35th, 65th and 95th percentiles were used for "
            f"{listing(splines)}; models with linear terms are shown beside them."
        )
    if sample.weights is not None:
        sentences.append(
            f"Models, curves, the SD and the cuts used the sampling weights in {sample.weights.name}, with robust "
            "standard errors that ignore any survey strata and sampling units."
        )
    if sample.clusters is not None:
        sentences.append("Standard errors of hazard ratios were clustered on groups of relatives.")
    sentences.append(
        "Proportional hazards were checked by a score test of the exposure against the rank of time, unweighted and "
        "unclustered. The p-values of the summary were corrected by Holm's method; those of strata were not. "
        "Cumulative incidence is Aalen and Johansen's estimate. "
        f"No model was fitted to fewer than {options.min_events} events."
    )
    return " ".join(sentences)


def _because(reason: str) -> str:
    return f"there are {reason}" if reason.startswith("fewer") else reason


def _ratio(row: Any) -> str:
    return f"{row.hr:.2f} (95% CI {row.hr_low:.2f} to {row.hr_high:.2f})"


def alongside(others: pd.DataFrame) -> list[str]:
    first = others.dropna(subset="hr").drop_duplicates("score")
    return [
        f"{row['outcome']}: in the same model, {row['score']} had HR {with_interval(row, 'hr')} per SD."
        for row in first.to_dict("records")
    ]
