"""The people of a profile analysis, by sex and cohort, and estimates pooled over those cohorts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from deltabmi.analyses.adjusted import Conditions, Subjects, meets
from deltabmi.analyses.disease.exposure import describe_exposure
from deltabmi.analyses.sample import index_sample
from deltabmi.analyses.scored import Scored
from deltabmi.analyses.strata import EVERYONE, as_levels
from deltabmi.cohort.blocks import matching
from deltabmi.cohort.columns import yes_or_no
from deltabmi.errors import Unavailable
from deltabmi.models.subgroups.base import FEWEST_PEOPLE
from deltabmi.models.subgroups.biomarkers import outlying
from deltabmi.models.subgroups.parameters import Parameters
from deltabmi.models.subgroups.profiles import Profiles
from deltabmi.stats.cox import Z95
from deltabmi.stats.meta import pool

POOLED = "Pooled"


@dataclass(frozen=True, eq=False)
class Part:
    """The people of one sex, in one cohort or in all."""

    subjects: Subjects
    model: Profiles
    sex: str
    cohort: str
    levels: pd.Series  # each person's cohort

    @property
    def visits(self) -> pd.DataFrame:
        return self.subjects.visits

    @property
    def place(self) -> dict[str, object]:
        return {"sex": self.sex, "cohort": self.cohort}

    @property
    def parameters(self) -> Parameters:
        return self.model.by_sex[self.sex]

    @cached_property
    def p(self) -> pd.DataFrame:
        names = list(self.parameters.names)
        return self.visits[[f"p_{name}" for name in names]].set_axis(names, axis=1)

    @cached_property
    def z(self) -> np.ndarray:
        return self.visits[[f"z_{marker}" for marker in self.model.markers]].to_numpy()

    @cached_property
    def values(self) -> tuple[np.ndarray, np.ndarray]:
        inputs = self.subjects.scored.main.inputs
        return self.model.values(inputs, inputs.visits.loc[self.visits.index])

    def flags(self, patterns: Sequence[str]) -> pd.DataFrame:
        """The yes-or-no visit columns that the patterns match."""
        names = dict.fromkeys(name for pattern in patterns for name in matching(pattern, list(self.visits)))
        return pd.DataFrame({name: yes_or_no(self.visits[name]) for name in names}, self.visits.index)


@dataclass(frozen=True)
class OfProfiles:
    """The options are explained in configs/analysis/shared/profiles.yaml."""

    by: str | None
    only: dict[str, Conditions]

    def everyone(self, scored: Scored, need_profiles: bool = True) -> tuple[Profiles, Subjects]:
        model, inputs = scored.main.model, scored.main.inputs
        if not isinstance(model, Profiles):
            raise Unavailable("This analysis needs a run of model=profiles.")
        if need_profiles and not model.groupings:
            raise Unavailable("No discordant profile passed the model's tests, so there is none to analyse.")
        values = inputs.data.frame(inputs.visits)[[*model.markers, *{"bmi"} & {*model.facts["covariates"]}]]
        masks = {"a biomarker is missing": values.isna().any(axis=1)}
        masks["a value is 5 SD or more from the mean"] = outlying(values.replace(-np.inf, np.nan))
        reasons = {why: mask.reindex(scored.table.index, fill_value=False) for why, mask in masks.items()}
        reasons |= {f"not selected by {name}": ~meets(scored, name, levels) for name, levels in self.only.items()}
        sample = index_sample(scored, "p_BC" if model.groupings else f"z_{model.markers[0]}", [], None, reasons)
        return model, Subjects(scored, sample, describe_exposure(scored, sample, None, None), ())

    def parts(self, model: Profiles, subjects: Subjects, cohorts: bool = True) -> Iterator[Part]:
        """Each sex as a whole, then in each cohort that is large enough. Profiles of two sexes are not one scale."""
        scored, visits, by = subjects.scored, subjects.visits, self.by or model.cohorts
        levels = pd.Series(EVERYONE, visits.index)
        if by and (self.by or by in visits):
            levels = as_levels(scored.values(by, "the cohorts")[visits.index], "the cohorts").astype(object)
        for sex in model.by_sex:
            masks = {EVERYONE: visits["sex"] == sex}
            if cohorts:
                masks |= {level: masks[EVERYONE] & (levels == level) for level in sorted(levels.dropna().unique())}
            for level, mask in masks.items():
                if mask.sum() >= FEWEST_PEOPLE:
                    sample = subjects.sample
                    own = replace(
                        sample, visits=visits[mask], exposure=sample.exposure[mask], covariates=sample.covariates[mask]
                    )
                    yield Part(replace(subjects, sample=own), model, sex, level, levels[mask])


def with_pooled(table: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Adds a random-effects row for each of the keys, if every cohort has an `effect` and an `se` for it.

    A cohort lacks them when a profile has few cases, so pooling the others would overstate the ratio.
    """
    rows = []
    for place, own in table[table["cohort"] != EVERYONE].groupby(list(keys), sort=False):
        if len(own) > 1 and (own["se"] > 0).all() and np.isfinite(own["effect"]).all():
            found = pool(own["effect"].to_numpy(), own["se"].to_numpy())
            rows.append(
                dict(zip(keys, place, strict=True))
                | {"cohort": POOLED, **own.filter(["n", "events"]).sum(), "effect": found.random, "se": found.random_se}
                | {"fixed": found.fixed, "fixed_se": found.fixed_se, "tau2": found.tau2, "i2": found.i2}
            )
    return pd.concat([table, pd.DataFrame(rows)], ignore_index=True) if rows else table


def as_ratios(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """`effect` and `se` are logarithms, and become the ratio with its interval and p."""
    effect, se = table["effect"].astype(float), table["se"].astype(float)
    ends = {name + end: np.exp(effect + reach * se) for end, reach in (("", 0), ("_low", -Z95), ("_high", Z95))}
    shown = table.iloc[:, : table.columns.get_loc("effect")].assign(**ends, p=chdtrc(1, (effect / se) ** 2))
    if "fixed" in table:
        shown[f"fixed_{name}"] = np.exp(table["fixed"])
    return shown.join(table.iloc[:, table.columns.get_loc("se") + 1 :].drop(columns="fixed", errors="ignore"))
