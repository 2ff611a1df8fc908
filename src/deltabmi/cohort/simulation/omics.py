"""Simulated blood and stool, and an intervention's repeat visits.

Blood follows a metabolic BMI: the measured one plus the hidden adiposity that also shapes the ECG and the hazards.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.cohort.simulation.population import Population

# Analytes, how many of them follow the metabolic BMI, and the strongest one's correlation with it.
PANELS = {"metabolites": (120, 12, 0.62), "proteins": (60, 8, 0.72)}
# Median, SD of the logarithm, and correlation with the metabolic BMI.
LABS = {
    "triglycerides": (115, 0.45, 0.45),
    "hdl": (54, 0.25, -0.45),
    "ldl": (115, 0.28, 0.15),
    "glucose": (96, 0.11, 0.4),
    "insulin": (9, 0.55, 0.6),
    "crp": (1.5, 0.9, 0.45),
    "hba1c": (5.4, 0.07, 0.3),
    "adiponectin": (8, 0.45, -0.4),
    "vitamin_d": (28, 0.35, -0.2),
    "sodium": (140, 0.015, 0),
    "potassium": (4.2, 0.08, 0),
    "calcium": (9.4, 0.04, 0),
    "platelets": (245, 0.22, 0),
}
LAB_UNITS = dict.fromkeys(["triglycerides", "hdl", "ldl", "glucose"], "mg/dL") | {"insulin": "uU/mL"}
# Mean, SD, and correlation with the metabolic BMI.
PHENOTYPES = {
    "body_fat_percent": (31, 7, 0.7),
    "android_gynoid_ratio": (1, 0.16, 0.55),
    "daily_steps": (8000, 2000, -0.3),
    "resting_pulse": (66, 9, 0.25),
    "sleep_hours": (7, 0.9, 0),
    "grip_strength": (34, 7, 0),
    "polygenic_score": (0, 1, 0.25),
}
INTERACTING = [("met_101", "met_102"), ("met_103", "met_104"), ("met_105", "met_106")]
INTERACTION = 0.45
TAXA, CAUSAL_TAXA = 80, 12
PATHWAYS, PLATES = 10, 6
STABLE = 0.8  # share of an analyte's noise that stays with the person
MISSING, UNDETECTED, LOD = 0.02, 0.04, "<LOD"
ENROLLED, MONTHS = 0.4, (6, 12, 18)
BMI_CHANGE, HIDDEN_CHANGE = -0.03, -1.0  # log BMI and kg/m², reached at 12 months and then kept
DAYS_PER_MONTH = 365.25 / 12


@dataclass(frozen=True)
class Omics:
    visits: pd.DataFrame  # the population's, with more columns, then the intervention's
    blocks: dict[str, pd.DataFrame]


def analyte_names(block: str) -> list[str]:
    return [f"{block[:3]}_{number:03d}" for number in range(1, PANELS[block][0] + 1)]


def planted_correlations(block: str) -> dict[str, float]:
    _, causal, strongest = PANELS[block]
    sizes = np.linspace(strongest, 0.4, causal) * (-1.0) ** (np.arange(causal) % 3 == 2)
    return dict(zip(analyte_names(block), sizes.round(3).tolist(), strict=False))


def planted() -> dict[str, object]:
    causal = {block: planted_correlations(block) for block in PANELS}
    return {
        "causal_analytes": causal | {"labs": {name: r for name, (*_, r) in LABS.items() if r}},
        "causal_taxa": [f"taxon_{number:02d}" for number in range(1, CAUSAL_TAXA + 1)],
        "interacting_pairs": INTERACTING,
        "intervention_at_12_months": {"log_bmi": BMI_CHANGE, "hidden_adiposity": HIDDEN_CHANGE},
    }


def simulate_omics(population: Population, rng: np.random.Generator, null: bool = False) -> Omics:
    """In a `null` cohort, blood follows the measured BMI alone."""
    first = population.visits.drop_duplicates("person_id").assign(months=0.0)
    later = _intervention(population, first, rng)
    drawn = pd.concat([first, later], ignore_index=True)
    draw = _Draws(drawn.assign(hidden_adiposity=0.0) if null else drawn, rng)
    blocks = {name: draw.panel(name) for name in PANELS}
    blocks["labs"] = pd.DataFrame({name: median * np.exp(sd * draw.tied(r)) for name, (median, sd, r) in LABS.items()})
    blocks["phenotypes"] = pd.DataFrame({name: mean + sd * draw.tied(r) for name, (mean, sd, r) in PHENOTYPES.items()})
    blocks = {name: table.mask(rng.random(table.shape) < MISSING / 2).round(4) for name, table in blocks.items()}
    blocks["metabolites"] = draw.as_assayed(blocks["metabolites"])
    blocks["microbiome"] = draw.taxa()[: len(first)]
    blocks = {name: drawn[["visit_id"]].join(table, how="inner") for name, table in blocks.items()}

    visits = pd.concat([population.visits, later.drop(columns="months")], ignore_index=True)
    clinic = draw.clinic().set_axis(drawn["visit_id"])
    ancestry = pd.DataFrame(rng.normal(size=(len(first), 5)).round(3), first["person_id"], range(1, 6))
    return Omics(visits.join(clinic, on="visit_id").join(ancestry.add_prefix("pc"), on="person_id"), blocks)


def _intervention(population: Population, first: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Blood is drawn again, without an ECG, in some of the people who have no other repeat visit."""
    once = ~first["person_id"].isin(population.visits.loc[population.visits["person_id"].duplicated(), "person_id"])
    enrolled = first[once & (rng.random(len(first)) < ENROLLED)]
    until = enrolled["person_id"].map(population.people.set_index("person_id")["observed_until"])
    response = rng.normal(1, 0.6, len(enrolled))
    rounds = []
    for number, month in enumerate(MONTHS, start=2):
        days = np.round((month - rng.uniform(0, 2, len(enrolled))) * DAYS_PER_MONTH)
        progress = response * np.minimum(days / DAYS_PER_MONTH / 12, 1)
        visit = enrolled.assign(
            visit_id=enrolled["person_id"] + f"-{number}",
            date=enrolled["date"] + pd.to_timedelta(days, unit="D"),
            months=days / DAYS_PER_MONTH,
            age=enrolled["age"] + days / 365.25,
            bmi=enrolled["bmi"] * np.exp(BMI_CHANGE * progress + rng.normal(0, 0.012, len(enrolled))),
            hidden_adiposity=enrolled["hidden_adiposity"] + HIDDEN_CHANGE * progress,
        )
        rounds.append(visit[(visit["date"] < until) & (rng.random(len(visit)) < 0.85)])
    return pd.concat(rounds).round({"age": 1, "bmi": 1, "hidden_adiposity": 3})


class _Draws:
    """Random values for each sampled visit."""

    def __init__(self, visits: pd.DataFrame, rng: np.random.Generator) -> None:
        self.visits, self.rng, self.person = visits, rng, pd.factorize(visits["person_id"])[0]
        metabolic = visits["bmi"] + 0.6 * visits["hidden_adiposity"]
        self.metabolic = ((np.log(metabolic.clip(lower=10)) - np.log(27)) / 0.185).to_numpy()

    def noise(self) -> np.ndarray:
        stable = self.rng.normal(size=self.person.max() + 1)[self.person]
        return np.sqrt(STABLE) * stable + np.sqrt(1 - STABLE) * self.rng.normal(size=len(stable))

    def tied(self, r: float, to: np.ndarray | None = None) -> np.ndarray:
        return r * (self.metabolic if to is None else to) + np.sqrt(1 - r * r) * self.noise()

    def panel(self, block: str) -> pd.DataFrame:
        """Log-normal concentrations. Those that are not causal share pathways, and so are correlated."""
        causal, pathways = planted_correlations(block), [self.noise() for _ in range(PATHWAYS)]
        z = {
            name: self.tied(causal[name]) if name in causal else self.tied(0.6, pathways[number % PATHWAYS])
            for number, name in enumerate(analyte_names(block))
        }
        fading = 1 - np.minimum(self.visits["months"].to_numpy() / 12, 1)
        for one, other in INTERACTING:
            if one in z:
                z[one] = z[one] + INTERACTION * z[other] * self.metabolic * fading
        return np.exp(2 + 0.5 * pd.DataFrame(z))

    def as_assayed(self, table: pd.DataFrame) -> pd.DataFrame:
        """With plate effects, a detection limit in every tenth analyte, and more gaps."""
        plate = self.rng.integers(PLATES, size=len(table))
        table = (table * np.exp(self.rng.normal(0, 0.1, (PLATES, table.shape[1]))[plate])).round(4)
        table = table.mask(self.rng.random(table.shape) < MISSING / 2)
        censored = {
            name: values.astype(object).mask(values < values.quantile(UNDETECTED), LOD)
            for name, values in table.iloc[:, ::10].items()
        }
        return table.assign(**censored, plate=[f"P{number + 1}" for number in plate])

    def taxa(self) -> pd.DataFrame:
        typical = np.tile(np.linspace(2, -4, 10), TAXA // 10)
        ties = [0.3 * (-1) ** number if number < CAUSAL_TAXA else 0 for number in range(TAXA)]
        spread = 1.2 + 0.06 * self.metabolic.clip(-3, 3)  # less even, and so less diverse, with adiposity
        shares = np.exp(typical + spread[:, None] * np.column_stack([self.tied(r) for r in ties]))
        depth = self.rng.integers(8_000, 20_000, len(shares))
        counts = self.rng.multinomial(depth, shares / shares.sum(axis=1, keepdims=True))
        return pd.DataFrame(counts, columns=[f"taxon_{number:02d}" for number in range(1, TAXA + 1)])

    def clinic(self) -> pd.DataFrame:
        on = {name: self.tied(0.3) > 1.3 for name in ("med_bp", "med_lipids")} | {"med_diabetes": self.tied(0.4) > 1.8}
        measured = np.log(self.visits["bmi"].to_numpy() / 27) / 0.17
        return pd.DataFrame(
            {
                "waist_to_height": (0.54 * np.exp(0.13 * self.tied(0.92, (measured + self.metabolic) / 2))).round(3),
                "sbp": (122 + 13 * self.tied(0.35)).round(),
                "dbp": (76 + 9 * self.tied(0.3)).round(),
                **{name: flags.astype(int) for name, flags in on.items()},
                "antibiotics": (self.rng.random(len(measured)) < 0.05).astype(int),
            }
        )
