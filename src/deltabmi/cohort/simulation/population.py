"""Simulated people: their visits, hearts, follow-up and diagnoses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

HIDDEN_SD = 3.0  # kg/m² of adiposity that the heart feels and the scales do not
STUDY_END, ICD10_FROM = pd.Timestamp("2024-12-31"), pd.Timestamp("2015-10-01")
LATE_CODED, LATE_DAYS = 0.4, 60
# Mean, change per kg/m² of adiposity, SD between people, SD between visits.
HEART = {
    "axis": (45, -3.3, 9, 3),
    "log_voltage": (0, -0.03, 0.075, 0.025),
    "heart_rate": (68, 0.8, 4.5, 4),
    "pr_ms": (160, 1.3, 10, 3),
    "qrs_ms": (92, 0.5, 5, 1.5),
    "qtc_ms": (410, 0.8, 14, 5),
    "chest_rotation": (20, 0, 8, 2),
}
# Yearly rate and prevalence at BMI 25 and age 55; ICD-9 codes; ICD-10 codes.
DISEASES = {
    "diabetes": (0.010, 0.04, ("250.00", "250.02", "250.40"), ("E11.9", "E11.65")),
    "hypertension": (0.022, 0.09, ("401.1", "401.9"), ("I10", "I11.9")),
    "lipid_disorders": (0.017, 0.06, ("272.0", "272.4"), ("E78.0", "E78.5")),
}
UNRELATED = {
    "type_1_diabetes": (0.0005, 0.005, ("250.01",), ("E10.9",)),
    "back_pain": (0.03, 0.1, ("724.2",), ("M54.5",)),
    "asthma": (0.005, 0.06, ("493.90",), ("J45.9",)),
}


@dataclass(frozen=True)
class Population:
    visits: pd.DataFrame
    hearts: pd.DataFrame  # a row per visit
    people: pd.DataFrame
    diagnoses: pd.DataFrame


def bmi_log_hazard(bmi: np.ndarray) -> np.ndarray:
    """Curved, so that a model which is linear in BMI leaves some of its risk unexplained."""
    return 0.03 * (bmi - 25) + 0.004 * (bmi - 25) ** 2


def simulate_population(n: int, effect: float, rng: np.random.Generator, prefix: str = "S") -> Population:
    """`effect` is the log hazard ratio of each disease per SD of hidden adiposity."""
    first = pd.DataFrame(
        {
            "person_id": [f"{prefix}{number:06d}" for number in range(1, n + 1)],
            "date": pd.Timestamp("2008-01-01") + _days(rng.uniform(0, 9, n)),
            "age": rng.normal(55, 11, n).clip(25, 88),
            "sex": rng.choice(["female", "male"], n),
            "ethnicity": rng.choice(["A", "B", "C"], n, p=[0.6, 0.25, 0.15]),
            "setting": rng.choice(["outpatient", "inpatient"], n, p=[0.7, 0.3]),
            "hidden_adiposity": rng.normal(0, HIDDEN_SD, n),
        }
    )
    log_bmi = np.log(26.5) + 0.0015 * (first["age"] - 55) + 0.03 * (first["sex"] == "male") + rng.normal(0, 0.17, n)
    first["bmi"] = np.exp(log_bmi).clip(15, 50)

    until = (first["date"] + _days(rng.exponential(35, n).clip(max=50))).clip(upper=STUDY_END)
    death = first["date"] + _days(rng.exponential(120 * np.exp(-0.08 * (first["age"] - 55))).clip(max=50))
    people = pd.DataFrame(
        {
            "person_id": first["person_id"],
            "observed_from": first["date"] - _days(rng.uniform(1, 6, n)),
            "observed_until": until.mask(death < until, death),
            "death_date": death.where(death < until),
        }
    )

    risk = bmi_log_hazard(first["bmi"].to_numpy()) + 0.03 * (first["age"] - 55) + 0.15 * (first["sex"] == "male")
    risk += effect * first["hidden_adiposity"] / HIDDEN_SD
    diagnoses = [diagnose(first, people, np.exp(risk), disease, rng) for disease in DISEASES.values()]
    diagnoses += [diagnose(first, people, np.ones(n), disease, rng) for disease in UNRELATED.values()]
    visits = _with_repeats(first, people["observed_until"], rng)
    return Population(
        visits.reset_index(drop=True).round({"age": 1, "bmi": 1, "hidden_adiposity": 3}),
        _hearts(visits, n, rng),
        people,
        pd.concat(diagnoses).sort_values(["person_id", "date", "code"], ignore_index=True),
    )


def _days(years: np.ndarray | pd.Series) -> pd.TimedeltaIndex:
    return pd.to_timedelta(np.ceil(np.asarray(years) * 365.25), unit="D")


def _with_repeats(first: pd.DataFrame, until: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Visits in order of time, indexed by the person's number."""
    rounds = [first]
    for _ in range(2):
        last = rounds[-1][rng.random(len(rounds[-1])) < 0.25]
        years = rng.uniform(0.5, 4, len(last))
        bmi = last["bmi"] + rng.normal(0.2, 1, len(last))
        later = last.assign(date=last["date"] + _days(years), age=last["age"] + years, bmi=bmi.clip(lower=14))
        rounds.append(later[later["date"] < until[later.index]])
    visits = pd.concat(rounds).sort_index(kind="stable")
    visits.insert(0, "visit_id", visits["person_id"] + "-" + (visits.groupby(level=0).cumcount() + 1).astype(str))
    return visits


def _hearts(visits: pd.DataFrame, n: int, rng: np.random.Generator) -> pd.DataFrame:
    adiposity = (visits["bmi"] - 27 + visits["hidden_adiposity"]).to_numpy()
    hearts = pd.DataFrame(
        {
            name: mean
            + slope * adiposity
            + rng.normal(0, between, n)[visits.index]
            + rng.normal(0, within, len(visits))
            for name, (mean, slope, between, within) in HEART.items()
        }
    )
    hearts["voltage"] = np.exp(hearts.pop("log_voltage"))
    hearts["qt_ms"] = hearts.pop("qtc_ms") * (60 / hearts["heart_rate"]) ** (1 / 3)
    return hearts


def diagnose(
    first: pd.DataFrame, people: pd.DataFrame, risk: np.ndarray, disease: tuple, rng: np.random.Generator
) -> pd.DataFrame:
    """Each case gets a first code and perhaps another. Some old disease is first coded just after the visit."""
    rate, prevalence, icd9, icd10 = disease
    n = len(first)
    prevalent = rng.random(n) < 1 - np.exp(-prevalence * risk)
    late = rng.random(n) < LATE_CODED
    years = np.where(late, rng.uniform(0, LATE_DAYS / 365.25, n), -rng.uniform(0.01, 1, n))
    years = np.where(prevalent, years, rng.exponential(1 / (rate * risk)).clip(max=50))
    onset = first["date"] + _days(years)
    rows = pd.concat(
        pd.DataFrame({"person_id": first["person_id"], "date": date})[date <= people["observed_until"]]
        for date in (onset, onset + _days(rng.uniform(0.1, 8, n)))
    )
    modern = rows["date"] >= ICD10_FROM
    codes = np.where(modern, rng.choice(icd10, len(rows)), rng.choice(icd9, len(rows)))
    return rows.assign(code=codes, system=np.where(modern, "icd10", "icd9"))
