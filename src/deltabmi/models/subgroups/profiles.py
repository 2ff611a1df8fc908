"""model=profiles: groups whose biomarkers are out of line with their BMI (Coral et al. 2025)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.columns import one_of
from deltabmi.cohort.splits import FOLDS
from deltabmi.cohort.tables import column_key
from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError, Unavailable, suggest
from deltabmi.files import digest
from deltabmi.models.base import Inputs, Job
from deltabmi.models.subgroups import profile_text
from deltabmi.models.subgroups.base import FEWEST_PEOPLE, FEWEST_TO_JUDGE_UNITS, SubgroupModel, leaving_out
from deltabmi.models.subgroups.biomarkers import OUTLYING, locate, outlying, panel_of, plain, with_smoking_as_flag
from deltabmi.models.subgroups.parameters import (
    CONCORDANT,
    OUR_NAMES,
    Parameters,
    ProfileSet,
    Residuals,
    read_parameters,
)
from deltabmi.models.subgroups.profile_search import SUBGROUP, TAIL, ProfileSearch
from deltabmi.models.tabular.estimator import Arrays
from deltabmi.models.tabular.inputs import choose_panel, table_inputs
from deltabmi.models.tabular.panel import SEXES, VISITS, Panel
from deltabmi.models.tabular.preparation import UNDETECTED
from deltabmi.options import Fraction, NonNegative, Probability
from deltabmi.stats.subgroups.mixtures import Mixture

PAPER_NAMES = {"sbp": "DHT", "dbp": "DHT", "triglycerides": "DAL", "alt": "DLT", "crp": "DIS", "glucose": "DHG"}
WRONG_UNIT = 5  # a ratio of means


@dataclass
class Profiles(SubgroupModel):
    """The options are explained in configs/model/profiles.yaml."""

    biomarkers: tuple[str, ...]
    blocks: tuple[str, ...] | None
    adjust: tuple[str, ...]
    log: bool
    max_missing: Probability
    max_gap_days: NonNegative | None
    cohorts: str | None
    discovery: tuple[str, ...] | None
    learn_from: dict[str, tuple[str, ...]]
    certainty: Fraction
    least_residual: NonNegative
    parameters: str | None
    parameter_units: dict[str, str]

    title = "Training: BMI-discordant profiles"
    source = "profiles"
    worded = ("smoking",)

    @property
    def markers(self) -> list[str]:
        return self.facts["markers"]

    @property
    def units(self) -> dict[str, str]:
        stated = [part.units.get(name) for part in self.panel.parts for name in part.features]
        return {label: unit for label, unit in zip(self.panel.labels, stated, strict=True) if unit}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.by_sex.values() for name in own.names))

    @property
    def columns(self) -> list[str]:
        return ["group", "profile", *(f"p_{n}" for n in self.names), *(f"z_{m}" for m in self.markers), "flag"]

    @property
    def groupings(self) -> list[str]:
        return ["profile"] * (len(self.names) > 1)

    def prepare(self, cohort: Cohort, target: str, cache: Cache) -> Inputs:
        return self.inputs_of(cohort)

    def inputs_of(self, cohort: Cohort) -> Inputs:
        cohort = with_smoking_as_flag(cohort)
        inputs = table_inputs(cohort, self.known_panel or self._choose(cohort), np.nan, 1, self.max_gap_days, {})
        missing = inputs.data.frame(inputs.visits).isna()
        for name in ["sex", *self.facts["covariates"], *self.markers * (not self.max_missing)]:
            inputs = leaving_out(inputs, missing.loc[inputs.visits.index, name], f"no {name}")
        gaps = missing.loc[inputs.visits.index, self.markers].mean(axis=1) > self.max_missing + 1e-9
        inputs = leaving_out(inputs, gaps, f"over {self.max_missing:.0%} of the biomarkers missing")
        return self._with_roles(cohort, inputs)

    def learn(self, inputs: Inputs, first: pd.DataFrame, job: Job) -> None:
        raw = inputs.data.frame(first)[self.markers].replace(UNDETECTED, np.nan)
        self.facts |= {"floors": np.where(raw.min() >= 0, raw[raw > 0].min() / 2, raw.min()).tolist(), "tests": []}
        self.facts |= {"logged": ((raw.min() >= 0) & self.log).tolist(), "stability": 0.0, "subgroups": 0}
        if self.parameters:
            self.by_sex = dict(self._published.by_sex)
            self.facts |= {"people": len(first), "logged": self._published.logged}
            self.parameters = Path(self.parameters).name or "given"  # the model is shared, so it holds no path
            return
        x, covariates = self.values(inputs, first)
        odd = outlying(raw.join(first.filter(["bmi"]), rsuffix="."))
        usable = first["learns"] & ~odd & np.isfinite(x).all(axis=1)
        cohorts, search = (
            self._cohorts(first[usable]),
            ProfileSearch(self, self.certainty, self.least_residual, job.seed, job.trainer.threads),
        )
        self.by_sex, tests = {}, []
        for sex in SEXES:
            rows = [first.index.isin(own.index[own["sex"] == sex]) for own in cohorts]
            rows = [own for at, own in enumerate(rows) if not at or own.sum() >= FEWEST_PEOPLE]
            if len(rows) < 2 or rows[0].sum() < FEWEST_PEOPLE:
                continue
            residuals, found, table = search.run([(x[own], covariates[own]) for own in rows])
            table = table.sort_values("weight", ascending=False)
            table.insert(0, "profile", self._names(found.means[table.index], table["verdict"].isin([SUBGROUP, TAIL])))
            kept = table[table["verdict"].isin([SUBGROUP, TAIL])]
            self.by_sex[sex] = Parameters(residuals, found.only(list(kept.index)), [CONCORDANT, *kept["profile"]])
            table.insert(2, "largest_residual", np.abs(found.means[table.index]).max(axis=1))
            tests.append(table.assign(sex=sex, n=rows[0].sum(), cohorts=len(rows) - 1)[["sex", *table, "n", "cohorts"]])
        if not tests:
            raise Unavailable(
                f"Profiles need {FEWEST_PEOPLE} people of one sex with every biomarker, both to find them in and to "
                "replicate them in."
            )
        table = pd.concat(tests)
        self.facts |= {
            "tests": table.astype(object).where(table.notna(), None).to_dict("records"),
            "people": int(usable.sum()),
            "outliers": int(odd.sum()),
            "too_few": sorted({*first["sex"]} - {*self.by_sex}),
            "subgroups": table.loc[table["verdict"] == SUBGROUP, "profile"].nunique(),
            "stability": float(np.nan_to_num(table.loc[table["verdict"].isin([SUBGROUP, TAIL]), "stability"].mean())),
        }

    def values(self, inputs: Inputs, visits: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The biomarkers on the model's scale, and the covariates."""
        frame, floors = inputs.data.frame(visits), np.array(self.facts["floors"])
        x = frame[self.markers].to_numpy()
        x = np.where(x == UNDETECTED, floors, x)
        np.log(np.maximum(x, floors), out=x, where=self.facts["logged"])
        return x, frame[self.facts["covariates"]].to_numpy()

    def natural(self, x: np.ndarray) -> np.ndarray:
        """Biomarkers in their own units again."""
        return np.exp(x, out=x.copy(), where=self.facts["logged"])

    def predict_rows(self, inputs: Inputs) -> pd.DataFrame:
        (x, covariates), parts = self.values(inputs, inputs.visits), []
        tails = {(test["sex"], test["profile"]) for test in self.facts["tests"] if test["verdict"] == TAIL}
        for sex, own in self.by_sex.items():
            rows = np.flatnonzero(inputs.visits["sex"] == sex)
            self._require_units(x[rows], own.residuals.expected(covariates[rows]))
            z = pd.DataFrame(own.residuals.z(x[rows], covariates[rows]), rows, self.markers)
            p = pd.DataFrame(np.exp(own.mixture.log_probabilities(z.to_numpy())), rows, own.names)
            profile, far = p.idxmax(axis=1), z[(z.abs() > OUTLYING).any(axis=1)].abs().idxmax(axis=1)
            group = profile.mask(profile.isin([name for of, name in tails if of == sex]), CONCORDANT)
            flag = far.map(f"{{}} is over {OUTLYING:g} SD from what is expected".format).reindex(rows, fill_value="")
            parts.append(p.add_prefix("p_").join(z.add_prefix("z_")).assign(group=group, profile=profile, flag=flag))
        scores = pd.concat([part for part in parts if len(part)] or parts).reindex(range(len(x)), columns=self.columns)
        return scores.fillna({"flag": "the model has no profiles for this sex"})

    def summarise(self, metrics: Mapping[str, float]) -> str:
        return profile_text.verdict(self)

    def describe(self) -> str:
        return profile_text.methods(self)

    def tables(self) -> dict[str, tuple[pd.DataFrame, str]]:
        tables = {"communities": pd.DataFrame(self.facts["tests"])} if self.facts["tests"] else {}
        units = [self.units.get(name, "") for name in self.markers]
        tables |= ProfileSet(self.by_sex, self.markers, self.facts["covariates"], units, self.facts["logged"]).tables()
        return {name: (table, profile_text.CAPTIONS[name]) for name, table in tables.items()}

    def arrays(self) -> Arrays:
        self.facts["names"] = {sex: list(own.names) for sex, own in self.by_sex.items()}
        return {
            f"{sex}/{name}": np.ascontiguousarray(value)
            for sex, own in self.by_sex.items()
            for name, value in (vars(own.residuals) | vars(own.mixture)).items()
        }

    def restore(self, arrays: Arrays) -> None:
        self.by_sex = {
            sex: Parameters(
                Residuals(arrays[f"{sex}/coefficients"], arrays[f"{sex}/spread"]),
                Mixture(*(arrays[f"{sex}/{name}"] for name in ("weights", "means", "covariances"))),
                names,
            )
            for sex, names in self.facts["names"].items()
        }

    @cached_property
    def _published(self) -> ProfileSet:
        return read_parameters(Path(str(self.parameters)).expanduser())

    def _choose(self, cohort: Cohort) -> Panel:
        names, adjust, units = list(self.biomarkers), list(self.adjust), {}
        if self.parameters:
            names, adjust, stated = self._published.markers, self._published.covariates, self._published.units
            units = self.parameter_units if stated is None else {n: u for n, u in zip(names, stated, strict=True) if u}
        elif self.blocks:
            names = choose_panel(cohort, self.blocks, (), (), (), 0.5)[0].keys
        markers, covariates = locate(cohort, names, "model.biomarkers"), locate(cohort, adjust, "model.adjust")
        if len({*markers} - {*covariates}) < max(len(markers), 2):
            raise DeltaBMIError("Profiles need two or more biomarkers, each once, and none of them in model.adjust.")
        cohort.values("sex", "the profiles")
        panel, labels = panel_of(cohort, [*markers, *covariates, (VISITS, "sex")], units)
        if self.parameters:  # a table of new people may have the parameters' own names
            theirs = {ours: name for name, ours in OUR_NAMES.items()}
            panel = Panel(tuple(replace(part, file_names=theirs | part.file_names) for part in panel.parts))
        self.facts = {"markers": labels[: len(markers)], "covariates": labels[len(markers) : -1]}
        return panel

    def _with_roles(self, cohort: Cohort, inputs: Inputs) -> Inputs:
        """Who is learned from, and in which cohort. Neither changes a trained model's scores, so neither is needed."""
        if self.known_panel:
            return inputs
        learns = pd.Series(True, cohort.visits.index)
        for name, levels in self.learn_from.items():
            learns &= one_of(cohort.values(name, "model.learn_from"), levels)
        cohorts = cohort.values(self.cohorts, "model.cohorts") if self.cohorts else None
        visits = inputs.visits.assign(learns=learns, replica=cohorts)
        published = self.parameters and [t.to_csv() for t in self._published.tables().values()]
        return replace(inputs, visits=visits, settings=digest([visits[["learns", "replica"]].to_csv(), published]))

    def _cohorts(self, people: pd.DataFrame) -> list[pd.DataFrame]:
        """The discovery cohort, then the others; without a column of cohorts, two halves."""
        if not self.cohorts:
            return [people[people["fold"] <= FOLDS // 2], people[people["fold"] > FOLDS // 2]]
        sizes = people["replica"].value_counts()
        for level in self.discovery or ():
            if not one_of(people["replica"], [level]).any():
                raise DeltaBMIError(
                    f"Nobody with every biomarker has '{level}' in {self.cohorts}. "
                    f"{suggest(level, map(str, sizes.index))}"
                )
        first = one_of(people["replica"], self.discovery or [str(level) for level in sizes.index[:1]])
        return [people[first], *(own for _, own in people[~first].groupby("replica", observed=True))]

    def _names(self, means: np.ndarray, kept: pd.Series) -> list[str]:
        """The paper's name where the largest residual is its profile's. The kept profiles choose first."""
        names: dict[int, str] = {}
        for at in np.argsort(~kept.to_numpy(), kind="stable"):
            top = np.abs(means[at]).argmax()
            marker, high = column_key(plain(self.markers[top])), means[at, top] > 0
            name = PAPER_NAMES[marker] if high and marker in PAPER_NAMES else f"{'high' if high else 'low'}_{marker}"
            names[at] = next(n for n in (name, *(f"{name}_{i}" for i in range(2, 999))) if n not in names.values())
        return [names[at] for at in range(len(means))]

    def _require_units(self, x: np.ndarray, expected: np.ndarray) -> None:
        if len(x) < FEWEST_TO_JUDGE_UNITS:
            return
        for name, own, usual in zip(self.markers, self.natural(x).T, self.natural(expected).T, strict=True):
            if (
                np.nanmin(own) >= 0
                and usual.mean() > 0
                and not 1 / WRONG_UNIT < np.nanmean(own) / usual.mean() < WRONG_UNIT
            ):
                raise DeltaBMIError(
                    f"'{name}' averages {np.nanmean(own):.3g}, where the model expects {usual.mean():.3g}. Convert it, "
                    "or declare its unit under `units:` in cohort.yaml."
                )
