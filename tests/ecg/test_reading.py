import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deltabmi
from deltabmi.ecg.preprocessing import Preprocessing, prepare_files
from deltabmi.ecg.record import STANDARD_LEADS, Ecg
from deltabmi.errors import EcgError
from tests.helpers import heartbeat, write_ecg

DEFAULT = deltabmi.build("model", "resnet").preprocessing
PAPER = deltabmi.build("model", "resnet_paper").preprocessing


def test_leads_are_found_by_name_and_come_in_millivolts(tmp_path):
    signal = heartbeat()
    names = [f"Lead {lead.upper()}" for lead in reversed(STANDARD_LEADS)]
    ecg = deltabmi.read_ecg(write_ecg(tmp_path / "a", 1000 * signal[::-1], leads=names, unit="uV"))
    assert ecg.fs == 500
    np.testing.assert_allclose(ecg.select(STANDARD_LEADS), signal, atol=1e-3)


def test_missing_limb_leads_are_derived():
    signal = heartbeat()
    ecg = Ecg(signal[[2, 4]], 500, ("III", "aVL"))
    np.testing.assert_allclose(ecg.select(STANDARD_LEADS[:6]), signal[:6], atol=1e-9)


def test_a_url_is_never_opened():
    with pytest.raises(EcgError, match="file not found"):
        deltabmi.read_ecg("http://127.0.0.1:9/record.hea")


def tone(hz, fs):
    return np.sin(2 * np.pi * hz * np.arange(round(10 * fs)) / fs)[None]


@given(st.sampled_from([100, 120, 128, 240, 250, 257, 360, 499.5, 500, 977, 1000]), st.sampled_from([DEFAULT, PAPER]))
def test_any_rate_keeps_voltage_and_timing_and_loses_drift_and_hum(fs, settings):
    hum = sum(0.3 * tone(hz, fs) for hz in (50, 60) if hz < fs / 2)
    cleaned = settings.rows(tone(8, fs) + hum + 3 + tone(0.05, fs), fs)
    middle = slice(2 * settings.rate, 8 * settings.rate)
    assert cleaned.shape == (1, 10 * settings.rate)
    np.testing.assert_allclose(cleaned[0, middle], tone(8, settings.rate)[0, middle], atol=0.02)


def test_ptbxl_copies_at_100_and_500_hz_agree(real_data):
    paths = [real_data / "formats" / "real" / f"00101_{rate}.hea" for rate in ("lr", "hr")]
    low, high = (ecg.row.astype(float) for ecg in prepare_files(paths, DEFAULT))
    assert np.corrcoef(low.ravel(), high.ravel())[0, 1] > 0.99
    assert low.std() == pytest.approx(high.std(), rel=0.02)


def with_values(value, where):
    signal = heartbeat()
    signal[where] = value
    return signal


@pytest.mark.parametrize(
    ("signal", "options", "reason"),
    [
        (with_values(np.nan, np.s_[6, 100:120]), {}, ""),
        (with_values(0, np.s_[3]), {}, ""),
        (heartbeat()[:, :3000], {}, ""),
        (np.tile(heartbeat(), 3), {}, ""),
        (np.pad(heartbeat()[:, :3500], [(0, 0), (700, 800)]), {}, ""),
        (heartbeat() + np.linspace(40, 55, 5000) * (np.arange(12) > 5)[:, None], {}, ""),
        (np.pad(heartbeat()[:, :2000], [(0, 0), (0, 3000)]), {}, "shorter than 5 s"),
        (with_values(0, np.s_[7, 1250:]), {}, "lead V2 is flat"),
        (np.vstack([heartbeat()[:6], heartbeat()[6:].clip(-0.5, 0.5)]), {}, "clipped signal"),
        (heartbeat()[[0, 1, 6, 7, 8, 9, 10, 11, 2, 3, 4, 5]], {}, "limb leads break Einthoven's identities"),
        (heartbeat()[[0, 1, 2, 3, 5, 4, *range(6, 12)]], {}, "limb leads break Einthoven's identities"),
        (10 * heartbeat(), {}, "implausibly large voltage"),
        (with_values(0, np.s_[10]), {}, "lead V5 is flat"),
        (with_values(np.nan, np.s_[6, 100:900]), {}, "gaps in the signal"),
        (1000 * heartbeat(), {}, "implausibly large voltage"),
        (heartbeat(), {"unit": "uV"}, "implausibly small voltage"),
        (heartbeat(), {"unit": "NU"}, "unknown voltage unit"),
        (heartbeat()[:, :1250], {}, "shorter than 5 s"),
        (heartbeat(50), {"fs": 50}, "sampling rate outside 100 to 20000 Hz"),
        (heartbeat()[:11], {"leads": STANDARD_LEADS[:11]}, "lead V6 is missing"),
    ],
)
def test_a_recording_gives_a_signal_or_its_reason(tmp_path, signal, options, reason):
    (prepared,) = prepare_files([write_ecg(tmp_path / "a", signal, **options)], DEFAULT)
    assert prepared.reason == reason
    assert reason or (prepared.row.shape == DEFAULT.row.shape and np.isfinite(prepared.row).all())


def test_damaged_files_do_not_stop_the_batch(tmp_path):
    paths = [write_ecg(tmp_path / name, heartbeat()) for name in ("cut", "alone", "garbled", "good")]
    (tmp_path / "cut.dat").write_bytes(b"\0" * 1001)
    (tmp_path / "alone.dat").unlink()
    paths[2].write_bytes(b"\xff\xfe nonsense")
    reasons = [
        ecg.reason for ecg in prepare_files([*paths, tmp_path / "none"], Preprocessing(("I",), 100, (0.5, 40), ()))
    ]
    assert reasons == [
        "unreadable WFDB record",
        "signal file not found",
        "unreadable WFDB record",
        "",
        "file not found",
    ]
