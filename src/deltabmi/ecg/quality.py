"""The gate that every recording passes, in training and in prediction, before it may give a number."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deltabmi.ecg.record import LIMB_LEADS, Ecg
from deltabmi.errors import EcgError

SECONDS = 10
MIN_SECONDS = 5
MIN_RATE, MAX_RATE = 100, 20_000
MAX_GAP_SECONDS = 0.1
FLAT_MV, MAX_FLAT_SECONDS = 0.02, 2.0
MIN_SWING_MV, MAX_USUAL_SWING_MV, MAX_SWING_MV = 0.1, 6.0, 40.0
MAX_CLIPPED_SECONDS, LOWEST_CLIP_MV, NEAR_MV = 0.1, 0.3, 0.05
MAX_LIMB_ERROR = 0.4  # as a share of the limb leads' own size; a wrong order gives about 1
WINDOW_SECONDS = 2  # holds a beat, and little of any drift


def usable_signal(ecg: Ecg, leads: Sequence[str], for_model: bool = True) -> np.ndarray:
    """The first 10 s of the leads, without padding and with short gaps bridged. Raises EcgError if they are unfit.

    Intervals survive clipping and wrong gains, so those are refused only `for_model`.
    """
    if not MIN_RATE <= ecg.fs <= MAX_RATE:
        raise EcgError(f"sampling rate outside {MIN_RATE} to {MAX_RATE} Hz", f"{ecg.fs:g} Hz")
    ecg = replace(ecg, signal=_unpadded(ecg.signal[:, : round(SECONDS * ecg.fs)], ecg.fs))
    signal = ecg.select(leads)
    if signal.shape[1] < MIN_SECONDS * ecg.fs:
        raise EcgError(f"shorter than {MIN_SECONDS} s", f"{signal.shape[1] / ecg.fs:.1f} s")
    for row in np.flatnonzero(~np.isfinite(signal).all(axis=1)).tolist():
        _bridge_gaps(signal[row], ecg.fs, leads[row])
    _check_voltage(signal, ecg.fs, leads)
    if for_model:
        _check_plateaus(signal, ecg.fs, leads)
        _check_limb_leads(ecg)
        if len(ranges := np.ptp(ecg.signal, axis=1)) > 5 and np.ptp(ranges) < 0.01 * ranges.max():
            raise EcgError("each lead was scaled to the same range", "the model needs true millivolts")
    return signal


def _unpadded(signal: np.ndarray, fs: float) -> np.ndarray:
    """Without zeros or gaps that all leads have at either end."""
    filled = np.flatnonzero((np.abs(signal) > 0).any(axis=0))
    if not len(filled):
        return signal
    first, end, least = filled[0], filled[-1] + 1, MAX_GAP_SECONDS * fs
    return signal[:, first * (first > least) : end if signal.shape[1] - end > least else None]


def _bridge_gaps(lead: np.ndarray, fs: float, name: str) -> None:
    known = np.flatnonzero(np.isfinite(lead))
    if not len(known):
        raise EcgError(f"lead {name} is missing", "it has no values")
    longest = np.diff(known, prepend=-1, append=len(lead)).max() - 1
    if longest > MAX_GAP_SECONDS * fs or len(known) < 0.9 * len(lead):
        raise EcgError("gaps in the signal", f"lead {name} has {len(known) / fs:.1f} s of {len(lead) / fs:.1f} s")
    lead[:] = np.interp(np.arange(len(lead)), known, lead[known])


def _check_voltage(signal: np.ndarray, fs: float, leads: Sequence[str]) -> None:
    window = round(WINDOW_SECONDS * fs)
    swings = np.ptp(signal[:, : signal.shape[1] // window * window].reshape(len(signal), -1, window), axis=2)
    widest = swings.max()
    if 0 < widest < MIN_SWING_MV:
        raise EcgError("implausibly small voltage", f"{widest:.3g} mV; check the gain and unit")
    if (whole := np.ptp(signal, axis=1)).min() < FLAT_MV:
        raise EcgError(f"lead {leads[int(whole.argmin())]} is flat")
    if widest > MAX_SWING_MV or np.median(swings) > MAX_USUAL_SWING_MV:
        raise EcgError("implausibly large voltage", f"{widest:.3g} mV; check the gain and unit")


def _check_plateaus(signal: np.ndarray, fs: float, leads: Sequence[str]) -> None:
    steady = signal[:, 1:] == signal[:, :-1]
    for row in np.flatnonzero(np.count_nonzero(steady, axis=1) >= MAX_CLIPPED_SECONDS * fs / 2).tolist():
        lead, changes = signal[row], np.flatnonzero(~steady[row])
        if np.diff(changes, prepend=-1, append=len(lead) - 1).max() > MAX_FLAT_SECONDS * fs:
            raise EcgError(f"lead {leads[row]} is flat", f"for over {MAX_FLAT_SECONDS:g} s")
        lead = lead[changes[0] : changes[-1] + 2]  # some devices repeat their first and last samples
        for limit in (lead.min(), lead.max()):
            stuck = np.count_nonzero(lead == limit)
            if stuck < MAX_CLIPPED_SECONDS * fs or max(abs(limit - np.median(lead)), abs(limit)) < LOWEST_CLIP_MV:
                continue
            # A rounded peak spends about as long just below its top.
            if stuck > 2 * (np.count_nonzero(np.abs(lead - limit) < NEAR_MV) - stuck):
                raise EcgError("clipped signal", f"lead {leads[row]} stays at {limit:.3g} mV")


def _check_limb_leads(ecg: Ecg) -> None:
    """Any two limb leads give the others. Slopes are compared, since a device may level each lead by itself."""
    rows = [ecg.leads.index(name) for name in LIMB_LEADS if name in ecg.leads]
    slopes = np.diff(ecg.signal[rows, :: max(1, round(ecg.fs / 100))])
    live = np.isfinite(slopes).all(axis=1) & slopes.any(axis=1)
    if live.sum() < 3:
        return
    slopes, sums = slopes[live], np.array([LIMB_LEADS[ecg.leads[row]] for row in rows])[live]
    errors = slopes[2:] - sums[2:] @ np.linalg.inv(sums[:2]) @ slopes[:2]
    if np.square(errors).mean() > MAX_LIMB_ERROR**2 * np.square(slopes).mean():
        raise EcgError("limb leads break Einthoven's identities", "check the order and names of the leads")
