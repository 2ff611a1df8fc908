from dataclasses import replace

import numpy as np
import pytest

import deltabmi
from deltabmi.cohort.simulation.heart import record_ecg
from deltabmi.ecg.beats import _median, fade
from deltabmi.ecg.measurements import beat_of
from deltabmi.ecg.record import STANDARD_LEADS, Ecg
from deltabmi.errors import EcgError
from scripts.benchmarks.ludb import interval_errors, measured, peak_scores, read_ludb
from tests.helpers import HEART, heartbeat


def measure(fs=500, **changes):
    signal = record_ecg(replace(HEART, **changes), fs, 50, np.random.default_rng(0))
    return deltabmi.measure_ecg(Ecg(signal, fs, STANDARD_LEADS))


@pytest.mark.parametrize("rate", [500, 100])
def test_agrees_with_the_cardiologists_of_ludb(real_data, rate):
    records = read_ludb(real_data / "ludb", rate)
    assert min(peak_scores(records)) >= 0.985
    errors = interval_errors(records, measured)
    assert (errors.mae <= [10, 11, 15]).all()
    assert (errors.r >= 0.7).all()
    assert errors.found_where_marked["PR"] >= 0.9
    assert errors.invented["PR"] <= 3


@pytest.mark.parametrize("fs", [100, 257, 500, 1000])
@pytest.mark.parametrize(("axis", "heart_rate"), [(-80, 45), (-30, 100), (0, 72), (60, 95), (150, 60)])
def test_finds_a_planted_axis_and_rate_at_any_sampling_rate(axis, heart_rate, fs):
    found = measure(fs, axis=axis, heart_rate=heart_rate, qt_ms=400 * (60 / heart_rate) ** 0.5)
    assert found.heart_rate == pytest.approx(heart_rate, rel=0.03)
    assert found.qrs_axis == pytest.approx(axis, abs=12)
    assert found.t_axis == pytest.approx(0.5 * axis + 20, abs=12)


def test_follows_planted_intervals_and_voltage():
    base, longer, taller = measure(), measure(pr_ms=210, qrs_ms=122, qt_ms=440), measure(voltage=1.5)
    assert longer.pr_ms - base.pr_ms == pytest.approx(50, abs=10)
    assert longer.qrs_ms - base.qrs_ms == pytest.approx(30, abs=10)
    assert longer.qt_ms - base.qt_ms == pytest.approx(50, abs=10)
    assert base.qtc_ms == pytest.approx(base.qt_ms * (base.heart_rate / 60) ** 0.5)
    for name in ("qrs_mv", "sokolow_lyon_mv", "cornell_mv"):
        assert getattr(taller, name) == pytest.approx(1.5 * getattr(base, name), rel=0.03)


def test_voltage_criteria_are_those_read_off_the_raw_trace():
    ecg = Ecg(heartbeat(), 500, STANDARD_LEADS)
    strips = dict(zip(STANDARD_LEADS, ecg.signal.reshape(12, 10, 500), strict=True))
    r, s = (
        {lead: np.median((sign * (x - np.median(x, 1, keepdims=True))).max(1)) for lead, x in strips.items()}
        for sign in (1, -1)
    )
    found = deltabmi.measure_ecg(ecg)
    assert found.sokolow_lyon_mv == pytest.approx(s["V1"] + max(r["V5"], r["V6"]), abs=0.15)
    assert found.cornell_mv == pytest.approx(r["aVL"] + s["V3"], abs=0.15)


def test_pr_is_missing_where_there_is_no_p_wave():
    assert np.isnan(measure(pr_ms=20).pr_ms)  # P lies inside the QRS


def test_ectopic_and_noisy_beats_stay_out_of_the_median():
    clean = heartbeat()
    other = record_ecg(replace(HEART, axis=-100, qrs_ms=160), 500, 50, np.random.default_rng(0))
    spoiled = clean.copy()
    spoiled[:, 1000:1900] = other[:, 1000:1900]
    spoiled[6:, 3000:3400] += np.random.default_rng(1).normal(0, 0.3, (6, 400))
    expected, found = beat_of(clean, 500), beat_of(spoiled, 500)
    assert found.count <= expected.count - 3
    assert np.sqrt(np.mean((found.signal - expected.signal) ** 2)) < 0.015


@pytest.mark.parametrize("seed", range(4))
def test_noise_has_no_beat(seed):
    noise = np.random.default_rng(seed).normal(0, 0.2, (12, 5000))
    with pytest.raises(EcgError, match="no usable beat"):
        deltabmi.measure_ecg(Ecg(noise.cumsum(axis=1) / 30 if seed % 2 else noise, 500, STANDARD_LEADS))


def test_one_lead_gives_intervals_but_no_axis():
    found = deltabmi.measure_ecg(Ecg(heartbeat()[1:2], 500, ("II",)))
    assert found.qt_ms == pytest.approx(measure().qt_ms, abs=15)
    assert np.isnan([found.qrs_axis, found.sokolow_lyon_mv]).all()


def test_the_quick_median_is_numpys():
    beats = np.random.default_rng(0).normal(size=(6, 2, 40))
    beats[0, :, :9] = beats[5, :, 4:] = np.nan
    np.testing.assert_allclose(_median(beats), np.nanmedian(beats, axis=0))


def test_a_noisy_lead_or_a_dead_stretch_leaves_the_rate():
    noisy, dead = heartbeat(), heartbeat()
    noisy[9] += np.random.default_rng(0).normal(0, 1, 5000)
    noisy[11, 700::900] += 30
    dead[:, 2000:3500] = 0.3
    assert [beat_of(signal, 500).heart_rate for signal in (noisy, dead)] == pytest.approx([70, 70], abs=3)


def test_in_bigeminy_the_sinus_beat_is_measured():
    def one(heart):
        beat = beat_of(record_ecg(heart, 500, 50, np.random.default_rng(0)), 500)
        return beat.signal * fade(beat.span)

    sinus, wide = one(replace(HEART, heart_rate=50)), one(replace(HEART, axis=-80, qrs_ms=160, pr_ms=20, voltage=2))
    signal = np.random.default_rng(0).normal(0, 0.005, (12, 3000))
    for start in range(0, 2600, 380):
        signal[:, start : start + 256] += sinus
        signal[:, start + 125 : start + 381] += wide
    found = deltabmi.measure_ecg(Ecg(signal, 250, STANDARD_LEADS))
    assert (found.heart_rate, found.qrs_axis) == pytest.approx((79, 45), abs=8)
    assert found.qt_ms == pytest.approx(measure().qt_ms, abs=20)


def test_copies_of_one_lead_are_no_ecg():
    with pytest.raises(EcgError, match="one signal"):
        deltabmi.measure_ecg(Ecg(heartbeat()[[1] * 12], 500, STANDARD_LEADS))
