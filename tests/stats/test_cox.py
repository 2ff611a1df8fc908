import numpy as np
import pandas as pd
import pytest

from deltabmi.stats.cox import fit_cox
from deltabmi.stats.design import quantiles, standard_deviation
from deltabmi.stats.incidence import cumulative_incidence
from deltabmi.stats.multiplicity import holm
from tests.reference.answers import R, tied_table

TIED = tied_table()
TIME, EVENT = TIED.time.to_numpy(), (TIED.status == 1).to_numpy()
WEIGHTS, FAMILIES = TIED.w.to_numpy(), TIED.family.to_numpy()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("linear", {}),
        ("spline", {"splines": ["z"]}),
        ("weighted", {"weights": WEIGHTS}),
        ("weighted", {"weights": 10_000 * WEIGHTS}),
        ("clustered", {"clusters": FAMILIES}),
        ("both", {"weights": WEIGHTS, "clusters": FAMILIES}),
    ],
)
def test_matches_coxph_under_heavy_ties(name, options):
    fit = fit_cox(TIME, EVENT, TIED.x, TIED[["z"]], **options)
    assert [fit.log_hr[0], fit.se[0], fit.n, fit.events] == pytest.approx(
        [R[f"tied/{name}/{part}"] for part in ("log_hr", "se", "n", "events")], rel=1e-5
    )


def test_proportionality_matches_cox_zph():
    assert fit_cox(TIME, EVENT, TIED.x, TIED[["z"]]).proportional_p == pytest.approx(R["tied/linear/zph"], rel=1e-5)


def fit_simulated(seed, log_hr, fades=False, n=400):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    time = rng.exponential(np.exp(-log_hr * x))
    if fades:
        time = np.where(time > 0.3, 0.3 + rng.exponential(size=n), time)
    return fit_cox(np.minimum(time, 1.5), time < 1.5, pd.Series(x), pd.DataFrame({"z": rng.normal(size=n)}))


def test_finds_a_planted_ratio_and_a_planted_drift():
    steady, fading = fit_simulated(0, 0.7, n=2000), fit_simulated(0, 0.7, fades=True, n=2000)
    assert steady.hazard_ratio()["hr_low"] < np.exp(0.7) < steady.hazard_ratio()["hr_high"]
    assert steady.hazard_ratio()["p"] < 1e-20
    assert fading.proportional_p < 1e-6


def test_finds_nothing_in_noise():
    fits = [fit_simulated(seed, 0, n=200) for seed in range(60)]
    assert sum(fit.hazard_ratio()["p"] < 0.05 for fit in fits) <= 7
    assert sum(fit.proportional_p < 0.05 for fit in fits) <= 7


@pytest.mark.parametrize(
    ("exposure", "covariate", "reason"),
    [
        (-TIED.time, TIED.z, "did not converge|separates"),
        (TIED.x, pd.Series(np.where(TIED.status == 2, "rare", "common")), "a level of z has no events"),
        (pd.Series(np.where(TIED.status == 2, "a", "b"), dtype="category"), TIED.z, "fewer than 5 events"),
        (2 * TIED.z + 1, TIED.z, "does not vary"),
        (0 * TIED.z, TIED.z, "does not vary"),
    ],
)
def test_a_fit_that_cannot_be_trusted_gives_a_reason_and_no_number(exposure, covariate, reason):
    fit = fit_cox(TIME, EVENT, exposure, pd.DataFrame({"z": covariate}))
    assert any(part in fit.reason for part in reason.split("|"))
    assert np.isnan(list(fit.hazard_ratio().values())).all()


def test_too_few_events_give_a_reason():
    assert fit_cox(TIME, EVENT, TIED.x, TIED[["z"]], min_events=250).reason == "fewer than 250 events"


@pytest.mark.parametrize(("name", "weights"), [("incidence", None), ("weighted_incidence", WEIGHTS)])
def test_incidence_matches_survfit(name, weights):
    curve = cumulative_incidence(TIME, EVENT, (TIED.status == 2).to_numpy(), np.array([3.0, 10, 999]), weights)
    assert curve.incidence[:2].tolist() == pytest.approx([R[f"tied/{name}/3"], R[f"tied/{name}/10"]])
    widths = (curve.incidence_high - curve.incidence_low)[:2] / (2 * 1.96)
    assert widths.tolist() == pytest.approx([R[f"tied/{name}/se3"], R[f"tied/{name}/se10"]], rel=0.12)
    assert curve.n_at_risk.tolist() == [(TIME >= 3).sum(), (TIME >= 10).sum(), 0]
    assert np.isnan(curve.incidence[2])


def test_whole_weights_act_as_copies():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=500), rng.integers(1, 5, 500)
    copies = np.repeat(values, weights)
    assert standard_deviation(values, weights) == pytest.approx(copies.std(ddof=1), rel=2e-3)
    assert quantiles(values, [1 / 3], weights) == pytest.approx(np.quantile(copies, [1 / 3]), abs=0.01)


def test_holm_skips_tests_that_gave_no_p():
    assert holm(np.array([0.01, np.nan, 0.04])) == pytest.approx([0.02, np.nan, 0.04], nan_ok=True)
