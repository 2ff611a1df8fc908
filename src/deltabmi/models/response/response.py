"""model=response: who will lose weight on a diet, from what was measured before it (Nielsen et al. 2020)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from annotated_types import Interval, MinLen
from sklearn.pipeline import Pipeline

from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.markers import place_of
from deltabmi.ecg.cache import Cache
from deltabmi.errors import DeltaBMIError, Unavailable, suggest
from deltabmi.files import digest
from deltabmi.models.base import IDENTITY, Inputs, Job, Trainer
from deltabmi.models.response import genetics, periods
from deltabmi.models.response.ensemble import FEWEST_PER_CLASS, Combination, ResponseEnsemble, combine
from deltabmi.models.response.nested import Trial, auc_terms, cross_validate
from deltabmi.models.response.selection import Selection, stratified_folds
from deltabmi.models.tabular.folds import EVERYONE, FoldModels, Rows
from deltabmi.models.tabular.inputs import choose_panel, table_inputs
from deltabmi.models.tabular.model import FoldedModel
from deltabmi.models.tabular.panel import VISITS, Panel, spellings
from deltabmi.options import Count, NonNegative, Probability, Several
from deltabmi.stats.forest import Forest

FINAL = -1  # the "fold" of the ensemble that learned from every row
MOST_SUBSETS, MOST_DIETS = 20_000, 20
ALL_BLOCKS = "all blocks"


@dataclass
class Response(FoldedModel):
    """The options are explained in configs/model/response.yaml."""

    before: str
    after: str
    loss: Probability
    diet: str | None
    fixed: tuple[str, ...]
    covariates: tuple[str, ...]
    blocks: tuple[str, ...] | None
    features: tuple[str, ...]
    without: tuple[str, ...]
    combinations: tuple[tuple[str, ...], ...]
    max_missing: Probability
    days_before: NonNegative | None
    days_after: NonNegative
    top_taxa: Count
    genes: tuple[str, ...]
    scores: str | None
    selection: Literal["forward", "exhaustive", "none"]
    prefilter: Count | None
    most_added: Count
    subset_size: Annotated[int, Interval(ge=1, le=3)]
    folds: Several
    trees: Count
    min_decrease: NonNegative
    min_split_share: Probability
    min_leaf: Count
    confidences: Annotated[tuple[Annotated[float, Interval(gt=0.5, lt=1)], ...], MinLen(1)]

    title = "Training: who loses weight"
    source = "response"
    explained_by = "response"
    ranked_by = ("val/auc", 1)
    takes_any_blocks = True
    for_new_people = "one more ensemble, which learned from every row"

    def __post_init__(self) -> None:
        if self.selection == "exhaustive" and math.comb(self.prefilter or 10**6, self.subset_size) > MOST_SUBSETS:
            raise DeltaBMIError(
                f"An exhaustive search may try {MOST_SUBSETS:,} subsets in each fold. Lower model.prefilter or "
                "model.subset_size."
            )

    @property
    def columns(self) -> list[str]:
        return ["probability", "confident", "call", "members"]

    @property
    def worded(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.facts["diet"]]))

    @property
    def measured_on(self) -> object:
        return [self.before, self.after, self.loss]

    @property
    def final(self) -> ResponseEnsemble:
        return self.models.members[FINAL, EVERYONE][-1]

    def choose_target(self, cohort: Cohort, asked: str) -> str:
        periods.weight_change(cohort, self.before, self.after)
        return str(cohort.values(self.before, "the weights").name)

    def prepare(self, cohort: Cohort, target: str, cache: Cache) -> Inputs:
        change = (
            periods.weight_change(cohort, self.before, self.after) if target else pd.Series(np.nan, cohort.visits.index)
        )
        in_trial = cohort.visits[change.notna() | (not target)]
        if not self.known_panel:
            self._define(cohort, in_trial)
        blocks = genetics.genetic_blocks(cohort, self.facts["genetics"], in_trial) | dict(cohort.blocks)
        names = self.known_panel.blocks if self.known_panel else self.blocks
        blocks = {
            name: periods.from_before(name, block, self.days_before, self.days_after)
            for name, block in blocks.items()
            if names is None or name.lower() in map(str.lower, names)
        }
        visits, diet = cohort.visits, self.facts["diet"]
        if diet:
            diets = periods.diet_names(cohort.values(diet, "the diet"))
            visits = visits.assign(**{diet: diets.map({name: float(k) for k, name in enumerate(self.facts["diets"])})})
        read = (
            [name for part in self.panel.parts if part.block == VISITS for name in part.features]
            if self.known_panel
            else []
        )
        unknown = {*read} - {*spellings(read, list(visits)), *self.facts["fixed"]}
        cohort = replace(cohort, visits=visits.assign(**dict.fromkeys(unknown, np.nan)), blocks=blocks)
        panel, dropped = (
            (self.known_panel, None)
            if self.known_panel
            else self._choose(replace(cohort, visits=visits.loc[in_trial.index]))
        )
        lacking = [part for part in panel.parts if part.block.lower() not in (VISITS, *map(str.lower, blocks))]
        cohort = cohort.with_blocks({part.block: periods.absent(part) for part in lacking})

        reasons = {"no plausible weights before and after": change.isna() & bool(target)}
        reasons |= {
            f"no {name} that the model knows": cohort.values(name, "the baseline").isna()
            for name in self.facts["fixed"]
        }
        responded = ((change < 0) & (change <= 1e-12 - self.loss)).astype(float).where(change.notna())
        inputs = table_inputs(cohort, panel, responded, None, None, reasons)
        inputs = replace(
            inputs,
            visits=inputs.visits.assign(change=change[inputs.visits.index]),
            left_out=pd.concat([dropped, inputs.left_out]),
        )
        if not self.known_panel:
            periods.refuse_the_future(inputs, cohort.values(self.after, "the weights"))
        return replace(inputs, settings=digest(self.facts["genetics"]))

    def estimator(self, seed: int = 0) -> Pipeline:
        return Pipeline([("learn", self.ensemble(seed))])

    def ensemble(self, seed: int, unselected: bool = False) -> ResponseEnsemble:
        """Unfitted. `unselected` adds each block with all its features, for comparison."""
        facts = self.facts
        sources = periods.sources_of(self.panel, facts["diets"], len(facts["fixed"]), self.top_taxa, self.max_missing)
        numbers = {source.name: number for number, source in enumerate(sources) if number}
        for name in {name for names in self.combinations for name in names} - {*numbers}:
            raise DeltaBMIError(
                f"model.combinations names '{name}', which is no block of the model. {suggest(name, numbers)}"
            )
        sets = {name: (name,) for name in numbers} | {" + ".join(names): names for names in self.combinations}
        sets |= {ALL_BLOCKS: tuple(numbers)} if len(numbers) > 1 else {}
        combinations = [Combination(periods.BASELINE, (), True)]
        combinations += [Combination(name, tuple(numbers[one] for one in own), True) for name, own in sets.items()]
        if unselected and self.selection != "none":
            combinations += [Combination(f"{name}, unselected", (number,), False) for name, number in numbers.items()]
        forest = Forest(self.trees, self.min_decrease, self.min_split_share, self.min_leaf)
        selection = Selection(self.selection, self.prefilter, self.most_added, self.subset_size)
        return ResponseEnsemble(sources, combinations, forest, selection, self.folds, self.confidences, seed)

    def trial(self, inputs: Inputs) -> Trial:
        visits = inputs.visits
        return Trial(inputs.data.of(visits), visits["measured"].to_numpy(int), pd.factorize(visits["unit"])[0])

    def fit(self, inputs: Inputs, target: str, job: Job) -> pd.DataFrame:
        self.target, self.known_panel, self.facts["seed"] = target, inputs.data.panel, job.seed
        self.scores = self.scores and Path(self.scores).name  # the model is shared, so it holds no path
        if not learnable(trial := self.trial(inputs)):
            raise Unavailable(
                f"The model needs {2 * FEWEST_PER_CLASS} people who respond and as many who do not. Here the median "
                f"weight change is {inputs.visits['change'].median():.1%}; model.loss sets the share that must be lost."
            )
        rows, threads = self._rows(trial), job.trainer.threads
        self.models = FoldModels.fit(
            self.estimator(job.seed), rows, trial.y, trial.units, [FINAL, *range(self.folds)], threads
        )
        self._validation = {}
        if learnable(known := trial[(open_rows := inputs.visits["split"] != "test").to_numpy()]):
            repeats = cross_validate(self.ensemble(job.seed), [known], threads, "Validating")[0]
            area = auc_terms(known.y, repeats, [own.ensemble() for own in repeats]).mean()
            self._validation = {"val/auc": area, "val/n": inputs.visits.loc[open_rows, "person_id"].nunique()}
        return pd.DataFrame()

    def score(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        rows = self._rows(self.trial(inputs))
        parts = [
            _calls(fitted[-1], rows.x[held]).set_axis(np.flatnonzero(held))
            for member, fitted in self.models.members.items()
            if (held := rows.held_out_by(member)).any()
        ]
        return self._identified(inputs, pd.concat(parts)).assign(fold=rows.folds + 1)

    def score_external(self, inputs: Inputs, trainer: Trainer) -> pd.DataFrame:
        return self._identified(inputs, self.predict_rows(inputs)).assign(split="test")

    def predict_rows(self, inputs: Inputs) -> pd.DataFrame:
        return _calls(self.final, inputs.data.of(inputs.visits))

    def validation_metrics(self, scores: pd.DataFrame) -> dict[str, float]:
        return self._validation

    def summarise(self, metrics: Mapping[str, float]) -> str:
        return (
            f"one nested cross-validation gave an AUC of {metrics['val/auc']:.2f}, which serves only to rank settings"
        )

    def describe(self) -> str:
        pool = f"the {self.prefilter} whose own AUC was furthest from 0.5" if self.prefilter else "all"
        chosen = {
            "forward": f"forward selection added at most {self.most_added} features, from {pool}",
            "exhaustive": f"every set of at most {self.subset_size} features was tried, from {pool}",
            "none": "all features were used",
        }[self.selection]
        scores = "".join(
            f" The score {name} matched {len(own['variants']['weight']):,} of its {own['listed']:,} variants."
            for name, own in self.facts["genetics"].get(genetics.RISK_SCORES, {}).items()
        )
        return (
            f"A responder lost {f'{self.loss:.1%} of their weight or more' if self.loss else 'any weight'}. Random "
            f"forests of {self.trees} trees (leaves of {self.min_leaf} rows or more) read "
            f"{', '.join(self.facts['fixed']) or 'no baseline column'} with each block, and with combinations of "
            f"them. Within each training fold, filters and medians for gaps were learned, and {chosen}, by "
            f"{self.folds} inner folds that were stratified and kept people whole. A forest joined the ensemble if it "
            f"beat the baseline on those folds, which also chose the confidence needed for a call.{scores}"
        )

    def _define(self, cohort: Cohort, in_trial: pd.DataFrame) -> None:
        diet = _present(cohort, [self.diet] if self.diet else [])
        diets = sorted(periods.diet_names(in_trial[diet[0]]).dropna().unique()) if diet else []
        if len(diets) > MOST_DIETS:
            raise DeltaBMIError(
                f"'{diet[0]}' has over {MOST_DIETS} values, too many for a diet. Give amounts in model.fixed."
            )
        fixed = list(dict.fromkeys([*diet, *_present(cohort, self.fixed)]))
        defined = genetics.define(cohort, self.genes, self.scores, in_trial["person_id"].drop_duplicates())
        self.facts = {"diet": diet[0] if diet else "", "diets": diets, "fixed": fixed, "genetics": defined}

    def _choose(self, cohort: Cohort) -> tuple[Panel, pd.DataFrame]:
        columns = list(dict.fromkeys([*self.facts["fixed"], *_present(cohort, self.covariates)]))
        names = sorted(cohort.blocks) if self.blocks is None else self.blocks
        panel, dropped = choose_panel(cohort, names, columns, self.features, self.without, self.max_missing)
        if genetics.SNPS in panel.blocks:  # pruning needs the genome's order, and a panel has that of the names
            order = list(cohort.blocks[genetics.SNPS].features).index
            panel = Panel(
                tuple(
                    replace(p, features=tuple(sorted(p.features, key=order))) if p.block == genetics.SNPS else p
                    for p in panel.parts
                )
            )
        return panel, dropped

    def _rows(self, trial: Trial) -> Rows:
        folds = stratified_folds(trial.y, trial.units, self.folds, np.random.default_rng(self.facts["seed"]))
        return Rows(trial.X, folds, np.full(len(folds), EVERYONE))

    def _identified(self, inputs: Inputs, calls: pd.DataFrame) -> pd.DataFrame:
        return inputs.visits[[*IDENTITY, "change"]].reset_index(drop=True).join(calls).assign(held_out=True)


def learnable(trial: Trial) -> bool:
    return min(len(np.unique(trial.units[trial.y == label])) for label in (0, 1)) >= 2 * FEWEST_PER_CLASS


def _calls(ensemble: ResponseEnsemble, X: np.ndarray) -> pd.DataFrame:
    said = ensemble.said(X)
    confident = combine(said, "confident mean", ensemble.confidence_)
    call = np.select([confident >= 0.5, confident < 0.5], ["responder", "non-responder"], "abstains")
    members = np.isfinite(said[1:]).sum(axis=0)
    return pd.DataFrame(
        {"probability": combine(said, "mean score", 0), "confident": confident, "call": call, "members": members}
    )


def _present(cohort: Cohort, names: Sequence[str]) -> list[str]:
    """The visits' own spelling of each name, less those that end in ? and are no visit column."""
    wanted = [name for name in names if not name.endswith("?") or (place_of(cohort, name[:-1]) or "x")[0] == ""]
    return [str(cohort.values(name.removesuffix("?"), "a predictor").name) for name in wanted]
