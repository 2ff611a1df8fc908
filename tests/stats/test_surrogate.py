from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from deltabmi.stats.accuracy import bootstrap_means, median
from deltabmi.stats.correlation import adjusted_slopes, correlations
from deltabmi.stats.surrogate import fit_surrogate

X = np.random.default_rng(0).normal(size=(2400, 3))


def fitted(y):
    return fit_surrogate((X[:1600], y[:1600]), (X[1600:2000], y[1600:2000]), 3, 0.1, 0)


def test_shap_and_partial_dependence_find_a_planted_effect():
    y = 2 * X[:, 0] - X[:, 1]
    surrogate = fitted(y)
    assert r2_score(y[2000:], surrogate.predict(X[2000:])) > 0.95
    assert np.abs(surrogate.shap_values(X[2000:])).mean(axis=0) == pytest.approx([1.6, 0.8, 0], abs=0.15)
    assert np.diff(surrogate.partial_dependence(X[:200], 0, np.array([-1, 1]))) == pytest.approx(4, abs=0.3)


def test_shap_values_are_shapleys_average_over_orders():
    surrogate, person, shapley = fitted(X[:, 0] * (1 + X[:, 1]) + X[:, 2]), X[-1], np.zeros(3)
    for order in permutations(range(3)):
        others = X[:1600].copy()
        for feature in order:
            before = surrogate.predict(others).mean()
            others[:, feature] = person[feature]
            shapley[feature] += (surrogate.predict(others).mean() - before) / 6
    assert surrogate.shap_values(person[None])[0] == pytest.approx(shapley, abs=0.1)


def test_a_surrogate_of_noise_explains_nothing():
    y = np.random.default_rng(1).normal(size=len(X))
    assert r2_score(y[2000:], fitted(y).predict(X[2000:])) < 0.01


def test_a_bystander_correlates_but_changes_nothing():
    rng = np.random.default_rng(2)
    left = pd.DataFrame({"cause": X[:, 0], "bystander": X[:, 0] + X[:, 1]})
    right = pd.DataFrame({"y": 3 * X[:, 0] + X[:, 2], "noise": rng.normal(size=len(X)), "empty": np.nan})
    right.loc[::3, "y"] = np.nan
    r, slopes = (table(left, right).set_index(["y", "x"]) for table in (correlations, adjusted_slopes))
    assert list(r.r["y"]) == pytest.approx(list(left.corrwith(right.y)))
    assert list(r.holm_p["y"] < 0.05) == [True, True]
    known = right.y.notna()
    assert list(slopes.change["y"]) == pytest.approx(LinearRegression().fit(left[known], right.y[known]).coef_)
    assert list(slopes.holm_p["y"] < 0.05) == [True, False]
    for table in (r, slopes):
        assert (table.holm_p["noise"] > 0.05).all()
        assert table.reason["empty"].str.len().all()


def test_intervals_of_a_mean_and_a_median():
    (mean,) = bootstrap_means(X[:400, :1], np.arange(400), 4000, 0)
    expected = stats.bootstrap((X[:400, 0],), np.mean, method="percentile", rng=0).confidence_interval
    assert (mean.low, mean.high) == pytest.approx(expected, abs=0.01)
    # Tables of the sign test give the 40th and 61st of 100.
    assert median(np.arange(1.0, 101)).columns("m") == {"m": 50.5, "m_low": 40, "m_high": 61}


def test_no_slope_is_given_for_a_column_that_the_others_nearly_fix():
    left = pd.DataFrame({"a": X[:, 0], "nearly_a": X[:, 0] + 0.05 * X[:, 1], "b": X[:, 2]})
    assert list(adjusted_slopes(left, pd.DataFrame({"y": X.sum(axis=1) + X[::-1, 0]})).change.notna()) == [
        False,
        False,
        True,
    ]
