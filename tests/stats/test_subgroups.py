import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import multivariate_normal, skew, spearmanr
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import check_estimator
from statsmodels.stats.contingency_tables import StratifiedTable

import deltabmi
from deltabmi.stats.cox_lasso import cox_lasso, cox_path
from deltabmi.stats.efron import RiskSets
from deltabmi.stats.meta import pool
from deltabmi.stats.subgroups import separation
from deltabmi.stats.subgroups.categories import indices
from deltabmi.stats.subgroups.manifold import radii
from deltabmi.stats.subgroups.mixtures import Mixture, relative_entropy
from deltabmi.stats.subgroups.rivals import archetypes, rivals
from deltabmi.stats.weighted_ratios import log_ratios
from tests.reference.answers import ROWS, R, correlated_table, rotation
from tests.stats.plain import fit_point


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_meta_analysis_gives_the_published_bcg_figures(real_data):
    t = pd.read_csv(real_data / "reference/bcg.csv")
    treated, control = t.tpos + t.tneg, t.cpos + t.cneg
    variances = 1 / t.tpos - 1 / treated + 1 / t.cpos - 1 / control
    found = pool(np.log(t.tpos / treated / (t.cpos / control)).to_numpy(), np.sqrt(variances.to_numpy()))
    published = (-0.7145, 0.1798, 0.3132, 0.9222, 152.2330)
    assert (found.random, found.random_se, found.tau2, found.i2, found.q) == pytest.approx(published, abs=1e-4)
    assert (found.fixed, found.fixed_se) == pytest.approx((-0.43028516, 0.04049875), abs=1e-7)
    assert pool(np.array([0.2, 0.21, 0.19]), np.full(3, 0.1)).tau2 == 0


def test_the_cox_lasso_is_glmnets_and_keeps_what_was_planted():
    x = correlated_table()[0]
    time, event = -np.log(rotation(47)) / np.exp(0.6 * x[:, 0] - 0.4 * x[:, 1]), rotation(53) < 0.7
    *_, beta = cox_path(RiskSets(time, event, np.ones(240)), np.asfortranarray(x), np.array([0.2, 0.1, 0.04]))
    np.testing.assert_allclose(beta, R.filter(like="penalised_cox"), atol=1e-4)
    assert list(np.sign(cox_lasso(time, event, x, ROWS % 10)[:2])) == [1, -1]
    assert np.abs(cox_lasso(-np.log(rotation(47)), event, x, ROWS % 10)).max() < 0.1


def test_weighted_ratios_are_those_of_regression_and_mantel_haenszel(rng):
    n = 3000
    group, strata, time = rng.integers(3, size=n), rng.integers(2, size=n), rng.uniform(1, 5, n)
    cases, shares = 1.0 * (rng.random(n) < 0.15 + 0.15 * (group == 1) + 0.1 * strata), np.eye(3)[group]
    design, rest = sm.add_constant(shares[:, 1:]), (np.arange(n), 400, 0)
    odds, fit = log_ratios(shares, cases, 1 - cases, 0 * strata, *rest), sm.Logit(cases, design).fit(disp=0)
    np.testing.assert_allclose(odds[0], fit.params[1:], atol=1e-6)
    np.testing.assert_allclose(odds[1], fit.bse[1:], rtol=0.15)
    assert odds[0][0] > 4 * odds[1][0] > 2 * abs(odds[0][1])
    rates = sm.GLM(cases, design, sm.families.Poisson(), exposure=time).fit().params[1:]
    np.testing.assert_allclose(log_ratios(shares, cases, time, 0 * strata, *rest)[0], rates, atol=1e-6)
    tables = [
        pd.crosstab(group[rows], cases[rows]).to_numpy() for s in (0, 1) for rows in [(strata == s) & (group < 2)]
    ]
    assert log_ratios(shares, cases, 1 - cases, strata, *rest)[0][0] == pytest.approx(
        StratifiedTable(tables).logodds_pooled
    )


def test_a_mixture_agrees_with_scikit_learn_and_marginalises_gaps(rng):
    x = rng.normal(size=(600, 3)) + 3 * (rng.random((600, 1)) < 0.3)
    fitted = GaussianMixture(2, random_state=0, tol=1e-9).fit(x)
    mixture = Mixture(np.full(2, 0.5), fitted.means_, fitted.covariances_).reweighted(x)
    np.testing.assert_allclose(np.exp(mixture.log_probabilities(x)), fitted.predict_proba(x), atol=1e-4)
    assert mixture.loglik(x) == pytest.approx(fitted.score(x))
    x[::2, 1] = np.nan
    expected = multivariate_normal(fitted.means_[0, ::2], fitted.covariances_[0, ::2, ::2]).logpdf(x[::2, ::2])
    np.testing.assert_allclose(mixture.log_densities(x)[::2, 0], expected)
    assert [relative_entropy(p) for p in (np.eye(3), np.full((5, 4), 0.25))] == pytest.approx([1, 0])


def test_a_valley_parts_clusters_but_no_cut_of_a_skewed_cloud(rng):
    skewed, inside = np.exp(rng.normal(size=(3000, 4))), rng.random(3000) < 0.1
    assert separation.valley(skewed, skewed[:, 0] > 4, skewed[:, 0] <= 4) < separation.LEAST_VALLEY
    normal = rng.normal(size=(3000, 4))
    apart = normal + np.outer(inside, [7, 0, 0, 0])
    assert separation.valley(apart, inside, ~inside) > 5
    assert separation.gain(apart, inside) > 0 > separation.gain(normal, normal[:, 0] > 1)
    null = separation.copula_like(apart, rng, one_peak=True)
    assert separation.valley(null, null[:, 0] > 3.5, null[:, 0] <= 3.5) < separation.LEAST_VALLEY


def test_the_copula_keeps_skew_and_rank_correlation(rng):
    x = np.exp(0.5 * rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 5000))
    null = separation.copula_like(x, rng, one_peak=True)
    assert spearmanr(null).statistic == pytest.approx(spearmanr(x).statistic, abs=0.04)
    np.testing.assert_allclose(skew(null), skew(x), rtol=0.3)


@pytest.mark.parametrize("r1", [0.05, 0.5, 1.2])
def test_manifold_fitting_equals_a_plain_loop(rng, r1):
    x = 100 + rng.normal(size=(700, 5)) * [2, 1, 0.3, 0.3, 0.3]
    expected = [fit_point(z, x, r1, 2 * r1) for z in x]
    np.testing.assert_allclose(deltabmi.ManifoldFitter(r1=r1).fit_transform(x), expected, atol=1e-6, rtol=0)


def test_a_noisy_circle_comes_four_times_closer(rng):
    angle = rng.uniform(0, 2 * np.pi, 1000)
    x = np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.06, (1000, 2))
    before, after = (
        np.sqrt(np.mean((np.linalg.norm(own, axis=1) - 1) ** 2))
        for own in (x, deltabmi.ManifoldFitter(0.06).fit_transform(x))
    )
    assert before / after >= 4
    assert radii(x, 1.5, None, None) == pytest.approx((2.5, 5))


def test_the_fitter_is_a_scikit_learn_transformer():
    check_estimator(deltabmi.ManifoldFitter(), on_skip=None)


def test_indices_of_a_worked_example():
    found = indices(np.array([[0.0], [2], [10], [14]]), np.array([0, 0, 1, 1]))
    ratios = [1 / 12, 1 / 10, 2 / 9, 2 / 13]
    assert (found["dunn"], found["c_index"], found["wemmert_gancarski"]) == pytest.approx((2, 0, 1 - np.mean(ratios)))


def test_the_rival_methods_find_three_planted_groups(rng):
    corners = np.array([[0, 0], [12, 0], [0, 12]])
    z = corners[np.arange(300) % 3] + rng.normal(size=(300, 2))
    assert [shares.shape[1] for _, shares in rivals(z, 6, 0).values()] == [3, 3, 3]
    blends = rng.dirichlet([0.3] * 3, 500)
    found = archetypes(blends @ corners, 3, 0)[1]
    assert np.corrcoef(found.T, blends.T)[:3, 3:].max(axis=0).min() > 0.99
