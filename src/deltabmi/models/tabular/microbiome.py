"""model=microbiome: tells obese from normal-weight people by their gut taxa."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import MinLen
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import Pipeline

from deltabmi.cohort.cohort import Cohort, find_column
from deltabmi.cohort.columns import yes_or_no
from deltabmi.cohort.names import BMI_CLASSES, NORMAL, OBESE, name_and_unit
from deltabmi.cohort.taxa import abundances, taxa_block
from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError, Unavailable, suggest
from deltabmi.files import digest
from deltabmi.models.base import IDENTITY, Inputs, Job, Trainer
from deltabmi.models.tabular.folds import EVERYONE, FoldModels, Rows
from deltabmi.models.tabular.forests import ForestClassifier
from deltabmi.models.tabular.inputs import baseline, choose_panel, table_inputs
from deltabmi.models.tabular.model import FoldedModel, validation_folds
from deltabmi.models.tabular.preparation import TaxaComponents
from deltabmi.options import Count, Fraction, NonNegative
from deltabmi.stats.roc import auc

FOLDS, MIN_PER_CLASS = 5, 15
MAX_LEAVES, ROWS_PER_TREE = 256, 5000
NOMINAL_DEPTH = 100_000  # proportions become counts of this many reads
POOLED = "pooled"
LEVELS_OF_NORMAL = ("normal", "lean", "normal weight", "normal_weight")


@dataclass
class Microbiome(FoldedModel):
    """The options are explained in configs/model/microbiome.yaml."""

    blocks: tuple[str] | None
    cases: tuple[str, ...] | None
    controls: tuple[str, ...] | None
    hold_out: str | None
    antibiotics: str
    max_gap_days: NonNegative | None
    components: Count
    trees: Count
    feature_fractions: Annotated[tuple[Fraction, ...], MinLen(1)]

    ranked_by = ("val/auc", 1)

    @property
    def title(self) -> str:
        return f"Training: gut taxa against the class of {name_and_unit(self.target)[0]}"

    @property
    def source(self) -> str:
        return f"class of {name_and_unit(self.target)[0]}"

    @property
    def columns(self) -> list[str]:
        return ["probability"]

    def estimator(self, seed: int = 0) -> Pipeline:
        forest = ForestClassifier(self.trees, self.feature_fractions, MAX_LEAVES, ROWS_PER_TREE, seed)
        return Pipeline([("components", TaxaComponents(self.components)), ("learn", forest)])

    def choose_target(self, cohort: Cohort, asked: str) -> str:
        return str(cohort.values(asked, "the target").name)

    def prepare(self, cohort: Cohort, target: str, cache: Cache) -> Inputs:
        name = self.panel.blocks[0] if self.known_panel else self.blocks[0] if self.blocks else taxa_block(cohort)
        block = cohort.block(name)
        values, counts = abundances(name, block)
        if self.known_panel and counts != self.facts["counts"]:
            raise DeltaBMIError("Of the model's taxa and these, one holds counts and the other proportions. Retrain.")
        values = values if counts else NOMINAL_DEPTH * values.div(values.sum(axis=1), axis=0)
        cohort = cohort.with_blocks(
            {name: replace(block, features=values, undetected=None, spec=replace(block.spec, batch=None))}
        )
        panel = self.known_panel or choose_panel(cohort, [name], (), (), (), 0)[0]

        visits, reasons = cohort.visits, {}
        flag = self.antibiotics.removesuffix("?")
        if flag == self.antibiotics or flag in visits.columns.str.lower():
            reasons["recent antibiotics"] = yes_or_no(visits[find_column(visits, flag, "model.antibiotics")]) == 1
        classes = self._classes(cohort.values(target, "the target")) if target else np.nan
        inputs = table_inputs(cohort, panel, classes, 0, self.max_gap_days, reasons)
        sites = pd.Series(None, visits.index, object)
        if self.hold_out and (not self.known_panel or self.hold_out in visits):
            sites = cohort.values(self.hold_out, "model.hold_out")
        elif block.batch is not None:
            sites = visits["visit_id"].map(block.batch)
        usable = inputs.visits.assign(fold=(inputs.visits["fold"] - 1) % FOLDS + 1, counts=counts)
        usable["site_fold"] = _site_folds(sites[usable.index], usable["unit"])
        return replace(inputs, visits=usable, details=digest([inputs.details, usable["site_fold"].tolist()]))

    def fit(self, inputs: Inputs, target: str, job: Job) -> pd.DataFrame:
        self.target, self.known_panel, first = target, inputs.data.panel, baseline(inputs.visits)
        schemes = self._schemes(first)
        if not all(_learnable(first, column, first[column].unique()) for column in schemes.values()):
            raise Unavailable(
                f"The classifier needs {MIN_PER_CLASS} people with taxa in each class, whichever fold or group of "
                "model.hold_out is held out."
            )
        self.facts = {"counts": bool(first["counts"].iloc[0]), "by_site": POOLED in schemes}
        members: dict[tuple[int, str], Pipeline] = {}
        for stratum, column in schemes.items():
            members |= self._fit(inputs, first, column, inputs.visits[column].unique(), stratum, job).members
        self.models = FoldModels(members)

        known, folds = validation_folds(first)
        column = schemes[EVERYONE]
        folds = folds if column == "fold" else list(known[column].unique())
        self._validation = {}
        if folds and _learnable(known, column, folds):
            fitted = self._fit(inputs, known, column, folds, EVERYONE, job)
            probability = fitted.out_of_fold(_rows(inputs, known, column, EVERYONE))
            held = ~np.isnan(probability)
            sites = None if column == "fold" else known[column].to_numpy()[held]
            self._validation = {
                "val/auc": auc(known["measured"].to_numpy()[held], probability[held], sites).value,
                "val/n": held.sum(),
            }
        return pd.DataFrame()

    def score(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        scores, schemes = inputs.visits[IDENTITY].assign(held_out=True), self._schemes(inputs.visits)
        for stratum, column in schemes.items():
            name = "probability" if stratum == EVERYONE else f"probability_{stratum}"
            scores[name] = self.models.out_of_fold(_rows(inputs, inputs.visits, column, stratum))
        prevalence = {
            fold: fitted[-1].prevalence_ for (fold, name), fitted in self.models.members.items() if name == EVERYONE
        }
        folds = inputs.visits[schemes[EVERYONE]]
        return scores.assign(fold=folds, threshold=folds.map(prevalence)).reset_index(drop=True)

    def score_external(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        scores = inputs.visits[IDENTITY].reset_index(drop=True).join(self.predict_rows(inputs))
        prevalence = np.mean([fitted[-1].prevalence_ for fitted in self.models.members.values()])
        return scores.assign(split="test", held_out=True, threshold=prevalence)

    def predict_rows(self, inputs: Inputs) -> pd.DataFrame:
        return pd.DataFrame({"probability": self.models.averaged(_rows(inputs, inputs.visits, "fold", EVERYONE))})

    def validation_metrics(self, scores: pd.DataFrame) -> dict[str, float]:
        return self._validation

    def summarise(self, metrics: Mapping[str, float]) -> str:
        return f"the area under the ROC curve was {metrics['val/auc']:.2f}"

    def describe(self) -> str:
        depth = "" if self.facts["counts"] else f" per {NOMINAL_DEPTH:,} reads"
        groups = f" Whole groups of {self.hold_out or 'the batch column'} were held out." * self.facts["by_site"]
        return (
            f"The {len(self.panel.labels):,} taxa were taken as ln(count + 1){depth}, z-scored and reduced to at most "
            f"{self.components} principal components within each training fold. A random forest of {self.trees} trees "
            "(entropy criterion; share of features per split chosen by out-of-bag error) told "
            f"{', '.join(self.cases or ['obese'])} from {', '.join(self.controls or ['normal-weight'])} people, at "
            f"each one's first usable visit.{groups}"
        )

    def _classes(self, values: pd.Series) -> pd.Series:
        """1 for cases, 0 for controls, and NaN for anyone else."""
        if pd.api.types.is_numeric_dtype(values) and not (self.cases or self.controls):
            if values.dropna().isin([0, 1]).all():
                return values.astype(float)
            if not re.search(r"bmi|\.predicted$", str(values.name), re.I):
                raise DeltaBMIError(
                    f"'{values.name}' is no BMI, so it has no obese and normal range. Give a column of classes, with "
                    "'model.cases=[A]' 'model.controls=[B]'."
                )
            cases, controls = (values.between(*BMI_CLASSES[name], "left") for name in (OBESE, NORMAL))
        else:
            levels = values.astype(str).str.lower().str.removesuffix(".0").where(values.notna())
            known = sorted(levels.dropna().unique())
            obese = [level for level in known if "obes" in level and not level.startswith(("non", "not", "pre"))]
            chosen = [
                [c.lower() for c in self.cases or obese],
                [c.lower() for c in self.controls or {*LEVELS_OF_NORMAL} & {*known}],
            ]
            for wrong in [level for level in (*chosen[0], *chosen[1]) if level not in known and not self.known_panel]:
                raise DeltaBMIError(f"'{values.name}' has no level '{wrong}'. {suggest(wrong, known)}")
            if not all(chosen) or {*chosen[0]} & {*chosen[1]}:
                raise DeltaBMIError(
                    f"Say which levels of '{values.name}' to tell apart, as in 'model.cases=[A,B]' "
                    f"'model.controls=[C]'. {suggest('', known)}"
                )
            cases, controls = (levels.isin(names) for names in chosen)
        return cases.astype(float).where(cases | controls)

    def _schemes(self, visits: pd.DataFrame) -> dict[str, str]:
        """The fold column of each set of models. With sites, the main ones have not seen the site that they score."""
        return {EVERYONE: "site_fold", POOLED: "fold"} if visits["site_fold"].any() else {EVERYONE: "fold"}

    def _fit(self, inputs: Inputs, people: pd.DataFrame, column: str, folds: Any, stratum: str, job: Job) -> FoldModels:
        rows, y = _rows(inputs, people, column, stratum), people["measured"].to_numpy(int)
        return FoldModels.fit(self.estimator(job.seed), rows, y, people["unit"].to_numpy(), folds, job.trainer.threads)


def _rows(inputs: Inputs, visits: pd.DataFrame, column: str, stratum: str) -> Rows:
    return Rows(inputs.data.of(visits), visits[column].to_numpy(), np.full(len(visits), stratum))


def _learnable(people: pd.DataFrame, column: str, folds: Any) -> bool:
    training = [people.loc[people[column] != fold, "measured"] for fold in folds]
    return bool(training) and all(min(y.sum(), (1 - y).sum()) >= MIN_PER_CLASS for y in training)


def _site_folds(sites: pd.Series, units: pd.Series) -> np.ndarray:
    """Folds of whole sites, or zeros without sites. Someone seen at two sites stays with their first."""
    codes = pd.factorize(sites.astype(object).groupby(units).transform("first").astype(str), sort=True)[0]
    folds = np.zeros(len(codes), int)
    if len(codes) and codes.max() > 0:
        for fold, (_, held) in enumerate(GroupKFold(min(FOLDS, codes.max() + 1)).split(codes, groups=codes), start=1):
            folds[held] = fold
    return folds
