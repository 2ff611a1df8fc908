"""The measurements of a cohort's ECGs, as one of its blocks."""

import numpy as np
import pandas as pd

from deltabmi.cohort.cohort import Block, Cohort, find_column
from deltabmi.cohort.names import ECG_BLOCK
from deltabmi.ecg.cache import Cache, Signals
from deltabmi.ecg.measurements import MEASUREMENTS, MedianBeats


def with_ecg_block(cohort: Cohort, cache: Cache) -> Cohort:
    """A block that the cohort has under that name, such as its machines' own measurements, is kept."""
    if ECG_BLOCK in cohort.blocks:
        return cohort
    visits = cohort.visits.dropna(subset=find_column(cohort.visits, "ecg", "the ECG files"))
    beats = cache.signals(cohort.ecg_paths(visits), MedianBeats(), cohort.declared)
    usable = beats.rows >= 0
    features = measurement_table(beats, beats.rows[usable]).set_axis(visits.loc[usable, "visit_id"])
    return cohort.with_blocks({ECG_BLOCK: Block(features)})


def measurement_table(beats: Signals, rows: np.ndarray) -> pd.DataFrame:
    store = beats.open()
    return with_unbroken_axes(pd.DataFrame({name: store[name][rows] for name in MEASUREMENTS}, dtype=float))


def with_unbroken_axes(table: pd.DataFrame) -> pd.DataFrame:
    """Angles from -135° to 225°, so that they wrap around where they are rarest and can enter a linear model."""
    angles = table.filter(regex="(?i)axis")
    return table.assign(**(np.mod(angles + 135, 360) - 135))
