"""Readies another cohort's values for a model, and refuses those that cannot be on its scale."""

import warnings

import numpy as np
from sklearn.base import clone

from deltabmi.errors import DeltaBMIError
from deltabmi.models.tabular.inputs import Matrix
from deltabmi.models.tabular.preparation import UNDETECTED, Standardiser

MAX_SHIFT = 5.0  # SDs; mg/dL read as mmol/L gives 7 to 12
MIN_FOR_SCALING = 30
REMEDY = (
    "Give the values in the unit and on the scale that the model learned. For a whole cohort from another platform, "
    "declare `scaling: cohort` for its block in cohort.yaml."
)


def as_new_people(x: np.ndarray, matrix: Matrix, learned: Standardiser) -> np.ndarray:
    """Another cohort's batch 1 is not the model's batch 1, so no batch's mean is removed."""
    x, labels, own = x.copy(), matrix.panel.labels, matrix.own_scaling
    values = x[:, : len(labels)]
    x[:, len(labels) :] = np.nan
    if own.any():
        if len(x) < MIN_FOR_SCALING:
            raise DeltaBMIError(
                f"`scaling: cohort` needs at least {MIN_FOR_SCALING} visits to take a mean and SD from."
            )
        values[:, own] = learned.restore(clone(learned).fit_transform(x))[:, own]

    negative = (values < 0) & (values != UNDETECTED) & learned.logged_
    for column in np.flatnonzero(negative.any(axis=0)):
        raise DeltaBMIError(
            f"'{labels[column]}' holds {values[negative[:, column], column][0]:g}, and the model saw no value below "
            f"zero. Empty the cell if it is a code for a missing value. {REMEDY}"
        )
    # Not z-scores, since those raise a very low value to the detection limit.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of columns without a value
        typical = np.nanmedian(np.where(values == UNDETECTED, np.nan, values), axis=0)
        on_scale = np.where(learned.logged_, np.log(np.where(typical > 0, typical, learned.limit_)), typical)
        shift = (on_scale - learned.mean_) / learned.scale_
    for column in np.flatnonzero((np.abs(shift) > MAX_SHIFT) & learned.continuous_):
        usual = learned.restore(np.zeros(len(labels)))[column]
        raise DeltaBMIError(
            f"'{labels[column]}' is typically {typical[column]:.3g} here, {abs(shift[column]):.0f} SD from the model's "
            f"{usual:.3g}. {REMEDY}"
        )
    return x
