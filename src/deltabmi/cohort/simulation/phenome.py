"""Further simulated diseases, a few of which follow the hidden adiposity. All run in families."""

import numpy as np
import pandas as pd

from deltabmi.cohort.simulation.population import HIDDEN_SD, Population, diagnose

HITS = ("G47", "I48", "K76", "M10", "N18")
OTHERS = (
    *("A09", "B34", "C44", "D12", "D50", "E03", "F32", "F41", "G43", "H25", "H40", "H90", "I83", "J06", "J18", "J30"),
    *("K21", "K40", "K57", "L20", "L40", "M17", "M75", "M81", "N20", "N39", "R05", "R51", "S52", "T78"),
)
FAMILY_SD = 0.5  # of the log hazard


def simulate_phenome(
    population: Population, families: pd.Series, effect: float, rng: np.random.Generator
) -> pd.DataFrame:
    first = population.visits.drop_duplicates("person_id").reset_index(drop=True)
    family, parts = pd.factorize(families.fillna(first["person_id"]))[0], []
    for category in (*HITS, *OTHERS):
        risk = 0.02 * (first["age"] - 55) + rng.normal(0, FAMILY_SD, len(first))[family]
        risk += 1.5 * effect * first["hidden_adiposity"] / HIDDEN_SD * (category in HITS)
        rate = 0.015 if category in HITS else rng.uniform(0.004, 0.02)
        disease = (rate, 2 * rate, *[(f"{category}.0", f"{category}.9")] * 2)
        parts.append(diagnose(first, population.people, np.exp(risk), disease, rng).assign(system="icd10"))
    return pd.concat(parts)
