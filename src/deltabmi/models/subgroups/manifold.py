"""model=manifold: subgroups on the denoised maps of categories of biomarkers (Li et al. 2025)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import QuantileTransformer
from tqdm import tqdm

from deltabmi.cohort.cohort import Cohort
from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.models.base import Inputs, Job, Trainer
from deltabmi.models.subgroups import manifold_text
from deltabmi.models.subgroups.base import FEWEST_PEOPLE, FEWEST_TO_JUDGE_UNITS, SubgroupModel, some_rows
from deltabmi.models.subgroups.manifold_search import NOISE, SUBGROUP, ManifoldFitter, ManifoldSearch
from deltabmi.models.tabular.estimator import Arrays
from deltabmi.models.tabular.folds import EVERYONE, FoldModels
from deltabmi.models.tabular.inputs import blood_blocks, choose_panel, table_inputs
from deltabmi.models.tabular.preparation import Standardiser
from deltabmi.options import Count, NonNegative, Positive, Probability, Several
from deltabmi.privacy import SMALLEST_COUNT
from deltabmi.stats.subgroups.categories import categorise
from deltabmi.stats.subgroups.maps import standardised
from deltabmi.stats.subgroups.mixtures import Mixture

REFERENCE = "reference"
PREFERRED_BLOCKS = ("nmr", "metabolites")
FAR = 3  # SDs
QUANTILES, SINGULAR_VALUES = 200, 10


@dataclass
class Manifold(SubgroupModel):
    """The options are explained in configs/model/manifold.yaml."""

    blocks: tuple[str, ...] | None
    features: tuple[str, ...]
    without: tuple[str, ...]
    max_missing: Probability
    max_gap_days: NonNegative | None
    categories: Count | None
    max_categories: Several
    ranked: bool
    sigma: Positive | None
    r1: Positive | None
    r2: Positive | None
    mode: Literal["cylinder", "ball"]
    final_pass: bool
    mapped: Count
    distance: Literal["euclidean", "correlation"]
    radius: Positive
    min_points: Count

    title = "Training: manifolds and their subgroups"
    source = "manifold subgroups"

    def __post_init__(self) -> None:
        self.mixtures: dict[str, Mixture] = {}  # by category, of those with subgroups
        self._maps = self._fitted = pd.DataFrame()

    @property
    def groupings(self) -> list[str]:
        return list(self.mixtures)

    @property
    def columns(self) -> list[str]:
        return ["group", "in_subgroup", *(column for name in self.mixtures for column in (name, f"p_{name}")), "flag"]

    @property
    def members(self) -> dict[str, np.ndarray]:
        """The panel's columns in each category."""
        numbers = np.array(self.facts["categories"])
        return {f"m{number + 1}": np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)}

    def prepare(self, cohort: Cohort, target: str, cache: Cache) -> Inputs:
        panel, dropped = self.known_panel, None
        if panel is None:
            blocks = (
                self.blocks or [name for name in PREFERRED_BLOCKS if name in cohort.blocks][:1] or blood_blocks(cohort)
            )
            panel, dropped = choose_panel(cohort, blocks, (), self.features, self.without, self.max_missing)
        inputs = table_inputs(cohort, panel, np.nan, self.max_missing, self.max_gap_days, {})
        return replace(inputs, left_out=pd.concat([dropped, inputs.left_out]))

    def search(self, seed: int, threads: int | None) -> ManifoldSearch:
        fitter = ManifoldFitter(self.sigma, self.r1, self.r2, self.mode, self.final_pass, threads)
        return ManifoldSearch(self, fitter, self.ranked, self.distance, self.radius, self.min_points, seed)

    def z_scores(self, inputs: Inputs, visits: pd.DataFrame) -> np.ndarray:
        return self.scaling[0].transform(inputs.data.of(visits))

    def learn(self, inputs: Inputs, first: pd.DataFrame, job: Job) -> None:
        if len(first) < FEWEST_PEOPLE or len(self.panel.labels) < 2:
            raise Unavailable(f"Manifold fitting needs {FEWEST_PEOPLE} people with two or more biomarkers.")
        self.scaling = self._scaling(min(QUANTILES, len(first) // SMALLEST_COUNT)).fit(inputs.data.of(first))
        quantiles = self.scaling[-1].quantiles_
        quantiles[[0, -1]] = quantiles[[1, -2]]  # the extremes are one person's values
        z, ranks = self.z_scores(inputs, first), self.scaling.transform(inputs.data.of(first))
        rng, search = np.random.default_rng(job.seed), self.search(job.seed, job.trainer.threads)
        sample = np.nan_to_num(ranks[some_rows(len(z), self.mapped, rng)], nan=0.5)
        numbers, indices = categorise(sample, self.categories, self.max_categories)
        self.facts = {"categories": numbers.tolist(), "indices": indices.to_dict("records"), "people": len(first)}
        self.facts |= {"fits": [], "tests": [], "singular_values": []}
        fitted, maps, order = np.full(z.shape, np.nan), {}, rng.permutation(len(z))
        for name, columns in tqdm(self.members.items(), "Categories", disable=None, leave=False):
            rows = np.flatnonzero(np.isfinite(z[:, columns]).all(axis=1))
            fit = {"category": name, "biomarkers": len(columns), "n": len(rows)}
            if len(columns) < 2 or len(rows) < FEWEST_PEOPLE:
                self.facts["fits"].append(fit)
                continue
            own, mapped = z[np.ix_(rows, columns)], np.sort(np.argsort(order[rows])[: self.mapped])
            layout = search.layout(own, mapped)
            fitted[np.ix_(rows, columns)] = layout.fitted
            maps[name] = pd.DataFrame(layout.places, first["visit_id"].iloc[rows[mapped]], ["x", "y"])
            groups, tests = search.test(own[mapped], layout)
            fit |= layout.diagnostics
            real = tests.index[tests["verdict"] == SUBGROUP]
            fit |= self._learn_groups(name, ranks[np.ix_(rows[mapped], columns)], groups, list(real))
            self.facts["fits"].append(fit)
            self.facts["tests"] += [{"category": name} | test for test in tests.to_dict("records")]
            self.facts["singular_values"] += _singular_values(name, own, layout.fitted)
        real = [test["stability"] for test in self.facts["tests"] if test["verdict"] == SUBGROUP]
        self.facts |= {"subgroups": len(real), "stability": float(np.mean(real or [0]))}
        if not maps:
            raise Unavailable(f"No category has two biomarkers that {FEWEST_PEOPLE} people have in full.")
        self._maps = pd.concat([places.add_prefix(f"{name}_") for name, places in maps.items()], axis=1)
        self._fitted = pd.DataFrame(self.scaling[0].restore(fitted), first["visit_id"], self.panel.labels, np.float32)

    def predict_rows(self, inputs: Inputs) -> pd.DataFrame:
        z, scores = pd.DataFrame(self.z_scores(inputs, inputs.visits), columns=self.panel.labels), {}
        for name in z.columns[(z.median().abs() > FAR) & (z.count() >= FEWEST_TO_JUDGE_UNITS)]:
            raise DeltaBMIError(
                f"'{name}' is typically over {FAR} SD from the model's mean. Give it in the model's unit."
            )
        ranks, far = self.scaling[-1].transform(z.to_numpy()), z.abs().median(axis=1) > FAR
        group, unknown = pd.Series("", z.index), far
        for name, mixture in self.mixtures.items():
            own = ranks[:, self.members[name]]
            p, enough = np.exp(mixture.log_probabilities(own)), ~far & (np.isfinite(own).mean(axis=1) >= 0.5)
            labels = pd.Series(p.argmax(axis=1))
            scores[name] = labels.map("subgroup {}".format).where(labels > 0, REFERENCE).where(enough)
            scores[f"p_{name}"] = np.where(enough, 1 - p[:, 0], np.nan)
            group += labels.map(f"+{name}.{{}}".format).where(enough & (labels > 0), "")
            unknown = unknown | ~enough
        inside = (group != "").astype(float).mask(unknown & (group == ""))
        named = ("subgroup " + group.str[1:]).where(group != "", REFERENCE).mask(unknown)
        flag = np.select(
            [far, unknown], [f"most values are over {FAR} SD from the mean", "too many gaps in a category"], ""
        )
        return pd.DataFrame({"group": named, "in_subgroup": inside, **scores, "flag": flag})

    def score(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        """The run that made the maps stores each person's place on them; the model does not."""
        scores = super().score(inputs, trainer)
        return scores.join(self._maps, on="visit_id") if len(self._maps) else scores

    def summarise(self, metrics: Mapping[str, float]) -> str:
        return manifold_text.verdict(self)

    def describe(self) -> str:
        return manifold_text.methods(self)

    def tables(self) -> dict[str, tuple[pd.DataFrame, str]]:
        facts = self.facts
        members = {"biomarker": self.panel.labels, "category": [f"m{number + 1}" for number in facts["categories"]]}
        tables = {"subgroup_tests": facts["tests"], "fitting": facts["fits"], "categories": members}
        tables |= {"category_indices": facts["indices"], "singular_values": facts["singular_values"]}
        return {name: (pd.DataFrame(rows), manifold_text.CAPTIONS[name]) for name, rows in tables.items() if rows}

    def private_files(self) -> dict[str, Callable[[Path], object]]:
        return {"fitted.parquet": self._fitted.reset_index().to_parquet}

    def arrays(self) -> Arrays:
        mixtures = {f"{name}.{part}": v for name, own in self.mixtures.items() for part, v in vars(own).items()}
        return FoldModels({(0, EVERYONE): self.scaling}).arrays() | mixtures

    def restore(self, arrays: Arrays) -> None:
        scaling = {key: value for key, value in arrays.items() if "/" in key}
        self.scaling = FoldModels.from_arrays(self._scaling(), scaling).one_of(EVERYONE)
        self.mixtures = {
            name: Mixture(*(arrays[f"{name}.{part}"] for part in ("weights", "means", "covariances")))
            for name in self.members
            if f"{name}.weights" in arrays
        }

    def _scaling(self, quantiles: int = QUANTILES) -> Pipeline:
        ranks = QuantileTransformer(n_quantiles=quantiles, subsample=None)
        return Pipeline([("standardise", Standardiser(*self.panel.treatment)), ("rank", ranks)])

    def _learn_groups(self, name: str, ranks: np.ndarray, groups: np.ndarray, real: list[int]) -> dict[str, float]:
        """A Gaussian of each group's unfitted ranks assigns everyone, so the model holds no person."""
        if not real:
            return {}
        ranks, groups = ranks[groups != NOISE], groups[groups != NOISE]
        labels = np.select([groups == k for k in real], range(1, len(real) + 1))
        self.mixtures[name] = Mixture.of([(ranks[labels == k], None) for k in range(len(real) + 1)])
        return {"share_assigned_alike": float(np.mean(self.mixtures[name].labels(ranks) == labels))}


def _singular_values(category: str, before: np.ndarray, after: np.ndarray) -> list[dict[str, object]]:
    raw, fitted = (np.linalg.svd(standardised(x), compute_uv=False)[:SINGULAR_VALUES] for x in (before, after))
    return [
        {"category": category, "number": at + 1, "raw": raw[at] / raw[0], "fitted": fitted[at] / max(fitted[0], 1e-12)}
        for at in range(len(raw))
    ]
