"""The statistics of added value and of the disease and block scans."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.stats import chi2, f_oneway, kstest
from sklearn.linear_model import Lasso
from sklearn.metrics import cohen_kappa_score

from deltabmi.stats.agreement import intraclass_correlation, kappa
from deltabmi.stats.discrimination import Outcomes, compare_risks
from deltabmi.stats.disease_scan import DiseaseScan
from deltabmi.stats.efron import CompetingRiskSets, Derivatives, RiskSets
from deltabmi.stats.likelihood import maximise
from deltabmi.stats.linear_scan import linear_scan
from deltabmi.stats.stability import one_standard_error_penalty, selected, subsamples
from tests.reference.answers import R, tied_table

TIED, NOBODY = tied_table(), np.empty(0, int)
TIME, EVENT, XZ = TIED.time.to_numpy(), (TIED.status == 1).to_numpy(), TIED[["x", "z"]].to_numpy()


def cox(x, sets=None):
    return maximise(partial(Derivatives, sets or RiskSets(TIME, EVENT, np.ones(300)), x), np.zeros(x.shape[1]))


def test_likelihood_ratio_risk_and_fine_gray_match_r():
    full = cox(XZ)
    assert 2 * (full.loglik - cox(XZ[:, 1:]).loglik) == pytest.approx(R["tied/likelihood_ratio"])
    assert full.last.risk_by(5, np.array([[1, 2]])) == pytest.approx(R["tied/risk_at_5"], abs=1e-3)
    competing = cox(XZ, CompetingRiskSets(TIME, EVENT, (TIED.status == 2).to_numpy()))
    se = np.linalg.norm(competing.last.score_residuals() @ competing.variance[0])
    assert [competing.beta[0], se] == pytest.approx([R["tied/fine_gray/log_hr"], R["tied/fine_gray/se"]], rel=1e-3)


def test_the_cox_scan_matches_coxph():
    scan = DiseaseScan(XZ[:, :1], XZ[:, 1:], np.where(EVENT, 999, TIME))
    found = scan.fit(np.flatnonzero(EVENT), NOBODY, TIME[EVENT])
    assert [*found.log_ratio, *found.se] == pytest.approx([R["tied/linear/log_hr"], R["tied/linear/se"]], rel=1e-4)


def test_the_logistic_scan_matches_statsmodels_with_exclusions_and_levels():
    terms = np.column_stack([TIED.x > 1, TIED.x > 3]).astype(float)
    cases, excluded = np.flatnonzero((TIME < 3) & (TIED.family > 9)), np.arange(30)
    found = DiseaseScan(terms, XZ[:, 1:]).fit(cases, excluded)
    fit = sm.Logit(TIME[30:] < 3, np.c_[terms, XZ[:, 1], np.ones(300)][30:]).fit(disp=0)
    assert [*found.log_ratio, *found.se] == pytest.approx([*fit.params[:2], *fit.bse[:2]], rel=1e-3)
    assert (found.n, found.p) == (270, pytest.approx(fit.wald_test(np.eye(4)[:2], scalar=True).pvalue, rel=0.01))


def test_firth_adds_a_half_to_each_cell_of_a_separated_table():
    exposed = np.r_[np.ones(40), np.zeros(60)][:, None]
    found = DiseaseScan(exposed, exposed[:, :0]).fit(np.arange(8), NOBODY)
    assert found.firth
    assert found.log_ratio[0] == pytest.approx(np.log(8.5 / 32.5 / (0.5 / 60.5)), abs=0.01)


def test_firth_in_a_cox_model_maximises_statsmodels_penalised_likelihood():
    event = EVENT & (TIED.x > 3.2).to_numpy() & (TIED.family % 3 == 0).to_numpy()
    x = np.c_[TIED.x > 2, TIED.z].astype(float)
    model = sm.PHReg(TIME, x, event, ties="efron")

    def loss(beta):
        return -model.loglike(beta) - np.linalg.slogdet(-model.hessian(beta))[1] / 2

    best, null = (
        minimize(loss, [1, 0], method="Nelder-Mead"),
        minimize(lambda z: loss(np.r_[0, z]), [0], method="Nelder-Mead"),
    )
    found = DiseaseScan(x[:, :1], x[:, 1:], TIME).fit(np.flatnonzero(event), NOBODY, TIME[event])
    assert found.firth
    assert found.log_ratio[0] == pytest.approx(best.x[0], abs=0.01)
    assert found.p == pytest.approx(chi2.sf(2 * (null.fun - best.fun), 1), rel=0.02)


@pytest.mark.parametrize(("with_time", "share"), [(False, 0.1), (False, 0.02), (True, 0.1)])
def test_p_values_are_uniform_among_relatives_only_if_they_are_declared(with_time, share):
    rng, family = np.random.default_rng(0), np.arange(1600) // 8
    x, time = rng.normal(size=(200, 1))[family] + 0.3 * rng.normal(size=(1600, 1)), np.ones(1600) if with_time else None
    scans = [DiseaseScan(x, rng.normal(size=(1600, 2)), time, clusters, firth_below=50) for clusters in (family, None)]
    p = []
    for _ in range(300):
        cases = np.flatnonzero(rng.random(1600) < share * rng.gamma(0.7, 1 / 0.7, 200)[family])
        p.append([scan.fit(cases, NOBODY, rng.random(len(cases))).p for scan in scans])
    declared, ignored = np.transpose(p)
    assert kstest(declared, "uniform").pvalue > 0.01
    assert (declared < 0.05).mean() < 0.085
    assert share < 0.1 or (ignored < 0.05).mean() > 0.1


def test_c_and_nri_match_survival_and_nricens(real_data):
    table = pd.read_csv(real_data / "reference/pbc_risks.csv")
    outcomes, ones = Outcomes(table.time.to_numpy(), table.death.to_numpy() == 1, 2000), np.ones(len(table))
    found = compare_risks(outcomes, table[["risk_std", "risk_new"]].to_numpy().T, np.empty(0), table.id, 200, 0)
    values = [found[name][0].value for name in ("c_base", "c_full", "nri", "nri_events", "nri_non_events")]
    assert values == pytest.approx([0.810537, 0.819898, 0.5242748, 0.2052069, 0.3190679], abs=1e-6)
    assert found["nri"][0].low < 0.52 < found["nri"][0].high
    moves = outcomes.levels((table.risk_new - table.risk_std).to_numpy(), np.array([-0.05, 0.05]))
    assert outcomes.reclassification(moves, ones) == pytest.approx([0.0509722, 0.0497374], abs=1e-6)


def test_net_benefit_matches_dcurves(real_data):
    table, threshold = pd.read_csv(real_data / "reference/dca_surv.csv"), np.array([0.25])
    outcomes = Outcomes(table.ttcancer.to_numpy(), table.cancer.to_numpy(bool), 1)
    levels = outcomes.levels(table.cancerpredmarker.to_numpy(), threshold)
    assert outcomes.net_benefit(levels, threshold, np.ones(750))[:, 0] == pytest.approx([0.05695371, -0.13695058])


def test_a_weight_is_so_many_copies_and_ties_count_as_in_lifelines():
    from lifelines.utils import concordance_index

    risk, copies = TIED.x.round().to_numpy(), np.arange(300) % 3
    outcomes = Outcomes(TIME, EVENT, 5)
    theirs = concordance_index(TIME.repeat(copies), -risk.repeat(copies), EVENT.repeat(copies))
    assert outcomes.concordance(outcomes.ranks(risk), copies[outcomes.order].astype(float)) == pytest.approx(theirs)


@pytest.mark.parametrize("clusters", [None, TIED.family.to_numpy()])
def test_the_linear_scan_matches_statsmodels_on_each_features_own_people(clusters):
    rng = np.random.default_rng(0)
    y = 0.2 * XZ[:, :1] + rng.normal(size=(300, 3)) * np.abs(XZ[:, :1] - 2)
    y[rng.random(y.shape) < 0.2], y[8:, 2] = np.nan, np.nan
    found = linear_scan(y, XZ[:, :1], XZ[:, 1:], clusters)
    for column in (0, 1):
        rows = np.isfinite(y[:, column])
        model = sm.OLS(y[rows, column], np.c_[XZ, np.ones(300)][rows])
        options = (
            {"cov_type": "HC3"} if clusters is None else {"cov_type": "cluster", "cov_kwds": {"groups": clusters[rows]}}
        )
        fit = max(model.fit(**options, use_t=True), model.fit(), key=lambda fit: fit.bse[0])
        t = model.fit().tvalues[0]
        ours = [found.effect[column, 0], found.se[column, 0], found.p[column], found.partial_r[column]]
        assert ours == pytest.approx([fit.params[0], fit.bse[0], fit.pvalues[0], t / np.sqrt(t**2 + fit.df_resid)])
    assert np.isnan(found.p[2])


def test_stability_selection_matches_scikit_learn_and_keeps_only_what_was_planted():
    rng, units = np.random.default_rng(0), np.arange(400)
    x = rng.normal(size=(400, 150)) + 0.5 * rng.normal(size=(400, 1))
    y, inside = x[:, :3] @ [0.5, -0.5, 0.4] + rng.normal(size=400), subsamples(units, 0.8, 30, 0)
    theirs = [Lasso(0.06, tol=1e-8).fit(x[rows], y[rows]).coef_ != 0 for rows in inside]
    assert (selected(x, y, 0.06, inside) != theirs).mean() < 0.001
    for target, wanted in ((y, [0, 1, 2]), (rng.normal(size=400), [])):
        shares = selected(x, target, one_standard_error_penalty(x, target, units, 0), inside).mean(axis=0)
        assert np.flatnonzero(shares >= 0.9).tolist() == wanted


def test_agreement_matches_anova_and_scikit_learn():
    rng, units = np.random.default_rng(0), np.arange(200)
    first, second = rng.normal(size=200) + rng.normal(size=(2, 200))
    f = f_oneway(*np.c_[first, second]).statistic
    found = intraclass_correlation(first, second, units, 200, 0)
    assert found.value == pytest.approx((f - 1) / (f + 1))
    assert found.low < 0.5 < found.high
    assert intraclass_correlation(first, rng.permutation(second), units, 200, 0).low < 0
    levels = first.round().astype(str), second.round().astype(str)
    assert kappa(*levels, units, 200, 0).value == pytest.approx(cohen_kappa_score(*levels))
