"""One Cox model, fitted by lifelines with Efron's ties: numbers, or the reason that there are none."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from deltabmi.privacy import SMALLEST_COUNT
from deltabmi.stats.design import design_matrix, orthonormal
from deltabmi.stats.efron import Derivatives, RiskSets
from deltabmi.stats.likelihood import maximise

Z95 = float(ndtri(0.975))
MIN_EVENTS_PER_TERM = 2
MAX_LOG_HR_PER_SD = 8.0  # beyond it, the likelihood is rising towards an infinite coefficient


@dataclass(frozen=True)
class CoxFit:
    n: int
    events: int
    log_hr: np.ndarray = field(default_factory=lambda: np.empty(0))  # per exposure column
    se: np.ndarray = field(default_factory=lambda: np.empty(0))
    proportional_p: float = np.nan
    reason: str = ""

    def hazard_ratio(self, term: int = 0, per: float = 1.0) -> dict[str, float]:
        """hr, hr_low, hr_high and p for a rise of `per` units."""
        if self.reason:
            return dict.fromkeys(("hr", "hr_low", "hr_high", "p"), np.nan)
        log_hr, se = self.log_hr[term], self.se[term]
        with np.errstate(over="ignore"):
            hr, low, high = np.exp(per * (log_hr + np.array([0, -Z95, Z95]) * se)).tolist()
        return {"hr": hr, "hr_low": low, "hr_high": high, "p": float(chdtrc(1, (log_hr / se) ** 2))}


def fit_cox(
    time: np.ndarray,
    event: np.ndarray,
    exposure: pd.Series,
    covariates: pd.DataFrame,
    *,
    splines: Collection[str] = (),
    weights: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
    min_events: int = 0,
) -> CoxFit:
    """A categorical exposure gives a term for each level after its first.

    With sampling weights or clusters, standard errors are robust (sandwich) ones.
    """
    n, events = len(time), int(event.sum())
    if events < max(min_events, 1):
        return CoxFit(n, events, reason=f"fewer than {max(min_events, 1)} events")
    terms, nuisance = design_matrix(exposure.to_frame()), orthonormal(design_matrix(covariates, splines))
    if reason := why_no_model(event, exposure, covariates, terms, nuisance):
        return CoxFit(n, events, reason=reason)

    scale = terms.std(axis=0)
    design = np.hstack([(terms - terms.mean(axis=0)) / scale, nuisance])
    relative = np.ones(n) if weights is None else weights / weights.mean()
    sets = RiskSets(time, event, relative)
    start = maximise(partial(Derivatives, sets, design), np.zeros(design.shape[1]))  # spares lifelines its slow steps
    solution = _maximise(time, event, design, relative, start.beta if start else np.zeros(design.shape[1]))
    if solution is None:
        return CoxFit(n, events, reason="the fit did not converge, or a variable separates the events")
    beta, variance = solution

    fitted = Derivatives(sets, design, beta)
    k = terms.shape[1]
    if weights is None:
        proportional_p = fitted.proportionality_p(k)
    else:  # a score test takes weights for counts of people, which sampling weights are not
        proportional_p = fit_cox(time, event, exposure, covariates, splines=splines).proportional_p
    if weights is not None or clusters is not None:
        influence = pd.DataFrame(fitted.score_residuals() @ variance)
        per_cluster = (influence if clusters is None else influence.groupby(clusters).sum()).to_numpy()
        variance = per_cluster.T @ per_cluster
    return CoxFit(n, events, beta[:k] / scale, np.sqrt(np.diag(variance)[:k]) / scale, proportional_p)


def why_no_model(
    event: np.ndarray, exposure: pd.Series, covariates: pd.DataFrame, terms: np.ndarray, nuisance: np.ndarray
) -> str:
    if event.sum() < MIN_EVENTS_PER_TERM * (terms.shape[1] + nuisance.shape[1]):
        return f"fewer than {MIN_EVENTS_PER_TERM} events for each term of the model"
    by_level = pd.Series(event, exposure.index)
    if (
        not pd.api.types.is_numeric_dtype(exposure)
        and by_level.groupby(exposure, observed=False).sum().min() < SMALLEST_COUNT
    ):
        return f"a group has fewer than {SMALLEST_COUNT} events"
    for name, values in covariates.items():
        has_levels = not pd.api.types.is_numeric_dtype(values) or values.nunique() == 2
        if has_levels and not by_level.groupby(values, observed=True).sum().all():
            return f"a level of {name} has no events"
    if not terms.size or orthonormal(np.hstack([terms, nuisance])).shape[1] < terms.shape[1] + nuisance.shape[1]:
        return "the exposure does not vary once the covariates are fixed"
    return ""


def _maximise(
    time: np.ndarray, event: np.ndarray, design: np.ndarray, weights: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceError, ConvergenceWarning

    data = pd.DataFrame(design).add_prefix("x").assign(time=time, event=event, weight=weights)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            # lifelines takes its start on its own scale, where each column has a sample SD of 1.
            scaled = start * design.std(axis=0, ddof=1)
            model = CoxPHFitter().fit(data, "time", "event", weights_col="weight", initial_point=scaled)
        except ConvergenceError:
            return None
    # Its other warnings are guesses made before the fit, which rare but sound covariates also set off.
    failed = any(w.category is ConvergenceWarning and "Newton-Raphson" in str(w.message) for w in caught)
    beta, variance = model.params_.to_numpy(), model.variance_matrix_.to_numpy()
    if failed or not (np.abs(beta).max() < MAX_LOG_HR_PER_SD and np.diag(variance).min() > 0):
        return None
    return beta, variance
