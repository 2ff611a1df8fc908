"""analysis=subgroups: who is in each subgroup, how subgroups overlap, and how they go with any run's ΔBMI."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, ttest_ind

from deltabmi.analyses.adjusted import Adjusted
from deltabmi.analyses.baseline import MAX_LEVELS, baseline_table
from deltabmi.analyses.scored import Scored, listing, with_interval
from deltabmi.cohort.markers import place_of
from deltabmi.errors import Unavailable
from deltabmi.models.subgroups.base import SubgroupModel
from deltabmi.plots.estimates import boxes
from deltabmi.plots.grids import bars
from deltabmi.privacy import SMALLEST_COUNT
from deltabmi.runs.findings import Findings, Plot, Table, joined
from deltabmi.stats.multiplicity import benjamini_hochberg
from deltabmi.stats.regression import adjusted_effect

Row = dict[str, object]


def subgroup_model(scored: Scored) -> SubgroupModel:
    if not isinstance(scored.main.model, SubgroupModel):
        raise Unavailable("This analysis needs a run of model=profiles or model=manifold.")
    return scored.main.model


def first_scored(scored: Scored) -> pd.DataFrame:
    return scored.table.dropna(subset="group").drop_duplicates("person_id")


def named_values(scored: Scored, name: str) -> pd.Series | None:
    """A column of the visits or of any block. It may be absent if its name ends in ?."""
    if place := place_of(scored.cohort, name.removesuffix("?")):
        return scored.cohort.values(".".join(filter(None, place)), "a characteristic").rename(place[1])
    return None if name.endswith("?") else scored.values(name, "a characteristic")


@dataclass(frozen=True)
class Subgroups:
    characteristics: tuple[str, ...]

    def run(self, scored: Scored) -> Findings:
        model, people = subgroup_model(scored), first_scored(scored)
        parts = [Findings("", [model.summarise({})], "")]
        if model.groupings:
            found = [values for name in self.characteristics if (values := named_values(scored, name)) is not None]
            traits = pd.DataFrame({values.name: values[people.index] for values in found}, people.index)
            parts += [_characterised(people[model.groupings], traits), _against_gaps(scored, model.groupings)]
        if len(model.groupings) > 1:
            counts = people["group"].value_counts()
            table = Table(counts.rename("n").reset_index(), "People in each combination of subgroups.")
            drawn = Plot(bars(counts[counts >= SMALLEST_COUNT], "People"), table.caption)
            parts.append(Findings("", [], "", tables={"overlaps": table}, figures={"overlaps": drawn}))
        return joined("Subgroups", parts, -1, "subgroups/")


def _characterised(groupings: pd.DataFrame, traits: pd.DataFrame) -> Findings:
    tables, figures, tests = {}, {}, list[Row]()
    measured = [name for name in traits.select_dtypes("number") if traits[name].nunique() > 2]
    z = (traits[measured] - traits[measured].mean()) / traits[measured].std()
    for name, labels in groupings.items():
        groups = {level: labels == level for level in sorted(labels.dropna().unique())}
        tables[f"people_{name}"] = Table(
            baseline_table(traits, groups), f"People by {name}, at their first scored visit."
        )
        tests += [{"grouping": name} | row for row in _tests(groups, traits, measured)]
        if measured:
            panels = {
                level: {trait: z.loc[own, trait].dropna().to_numpy() for trait in z} for level, own in groups.items()
            }
            caption = f"By {name}: median, quartiles, and the 5th and 95th percentiles, in SDs from everyone's mean."
            figures[f"boxes_{name}"] = Plot(boxes(panels, "SDs"), caption)
    table = pd.DataFrame(tests, columns=["grouping", "group", "characteristic", "n", "test", "difference", "p"])
    tables["tests"] = Table(
        table.assign(bh_p=benjamini_hochberg(table["p"].to_numpy(float))), "Each group against the reference."
    )
    methods = "Groups were compared with the reference by Welch's t-test or χ², with Benjamini–Hochberg correction."
    return Findings("", [], methods, tables=tables, figures=figures)


def _tests(groups: Mapping[str, pd.Series], traits: pd.DataFrame, measured: list[str]) -> Iterator[Row]:
    (_, reference), *others = groups.items()
    for level, members in others:
        for name, values in traits.items():
            own, rest = values[members].dropna(), values[reference].dropna()
            row = {"group": level, "characteristic": name, "n": len(own)}
            if min(len(own), len(rest)) < SMALLEST_COUNT:
                continue
            if name in measured:
                p = ttest_ind(own, rest, equal_var=False).pvalue
                yield row | {"test": "Welch", "difference": own.mean() - rest.mean(), "p": p}
            elif values.nunique() <= MAX_LEVELS:
                counts = pd.concat([own.value_counts(), rest.value_counts()], axis=1).fillna(0)
                yield row | {"test": "χ²", "p": chi2_contingency(counts[counts.any(axis=1)]).pvalue}


def _against_gaps(scored: Scored, groupings: list[str]) -> Findings:
    rows, answer = list[Row](), []
    for run in (
        name for name, own in scored.runs.items() if "delta" in own.scores and own.scores["delta"].notna().any()
    ):
        subjects = Adjusted(f"{run}.delta", None, ("bmi?", "age?", "sex?"), (), ("bmi", "age"), {}).subjects(scored)
        gap, label, thirds = subjects.sample.exposure, subjects.exposure.label, subjects.exposure.groups
        for grouping in groupings:
            labels = subjects.visits[grouping]
            levels = sorted(labels.dropna().unique())
            for level in levels:
                own = labels == level
                contrast = own.astype(float).where(own | (labels == levels[0])).to_numpy()
                effect = adjusted_effect(gap.to_numpy(), contrast, subjects.design, subjects.clusters)
                counts = (
                    thirds[own]
                    .value_counts(sort=False)
                    .set_axis(["n_bottom", "n_middle", "n_top"][: len(subjects.exposure.levels)])
                )
                rows.append(
                    {
                        "score": label,
                        "grouping": grouping,
                        "group": level,
                        "n": own.sum(),
                        **counts,
                        "mean": gap[own].mean(),
                    }
                )
                if not effect["reason"]:
                    rows[-1] |= {name: effect[name] for name in ("effect", "effect_low", "effect_high", "p")}
                    name = level if grouping == "profile" else f"{level} of {grouping}"
                    answer.append(f"{name} by {with_interval(effect, 'effect')}")  # type: ignore[arg-type]
    if not rows:
        return Findings("", [], "")
    table = pd.DataFrame(rows)
    table["bh_p"] = benjamini_hochberg(np.asarray(table.get("p", np.full(len(table), np.nan))))
    caption = (
        "Groups by tertile of ΔBMI, and its difference from the reference at the same BMI, age and sex. A ΔBMI from "
        "the same blood is no independent evidence."
    )
    scores = listing(list(table["score"].unique()))
    sentence = f"In {scores}, at the same BMI, age and sex, these differ from the reference: {'; '.join(answer)}."
    return Findings("", [sentence] * bool(answer), "", tables={"against_delta": Table(table, caption)})
