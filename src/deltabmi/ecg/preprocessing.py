"""Checks, filters and resamples recordings. Voltages stay in millivolts throughout."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from deltabmi.ecg.reading import read_ecg
from deltabmi.ecg.record import Ecg
from deltabmi.errors import EcgError

SECONDS = 10
MIN_SECONDS = 5
MIN_RATE, MAX_RATE = 100, 20_000
MAX_GAP_SECONDS = 0.1
FLAT_MV = 0.02
MIN_SWING_MV, MAX_SWING_MV = 0.1, 40.0
DTYPE = np.float16  # 0.05% relative error, at half the disk space


class Preparation(Protocol):
    """A frozen dataclass that turns recordings into rows of the cache."""

    @property
    def leads(self) -> tuple[str, ...]: ...

    @property
    def row(self) -> np.dtype: ...

    def rows(self, signals: np.ndarray, fs: float) -> Iterable[np.ndarray | EcgError]:
        """A row, or why there is none, for each of recordings × leads × samples."""


@dataclass(frozen=True)
class Preprocessing:
    """Ten filtered seconds at one rate."""

    leads: tuple[str, ...]
    rate: int
    band_hz: tuple[float, float]
    mains_hz: tuple[float, ...]

    @property
    def row(self) -> np.dtype:
        return np.dtype((DTYPE, (len(self.leads), SECONDS * self.rate)))

    def rows(self, signals: np.ndarray, fs: float) -> np.ndarray:
        cleaned = filtered(signals, fs, self.band_hz, self.mains_hz, self.rate).astype(DTYPE)
        # A short recording repeats, since zeros would read as low voltage.
        return np.take(cleaned, np.arange(SECONDS * self.rate), axis=-1, mode="wrap")


@dataclass(frozen=True)
class Prepared:
    """What became of one file: its row of the cache, or the problem with it."""

    row: np.ndarray | None = None
    waveform: str = ""  # a fingerprint of the samples as read
    files: tuple[Path, ...] = ()
    reason: str = ""
    problem: str = ""


def prepare_files(paths: Sequence[Path], settings: Preparation) -> list[Prepared]:
    """Read and preprocess files. Those of one rate and length are filtered together, which is faster."""
    results = [Prepared()] * len(paths)
    alike = defaultdict(list)
    for position, path in enumerate(paths):
        try:
            ecg = read_ecg(path)
            signal = usable_signal(ecg, settings.leads)
            alike[ecg.fs, signal.shape].append((position, signal, _fingerprint(ecg), ecg.files))
        except EcgError as error:
            results[position] = _failed(error)
    for (fs, _), members in alike.items():
        rows = settings.rows(np.stack([member[1] for member in members]), fs)
        for (position, _, waveform, files), row in zip(members, rows, strict=True):
            results[position] = _failed(row) if isinstance(row, EcgError) else Prepared(row, waveform, files)
    return results


def usable_signal(ecg: Ecg, leads: Sequence[str]) -> np.ndarray:
    """The first 10 s of the leads, short gaps bridged. Raises EcgError if they cannot be an ECG."""
    if not MIN_RATE <= ecg.fs <= MAX_RATE:
        raise EcgError(f"sampling rate outside {MIN_RATE} to {MAX_RATE} Hz", f"{ecg.fs:g} Hz")
    signal = ecg.select(leads)[:, : round(SECONDS * ecg.fs)]
    if signal.shape[1] < MIN_SECONDS * ecg.fs:
        raise EcgError(f"shorter than {MIN_SECONDS} s")
    for row in np.flatnonzero(~np.isfinite(signal).all(axis=1)).tolist():
        _bridge_gaps(signal[row], ecg.fs, leads[row])

    swing = np.ptp(signal, axis=1)
    if swing.max() > MAX_SWING_MV:
        raise EcgError("implausibly large voltage", f"{swing.max():.3g} mV; check the gain and unit")
    if 0 < swing.max() < MIN_SWING_MV:
        raise EcgError("implausibly small voltage", f"{swing.max():.3g} mV; check the gain and unit")
    if swing.min() < FLAT_MV:
        raise EcgError(f"lead {leads[int(swing.argmin())]} is flat")
    return signal


def filtered(
    signals: np.ndarray, fs: float, band_hz: tuple[float, float], mains_hz: tuple[float, ...], rate: int
) -> np.ndarray:
    """Zero-phase filter (…, samples) at `fs`, and resample to `rate`."""
    from scipy.signal import resample_poly, sosfiltfilt

    # Mirrored ends: the default, a point reflection, makes a step when a recording starts inside a QRS.
    signals = sosfiltfilt(_filters(fs, band_hz, mains_hz), signals, padtype="even", padlen=round(fs))
    ratio = Fraction(rate / fs).limit_denominator(2000)
    return signals if ratio == 1 else resample_poly(signals, ratio.numerator, ratio.denominator, axis=-1)


@cache
def _filters(fs: float, band_hz: tuple[float, float], mains_hz: tuple[float, ...]) -> np.ndarray:
    """Second-order sections; an edge or a notch at or above the Nyquist frequency has nothing to remove."""
    from scipy.signal import butter, iirnotch

    low, high = band_hz
    sections = [butter(3, low, "highpass", fs=fs, output="sos")]
    if high < fs / 2:
        sections.append(butter(3, high, "lowpass", fs=fs, output="sos"))
    sections += [np.concatenate(iirnotch(hz, Q=30, fs=fs))[None] for hz in mains_hz if hz < fs / 2]
    return np.concatenate(sections)


def _failed(error: EcgError) -> Prepared:
    return Prepared(reason=error.reason, problem=str(error))


def _bridge_gaps(lead: np.ndarray, fs: float, name: str) -> None:
    known = np.flatnonzero(np.isfinite(lead))
    longest = np.diff(known, prepend=-1, append=len(lead)).max() - 1
    if longest > MAX_GAP_SECONDS * fs or len(known) < 0.9 * len(lead):
        raise EcgError("gaps in the signal", f"lead {name}, up to {longest / fs:.2g} s")
    lead[:] = np.interp(np.arange(len(lead)), known, lead[known])


def _fingerprint(ecg: Ecg) -> str:
    by_name = np.argsort(ecg.leads)
    samples = ecg.signal[by_name, : round(SECONDS * ecg.fs)].tobytes()
    return hashlib.sha256(f"{ecg.fs}{sorted(ecg.leads)}".encode() + samples).hexdigest()[:16]
