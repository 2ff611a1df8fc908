"""Checks of the risk model itself: competing death, the shape of the dose–response, and calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deltabmi.analyses.disease.risk_models import NO_FIT, RiskModels
from deltabmi.analyses.scored import listing, with_interval, with_unit
from deltabmi.plots.risks import calibration_plot, ratio_curves
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.cox import Z95, CoxFit, fit_cox
from deltabmi.stats.design import natural_spline
from deltabmi.stats.efron import CompetingRiskSets
from deltabmi.stats.incidence import cumulative_incidence
from deltabmi.stats.multiplicity import holm

POINTS, EVENTS_PER_GROUP, MOST_GROUPS = 19, 10, 10
NOTHING = Findings("", [], "")


def competes(models: RiskModels) -> bool:
    return bool(models.outcome.table["died"][models.rows].any())


def hazard_ratios(models: RiskModels, min_events: int, competing: bool) -> Iterator[dict[str, object]]:
    subjects, rows = models.subjects, models.rows
    if competing:
        fit = _fine_gray(models, min_events)
    else:
        values = subjects.sample.exposure / subjects.exposure.sd if subjects.exposure.sd else subjects.exposure.groups
        covariates = subjects.sample.covariates[rows]
        options = {"splines": subjects.splines, "clusters": models.clusters, "min_events": min_events}
        fit = fit_cox(models.time, models.event, values[rows], covariates, **options)  # type: ignore[arg-type]
    for number, term in enumerate(subjects.term_names):
        yield {"term": term, **models.counts, **fit.hazard_ratio(number), "reason": fit.reason}


def _fine_gray(models: RiskModels, min_events: int) -> CoxFit:
    empty, terms = CoxFit(len(models.time), int(models.event.sum())), slice(models.terms.shape[1])
    if reason := models.why_not(min_events):
        return replace(empty, reason=reason)
    died = models.outcome.table["died"].to_numpy(bool)[models.rows]
    if not (fit := models.fit(models.terms, CompetingRiskSets(models.time, models.event, died))):
        return replace(empty, reason=NO_FIT)
    units, influence = models.subjects.units[models.rows], fit.variance[terms] @ fit.last.score_residuals().T
    return replace(
        empty, log_hr=fit.beta[terms], se=np.array([np.linalg.norm(np.bincount(units, i)) for i in influence])
    )


def dose_response(usable: Sequence[RiskModels]) -> Findings:
    curves, tests = [], []
    for models in usable:
        exposure, values = models.subjects.exposure, models.terms[:, 0]
        grid = np.linspace(np.quantile(values, 0.025), np.quantile(values, 0.975), POINTS)
        basis, at = natural_spline(values), natural_spline(np.append(grid, np.median(values)), values)
        if not exposure.sd or basis.shape[1] == 1:
            continue
        basis, at, terms = basis / basis.std(axis=0), (at[:-1] - at[-1]) / basis.std(axis=0), slice(basis.shape[1])
        fit, test = models.fit(basis), models.likelihood_ratio(basis[:, :1], basis[:, 1:])
        if not (fit and test):
            continue
        variance = fit.variance[terms, terms] * fit.design_effect(terms, models.clusters).mean()
        log_hr, reach = at @ fit.beta[terms], Z95 * np.sqrt(np.einsum("ij,jk,ik->i", at, variance, at))
        place = {"outcome": models.outcome.label, **models.counts}
        ratios = {"hr": np.exp(log_hr), "hr_low": np.exp(log_hr - reach), "hr_high": np.exp(log_hr + reach)}
        curves.append(pd.DataFrame({**place, "exposure": grid * exposure.sd, **ratios}))
        tests.append(place | test)
    if not tests:
        return NOTHING
    table, curve = pd.DataFrame(tests), pd.concat(curves)
    table["holm_p"] = holm(table["p"].to_numpy())
    bent = table.loc[table["holm_p"] < 0.05, "outcome"].str.lower().tolist()
    return Findings(
        "",
        [f"The dose–response is curved for {listing(bent)}." if bent else "No dose–response is clearly curved."],
        "The dose–response is a restricted cubic spline with four knots, against the median; its non-linear terms "
        "were tested by likelihood ratio.",
        tables={
            "non_linearity": Table(table, "Does a spline of the exposure fit better than a straight line?"),
            "dose_response": Table(curve, "Hazard ratios against the median exposure."),
        },
        figures={
            "dose_response": Plot(
                ratio_curves(curve, with_unit(exposure.label, exposure.unit)),
                "Adjusted hazard ratio against the median, with 95% bands, over the middle 95% of people.",
            )
        },
    )


def calibration(usable: Sequence[RiskModels], horizon: float) -> Findings:
    groups, slopes = [], list[dict]()
    for models in usable:
        if models.why_no_risks(horizon) or (risks := models.risks(models.terms, horizon)) is None:
            continue
        time, event = np.minimum(models.time, horizon), models.event & (models.time <= horizon)
        count = int(np.clip(event.sum() // EVENTS_PER_GROUP, 2, MOST_GROUPS))
        group, outcome = pd.qcut(risks, count, labels=False, duplicates="drop"), {"outcome": models.outcome.label}
        for rows in (group == number for number in np.unique(group)):
            seen = cumulative_incidence(time[rows], event[rows], np.zeros(rows.sum(), int), np.array([horizon])).iloc[0]
            observed = {f"observed{end}": seen[f"incidence{end}"] for end in ("", "_low", "_high")}
            groups.append(
                outcome | {"n": rows.sum(), "events": event[rows].sum(), "predicted": risks[rows].mean(), **observed}
            )
        predictor = pd.Series(np.log(-np.log1p(-risks.clip(1e-9, 1 - 1e-9))))
        fit = fit_cox(time, event, predictor, pd.DataFrame(index=predictor.index), clusters=models.clusters)
        slope = {f"slope{end}": np.log(fit.hazard_ratio()[f"hr{end}"]) for end in ("", "_low", "_high")}
        slopes.append(outcome | {"n": fit.n, "events": fit.events, **slope})
    if not slopes:
        return NOTHING
    return Findings(
        "",
        [
            f"{slopes[0]['outcome']}: the risk model's calibration slope is {with_interval(slopes[0], 'slope')}; "
            "1 is ideal."
        ],
        f"Calibration compares cross-fitted risks by {horizon:g} years with Kaplan–Meier ones, in groups of equal "
        "size.",
        tables={
            "calibration_slopes": Table(pd.DataFrame(slopes), "Calibration slope of the model with the exposure."),
            "calibration": Table(pd.DataFrame(groups), f"Predicted and observed risk by {horizon:g} years."),
        },
        figures={
            "calibration": Plot(
                calibration_plot(pd.DataFrame(groups)), f"Risk by {horizon:g} years, with 95% intervals."
            )
        },
    )
