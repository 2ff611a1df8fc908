"""Models of repeated measurements, fitted by statsmodels: linear mixed models and GEE."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.stats import chi2, norm

from deltabmi.stats.accuracy import Estimate

FLOOR = 1e-4  # statsmodels inverts the random effects' covariance, so a start on the boundary is moved inside


@dataclass(frozen=True)
class Fit:
    coefficients: np.ndarray
    covariance: np.ndarray
    details: dict[str, float]
    reason: str = ""  # why there are no estimates, if there are none

    @classmethod
    def failed(cls, reason: str) -> "Fit":
        return cls(np.empty(0), np.empty((0, 0)), {}, reason)

    def contrast(self, weights: np.ndarray) -> Estimate:
        if self.reason:
            return Estimate(np.nan, np.nan, np.nan)
        value, reach = weights @ self.coefficients, norm.ppf(0.975) * np.sqrt(weights @ self.covariance @ weights)
        return Estimate(value, value - reach, value + reach)

    def p(self, terms: list[int]) -> float:
        """Wald's test that all the terms are zero."""
        if self.reason:
            return np.nan
        values = self.coefficients[terms]
        return float(chi2.sf(values @ np.linalg.solve(self.covariance[np.ix_(terms, terms)], values), len(terms)))


def fit_mixed(y: np.ndarray, design: np.ndarray, slope: np.ndarray, people: np.ndarray) -> Fit:
    """REML, with a random intercept and a random slope for each person."""
    from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams

    codes = np.unique(people, return_inverse=True)[1]
    if _redundant(design):
        return Fit.failed("the visits do not cover every period of the model")
    if (len(y) <= 2 * (codes.max() + 1) and np.ptp(slope[slope > 0]) < 1e-9) or np.ptp(y) == 0:
        return Fit.failed("the visits cannot tell a person's slope from noise")
    random = np.column_stack([np.ones(len(y)), slope])
    profile = _Profile(y, design, random, codes)
    # statsmodels loops over people at each step, and its optimisers often stall; from the optimum it needs no step.
    searches = [
        minimize(profile.criterion, start, method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-9, "maxfev": 3000})
        for start in ([1, 0, 1], [5, 0, 0.1])
    ]
    best = min(searches, key=lambda search: search.fun)
    start = MixedLMParams.from_components(
        np.zeros(design.shape[1]), _relative_covariance(best.x) + FLOOR**2 * np.eye(2)
    )
    with warnings.catch_warnings(action="ignore"):
        try:
            fit = MixedLM(y, design, codes, random).fit(start_params=start, method="lbfgs", maxiter=5)
        except np.linalg.LinAlgError:
            return Fit.failed("the mixed model did not converge")
    relative = np.asarray(fit.cov_re) / fit.scale
    if not best.success or not np.isfinite(fit.llf) or not profile.criterion(_packed(relative)) < best.fun + 0.01:
        return Fit.failed("the mixed model did not converge")
    sds = np.sqrt(np.diag(fit.cov_re))
    details = {"intercept_sd": sds[0], "slope_sd": sds[1], "residual_sd": np.sqrt(fit.scale), "criterion": -2 * fit.llf}
    # As in lme4. statsmodels inverts the whole Hessian, which fails when a variance is near zero.
    return Fit(fit.fe_params, fit.scale * np.linalg.inv(profile.whitened(_packed(relative))[0][:-1, :-1]), details)


def fit_gee(y: np.ndarray, design: np.ndarray, people: np.ndarray) -> Fit:
    """Gaussian, exchangeable within a person, with robust errors."""
    from statsmodels.genmod.cov_struct import Exchangeable
    from statsmodels.genmod.generalized_estimating_equations import GEE

    if _redundant(design):
        return Fit.failed("its terms cannot be told apart")
    with warnings.catch_warnings(action="ignore"):
        try:
            fit = GEE(y, design, people, cov_struct=(correlation := Exchangeable())).fit()
        except (np.linalg.LinAlgError, ValueError, ZeroDivisionError):
            fit = None
    if fit is None or not fit.converged or not np.isfinite(fit.bse).all():
        return Fit.failed("the GEE did not converge")
    return Fit(fit.params, fit.cov_params(), {"correlation": float(correlation.dep_params)})


class _Profile:
    """The REML criterion as a function of the random effects' covariance, from each person's sums."""

    def __init__(self, y: np.ndarray, design: np.ndarray, random: np.ndarray, people: np.ndarray) -> None:
        data = np.column_stack([design, y - design @ np.linalg.lstsq(design, y)[0]])
        self.total, self.spare = data.T @ data, len(y) - design.shape[1]
        self.zz, self.zx = np.zeros((people.max() + 1, 2, 2)), np.zeros((people.max() + 1, 2, data.shape[1]))
        np.add.at(self.zz, people, random[:, :, None] * random[:, None])
        np.add.at(self.zx, people, random[:, :, None] * data[:, None])

    def whitened(self, packed: np.ndarray) -> tuple[np.ndarray, float]:
        """[X y]′V⁻¹[X y], and ln |V|."""
        root = _root(packed)
        (a, b), (_, d) = np.moveaxis(np.eye(2) + np.einsum("ji,gjk,kl->gil", root, self.zz, root, optimize=True), 0, -1)
        first, second = np.tensordot(root.T, self.zx, (1, 1))
        rest = np.maximum(d - b * b / a, 1)
        first, second = first / np.sqrt(a)[:, None], (second - (b / a)[:, None] * first) / np.sqrt(rest)[:, None]
        return self.total - first.T @ first - second.T @ second, float(np.log(a * rest).sum())

    def criterion(self, packed: np.ndarray) -> float:
        products, log_determinant = self.whitened(packed)
        try:
            logs = 2 * np.log(np.diag(np.linalg.cholesky(products)))
        except np.linalg.LinAlgError:
            return np.inf
        return log_determinant + logs[:-1].sum() + self.spare * logs[-1]


def _root(packed: np.ndarray) -> np.ndarray:
    return np.array([[packed[0], 0], [packed[1], packed[2]]])


def _relative_covariance(packed: np.ndarray) -> np.ndarray:
    return _root(packed) @ _root(packed).T


def _packed(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.cholesky(covariance + 1e-12 * np.trace(covariance) * np.eye(2))[np.tril_indices(2)]


def _redundant(design: np.ndarray) -> bool:
    return len(design) <= design.shape[1] or np.linalg.matrix_rank(design) < design.shape[1]
