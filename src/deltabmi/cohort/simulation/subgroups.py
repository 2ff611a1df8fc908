"""Planted subgroups: profiles of clinical biomarkers, and manifolds in a block of NMR measures.

Members are drawn by their hidden adiposity, so they fall ill more often. A null cohort has no members.
"""

import numpy as np
import pandas as pd

from deltabmi.cohort.simulation.omics import Omics
from deltabmi.cohort.simulation.population import HIDDEN_SD

PROFILES: dict[str, dict[str, float]] = {
    "DHT": {"sbp": 70, "dbp": 48},
    "DLT": {"alt": 45},
    "high_creatinine": {"creatinine": 1.0},
}  # shifts
PROFILE_SHARE = 0.08
CATEGORIES, SIZE = ("a", "b", "c"), 16  # the first has a subgroup, the second is a curve, and the third a cloud
SUBGROUP_SHARE, SHIFT, NOISE = 0.18, 3.2, 0.5


def with_subgroups(omics: Omics, rng: np.random.Generator, null: bool) -> Omics:
    sampled = omics.visits[omics.visits["visit_id"].isin(omics.blocks["labs"]["visit_id"])]
    person, first = pd.factorize(sampled["person_id"])[0], sampled.drop_duplicates("person_id")
    n, hidden = len(sampled), first["hidden_adiposity"].to_numpy() / HIDDEN_SD

    def members(share: float) -> np.ndarray:
        liability = hidden + rng.normal(size=len(first))
        return (liability > np.quantile(liability, 1 - share)) & (not null)

    profile = np.where(members(PROFILE_SHARE * len(PROFILES)), rng.choice(list(PROFILES), len(first)), "BC")[person]
    inside = members(SUBGROUP_SHARE)[person]
    clinic = sampled[["sbp", "dbp"]].assign(
        alt=(22 + 0.5 * (sampled["bmi"] - 27) + rng.normal(0, 5, n)).clip(lower=3),
        creatinine=0.8 + 0.15 * (sampled["sex"] == "male") + rng.normal(0, 0.11, n),
    )
    for name, shifts in PROFILES.items():
        clinic[list(shifts)] += np.outer(profile == name, list(shifts.values()))
    clinic = clinic.round(2).assign(
        smoking=rng.choice(["never", "former", "current"], len(first), p=[0.55, 0.28, 0.17])[person],
        met_minutes=rng.lognormal(6.8, 0.9, n).round(),
        hx_stroke=(rng.random(len(first)) < 0.04 + 0.08 * (hidden > 1)).astype(int)[person],
        planted_profile=profile,
        planted_subgroup=inside.astype(int),
    )
    visits = omics.visits.drop(columns=["sbp", "dbp"]).join(clinic)
    return Omics(visits, omics.blocks | {"nmr": sampled[["visit_id"]].join(_nmr(inside, rng).set_axis(sampled.index))})


def _nmr(inside: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    along = rng.normal(size=(len(CATEGORIES), len(inside), 1))
    shapes = (
        0.4 * along[0] + SHIFT * inside[:, None],
        along[1] + 0.3 * np.linspace(-1, 1, SIZE) * along[1] ** 2,
        0.6 * along[2],
    )
    values = np.hstack([shape + rng.normal(0, NOISE, (len(inside), SIZE)) for shape in shapes])
    names = [f"nmr_{category}{number:02d}" for category in CATEGORIES for number in range(1, SIZE + 1)]
    return pd.DataFrame(np.exp(0.3 * values).round(4), columns=names)
