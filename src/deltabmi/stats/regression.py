"""One adjusted least-squares effect, and one partial correlation, with errors that need no equal variances."""

import numpy as np

from deltabmi.stats.design import orthonormal

MIN_GROUP, MIN_SPARE_ROWS = 10, 10
Result = dict[str, object]
EFFECT = ["n", "effect", "effect_low", "effect_high", "p", "reason"]


def adjusted_effect(y: np.ndarray, x: np.ndarray, design: np.ndarray, clusters: np.ndarray | None = None) -> Result:
    """The change in y per unit of x, on the rows that have both, with HC3 errors or errors clustered by family."""
    from statsmodels.regression.linear_model import OLS

    rows = np.isfinite(y) & np.isfinite(x)
    y, x, n = y[rows], x[rows], int(rows.sum())
    sizes = np.unique(x, return_counts=True)[1]
    if len(sizes) < 2 or (len(sizes) == 2 and sizes.min() < MIN_GROUP):
        return _nothing(n, f"needs {MIN_GROUP} people in each group")
    adjusters = np.column_stack([np.ones(n), orthonormal(design[rows])])
    if n < adjusters.shape[1] + MIN_SPARE_ROWS or np.ptp(y) == 0:
        return _nothing(n, "too few people whose values differ")
    # With orthonormal adjusters, one projection leaves what is x's and y's own.
    own_x, own_y = (values - adjusters @ (values @ adjusters) / n for values in (x, y))
    if own_x.var() < 1e-8 * x.var() or own_y.var() < 1e-8 * y.var():
        return _nothing(n, "the covariates determine it")
    model = OLS(own_y, np.column_stack([own_x, adjusters]))
    if clusters is not None:
        fit = model.fit(
            cov_type="cluster", cov_kwds={"groups": np.unique(clusters[rows], return_inverse=True)[1]}, use_t=True
        )
    else:
        # Alone in a category, a person has a leverage of 1, no residual, and no say in the effect.
        alone = (adjusters**2).sum(axis=1) / n > 1 - 1e-9
        if alone.any():
            return adjusted_effect(y[~alone], x[~alone], design[rows][~alone])
        fit = model.fit(cov_type="HC3", use_t=True)
    low, high = fit.conf_int()[0]
    return {"n": n, "effect": fit.params[0], "effect_low": low, "effect_high": high, "p": fit.pvalues[0], "reason": ""}


def partial_correlation(
    pairs: np.ndarray, design: np.ndarray | None = None, independent: int | None = None
) -> dict[str, float]:
    """Pearson's r of what `design` leaves of two columns, with Fisher's interval. `independent` counts families."""
    from scipy.stats import norm, t

    x, y = pairs.T
    undefined = dict.fromkeys(["r", "r_low", "r_high", "p"], np.nan)
    if len(x) <= MIN_SPARE_ROWS:
        return undefined
    adjusters = np.column_stack([np.ones(len(x)), orthonormal(pairs[:, :0] if design is None else design)])
    spare = (independent or len(x)) - adjusters.shape[1] - 1
    x, y = (values - adjusters @ (values @ adjusters) / len(values) for values in (x, y))
    if spare < MIN_SPARE_ROWS or min(x.std(), y.std()) < 1e-10:
        return undefined
    r = float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1 + 1e-12, 1 - 1e-12))
    low, high = np.tanh(np.arctanh(r) + norm.ppf([0.025, 0.975]) / np.sqrt(spare - 1))
    return {"r": r, "r_low": low, "r_high": high, "p": 2 * t.sf(abs(r) * np.sqrt(spare / (1 - r * r)), spare)}


def _nothing(n: int, reason: str) -> Result:
    return {"n": n, **dict.fromkeys(["effect", "effect_low", "effect_high", "p"], np.nan), "reason": reason}
