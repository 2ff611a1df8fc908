"""The bias correction that turns a prediction into ΔBMI, and the conformal prediction interval."""

import math
from dataclasses import dataclass

import numpy as np

COVERAGE = 0.9
MIN_PEOPLE = 20
# Dividing by a slope that might be zero would magnify noise without bound.
MIN_SLOPE_IN_STANDARD_ERRORS = 3.0


@dataclass(frozen=True)
class Calibration:
    """predicted = intercept + slope × measured, fitted on `n` held-out people."""

    n: int
    intercept: float | None
    slope: float | None
    slope_se: float | None
    half_width: float | None  # of the 90% interval around a prediction
    reason: str = ""  # why there is no delta, if there is none

    def delta(self, predicted: np.ndarray, measured: np.ndarray) -> np.ndarray:
        if self.reason or self.intercept is None or self.slope is None:
            return np.full(len(predicted), np.nan)
        return (predicted - self.intercept) / self.slope - measured


def calibrate(predicted: np.ndarray, measured: np.ndarray) -> Calibration:
    """Fit on one visit per person, of people whom the model was not trained on."""
    n = len(measured)
    if n < MIN_PEOPLE or np.ptp(measured) == 0:
        return Calibration(n, None, None, None, None, f"the correction needs {MIN_PEOPLE} people whose values differ")
    centred = measured - measured.mean()
    slope = float(centred @ (predicted - predicted.mean()) / (centred @ centred))
    intercept = float(predicted.mean() - slope * measured.mean())
    residuals = predicted - intercept - slope * measured
    slope_se = math.sqrt(residuals @ residuals / (n - 2) / (centred @ centred))
    half_width = float(np.sort(np.abs(predicted - measured))[math.ceil(round((n + 1) * COVERAGE, 9)) - 1])
    clear = slope > max(MIN_SLOPE_IN_STANDARD_ERRORS * slope_se, 1e-6)
    reason = (
        f"the slope of predicted on measured, {slope:.3f} (standard error {slope_se:.3f}), is not clearly above zero"
    )
    return Calibration(n, intercept, slope, slope_se, half_width, "" if clear else reason)
