"""The response model's speed and honesty, on simulated trials: python scripts/benchmarks/response.py [JOB ...]

The jobs are forest, noise, signal and recipe.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from timing import DELTABMI, command, median_seconds

import deltabmi
from deltabmi.analyses.response.measures import Measures
from deltabmi.cores import on_all_cores
from deltabmi.models.response.ensemble import RULES, Combination, ResponseEnsemble, Source
from deltabmi.models.response.features import DietIndicators
from deltabmi.models.response.nested import Trial, auc_terms, cross_validate
from deltabmi.models.response.selection import CrossValidation, Selection, stratified_folds
from deltabmi.models.tabular.preparation import Standardiser
from deltabmi.stats.forest import Forest, Sorted

MODEL = deltabmi.build("model", "response")
FOREST = Forest(MODEL.trees, MODEL.min_decrease, MODEL.min_split_share, MODEL.min_leaf)


def trial(rng, features, signal=0.0, rows=203):
    """Two periods for each person, alike in their features and their outcome. The first column is the diet."""
    person = np.arange(rows) // 2
    x = (rng.normal(size=(rows, features))[person] + rng.normal(size=(rows, features))) / np.sqrt(2)
    diet = rng.integers(3, size=rows)
    change = (
        signal * (x[:, 0] + x[:, features // 2] + (diet == 0)) + rng.normal(size=rows)[person] + rng.normal(size=rows)
    )
    return Trial(np.column_stack([diet, x]), (change < 0).astype(int), person)


def ensemble(method, features):
    halves = np.array_split(np.arange(1, features + 1), 2)
    sources = [Source("baseline", ["diet"], np.array([0]), DietIndicators(("a", "b", "c")), 0)]
    sources += [Source(name, list(own), own, Standardiser(), 0.5) for name, own in zip("ab", halves, strict=True)]
    combinations = [Combination(str(own), own, True) for own in [(), (1,), (2,), (1, 2)]]
    selection = Selection(method, 6 if method == "exhaustive" else MODEL.prefilter, MODEL.most_added, 2)
    return ResponseEnsemble(sources, combinations, FOREST, selection, MODEL.folds, MODEL.confidences, 0)


def forest():
    data, rng = trial(np.random.default_rng(0), 10, 1), np.random.default_rng(1)
    repeats, paper = [stratified_folds(data.y, data.units, 5, rng) for _ in range(50)], replace(FOREST, min_leaf=1)

    def ours(folds):
        trees = CrossValidation(paper, Sorted(data.X, data.y), folds, np.random.default_rng(42))
        return roc_auc_score(data.y, trees.scores(list(range(data.X.shape[1]))))

    found = {}
    jobs = {
        "deltabmi": lambda: found.update(deltabmi=np.mean(on_all_cores(ours, repeats, None, ""))),
        "plain": lambda: found.update(plain=np.mean(Parallel(-1)(delayed(plain)(data, folds) for folds in repeats))),
    }
    seconds = median_seconds(jobs)
    print(f"50 × 5 folds, seconds {seconds}: {seconds['plain'] / seconds['deltabmi']:.0f}×; AUC {found}")


def plain(data, folds):
    scores = np.empty(len(folds))
    for held in (folds == fold for fold in range(5)):
        model = RandomForestClassifier(50, max_features=None, min_impurity_decrease=0.01, min_samples_split=0.025)
        scores[held] = model.fit(data.X[~held], data.y[~held]).predict_proba(data.X[held])[:, 1]
    return roc_auc_score(data.y, scores)


def noise():
    for method in ("forward", "exhaustive", "none"):
        trials = [trial(np.random.default_rng(seed), 60) for seed in range(30)]
        estimator, aucs = ensemble(method, 60), {rule: [] for rule in (*RULES, "not nested", "covered")}
        for own in trials:
            repeats = cross_validate(estimator, [own] * 3, None, "")[0]
            for rule in RULES:
                aucs[rule].append(auc_terms(own.y, repeats, [one.ensemble(rule) for one in repeats]).mean())
            row = Measures(own, repeats, 1000, 0).row([one.ensemble() for one in repeats])
            aucs["covered"].append(row["auc_low"] <= 0.5 <= row["auc_high"])
            aucs["not nested"].append(replace(estimator).fit(own.X, own.y, own.units).members_["3"]["auc"])
        print(method, {rule: round(np.nanmean(values), 3) for rule, values in aucs.items()}, flush=True)


def signal():
    for strength in (0.6, 1.2):
        pairs = []
        for rng in map(np.random.default_rng, range(20)):
            own, fresh, estimator = trial(rng, 60, strength), trial(rng, 60, strength, 20_000), ensemble("forward", 60)
            repeats = cross_validate(estimator, [own] * 3, None, "")[0]
            scores = estimator.fit(own.X, own.y, own.units).predict_proba(fresh.X)[:, 1]
            reported = auc_terms(own.y, repeats, [one.ensemble() for one in repeats]).mean()
            pairs.append([reported, roc_auc_score(fresh.y, scores)])
        print(
            f"Reported and fresh AUC: {np.mean(pairs, axis=0).round(3)}; mean |gap| {np.abs(np.diff(pairs)).mean():.3f}"
        )


def recipe():
    rng, sizes = np.random.default_rng(0), {"urine": 1285, "urine_gc": 85, "clinical": 28, "microbiome": 3490}
    data = trial(rng, sum(sizes.values()), 1)
    visits = pd.DataFrame({"visit_id": range(203), "person_id": data.units, "diet": data.X[:, 0], "weight_before": 80})
    with tempfile.TemporaryDirectory() as folder:
        visits.assign(weight_after=81 - 2 * data.y, age=rng.normal(50, 9, 203)).to_csv(
            f"{folder}/visits.csv", index=False
        )
        Path(folder, "blocks").mkdir()
        for name, values in zip(sizes, np.split(data.X[:, 1:], np.cumsum(list(sizes.values())), axis=1), strict=False):
            block = pd.DataFrame(np.exp(2 * values).round(0 if name == "microbiome" else 4)).add_prefix(name)
            block.rename_axis("visit_id").sample(frac=0.9, random_state=rng).to_csv(f"{folder}/blocks/{name}.csv")
        started = time.perf_counter()
        command(
            DELTABMI, "study", "recipe=weight_loss_response", "data=folder", f"data.root={folder}", f"out={folder}/run"
        )()
        print(f"The default recipe, at 203 rows and {sizes}: {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (forest, noise, signal, recipe)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
