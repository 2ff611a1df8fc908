"""Filters and resamples recordings. Voltages stay in millivolts throughout."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from deltabmi.ecg.facts import Facts
from deltabmi.ecg.formats.common import Declared
from deltabmi.ecg.quality import SECONDS, usable_signal
from deltabmi.ecg.reading import read_recording
from deltabmi.ecg.record import Ecg
from deltabmi.errors import EcgError

DTYPE = np.float16  # 0.05% relative error, at half the disk space


class Preparation(Protocol):
    """A frozen dataclass that turns recordings into rows of the cache."""

    @property
    def leads(self) -> tuple[str, ...]: ...

    @property
    def for_model(self) -> bool: ...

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
    band_last: bool = False  # after resampling, so that every source rate meets the same filter
    for_model = True

    @property
    def row(self) -> np.dtype:
        return np.dtype((DTYPE, (len(self.leads), SECONDS * self.rate)))

    def rows(self, signals: np.ndarray, fs: float) -> np.ndarray:
        if self.band_last:
            resampled = filtered(signals, fs, None, self.mains_hz, self.rate)
            cleaned = filtered(resampled, self.rate, self.band_hz, (), self.rate).astype(DTYPE)
        else:
            cleaned = filtered(signals, fs, self.band_hz, self.mains_hz, self.rate).astype(DTYPE)
        # A short recording repeats, since zeros would read as low voltage.
        return np.take(cleaned, np.arange(SECONDS * self.rate), axis=-1, mode="wrap")


@dataclass(frozen=True)
class Headers:
    """Keeps what a file says of its recording, and nothing of the signal."""

    @property
    def row(self) -> np.dtype:
        texts = [("person_id", "U64"), ("date", "datetime64[s]"), ("device", "U64")]
        return np.dtype([*texts, ("age", float), ("sex", "U6"), ("height", float), ("weight", float)])

    def row_of(self, facts: Facts) -> np.ndarray:
        kinds = (self.row[name].kind for name in self.row.names or ())
        cells = ((value or "") if kind == "U" else value for value, kind in zip(astuple(facts), kinds, strict=True))
        return np.array(tuple(cells), self.row)


@dataclass(frozen=True)
class Prepared:
    """What became of one file: its row of the cache, or the problem with it."""

    row: np.ndarray | None = None
    waveform: str = ""  # a fingerprint of the samples as read
    files: tuple[Path, ...] = ()
    facts: Facts = Facts()
    twin: str = ""  # of the leads that were used, and so the same for a copy in another format
    reason: str = ""
    problem: str = ""


def prepare_files(
    paths: Sequence[Path], settings: Preparation | Headers, declared: Declared = Declared()
) -> list[Prepared]:
    """Read and preprocess files. Those of one rate and length are filtered together, which is faster."""
    results = [Prepared()] * len(paths)
    alike = defaultdict(list)
    for position, path in enumerate(paths):
        try:
            ecg = read_recording(path, declared, SECONDS)
            if isinstance(settings, Headers):
                results[position] = Prepared(settings.row_of(ecg.facts), files=ecg.files)
                continue
            results[position] = Prepared(waveform=_fingerprint(ecg), files=ecg.files, facts=ecg.facts)
            signal = usable_signal(ecg, settings.leads, settings.for_model)
            alike[ecg.fs, signal.shape].append((position, signal))
        except EcgError as error:
            results[position] = _failed(results[position], error)
    for (fs, _), members in alike.items():
        assert not isinstance(settings, Headers)
        rows = settings.rows(np.stack([signal for _, signal in members]), fs)
        for (at, signal), row in zip(members, rows, strict=True):
            if isinstance(row, EcgError):
                results[at] = _failed(results[at], row)
            else:
                results[at] = replace(results[at], row=row, twin=_twin(signal))
    return results


def filtered(
    signals: np.ndarray, fs: float, band_hz: tuple[float, float] | None, mains_hz: tuple[float, ...], rate: int
) -> np.ndarray:
    """Zero-phase filter (…, samples) at `fs`, and resample to `rate`."""
    from scipy.signal import resample_poly, sosfiltfilt

    # Mirrored ends: the default, a point reflection, makes a step when a recording starts inside a QRS.
    if sections := _filters(fs, band_hz, mains_hz):
        signals = sosfiltfilt(np.concatenate(sections), signals, padtype="even", padlen=round(fs))
    ratio = Fraction(rate / fs).limit_denominator(2000)
    if ratio == 1:
        return signals
    # Zeros would make a step at the ends of a signal that still has its offset.
    padding = "constant" if band_hz else "edge"
    return resample_poly(signals, ratio.numerator, ratio.denominator, axis=-1, padtype=padding)


@cache
def _filters(fs: float, band_hz: tuple[float, float] | None, mains_hz: tuple[float, ...]) -> list[np.ndarray]:
    """Second-order sections; an edge or a notch at or above the Nyquist frequency has nothing to remove."""
    from scipy.signal import butter, iirnotch

    edges = zip(band_hz or (), ("highpass", "lowpass"), strict=False)
    sections = [butter(3, hz, kind, fs=fs, output="sos") for hz, kind in edges if hz < fs / 2]
    return sections + [np.concatenate(iirnotch(hz, Q=30, fs=fs))[None] for hz in mains_hz if hz < fs / 2]


def _failed(prepared: Prepared, error: EcgError) -> Prepared:
    return replace(prepared, reason=error.reason, problem=str(error))


def _fingerprint(ecg: Ecg) -> str:
    by_name = np.argsort(ecg.leads)
    samples = ecg.signal[by_name, : round(SECONDS * ecg.fs)].tobytes()
    return hashlib.sha256(f"{ecg.fs}{sorted(ecg.leads)}".encode() + samples).hexdigest()[:16]


def _twin(signal: np.ndarray) -> str:
    # To the microvolt. The offset keeps half microvolts, which are common, from rounding either way.
    return hashlib.sha256(np.rint(signal * 1000 + 0.123).astype(np.int32).tobytes()).hexdigest()[:16]
