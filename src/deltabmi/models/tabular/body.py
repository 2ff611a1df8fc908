"""Refuses predictors that restate the target: with weight among its inputs, a BMI model learns nothing from blood."""

import re

import numpy as np
import pandas as pd

from deltabmi.errors import DeltaBMIError

WORDS = (
    "bmi|imc|whtr|whr|bsa|weight|bodyweight|wt|wgt|height|hgt|waist|hip|hips|girth|circumference|circ|skinfold|muac"
    "|obese|obesity|overweight|adiposity|bodyfat|peso|poids|gewicht|bmx[a-z]+|bmi\\d\\d+"
    "|body_(mass|fat|surface)|(fat|lean|muscle|fat_free)_(mass|percent|percentage|pct)|(visceral|trunk)_fat"
)
BODY = re.compile(rf"(^|_)({WORDS})(_|$)")
INNOCENT = re.compile(r"(molecular|dry|wet|birth)_weight|peak_height")
GAP = re.compile(r"(^|_)delta(_percent)?$")  # a run's score that is computed from the measured target
RESTATES, MIN_PEOPLE = 0.97, 30


def words_of(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")


def is_body_measure(name: str) -> bool:
    return bool(BODY.search(INNOCENT.sub("", words_of(name))))


def restatements(features: pd.DataFrame, visits: pd.DataFrame, target: str) -> dict[str, str]:
    """By name, and under any name by being a near copy of the target or of one of the visits' body measures."""
    about_body = is_body_measure(target)
    why = {
        name: "is computed from the measured target" if GAP.search(words_of(name)) else "is a body measure"
        for name in features
        if (about_body and is_body_measure(name)) or GAP.search(words_of(name))
    }
    measures = [name for name in visits.select_dtypes("number") if about_body and is_body_measure(name)]
    for measure in dict.fromkeys([target, *measures]):
        for name in near_copies(features, visits[measure], RESTATES):
            why.setdefault(name, f"is nearly a copy of {measure}")
    return why


def refuse_restatements(features: pd.DataFrame, visits: pd.DataFrame, target: str) -> None:
    if why := restatements(features, visits, target):
        name, listed = next(iter(why)), ",".join(one if one.isidentifier() else repr(one) for one in why)
        raise DeltaBMIError(
            f"The predictor '{name}' {why[name]}, so it would restate {target}. Leave "
            f'{"it" if len(why) == 1 else "these"} out with "model.without=[{listed}]". A name that is no body '
            "measure after all can be listed in model.allow."
        )


def near_copies(features: pd.DataFrame, values: pd.Series, threshold: float) -> list[str]:
    """The features that correlate with the values, as they are or as logarithms, beyond the threshold."""
    x, y = features.to_numpy(float), values.to_numpy(float)
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    copies = np.zeros(x.shape[1], bool)
    with np.errstate(invalid="ignore", divide="ignore"):
        for left, right in ((x, y), (np.log(x), np.log(y))):
            known = np.isfinite(left) & np.isfinite(right)[:, None]
            n, finite = known.sum(axis=0), np.isfinite(right)
            centre = left.sum(axis=0, where=known) / n
            left, right = (
                np.where(known, left - centre, 0),
                np.where(finite, right - right.sum(where=finite) / finite.sum(), 0),
            )
            squares, spread = np.einsum("ij,ij->j", left, left), (right * right) @ known - (right @ known) ** 2 / n
            varies = (squares > 1e-18 * n * centre**2) & (spread > 1e-12) & (n >= MIN_PEOPLE)
            copies |= varies & (np.abs(right @ left) > threshold * np.sqrt(spread * squares))
    return list(features.columns[copies])
