"""How each column of one table goes with each of another: by itself, and with the others held fixed."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from deltabmi.stats.multiplicity import holm

MIN_PAIRS = 10
MAX_INFLATION = 25  # beyond it, a unit step alone is five SDs outside the data


def correlations(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r with Fisher's interval, on the rows that have a value of y."""
    from scipy.stats import pearsonr

    def pair(x: pd.Series, y: pd.Series) -> dict[str, object]:
        if len(y) < MIN_PAIRS or min(x.nunique(), y.nunique()) < 2:
            return {"reason": f"needs {MIN_PAIRS} people whose values differ"}
        test = pearsonr(x, y)
        low, high = test.confidence_interval()
        return {"r": test.statistic, "r_low": low, "r_high": high, "p": test.pvalue}

    known = {y: right[y].dropna() for y in right}
    rows = (
        {"x": x, "y": y, "n": len(known[y]), **pair(left.loc[known[y].index, x], known[y])} for x in left for y in right
    )
    return _corrected(rows, ["r", "r_low", "r_high"])


def adjusted_slopes(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """The change in y for one unit of x, from least squares on all of `left`, with HC3 errors.

    `standardised` is that change in SDs of y.
    """
    from statsmodels.regression.linear_model import OLS

    rows: list[dict[str, object]] = []
    for name, values in right.items():
        y = values.dropna()
        design = np.column_stack([left.loc[y.index], np.ones(len(y))])
        if len(y) < design.shape[1] + MIN_PAIRS or y.nunique() < 2 or np.linalg.matrix_rank(design) < design.shape[1]:
            rows += [{"x": x, "y": name, "n": len(y), "reason": "too few people whose values differ"} for x in left]
            continue
        fit = OLS(y.to_numpy(float), design).fit(cov_type="HC3", use_t=True)
        inflation = np.diag(fit.normalized_cov_params) * design.var(axis=0) * len(y)
        for x, change, (low, high), p, vif in zip(
            left, fit.params, fit.conf_int(), fit.pvalues, inflation, strict=False
        ):
            if vif > MAX_INFLATION:
                rows.append({"x": x, "y": name, "n": len(y), "reason": "it hardly varies once the others are fixed"})
                continue
            estimate = {"change": change, "change_low": low, "change_high": high, "standardised": change / y.std()}
            rows.append({"x": x, "y": name, "n": len(y), **estimate, "p": p})
    return _corrected(rows, ["change", "change_low", "change_high", "standardised"])


def _corrected(rows: Iterable[dict[str, object]], estimates: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(list(rows), columns=["x", "y", "n", *estimates, "p", "holm_p", "reason"])
    return table.assign(holm_p=holm(table["p"].to_numpy(float)), reason=table["reason"].fillna(""))
