"""The standard measurements of an ECG, taken from its median beat."""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields, replace

import numpy as np

from deltabmi.ecg.beats import BEAT_RATE, BEAT_SAMPLES, WORKING_RATE, Beat, fade, median_beat
from deltabmi.ecg.preprocessing import DTYPE, filtered
from deltabmi.ecg.quality import usable_signal
from deltabmi.ecg.record import INDEPENDENT_LEADS, Ecg
from deltabmi.ecg.waves import find_waves
from deltabmi.errors import EcgError

BAND_HZ, MAINS_HZ = (0.5, 100.0), (50.0, 60.0)


@dataclass(frozen=True)
class Measurements:
    """NaN where the wave, or a lead that it needs, is missing."""

    heart_rate: float
    pr_ms: float
    qrs_ms: float
    qt_ms: float
    qtc_ms: float  # Bazett's
    qtc_fridericia_ms: float
    qrs_axis: float  # degrees, from -180 to 180
    t_axis: float
    qrs_mv: float  # from trough to peak, the mean of the leads
    r_avl_mv: float
    sokolow_lyon_mv: float
    cornell_mv: float


MEASUREMENTS = tuple(field.name for field in fields(Measurements))


@dataclass(frozen=True)
class MedianBeats:
    """Prepares files for the cache: a row holds the beat, without its neighbours, and its measurements."""

    leads: tuple[str, ...] = INDEPENDENT_LEADS
    for_model: bool = True

    @property
    def row(self) -> np.dtype:
        beat = ("beat", DTYPE, (len(self.leads), BEAT_SAMPLES))
        return np.dtype([beat, *((name, np.float32) for name in MEASUREMENTS)])

    def rows(self, signals: np.ndarray, fs: float) -> Iterator[np.ndarray | EcgError]:
        for signal in signals:
            try:
                beat = beat_of(signal, fs)
            except EcgError as error:
                yield error
            else:
                yield np.array((beat.signal * fade(beat.span), *astuple(_measure(beat, self.leads))), self.row)


def measure_ecg(ecg: Ecg) -> Measurements:
    """Measure the first 10 s, with whichever standard leads it has. Raises EcgError if it has no usable beat."""
    if not (available := ecg.standard_leads):
        raise EcgError("no standard lead", f"found {', '.join(ecg.leads)}; name them I, II, V1 and so on")
    limbs = INDEPENDENT_LEADS if {"I", "II"} <= {*available} else available
    leads = tuple(lead for lead in available if lead in limbs)
    return _measure(beat_of(usable_signal(ecg, leads, for_model=False), ecg.fs), leads)


def beat_of(signal: np.ndarray, fs: float) -> Beat:
    return median_beat(filtered(signal, fs, BAND_HZ, MAINS_HZ, WORKING_RATE))


def _measure(beat: Beat, leads: tuple[str, ...]) -> Measurements:
    ecg = Ecg(beat.signal, BEAT_RATE, leads)
    signal = ecg.select(ecg.standard_leads)
    waves = find_waves(replace(beat, signal=signal))
    onset, end = max(0, round(waves.qrs_onset)), round(waves.qrs_end)
    qrs = dict(zip(ecg.standard_leads, signal[:, onset : end + 1], strict=True))
    t_wave = dict(zip(qrs, signal[:, end : round(waves.t_end)], strict=True)) if waves.t_end > end else {}

    def r(lead: str) -> float:
        return float(qrs[lead].max()) if lead in qrs else math.nan

    def s(lead: str) -> float:
        return float(-qrs[lead].min()) if lead in qrs else math.nan

    ms, rr = 1000 / BEAT_RATE, 60 / beat.heart_rate
    qt = _within(ms * (waves.t_end - waves.qrs_onset), 200, 750)
    return Measurements(
        heart_rate=beat.heart_rate,
        pr_ms=ms * (waves.qrs_onset - waves.p_onset),
        qrs_ms=_within(ms * (waves.qrs_end - waves.qrs_onset), 40, 260),
        qt_ms=qt,
        qtc_ms=qt / rr ** (1 / 2),
        qtc_fridericia_ms=qt / rr ** (1 / 3),
        qrs_axis=_axis(qrs),
        t_axis=_axis(t_wave),
        qrs_mv=float(np.mean([np.ptp(wave) for wave in qrs.values()])),
        r_avl_mv=max(r("aVL"), 0),
        sokolow_lyon_mv=s("V1") + float(np.maximum(r("V5"), r("V6"))),
        cornell_mv=r("aVL") + s("V3"),
    )


def _within(ms: float, low: float, high: float) -> float:
    """Outside these limits the marks have landed on another wave, or on noise."""
    return ms if low <= ms <= high else math.nan


def _axis(waves: dict[str, np.ndarray]) -> float:
    """From net areas. aVF sees √3/2 of what a bipolar lead at its angle would."""
    if "I" not in waves or "aVF" not in waves:
        return math.nan
    return math.degrees(math.atan2(waves["aVF"].sum() * 2 / math.sqrt(3), waves["I"].sum()))
