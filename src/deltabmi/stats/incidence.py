"""Cumulative incidence with death as a competing event (Aalen–Johansen)."""

import numpy as np
import pandas as pd

from deltabmi.stats.cox import Z95

DRAWS = 200


def cumulative_incidence(
    time: np.ndarray, event: np.ndarray, died: np.ndarray, grid: np.ndarray, weights: np.ndarray | None = None
) -> pd.DataFrame:
    """Incidence at each grid time, with a 95% log–log interval and the number at risk; empty past the last."""
    status = np.where(event, 1, 2 * died)
    incidence, se = _estimate(time, status, grid, weights)
    if weights is not None:  # statsmodels has no standard error under weights
        resamples = np.random.default_rng(0).integers(len(time), size=(DRAWS, len(time)), dtype=np.int32)
        se = np.std([_estimate(time[rows], status[rows], grid, weights[rows])[0] for rows in resamples], axis=0)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        power = np.exp(Z95 * se / (incidence * np.abs(np.log(incidence))))
        low, high = (np.where(incidence > 0, incidence**exponent, 0.0) for exponent in (power, 1 / power))
    at_risk = len(time) - np.searchsorted(np.sort(time), grid)
    curve = pd.DataFrame({"incidence": incidence, "incidence_low": low, "incidence_high": high})
    return pd.DataFrame({"years": grid, "n_at_risk": at_risk}).join(curve[at_risk > 0])


def _estimate(
    time: np.ndarray, status: np.ndarray, grid: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    from statsmodels.duration.survfunc import CumIncidenceRight

    if not (status == 1).any():
        return np.zeros(len(grid)), np.zeros(len(grid))
    with np.errstate(divide="ignore", invalid="ignore"):
        fit = CumIncidenceRight(time, status, freq_weights=weights)
    reached = np.searchsorted(fit.times, grid, side="right")
    se = np.zeros(len(fit.times)) if fit.cinc_se is None else fit.cinc_se[0]
    return np.append(0, fit.cinc[0])[reached], np.append(0, se)[reached]
