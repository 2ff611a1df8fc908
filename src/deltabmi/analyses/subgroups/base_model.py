"""The covariates of the risk model that the profiles are added to."""

import numpy as np
import pandas as pd

from deltabmi.cohort.markers import conversion
from deltabmi.models.subgroups.biomarkers import plain
from deltabmi.models.subgroups.profiles import Profiles

SCORE2_UNITS = {"hdl": "mmol/L", "ldl": "mmol/L", "triglycerides": "mmol/L", "creatinine": "mg/dL"}
WITH_AGE = ("smoking", "sbp", "total_cholesterol", "hdl", "glucose", "ln_egfr", "hx_diabetes")
CKD_EPI = {"female": (0.7, -0.241, 1.012), "male": (0.9, -0.302, 1.0)}


def egfr(creatinine_mg_dl: pd.Series, age: pd.Series, sex: str) -> pd.Series:
    """CKD-EPI 2021."""
    knee, power, factor = CKD_EPI[sex]
    ratio = creatinine_mg_dl / knee
    return 142 * factor * np.minimum(ratio, 1) ** power * np.maximum(ratio, 1) ** -1.2 * 0.9938**age


def score2_factors(model: Profiles) -> dict[str, float] | None:
    """From the model's units to SCORE2's; None if it lacks age, one of those biomarkers, or its unit."""
    units = {plain(name): model.units.get(name, "") for name in model.markers}
    factors = {name: conversion(name, units.get(name, ""), unit) or 0 for name, unit in SCORE2_UNITS.items()}
    return factors if all(factors.values()) and "age" in model.facts["covariates"] else None


def like_score2(people: pd.DataFrame, factors: dict[str, float], sex: str) -> pd.DataFrame:
    standard = people[list(factors)] * factors
    kidney = np.log(egfr(standard["creatinine"].clip(lower=0.1), people["age"], sex) / 90)
    total = standard["hdl"] + standard["ldl"] + standard["triglycerides"] / 2.2
    terms = people.drop(columns=["ldl", "triglycerides", "creatinine", "dbp"], errors="ignore")
    terms = terms.assign(total_cholesterol=total, ln_egfr=kidney, ln_egfr_squared=kidney**2)
    return terms.assign(**{f"age × {name}": (people["age"] - 60) * terms[name] for name in WITH_AGE if name in terms})
