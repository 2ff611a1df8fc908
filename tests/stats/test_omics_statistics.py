import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import r2_score

from deltabmi.stats.accuracy import paired_r2
from deltabmi.stats.diversity import alpha_diversity, rarefied
from deltabmi.stats.multiplicity import benjamini_hochberg
from deltabmi.stats.pairs import pair_interactions
from deltabmi.stats.regression import adjusted_effect, partial_correlation
from deltabmi.stats.repeated import fit_gee, fit_mixed
from deltabmi.stats.roc import auc, paired_difference, unpaired_difference
from deltabmi.stats.skew import normalised
from tests.reference.answers import ROWS, R, correlated_table, rotation


def errors(fit):
    return np.sqrt(np.diag(fit.covariance))


def test_delong_matches_proc(real_data):
    table = pd.read_csv(real_data / "reference/asah.csv")
    poor = (table.outcome == "Poor").to_numpy()
    area = auc(poor, table.ndka.to_numpy())
    assert [area.value, area.low, area.high] == pytest.approx([0.611957994579946, 0.501244999271703, 0.722670989888189])
    difference, p = paired_difference(poor, table.wfns.to_numpy(), table.s100b.to_numpy())
    assert [difference.low, difference.high, p] == pytest.approx(
        [0.0104061769564846, 0.174214419249478, 0.0271757822291882]
    )


def test_unpaired_delong_matches_proc_and_holds_its_level():
    x, y = correlated_table()
    difference, _ = unpaired_difference(*((y[rows] > 0, x[rows, 0].round(1)) for rows in (ROWS <= 140, ROWS > 140)))
    assert difference.value / (difference.high - difference.value) * 1.959964 == pytest.approx(R["delong_unpaired"])
    rng, cases = np.random.default_rng(0), np.arange(200) < 80
    p = [paired_difference(cases, *(cases + rng.normal(size=(2, 200))))[1] for _ in range(400)]
    assert 0.025 < np.mean(np.array(p) < 0.05) < 0.08


def test_the_mixed_model_matches_lme4_on_sleepstudy(real_data):
    table = pd.read_csv(real_data / "reference/sleepstudy.csv")
    days = table.Days.to_numpy(float)
    fit = fit_mixed(table.Reaction.to_numpy(), sm.add_constant(days), days, table.Subject.to_numpy())
    assert fit.coefficients == pytest.approx([251.405105, 10.467286])
    assert errors(fit) == pytest.approx([6.824597, 1.545790], rel=1e-4)
    assert list(fit.details.values()) == pytest.approx([24.74, 5.92, 654.9**0.5, 1743.6], rel=1e-3)


def test_the_mixed_model_matches_lme4_on_unbalanced_visits():
    (x, y), person, kept = correlated_table(), (ROWS - 1) // 4, rotation(47) > 0.2
    time = (ROWS - 1) % 4 / 3 + rotation(53) / 10
    level = stats.norm.ppf(rotation(59, person + 1)) + time * 0.8 * stats.norm.ppf(rotation(61, person + 1)) + 0.4 * y
    fit = fit_mixed(level[kept], sm.add_constant(np.c_[time, x[:, 3]])[kept], time[kept], person[kept])
    assert fit.coefficients == pytest.approx(R.filter(regex=r"mixed_\d").to_numpy(), abs=1e-4)
    assert errors(fit) == pytest.approx(R.filter(like="mixed_se").to_numpy(), rel=1e-3)


def test_a_mixed_model_without_slopes_still_fits_and_a_redundant_one_gives_a_reason():
    rng, person, time = np.random.default_rng(1), np.arange(240) // 4, np.tile([0, 0.3, 0.6, 1], 60)
    y = rng.normal(size=60)[person] + 0.1 * rng.normal(size=240)
    assert fit_mixed(y, sm.add_constant(time), time, person).p([1]) > 0.05
    assert fit_mixed(y + 0.1 * time, sm.add_constant(time), time, person).p([1]) < 1e-4
    assert fit_mixed(y, np.c_[time, time], time, person).reason


def test_gee_matches_geepack(real_data):
    pigs = pd.read_csv(real_data / "reference/dietox.csv")
    design = sm.add_constant(np.c_[pigs.Time, pd.get_dummies(pigs.Cu, drop_first=True)].astype(float))
    fit = fit_gee(pigs.Weight.to_numpy(), design, pigs.Pig.to_numpy())
    assert fit.coefficients == pytest.approx([15.422374, 6.942520, -0.835440, 1.773496], abs=1e-3)
    assert errors(fit) == pytest.approx([1.025035, 0.079612, 1.564340, 1.876638], rel=1e-3)
    assert fit.details["correlation"] == pytest.approx(0.774997, abs=0.01)


@given(st.integers(0, 1000), st.sampled_from([0, 0.1, 0.3]))
def test_pair_interactions_match_statsmodels(seed, missing):
    rng = np.random.default_rng(seed)
    values, moderator, covariates = rng.normal(5, 2, (150, 15)), rng.normal(3, 0.2, 150), rng.normal(size=(150, 2))
    values[rng.random(values.shape) < missing] = np.nan
    found = pair_interactions(values, moderator, covariates, threads=1)
    for pair in rng.choice(len(found.a), 4):
        a, b = values[:, found.a[pair]], values[:, found.b[pair]]
        fit = sm.OLS(a, np.c_[b * moderator, b, moderator, covariates, np.ones(150)], missing="drop").fit(
            cov_type="HC1"
        )
        assert [found.effect[pair], found.se[pair], found.n[pair]] == pytest.approx(
            [fit.params[0], fit.bse[0], fit.nobs], rel=1e-4
        )


def test_pair_interactions_find_the_planted_pair_and_hold_their_level_far_in_the_tail():
    rng = np.random.default_rng(0)
    values, moderator = rng.normal(size=(300, 300)), rng.normal(size=300)
    null = pair_interactions(values, moderator, np.empty((300, 0))).p
    assert np.mean(null < 0.05) == pytest.approx(0.05, abs=0.008)
    assert np.mean(null < 0.001) < 0.0016
    assert benjamini_hochberg(null).min() > 0.05
    values[:, 3] += 0.8 * values[:, 7] * moderator
    values[:, 9], values[:, 10] = values[:, 8], 1.0
    found = pair_interactions(values, moderator, np.empty((300, 0)))
    assert (found.a[np.nanargmin(found.p)], found.b[np.nanargmin(found.p)]) == (3, 7)
    assert np.isnan(found.p[((found.a == 8) & (found.b == 9)) | (found.a == 10) | (found.b == 10)]).all()


def test_adjusted_effects_and_partial_correlations_match_the_libraries():
    x, y = correlated_table()
    design, families = np.c_[x[:, 1:4], x[:, 1]], ROWS // 3
    for clusters, options in [
        (None, {"cov_type": "HC3"}),
        (families, {"cov_type": "cluster", "cov_kwds": {"groups": families}}),
    ]:
        fit = sm.OLS(y, sm.add_constant(x[:, :4])).fit(use_t=True, **options)
        found = adjusted_effect(y, x[:, 0], design, clusters)
        assert [found["effect"], found["effect_low"], found["p"]] == pytest.approx(
            [fit.params[1], fit.conf_int()[1, 0], fit.pvalues[1]]
        )
    assert adjusted_effect(y, 1.0 * (ROWS < 5), design)["reason"] == "needs 10 people in each group"
    assert adjusted_effect(y, x[:, 1], design)["reason"] == "the covariates determine it"

    plain, test = partial_correlation(np.c_[x[:, 5], y]), stats.pearsonr(x[:, 5], y)
    assert list(plain.values()) == pytest.approx([test.statistic, *test.confidence_interval(), test.pvalue])
    assert partial_correlation(np.c_[x[:, 5], y], x[:, :3])["p"] == pytest.approx(
        sm.OLS(y, sm.add_constant(x[:, [5, 0, 1, 2]])).fit().pvalues[1]
    )


def test_the_paired_bootstrap_finds_a_better_model_and_no_difference_between_equals():
    rng, p = np.random.default_rng(0), []
    for seed in range(200):
        y, (one, other) = rng.normal(size=150), 0.7 * rng.normal(size=(2, 150))
        p.append(paired_r2((y + one, y), (y + other, y), np.arange(150), 200, seed)[1])
    assert 0.015 < np.mean(np.array(p) < 0.05) < 0.09
    difference, p = paired_r2((y + one / 2, y), (y + one, y), np.arange(150), 200, 0)
    assert difference.value == pytest.approx(r2_score(y, y + one / 2) - r2_score(y, y + one))
    assert difference.low > 0 and p < 1e-4


def test_benjamini_hochberg_matches_scipy_and_skips_missing_tests():
    p = np.array([0.01, np.nan, 0.04, 0.03, 0.5])
    assert np.delete(benjamini_hochberg(p), 1) == pytest.approx(stats.false_discovery_control(np.delete(p, 1)))


@pytest.mark.parametrize(
    "bend, name", [(np.exp, "log"), (lambda z: z, "none"), (lambda z: 50 - np.exp(2 - z), "mirrored log")]
)
def test_the_least_skewed_transformation_keeps_the_direction_and_blanks_outliers(bend, name):
    z = 0.4 * stats.norm.ppf(np.linspace(0.01, 0.99, 400))
    values, chosen = normalised(np.append(bend(z), 1e4), bend(z))
    assert chosen == name or abs(stats.skew(values, nan_policy="omit")) < 0.06
    assert np.isnan(values[-1]) and (np.diff(values[np.isfinite(values)]) > 0).all()
    assert (np.nanmean(values), np.nanstd(values)) == pytest.approx((0, 1))
    assert normalised(np.r_[np.zeros(99), 1])[1] == ""


def test_diversity_by_hand_and_after_rarefaction():
    found = alpha_diversity(np.array([[1, 1, 1, 2, 5, 0]]))
    assert found["observed"] == 5 and found["chao1"] == 5 + 3 * 2 / 4
    assert found["shannon"] == pytest.approx(-(3 * 0.1 * np.log(0.1) + 0.2 * np.log(0.2) + 0.5 * np.log(0.5)))
    rng, shares = np.random.default_rng(0), 0.97 ** np.arange(300)
    counts = rng.multinomial(np.repeat([500, 4000], 50), shares / shares.sum())
    shallow, deep = np.split(alpha_diversity(rarefied(counts, 0))["observed"], 2)
    assert stats.ttest_ind(shallow, deep).pvalue > 0.05


def test_the_auc_within_groups_is_the_mean_by_pairs_and_its_interval_covers():
    from sklearn.metrics import roc_auc_score

    from deltabmi.stats.roc import auc

    rng, groups, covered = np.random.default_rng(0), np.arange(300) % 3, []
    for _ in range(300):
        cases = rng.random(300) < 0.2 + 0.3 * groups
        score = rng.normal(size=300) + 2 * groups
        covered.append((area := auc(cases, score, groups)).low < 0.5 < area.high)
    parts = [(cases[groups == g], score[groups == g]) for g in range(3)]
    by_pairs = np.average([roc_auc_score(*part) for part in parts], weights=[y.sum() * (~y).sum() for y, _ in parts])
    assert area.value == pytest.approx(by_pairs)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)
