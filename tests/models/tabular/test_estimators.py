import numpy as np
import pytest
import shap
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import PredefinedSplit, cross_val_score

import deltabmi
from deltabmi.models.tabular import linear
from deltabmi.models.tabular.boosting import BoostedTrees
from deltabmi.models.tabular.estimator import inner_folds
from deltabmi.models.tabular.forests import ForestRegressor
from deltabmi.models.tabular.preparation import UNDETECTED, Imputer, Standardiser
from deltabmi.models.tabular.trees import as_arrays, mean_of_trees
from tests.reference.answers import ROWS, R, correlated_table


def test_the_lasso_matches_cv_glmnet(monkeypatch):
    monkeypatch.setattr(linear, "inner_folds", lambda *_: list(PredefinedSplit(ROWS % 5).split()))
    fit = linear.TunedElasticNet(1.0, 50, 0.01, False, 5, 0).fit(*correlated_table())
    assert fit.alpha_ == pytest.approx(R["lasso_penalty"])
    assert [fit.intercept_, *fit.coef_] == pytest.approx(R.filter(regex=r"lasso_\d").to_numpy(), abs=1e-5)


@pytest.mark.parametrize("max_gram", [5000, 1])
def test_the_elastic_net_matches_scikit_learn_with_and_without_a_gram_matrix(monkeypatch, max_gram):
    monkeypatch.setattr(linear, "MAX_GRAM", max_gram)
    x, y = correlated_table()
    ours = linear.TunedElasticNet(0.5, 40, 0.01, False, 4, 0).fit(x + 3, y)
    theirs = ElasticNetCV(l1_ratio=0.5, alphas=40, eps=0.01, cv=inner_folds(None, 240, 4, 0), tol=1e-10).fit(x + 3, y)
    assert [ours.alpha_, ours.intercept_, *ours.coef_] == pytest.approx(
        [theirs.alpha_, theirs.intercept_, *theirs.coef_], abs=1e-4
    )


def test_the_grid_goes_on_when_its_edge_wins():
    narrow, extended = (
        linear.TunedElasticNet(1.0, 20, 0.5, extend, 5, 0).fit(*correlated_table()) for extend in (False, True)
    )
    assert narrow.edge_ and extended.edge_ and extended.alpha_ < narrow.alpha_ / 3


def test_stored_trees_predict_as_scikit_learn_does_and_shap_adds_up():
    x, y = correlated_table()
    forest = RandomForestRegressor(10, random_state=0).fit(x[:150], y[:150])
    assert mean_of_trees(as_arrays(forest.estimators_), x) == pytest.approx(forest.predict(x), abs=1e-6)
    ours = ForestRegressor(20, (0.1, 1.0), 32, 1000, 0).fit(x, y)
    assert ours.feature_fraction_ == 1.0
    assert np.ptp(ours.predict(x) - ours.shap_values(x).sum(axis=1)) < 1e-5


def test_boosting_on_combinations_is_explained_by_analyte_as_shap_does_exactly():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 4))
    y = x[:, 0] - 0.5 * x[:, 1] + 0.5 * x[:, 0] * x[:, 2] + 0.1 * rng.normal(size=1500)
    trees = BoostedTrees(150, 4, 0.1, 1.0, 1.0, 10, 1.0, True, 0).fit(x, y)
    ours = trees.shap_values(x[:40])
    exact = shap.KernelExplainer(trees.predict, np.zeros((1, 4))).shap_values(x[:40], l1_reg=False, silent=True)
    assert trees.combinations_.shape == (4, 5) and np.abs(ours - exact).mean() < 0.01
    assert ours.sum(axis=1) == pytest.approx(exact.sum(axis=1), abs=1e-5)
    assert np.abs(ours[:, 3]).mean() < 0.1 * np.abs(ours[:, 1]).mean() and trees.feature_importances_.argmax() == 0


@pytest.mark.parametrize("name", ["lasso", "ridge", "ols", "xgboost"])
def test_a_head_is_an_estimator_for_scikit_learn(name):
    x, y = correlated_table()
    x[::17, 2] = np.nan
    assert cross_val_score(deltabmi.build("model", name).estimator(), x, y, cv=2).mean() > 0.05


def test_scale_batches_and_detection_limits_come_from_the_training_rows():
    rng = np.random.default_rng(0)
    batch = rng.integers(3, size=600)
    x = np.c_[np.exp(rng.normal(size=600) + batch), rng.normal(size=600), batch]
    scaler = Standardiser(raw=(True, True), batches=(0, -1)).fit(x)
    z = scaler.transform(x)
    assert scaler.logged_.tolist() == [True, False]
    assert [z[batch == level, 0].mean() for level in range(3)] == pytest.approx([0, 0, 0], abs=1e-9)
    undetected, halved = scaler.transform([[UNDETECTED, 0, np.nan], [x[:, 0].min() / 2, 0, 99]])
    assert undetected == pytest.approx(halved)


def test_the_forest_imputes_from_correlated_analytes_and_row_by_row():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(400, 1)) + 0.4 * rng.normal(size=(400, 4))
    gaps = rng.random(truth.shape) < 0.08
    x = np.where(gaps, np.nan, truth)
    forest, median = (Imputer(method, None, 0).fit(x[:300]) for method in ("forest", "median"))
    errors = [np.std((imputer.transform(x) - truth)[300:][gaps[300:]]) for imputer in (forest, median)]
    assert errors[0] < 0.7 * errors[1]
    assert median.median_ == pytest.approx(np.nanmedian(x[:300], axis=0))
    assert forest.transform(x)[300:320] == pytest.approx(forest.transform(x[300:320]))
