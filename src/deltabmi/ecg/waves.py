"""Where the waves of a median beat begin and end, in samples of the beat."""

from dataclasses import dataclass

import numpy as np

from deltabmi.ecg.beats import BEAT_RATE, CENTRE, Beat

BOUNDARIES = [("(", 0), ("(", 1), (")", 1), (")", 2)]  # wfdb's marks for P onset, QRS onset, QRS end and T end
SPEED_SMOOTHING = 0.008  # seconds
ONSET_SPEED, END_SPEED, CORE_SPEED = 0.1, 0.08, 0.4  # of the QRS's top speed
MIN_P_MV = 0.03
# Fibrillation leaves nothing alike before each QRS. Flutter does, so an irregular rhythm needs more proof.
P_LIKENESS, P_LIKENESS_IF_IRREGULAR, IRREGULAR = 0.65, 0.9, 0.12


@dataclass(frozen=True)
class Waves:
    """NaN where a wave is not found."""

    p_onset: float
    qrs_onset: float
    qrs_end: float
    t_end: float


def find_waves(beat: Beat) -> Waves:
    """The median over the leads of wfdb's wavelet delineator.

    It cuts wide and paced complexes short, so the QRS is averaged with the span over which the heart vector moves.
    """
    marks = _marks_by_lead(beat)
    p_onset, onset, _, t_end = map(_consensus, marks.T)
    first, last = _moving_span(beat.signal)
    duration = float(np.nanmean([_consensus(marks[:, 2] - marks[:, 1]), last - first]))
    onset = first if np.isnan(onset) else onset
    return Waves(p_onset if _has_p_wave(beat, p_onset, onset) else np.nan, onset, onset + duration, t_end)


def _marks_by_lead(beat: Beat) -> np.ndarray:
    """Leads × boundaries. One cycle of each lead is joined to the next, so that one call delineates them all."""
    from wfdb.processing import delineate

    length, before = round((beat.span[1] - beat.span[0]) * BEAT_RATE), round(-beat.span[0] * BEAT_RATE)
    cycles = beat.signal.take(np.arange(length) + CENTRE - before, axis=1, mode="clip")
    strip = np.cumsum(np.diff(cycles, prepend=cycles[:, :1]))  # no step at the joins
    found = delineate(strip, BEAT_RATE, before + length * np.arange(len(cycles)))
    marks = np.full((len(cycles), len(BOUNDARIES)), np.nan)
    for sample, *mark in zip(found.sample, found.symbol, found.num, strict=True):
        if tuple(mark) in BOUNDARIES:
            marks[sample // length, BOUNDARIES.index(tuple(mark))] = sample % length + CENTRE - before
    return marks


def _consensus(by_lead: np.ndarray) -> float:
    found = by_lead[np.isfinite(by_lead)]
    return float(np.median(found)) if 3 * len(found) >= len(by_lead) else np.nan


def _moving_span(signal: np.ndarray) -> tuple[float, float]:
    from scipy.ndimage import gaussian_filter1d

    speed = np.linalg.norm(gaussian_filter1d(signal, SPEED_SMOOTHING * BEAT_RATE, order=1), axis=0)
    speed /= speed[CENTRE - 20 : CENTRE + 20].max()
    core = CENTRE - 30 + np.flatnonzero(speed[CENTRE - 30 : CENTRE + 35] > CORE_SPEED)
    return core[0] - _until_slow(speed[core[0] :: -1], ONSET_SPEED), core[-1] + _until_slow(
        speed[core[-1] :], END_SPEED
    )


def _until_slow(speed: np.ndarray, limit: float) -> float:
    """Samples until the speed falls below the limit and stays there for two."""
    slow = np.flatnonzero((speed[1:-1] < limit) & (speed[2:] < limit))
    at = 1 + (slow[0] if len(slow) else speed[1:30].argmin())
    return float(at - np.clip((limit - speed[at]) / max(speed[at - 1] - speed[at], 1e-9), 0, 1))


def _has_p_wave(beat: Beat, p_onset: float, qrs_onset: float) -> bool:
    if not 0 <= p_onset < qrs_onset - 0.06 * BEAT_RATE:
        return False
    size = np.ptp(beat.signal[:, round(p_onset) : round(qrs_onset) - 4], axis=1).max()
    needed = P_LIKENESS_IF_IRREGULAR if beat.irregularity > IRREGULAR else P_LIKENESS
    return bool(size >= MIN_P_MV and beat.p_likeness >= needed)
