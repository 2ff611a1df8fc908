"""Twelve-lead ECGs from a moving heart vector. Axes: x to the left, y to the feet, z to the back."""

from dataclasses import dataclass

import numpy as np

from deltabmi.ecg.preprocessing import SECONDS
from deltabmi.ecg.record import LIMB_LEADS

# Lead vectors: I and II on Einthoven's triangle; the chest leads fan from the right front to the left side.
_LIMB = np.array(list(LIMB_LEADS.values())) @ np.array([[1.0, 0.0, 0.0], [0.5, 0.866, 0.0]])
_CHEST_ANGLES = np.radians([115, 94, 70, 48, 24, 0])
_CHEST = np.column_stack([np.cos(_CHEST_ANGLES), np.full(6, 0.15), -np.sin(_CHEST_ANGLES)])
LEAD_VECTORS = np.vstack([_LIMB, _CHEST * np.array([1.1, 1.6, 1.6, 1.6, 1.4, 1.1])[:, None]])


@dataclass(frozen=True)
class Heart:
    axis: float  # frontal QRS axis, degrees
    voltage: float  # 1 is typical
    heart_rate: float
    pr_ms: float
    qrs_ms: float
    qt_ms: float
    chest_rotation: float  # degrees towards the back


def record_ecg(heart: Heart, fs: int, mains_hz: float, rng: np.random.Generator) -> np.ndarray:
    """12 × samples in mV, with breathing, baseline wander, muscle noise and mains hum."""
    time = np.arange(SECONDS * fs) / fs
    rr = 60 / heart.heart_rate
    onsets = -1 - rng.uniform(0, rr) + np.cumsum(rr * rng.normal(1, 0.025, int((SECONDS + 4) / rr)))
    pr, qrs, qt = heart.pr_ms / 1000, heart.qrs_ms / 1000, heart.qt_ms / 1000
    waves = np.array(
        [  # seconds from QRS onset, width, mV, frontal angle, angle towards the back
            (0.05 - pr, 0.022, 0.12, 55, -10),  # P
            (0.17 * qrs, 0.08 * qrs, 0.22, heart.axis + 180, -55),  # Q
            (0.46 * qrs, 0.12 * qrs, 1.20, heart.axis, heart.chest_rotation),  # R
            (0.77 * qrs, 0.10 * qrs, 0.50, heart.axis + 180, 60),  # S
            (qt - 0.10, 0.045, 0.30, 0.5 * heart.axis + 20, -30),  # T
        ]
    )
    centre, width, size, frontal, back = waves.T
    frontal, back = np.radians(frontal), np.radians(back)
    directions = np.stack([np.cos(frontal) * np.cos(back), np.sin(frontal) * np.cos(back), np.sin(back)])
    # Each sample takes each wave from its nearest beat.
    shifted = time - centre[:, None]
    since = shifted - onsets[np.searchsorted((onsets[1:] + onsets[:-1]) / 2, shifted)]
    vector = directions @ (size[:, None] * np.exp(-0.5 * (since / width[:, None]) ** 2))
    breathing = 1 + 0.03 * np.sin(2 * np.pi * 0.25 * time + rng.uniform(0, 2 * np.pi))
    return LEAD_VECTORS @ (heart.voltage * breathing * vector) + _interference(time, mains_hz, rng)


def _interference(time: np.ndarray, mains_hz: float, rng: np.random.Generator) -> np.ndarray:
    """Made for the eight independent leads, so that the limb leads keep their identities."""
    noise = rng.uniform(0.005, 0.02) * rng.standard_normal((8, len(time)))
    for hz, size in ((rng.uniform(0.1, 0.3), 0.06), (mains_hz, rng.uniform(0, 0.04))):
        noise += rng.normal(0, size, (8, 2)) @ np.stack([np.sin(2 * np.pi * hz * time), np.cos(2 * np.pi * hz * time)])
    return np.vstack([np.array(list(LIMB_LEADS.values())) @ noise[:2], noise[2:]])
