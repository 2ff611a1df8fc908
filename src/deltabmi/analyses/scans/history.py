"""Turns diagnoses into the cases and controls of each disease."""

import numpy as np
import pandas as pd

from deltabmi.analyses.adjusted import Subjects
from deltabmi.cohort.outcomes import YEAR, time_at_risk
from deltabmi.cohort.phecodes import DiseaseMap


class History:
    """Who has each disease, and since when. With a `landmark`, only what comes after it is a case."""

    def __init__(self, subjects: Subjects, diseases: DiseaseMap, landmark: float | None) -> None:
        cohort, visits, self.landmark = subjects.scored.cohort, subjects.visits, landmark
        assert cohort.diagnoses is not None
        self.end, self.followed, self.stages = None, np.ones(len(visits), bool), []
        codes = cohort.diagnoses.assign(person=pd.Index(visits["person_id"]).get_indexer(cohort.diagnoses["person_id"]))
        codes = codes[codes["person"] >= 0].assign(years=np.nan)
        if landmark is not None:
            at_risk = time_at_risk(cohort, visits, landmark)
            self.end, self.followed = at_risk["time"].to_numpy(), (at_risk["excluded"] == "").to_numpy()
            self.stages = [(f"Left out: {why}", n) for why, n in at_risk["excluded"].value_counts().items() if why]
            codes["years"] = (
                codes["date"].dt.normalize() - visits["date"].dt.normalize().to_numpy()[codes["person"]]
            ) / YEAR
        groups = codes.groupby(["system", "code"])
        counts, codes["number"] = groups.size(), groups.ngroup()
        mapped = [sorted(found) for found in diseases.diseases_of(counts).values()]
        self.unmapped = counts[[not found for found in mapped]].sort_values(ascending=False).reset_index(name="n")
        self.people_with_codes, lost = codes["person"].nunique(), self.unmapped["n"].sum()
        self.counts = pd.DataFrame(
            {"records": ["Counted towards a disease", "Left out: of no disease"], "n": [len(codes) - lost, lost]}
        )

        pairs = pd.Series(mapped, dtype=object).explode().dropna().astype("category").rename("disease")
        # An undated record is its own day, and counts as older than any other.
        days = codes["date"].dt.normalize().astype("int64").where(codes["date"].notna(), codes["number"])
        long = (
            codes[["person", "number"]]
            .assign(day=days, years=codes["years"].fillna(-np.inf))
            .join(pairs, on="number", how="inner")
        )
        first = long.groupby(["disease", "person"], observed=True).agg(
            years=("years", "min"), records=("day", "nunique")
        )
        self.rows = {name: own.droplevel(0) for name, own in first.groupby(level=0, observed=True)}

    def of(self, name: str, related: set[str], min_codes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cases' row numbers and times, and a mask of those who are neither cases nor controls."""
        own, barred = self.rows[name], np.zeros(len(self.followed), bool)
        people, years, enough = own.index.to_numpy(), own["years"].to_numpy(), own["records"].to_numpy() >= min_codes
        for other in (self.rows[one] for one in {name, *related} if one in self.rows):
            # What comes later may not decide who is followed.
            known = True if self.landmark is None else other["years"].to_numpy() <= self.landmark / 365.25
            barred[other.index.to_numpy()] |= known
        if self.end is not None:
            enough &= ~barred[people] & (years <= self.end[people])
        barred[people[enough]] = False
        return people[enough], years[enough], barred
