"""The median beat of a recording, from all of its leads together."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from deltabmi.errors import EcgError

WORKING_RATE = 500  # Hz at which beats are found and aligned
BEAT_RATE = 250
BEAT_SAMPLES, CENTRE = 256, 100  # 400 ms before the middle of the QRS, and 624 ms after
BEAT_TIMES = (np.arange(BEAT_SAMPLES) - CENTRE) / BEAT_RATE
FADE_SECONDS = 0.04
MIN_BEATS = 3
ALIKE = 0.9  # correlation of two QRS complexes of one kind
PREMATURE = 0.8  # of the usual RR interval
NOISY = 2.5  # times the usual distance from the median beat
HEART_RATES = (20, 240)
BREAK = 1.75  # times a long RR interval: a missed beat or a dead stretch
THRESHOLD, SMALLEST = 1.3, 0.3  # of a QRS: its slope against the local mean, and its size against the others


@dataclass(frozen=True)
class Beat:
    signal: np.ndarray  # leads × BEAT_SAMPLES in mV, zero on the PQ segment
    heart_rate: float  # over all beats, ectopic ones too
    span: tuple[float, float]  # seconds from its QRS to where its neighbours end and begin
    irregularity: float  # mean change from one RR interval to the next, in cycles
    count: int  # beats in the median
    p_likeness: float  # how alike those beats are where a P wave would be, from -1 to 1


def median_beat(signal: np.ndarray) -> Beat:
    """From filtered leads × samples at WORKING_RATE. Raises EcgError if too few beats are alike."""
    if len(signal) > 3 and np.linalg.matrix_rank(signal @ signal.T, rtol=1e-4, hermitian=True) < 2:
        raise EcgError("no usable beat", "all leads carry one signal")
    peaks, trust = find_peaks(signal)
    if len(peaks) < MIN_BEATS:
        raise EcgError("no usable beat", f"{len(peaks)} QRS complexes found")
    intervals = np.diff(peaks) / WORKING_RATE
    broken = intervals > BREAK * np.quantile(intervals, 0.75)
    # The edges of a dead stretch can pass for beats, so the intervals beside it are doubtful too.
    sound = np.convolve(broken, [1, 1, 1])[1:-1] == 0
    heart_rate, usual = 60 / float(intervals[sound if sound.any() else ~broken].mean()), float(np.median(intervals))
    if not HEART_RATES[0] <= heart_rate <= HEART_RATES[1]:
        raise EcgError("no usable beat", f"a rate of {heart_rate:.0f} a minute")

    padded = np.pad(signal, ((0, 0), (WORKING_RATE, WORKING_RATE)), constant_values=np.nan)
    kept, centres = _dominant(padded * trust, peaks + WORKING_RATE, np.append(usual, intervals) / usual)
    span = _own_span(float(np.median(intervals[kept[1:]])), float(np.median(intervals[kept[:-1]])))
    beats = _cut(padded, centres, np.round(BEAT_TIMES * WORKING_RATE).astype(int))
    beats -= np.nanmean(beats[..., _isoelectric(_median(beats) * trust)], axis=-1, keepdims=True)
    distance = np.sqrt(np.nanmean(((beats - _median(beats)) * fade(span)) ** 2, axis=(1, 2)))
    beats = beats[distance <= NOISY * np.median(distance)]
    irregularity = float(np.abs(np.diff(intervals)).mean()) / usual
    return Beat(_median(beats), heart_rate, span, irregularity, len(beats), _p_likeness(beats * trust, span[0]))


def find_peaks(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Samples of the QRS complexes; and a weight for each lead, under 1 if it is much noisier than the others.

    They are sought in the size of the heart vector less its largest leads, since an artefact is seldom in many.
    """
    from neurokit2 import ecg_findpeaks
    from scipy.signal import sosfiltfilt

    sharp = np.abs(sosfiltfilt(_qrs_band(), signal, padtype="even"))
    noise = np.median(sharp, axis=1, keepdims=True) + 1e-4
    trust = np.minimum(1, 3 * np.median(noise) / noise)
    size = np.linalg.norm(np.sort(sharp * trust, axis=0)[: len(signal) - len(signal) // 4], axis=0)
    found = ecg_findpeaks(size, WORKING_RATE, mindelay=60 / HEART_RATES[1], gradthreshweight=THRESHOLD)
    peaks = found["ECG_R_Peaks"].astype(int)
    # Its threshold follows the last second, so in a pause it settles on P waves and noise.
    return (peaks[size[peaks] > SMALLEST * np.quantile(size[peaks], 0.6)] if len(peaks) else peaks), trust


def fade(span: tuple[float, float]) -> np.ndarray:
    """1 within a beat's own span, fading to 0 where its neighbours begin and at the ends of the window."""
    start, end = max(BEAT_TIMES[0], span[0] - FADE_SECONDS / 2), min(BEAT_TIMES[-1], span[1] + FADE_SECONDS / 2)
    inside = np.minimum(BEAT_TIMES - start, end - BEAT_TIMES) / FADE_SECONDS
    return np.sin(np.pi / 2 * inside.clip(0, 1)) ** 2


def _own_span(rr_before: float, rr_after: float) -> tuple[float, float]:
    """A beat that comes early, as in bigeminy, has no P wave to leave room for."""
    room = 0.1 if rr_after < PREMATURE * rr_before else _seconds_before(rr_after)
    return -_seconds_before(rr_before), rr_after - room


def _seconds_before(cycle: float) -> float:
    """How long before its QRS a beat's cycle starts: once even a late T wave of the beat before has ended."""
    return min(-BEAT_TIMES[0], max(0.35 * cycle, cycle - 0.45 * cycle**0.5))


def _dominant(padded: np.ndarray, peaks: np.ndarray, earliness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which complexes are of the commonest kind and not premature, and the middle of each of those."""
    half, reach = round(0.07 * WORKING_RATE), round(0.06 * WORKING_RATE)
    around = np.nan_to_num(_cut(padded, peaks, np.arange(-half - reach, half + reach + 1)))
    correlations = _shifted_correlations(around, 2 * half + 1)
    alike, on_time = correlations.max(axis=1) >= ALIKE, earliness >= PREMATURE
    # Weighing by the pause before a beat settles bigeminy in favour of the sinus beats.
    template = (earliness.clip(max=1.5) ** 2 @ alike + 1e-3 * correlations.max(axis=1).sum(axis=0)).argmax()
    kept = alike[:, template]
    if (kept & on_time).sum() >= MIN_BEATS:
        kept = kept & on_time
    if kept.sum() < min(MIN_BEATS, len(peaks) - 1):
        raise EcgError("no usable beat", f"no {MIN_BEATS} of {len(peaks)} complexes are alike")

    aligned = (peaks + correlations[:, :, template].argmax(axis=1) - reach)[kept]
    offsets = np.arange(-2 * reach, 2 * reach + 1)
    speed = np.square(np.gradient(_median(_cut(padded, aligned, offsets)), axis=1)).sum(axis=0)
    return kept, aligned + round(float(offsets @ speed / speed.sum()))


def _shifted_correlations(beats: np.ndarray, width: int) -> np.ndarray:
    """Beat × shift × template, where the templates are the middle `width` samples of each beat."""
    from scipy.fft import irfft, next_fast_len, rfft

    def in_windows(values: np.ndarray) -> np.ndarray:
        running = np.pad(values.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
        return running[..., width:] - running[..., :-width]

    sizes = np.sqrt((in_windows(beats**2) - in_windows(beats) ** 2 / width).sum(axis=1).clip(min=1e-12))
    middle, length = sizes.shape[1] // 2, next_fast_len(beats.shape[2], real=True)
    templates = beats[..., middle : middle + width]
    templates = (templates - templates.mean(axis=2, keepdims=True)) / sizes[:, middle, None, None]
    products = rfft(beats, length).transpose(2, 0, 1) @ rfft(templates, length).conj().T
    return irfft(products, length, axis=0)[: sizes.shape[1]].transpose(1, 0, 2) / sizes[..., None]


def _isoelectric(beat: np.ndarray) -> slice:
    """The stillest 16 ms shortly before the QRS."""
    first, last, width = CENTRE - 30, CENTRE - 8, 4
    movement = sliding_window_view(np.linalg.norm(np.diff(beat[:, first:last]), axis=0), width).sum(axis=1)
    latest = first + int(np.flatnonzero(movement <= 1.5 * movement.min())[-1])  # an earlier one may be the top of P
    return slice(latest, latest + width + 1)


def _p_likeness(beats: np.ndarray, since: float) -> float:
    """The median correlation of each beat's stretch before the QRS with the mean of the others'."""
    from scipy.signal import detrend

    start = CENTRE - round(min(0.3, -since) * BEAT_RATE)
    stretches = detrend(np.nan_to_num(beats[..., start : max(start + 4, CENTRE - 16)])).reshape(len(beats), -1)
    others = stretches.sum(axis=0) - stretches
    sizes = np.linalg.norm(stretches, axis=1) * np.linalg.norm(others, axis=1)
    return float(np.median((stretches * others).sum(axis=1) / (sizes + 1e-12)))


def _cut(padded: np.ndarray, centres: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Beats × leads × offsets."""
    return np.ascontiguousarray(padded.take(centres[:, None] + offsets, axis=1).transpose(1, 0, 2))


def _median(beats: np.ndarray) -> np.ndarray:
    """Over the beats that reach each sample. np.nanmedian takes ten times as long."""
    ordered, known = np.sort(beats, axis=0), np.isfinite(beats).sum(axis=0, keepdims=True)
    middle = [np.take_along_axis(ordered, at, axis=0)[0] for at in (np.maximum(known - 1, 0) // 2, known // 2)]
    return np.nan_to_num((middle[0] + middle[1]) / 2)


@cache
def _qrs_band() -> np.ndarray:
    from scipy.signal import butter

    return butter(2, (6, 25), "bandpass", fs=WORKING_RATE, output="sos")
