"""A crossover diet trial among the people who had blood drawn twice, with known predictors of weight loss."""

import numpy as np
import pandas as pd

from deltabmi.cohort.names import MEAL_TEST
from deltabmi.cohort.simulation.omics import Omics

PEOPLE = 102
DIETS = {"refined": 0.5, "whole_grain": -0.7, "low_gluten": -0.5}  # weight change in %
PREDICTORS = {"metabolites.met_020": -1.5, "proteins.pro_030": 1.0, "meal_test.glucose area": 0.8}  # % per SD
NOISE_SD, WITH_MEAL = 1.0, 0.85
MINUTES = np.array([0, 30, 60, 120, 180])
SERIES = {"glucose": (5.2, 2.5), "insulin": (60, 300)}  # fasting, and the rise at the peak


def with_trial(omics: Omics, rng: np.random.Generator, null: bool) -> Omics:
    sampled = omics.visits[omics.visits["visit_id"].isin(omics.blocks["labs"]["visit_id"])]
    twice = sampled.loc[sampled["person_id"].duplicated(), "person_id"].drop_duplicates().sort_values()[:PEOPLE]
    rows = sampled[sampled["person_id"].isin(twice)].sort_values(["person_id", "date"]).groupby("person_id").head(2)
    n, people = len(rows), len(twice)
    pairs = np.column_stack([np.full(people, "refined"), rng.choice(list(DIETS)[1:], people)])
    diet, peak = pd.Series(rng.permuted(pairs, axis=1).ravel(), rows.index), rng.normal(size=n)

    signal = np.zeros(n)
    for name, slope in PREDICTORS.items():
        block, _, feature = name.partition(".")
        if block != MEAL_TEST:
            logs = np.log(omics.blocks[block].set_index("visit_id")[feature][rows["visit_id"]].to_numpy(float))
        signal += slope * (peak if block == MEAL_TEST else np.nan_to_num((logs - 2) / 0.5))
    change = (diet.map(DIETS) + signal * (not null) + rng.normal(0, NOISE_SD, n)) / 100
    before = rows["bmi"] * np.repeat(rng.normal(1.71, 0.08, people), 2) ** 2
    trial = pd.DataFrame(
        {"diet": diet, "weight_before": before.round(1), "weight_after": (before * (1 + change)).round(1)}
    )

    shape = MINUTES / 45 * np.exp(1 - MINUTES / 45)
    meal = rows[["visit_id"]].copy()
    for name, (fasting, rise) in SERIES.items():
        size = np.exp(0.4 * (peak if name == "glucose" else rng.normal(size=n)))
        values = (fasting + rise * np.outer(size, shape)) * rng.lognormal(0, 0.04, (n, len(MINUTES)))
        meal[[f"{name}_{minute}" for minute in MINUTES]] = values.round(2)
    return Omics(omics.visits.join(trial), omics.blocks | {MEAL_TEST: meal[rng.random(n) < WITH_MEAL]})
