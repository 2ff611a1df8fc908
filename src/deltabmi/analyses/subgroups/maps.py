"""analysis=maps: the categories of biomarkers, the maps of people, and where on them disease begins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from deltabmi.analyses.scored import Scored
from deltabmi.analyses.subgroups.description import first_scored
from deltabmi.cohort.blocks import matching
from deltabmi.cohort.outcomes import FollowUp, follow_ups
from deltabmi.errors import Unavailable
from deltabmi.models.subgroups.base import some_rows
from deltabmi.models.subgroups.manifold import Manifold
from deltabmi.options import NonNegative, Seed, Several, Whole
from deltabmi.plots.grids import blocked_correlations, people_maps, rate_maps, small_curves
from deltabmi.runs.findings import Findings, Plot, Table, joined
from deltabmi.stats.design import design_matrix
from deltabmi.stats.disease_scan import DiseaseScan
from deltabmi.stats.multiplicity import FDR, benjamini_hochberg
from deltabmi.stats.subgroups.categories import INDICES

EVENTS_PER_REGION, MOST_DRAWN = 15, 12


@dataclass(frozen=True)
class Maps:
    raw_people: Whole
    classes: dict[str, tuple[str, ...]]
    outcomes: tuple[str, ...] | None
    regions: Several
    landmark_days: NonNegative
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        model, people = scored.main.model, first_scored(scored)
        if not isinstance(model, Manifold):
            raise Unavailable("This analysis needs a run of model=manifold.")
        inputs = scored.main.inputs
        z = model.z_scores(inputs, inputs.visits.loc[people.index])
        places = {name: people[[f"{name}_x", f"{name}_y"]].dropna() for name in model.members if f"{name}_x" in people}
        parts = [self._categories(model, z), self._maps(model, people, z, places), self._onsets(scored, people, places)]
        return joined("Categories and maps", parts, 10, "maps/")

    def _categories(self, model: Manifold, z: np.ndarray) -> Findings:
        members, labels = model.members, np.array(model.panel.labels)
        r = np.corrcoef(np.nan_to_num(rankdata(z, axis=0, nan_policy="omit") / np.isfinite(z).sum(axis=0), nan=0.5).T)
        order, others = np.concatenate(list(members.values())), np.ma.masked_array(r, np.eye(len(r), dtype=bool))
        means = {
            name: [others[np.ix_(own, columns)].mean() for own in members.values()] for name, columns in members.items()
        }
        table = pd.DataFrame({"category": list(members), "biomarkers": [len(own) for own in members.values()]})
        for name, patterns in self.classes.items():
            table[name] = [
                len({m for pattern in patterns for m in matching(pattern, labels[own].tolist())})
                for own in members.values()
            ]
        table = table.assign(**{f"r_with_{name}": np.ma.array(own).filled(np.nan) for name, own in means.items()})
        sizes = {name: len(own) for name, own in members.items()}
        figures = {
            "correlations": Plot(
                blocked_correlations(pd.DataFrame(r[np.ix_(order, order)], labels[order]), sizes),
                "The biomarkers, by category.",
            )
        }
        indices, answer = pd.DataFrame(model.facts["indices"]), []
        if len(indices) > 1:
            best = [indices["categories"][(sign * indices[name]).idxmax()] for name, sign in INDICES.items()]
            answer.append(f"{best.count(len(members))} of six indices favour {len(members)} categories of biomarkers.")
            figures["indices"] = Plot(
                small_curves(
                    indices.melt("categories"), "variable", "categories", "value", None, ["Categories", ""], 3
                ),
                "Six indices for the number of categories. Less is better for Davies–Bouldin and the C-index.",
            )
        values = pd.DataFrame(model.facts["singular_values"]).melt(["category", "number"])
        figures["singular_values"] = Plot(
            small_curves(values, "category", "number", "value", "variable", ["Singular value", "Over the largest"]),
            "Fitting leaves fewer directions in which people vary.",
        )
        caption = "Each category's biomarkers, and their mean rank correlation within it and with each other one."
        return Findings("", answer, "", tables={"composition": Table(table, caption)}, figures=figures)

    def _maps(self, model: Manifold, people: pd.DataFrame, z: np.ndarray, places: dict[str, pd.DataFrame]) -> Findings:
        figures, search, rng = {}, model.search(self.seed, None), np.random.default_rng(self.seed)
        if places:
            fitted = {
                name: (own.to_numpy(), people.loc[own.index, name] if name in people else None)
                for name, own in places.items()
            }
            figures["fitted"] = Plot(people_maps(fitted), "The fitted maps. Islands without a colour are no subgroups.")
        if self.raw_people:
            rows = some_rows(len(z), self.raw_people, rng)
            raw = {"All biomarkers": (search.map_of(np.nan_to_num(z[rows])), None)}
            for name, columns in model.members.items():
                own = rows[np.isfinite(z[np.ix_(rows, columns)]).all(axis=1)]
                if len(columns) > 1 and len(own) > 20:
                    raw[name] = (
                        search.map_of(z[np.ix_(own, columns)]),
                        people[name].iloc[own] if name in people else None,
                    )
            figures["raw"] = Plot(people_maps(raw), f"Maps before fitting, of at most {self.raw_people:,} people.")
        return Findings("", [], "", figures=figures)

    def _onsets(self, scored: Scored, people: pd.DataFrame, places: dict[str, pd.DataFrame]) -> Findings:
        try:
            outcomes = follow_ups(scored.cohort, self.outcomes, people, self.landmark_days)
        except Unavailable:
            return Findings("", [], "")
        covariates, rows, panels = people.filter(["age", "sex", "bmi"]).dropna(), [], {}
        for outcome in outcomes:
            for name, own in places.items():
                followed = own.index.intersection(covariates.index).intersection(
                    outcome.table.query("excluded == ''").index
                )
                if found := self._regions(own.loc[followed], outcome, covariates.loc[followed]):
                    rows.append({"outcome": outcome.label, "category": name, **found[0]})
                    panels[f"{name}: {outcome.label}"] = found[1]
        if not rows:
            return Findings("", [], "")
        table = pd.DataFrame(rows, list(panels))
        table["bh_p"] = benjamini_hochberg(table["p"].to_numpy())
        drawn = {name: panels[name] for name in panels if name in table["p"].nsmallest(MOST_DRAWN)}
        adjusted = ", ".join(scored.label(name)[0] for name in covariates) or "nothing"
        return Findings(
            "",
            [
                f"In {(table['bh_p'] < FDR).sum()} of {len(table)} pairs of a map and an outcome, risk varies across "
                "the map (5% false discovery rate). A gradient of risk does not show that there are subgroups."
            ],
            f"Each fitted map was cut by k-means into at most {self.regions} regions, which were compared by a Cox "
            f"model adjusted for {adjusted}.",
            tables={
                "onset": Table(
                    table, "The test of any difference between regions, and the range of their hazard ratios."
                )
            },
            figures={
                "onset": Plot(
                    rate_maps(drawn, "Hazard ratio"), f"Each region against the mean, adjusted for {adjusted}."
                )
            },
        )

    def _regions(
        self, places: pd.DataFrame, outcome: FollowUp, covariates: pd.DataFrame
    ) -> tuple[dict, pd.DataFrame] | None:
        from sklearn.cluster import KMeans

        time, event = (outcome.table.loc[places.index, name].to_numpy() for name in ("time", "event"))
        if (count := min(self.regions, event.sum() // EVENTS_PER_REGION)) < 2:
            return None
        region = KMeans(count, random_state=self.seed).fit_predict(places)
        scan = DiseaseScan(np.eye(count)[region, 1:], design_matrix(covariates, ("age", "bmi")), time)
        if (found := scan.fit(np.flatnonzero(event), np.empty(0, int), time[event])).reason:
            return None
        logs = np.r_[0, found.log_ratio][region]
        ratio = np.exp(logs - logs.mean())
        row = {"n": found.n, "events": found.events, "regions": count, "lowest": ratio.min(), "highest": ratio.max()}
        return row | {"p": found.p}, places.set_axis(["x", "y"], axis=1).assign(ratio=ratio)
