import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mean_absolute_error, r2_score

from deltabmi.stats.accuracy import accuracy, bootstrap_accuracy, bootstrap_limits, proportion
from deltabmi.stats.calibration import calibrate


def shrunk(seed, n, slope=0.42):
    """Predictions like the paper's: r near 0.65 with a BMI of SD 6.5."""
    rng = np.random.default_rng(seed)
    measured = rng.normal(28, 6.5, n)
    return 28 + slope * (measured - 28) + rng.normal(0, 3.2, n), measured


@given(st.integers(0, 1000), st.integers(10, 200), st.floats(-1e4, 1e4))
def test_metrics_match_scikit_learn(seed, n, offset):
    predicted, measured = (values + offset for values in shrunk(seed, n))
    assert accuracy(predicted, measured) == pytest.approx(
        {
            "r": stats.pearsonr(predicted, measured).statistic,
            "r2": r2_score(measured, predicted),
            "mae": mean_absolute_error(measured, predicted),
            "bias": (predicted - measured).mean(),
        }
    )


def test_intervals_match_scipy_and_ignore_repeats_of_a_person():
    predicted, measured = shrunk(0, 400)
    theirs = stats.bootstrap((measured, predicted), r2_score, paired=True, n_resamples=1500, method="percentile", rng=0)
    ours = bootstrap_accuracy(np.tile(predicted, 5), np.tile(measured, 5), np.tile(np.arange(400), 5), 4000, 0)["r2"]
    assert [ours.low, ours.high] == pytest.approx(list(theirs.confidence_interval), abs=0.01)


def test_noise_shows_no_accuracy():
    found = bootstrap_accuracy(*shrunk(1, 1000, slope=0), np.arange(1000), 500, 0)
    assert found["r"].low < 0 < found["r"].high
    assert found["r2"].high < 0


def test_limits_of_agreement_match_bland_and_altman():
    differences = np.random.default_rng(0).normal(1, 2, 2000)
    lower, bias, upper = bootstrap_limits(differences, np.arange(2000), 2000, 0)
    sd = differences.std(ddof=1)
    assert [lower.value, bias.value, upper.value] == pytest.approx(differences.mean() + np.array([-1.96, 0, 1.96]) * sd)
    assert upper.high - upper.low == pytest.approx(2 * 1.96 * np.sqrt(3 / 2000) * sd, rel=0.12)


def test_proportion_matches_scipy():
    found = proportion(1.0, 12)
    assert [found.low, found.high] == pytest.approx(list(stats.binomtest(12, 12).proportion_ci(method="wilson")))


def test_correction_matches_linregress_and_removes_the_trend():
    predicted, measured = shrunk(0, 20_000)
    calibration, line = calibrate(predicted, measured), stats.linregress(measured, predicted)
    assert [calibration.intercept, calibration.slope, calibration.slope_se] == pytest.approx(
        [line.intercept, line.slope, line.stderr]
    )
    predicted, measured = shrunk(1, 20_000)
    delta = calibration.delta(predicted, measured)
    assert np.corrcoef(predicted - measured, measured)[0, 1] == pytest.approx(-0.76, abs=0.02)
    assert np.corrcoef(delta, measured)[0, 1] == pytest.approx(0, abs=0.02)
    assert delta.std() == pytest.approx(7.6, abs=0.2)


@pytest.mark.parametrize(("n", "slope"), [(500, 0), (500, -0.4), (10, 1)])
def test_no_delta_without_a_clear_slope(n, slope):
    calibration = calibrate(*shrunk(0, n, slope))
    assert calibration.reason
    assert np.isnan(calibration.delta(*shrunk(1, 5))).all()


def test_conformal_interval_covers_nine_in_ten_even_from_few_people():
    errors = np.abs(np.subtract(*shrunk(999, 20_000)))
    coverage = [(errors <= calibrate(*shrunk(seed, 29)).half_width).mean() for seed in range(400)]
    assert np.mean(coverage) == pytest.approx(0.9, abs=0.01)
