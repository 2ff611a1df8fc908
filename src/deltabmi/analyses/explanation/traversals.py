"""Decoded beats along one feature, and words for what changes."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.explanation.features import label_of
from deltabmi.ecg.beats import BEAT_RATE, BEAT_TIMES, CENTRE
from deltabmi.ecg.record import Ecg
from deltabmi.models.ecg.vae import RATE, BeatVae

STEPS = np.linspace(-3, 3, 13)  # SDs from the mean
MIDDLE, ONE_SD = 6, 2  # positions in STEPS
NOTABLE_SDS, CAPTIONED = 0.15, 3
PARTS = {-0.06: "the P wave", 0.07: "the QRS", 0.15: "the ST segment", 1.0: "the T wave"}  # by their end, in seconds


@dataclass(frozen=True)
class Traversal:
    feature: str
    beats: np.ndarray  # steps × the VAE's leads × samples
    rates: np.ndarray
    predictions: np.ndarray  # the surrogate's mean at each step
    changes: str

    @property
    def rise(self) -> float:
        """Of the prediction, from one SD below the mean to one above."""
        return float(self.predictions[MIDDLE + ONE_SD] - self.predictions[MIDDLE - ONE_SD])


def decode_along(vae: BeatVae, feature: str) -> tuple[np.ndarray, np.ndarray]:
    """Beats and heart rates at each step, with every other feature at its mean."""
    scores = pd.DataFrame({name: vae.value_at(name, STEPS * (name == feature)) for name in [*vae.names, RATE]})
    return vae.decode(scores), scores[RATE].to_numpy()


def all_leads(beats: np.ndarray, leads: tuple[str, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    """(…, leads, samples) with every standard lead that follows from them."""
    unit = Ecg(np.eye(len(leads)), BEAT_RATE, leads)
    return unit.select(unit.standard_leads) @ beats, unit.standard_leads


def rhythm_strip(beat: np.ndarray, heart_rate: float, seconds: float) -> np.ndarray:
    """One lead's beat, repeated. Its ends are faded, so neighbours simply add."""
    starts = np.zeros(round(seconds * BEAT_RATE))
    starts[np.arange(0, len(starts), 60 / heart_rate * BEAT_RATE).astype(int)] = 1
    return np.convolve(starts, beat)[: len(starts)]


def moved_measurements(slopes: pd.DataFrame, units: Mapping[str, str]) -> str:
    """Those that one feature clearly moves in real people, if any."""
    notable = slopes[(slopes["holm_p"] < 0.05) & (slopes["standardised"].abs() >= NOTABLE_SDS)]
    strongest = notable.sort_values("standardised", key=abs, ascending=False).head(CAPTIONED)
    return ", ".join(f"{row.y} {_signed(row.change, units[row.y])}" for row in strongest.itertuples())


def largest_move(beats: np.ndarray, leads: tuple[str, ...]) -> str:
    """Where the decoded beat moves most for one SD."""
    change, names = all_leads((beats[MIDDLE + ONE_SD] - beats[MIDDLE - ONE_SD]) / 2, leads)
    lead, sample = np.unravel_index(np.abs(change).argmax(), change.shape)
    part = next(name for end, name in PARTS.items() if BEAT_TIMES[sample] < end)
    return f"{part} in {names[lead]} {_signed(change[lead, sample].item(), 'mV')}"


def explorer_data(
    traversals: Sequence[Traversal], leads: tuple[str, ...], quantity: str, unit: str
) -> dict[str, object]:
    mixing, names = all_leads(np.eye(len(leads)), leads)
    return {
        "leads": names,
        "mixing": mixing.tolist(),
        "rate": BEAT_RATE,
        "centre": CENTRE,
        "steps": STEPS.tolist(),
        "quantity": quantity,
        "unit": unit,
        "features": [
            {
                "label": label_of(traversal.feature),
                "changes": traversal.changes,
                "rates": traversal.rates.round(1).tolist(),
                "predictions": traversal.predictions.round(3).tolist(),
                "microvolts": base64.b64encode((1000 * traversal.beats).round().astype("<i2").tobytes()).decode(),
            }
            for traversal in traversals
        ],
    }


def _signed(value: float, unit: str) -> str:
    digits = f"{value:+.0f}" if abs(value) >= 9.95 else f"{value:+.2g}"
    return f"{digits}{'' if unit == '°' else ' '}{unit}".strip().replace("-", "−")
