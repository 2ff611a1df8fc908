"""analysis=health: is ΔBMI higher in metabolically unhealthy people of the same BMI?"""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from deltabmi.analyses.omics.sources import Source, adjusted_for, bmi_class, flow, sources, with_fdr
from deltabmi.analyses.scored import Scored, listing, present, with_interval, with_unit
from deltabmi.cohort.columns import yes_or_no
from deltabmi.cohort.markers import as_recorded, marker, threshold
from deltabmi.cohort.names import NORMAL, OBESE
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.plots.estimates import boxes
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.accuracy import proportion
from deltabmi.stats.regression import EFFECT, adjusted_effect

PRESSURES = {"sbp": (130, (80, 200)), "dbp": (85, (40, 120))}  # the limit, and the range of any cohort's median
STATUS = {0.0: "healthy", 1.0: "unhealthy"}


@dataclass(frozen=True)
class Health:
    gap: Literal["delta_percent", "delta"]
    pressure_medicines: tuple[str, ...]
    lipid_medicines: tuple[str, ...]
    diabetes_medicines: tuple[str, ...]
    covariates: tuple[str, ...]

    def run(self, scored: Scored) -> Findings:
        found, (items, criteria) = sources(scored, self.covariates), self.criteria(scored)
        unhealthy = (criteria.sum(axis=1) >= 2).astype(float).where(items.notna().all(axis=1))
        classes = bmi_class(scored.values("bmi", "the BMI classes"))
        rows, panels = [], {name: dict[str, object]() for name in (NORMAL, OBESE)}
        for source in found:
            circular = ", ".join(name for name in items if source.reads(items[name]))
            for name in panels:
                people = source.rows[(classes[source.rows] == name) & unhealthy[source.rows].notna()]
                gap, status = source.column(self.gap)[people], unhealthy[people]
                effect = adjusted_effect(
                    gap.to_numpy(), status.to_numpy(), source.design(people), source.clusters_of(people)
                )
                counts = {f"n_{label}": (status == value).sum() for value, label in STATUS.items()}
                rows.append({"source": source.label, "class": name, **counts, **effect, "own_inputs": circular})
                panels[name] |= {
                    f"{source.label}: {label}": gap[status == value].dropna().to_numpy()
                    for value, label in STATUS.items()
                }
        table = with_fdr(pd.DataFrame(rows)[["source", "class", "n_healthy", "n_unhealthy", *EFFECT[1:], "own_inputs"]])
        if table["p"].isna().all():
            raise Unavailable("Too few normal-weight or obese people have every item of metabolic health and a gap.")
        label, unit = scored.label(self.gap)
        counted, left_out = flow(found)
        lacking = found[0].sample.visits.loc[unhealthy[found[0].rows].isna(), ["person_id"]]
        medicines = listing(list(items.columns[5:])) or "none was recorded"
        return Findings(
            title=f"{label} and metabolic health",
            answer=_answer(table, label, "points" if unit == "%" else unit),
            methods=(
                "Unhealthy meant two or more of: blood pressure from 130/85 mmHg or its treatment; triglycerides from "
                "150 mg/dL (1.69 mmol/L); HDL under 50 mg/dL (1.29) in women or 40 (1.03) in men, or lipid treatment; "
                f"fasting glucose from 100 mg/dL (5.55) or its treatment (medicines: {medicines}). Only people with "
                f"every item were assessed. Within the normal and obese classes, {label} was regressed on that status, "
                f"adjusted for {adjusted_for(found[0])}, with robust errors and Benjamini–Hochberg correction."
            ),
            metrics={
                f"health/{row['source']}/{row['class']}/effect": row["effect"] for row in table.to_dict("records")
            },
            tables={
                "effects": Table(
                    table,
                    f"{label} in unhealthy less healthy people. A model with own inputs among the items is not "
                    "validated by them.",
                ),
                "prevalence": Table(
                    _prevalence(found[0], classes, unhealthy), "Share of assessed people who are unhealthy."
                ),
                "flow": counted,
            },
            figures={
                "gaps": Plot(
                    boxes(
                        {f"{name.capitalize()} BMI": groups for name, groups in panels.items()},
                        with_unit(label.removesuffix("%"), unit),
                        paired=True,
                    ),
                    "The gap by health status, unadjusted: median, quartiles, and the 5th and 95th percentiles.",
                )
            },
            private={"left_out": pd.concat([left_out, lacking.assign(reason="lacks an item of metabolic health")])},
            rank=22,
        )

    def criteria(self, scored: Scored) -> tuple[pd.DataFrame, pd.DataFrame]:
        """At each visit: the items, with the medicines after the first five, and which of the four criteria are met."""
        cohort, female = scored.cohort, scored.values("sex", "the HDL limit").map({"female": True, "male": False})
        items = pd.concat(
            [
                *(_pressure(scored, name) for name in PRESSURES),
                *(marker(cohort, name) for name in ("triglycerides", "hdl", "glucose")),
            ],
            axis=1,
        )
        items["hdl"] = items["hdl"].where(female.notna())

        def treated(names: tuple[str, ...]) -> pd.Series:
            columns = present(scored, names)
            for name in columns:
                items[name] = yes_or_no(scored.values(name, "a medicine"))
            return (items[columns] == 1).any(axis=1)

        hdl_limit = female.map({True: threshold(cohort, "hdl", 50), False: threshold(cohort, "hdl", 40)})
        raised = (items["sbp"] >= PRESSURES["sbp"][0]) | (items["dbp"] >= PRESSURES["dbp"][0])
        criteria = {
            "pressure": raised | treated(self.pressure_medicines),
            "triglycerides": items["triglycerides"] >= threshold(cohort, "triglycerides", 150),
            "hdl": (items["hdl"] < hdl_limit) | treated(self.lipid_medicines),
            "glucose": (items["glucose"] >= threshold(cohort, "glucose", 100)) | treated(self.diabetes_medicines),
        }
        return items, pd.DataFrame(criteria)


def _pressure(scored: Scored, name: str) -> pd.Series:
    found = as_recorded(scored.cohort, name)
    if found is None:
        raise Unavailable(
            f"Metabolic health needs sbp and dbp in mmHg. Map them in cohort.yaml: `columns: {{{name}: MY_COLUMN}}`."
        )
    low, high = PRESSURES[name][1]
    if found[0].notna().any() and not low <= found[0].median() <= high:
        raise DeltaBMIError(f"The median of '{name}' is {found[0].median():.3g}, so it is not in mmHg. Convert it.")
    return found[0]


def _prevalence(source: Source, classes: pd.Series, unhealthy: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {"class": name, "n_not_assessed": status.isna().sum(), "n": status.count(), "n_unhealthy": int(status.sum())}
        | (proportion(status.mean(), status.count()).columns("share") if status.count() else {})
        for name, status in unhealthy[source.rows].groupby(classes, observed=True)
    )


def _answer(table: pd.DataFrame, label: str, unit: str) -> list[str]:
    answer = []
    for name, rows in table.dropna(subset="p").groupby("class", sort=False):
        row = rows.sort_values("own_inputs", key=lambda names: names != "", kind="stable").iloc[0]
        circular = f" That model reads {row['own_inputs']}, so this is partly circular." * bool(row["own_inputs"])
        answer.append(
            f"In the {name} class, {label} from {row['source']} differs by {with_interval(row, 'effect', 1)} "
            f"{unit} between the metabolically unhealthy and the healthy.{circular}"
        )
    return answer
