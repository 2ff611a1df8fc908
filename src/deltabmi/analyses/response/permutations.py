"""What the AUC is when there is nothing to find. Whole people are shuffled, among those with as many rows."""

from dataclasses import replace

import numpy as np

from deltabmi.cores import on_all_cores
from deltabmi.models.response.ensemble import ResponseEnsemble, combine, voices
from deltabmi.models.response.nested import HeldOut, Trial, auc_terms, cross_validate
from deltabmi.models.response.selection import CrossValidation, stratified_folds
from deltabmi.stats.forest import Sorted

WHOLE, BLOCKS = "labels, with selection redone", "blocks, with the baseline left in place"
RETRAINED, SCORED = "labels, with the features kept", "labels, against the true scores"
AT_ONCE = 10  # shuffled copies of the data in memory


def shuffled_rows(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    unit = np.unique(units, return_inverse=True)[1]
    sizes, rows = np.bincount(unit), np.empty(len(unit), int)
    rows[np.lexsort([unit, sizes[unit]])] = np.lexsort([rng.permutation(len(sizes))[unit], sizes[unit]])
    return rows


def null_aucs(
    final: ResponseEnsemble, trial: Trial, repeats: list[HeldOut], count: int, seed: int
) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    orders = [shuffled_rows(trial.units, rng) for _ in range(count)]
    in_block = ~np.isin(np.arange(trial.X.shape[1]), final.sources[0].columns)

    def redone(name: str, start: int) -> list[float]:
        trials = [
            replace(trial, y=trial.y[rows])
            if name == WHOLE
            else replace(trial, X=np.where(in_block, trial.X[rows], trial.X))
            for rows in orders[start : start + AT_ONCE]
        ]
        found = cross_validate(
            replace(final, seed=seed + 1 + start), trials, None, f"Shuffles from {start + 1} of {count}"
        )[0]
        return [auc_terms(own.y, [one], [one.ensemble()]).mean() for own, one in zip(trials, found, strict=True)]

    features, scores = final.features(trial.X), [own.ensemble() for own in repeats]
    kept = [(number, replace(trial, y=trial.y[rows])) for number, rows in enumerate(orders)]
    nulls = {name: [a for start in range(0, count, AT_ONCE) for a in redone(name, start)] for name in (WHOLE, BLOCKS)}
    nulls[RETRAINED] = on_all_cores(
        lambda one: _retrained(final, *features, one[1], seed + one[0]), kept, None, "Shuffles"
    )
    nulls[SCORED] = [auc_terms(trial.y[rows], repeats, scores).mean() for rows in orders]
    return {name: np.array(values) for name, values in nulls.items()}


def _retrained(final: ResponseEnsemble, x: np.ndarray, owners: np.ndarray, trial: Trial, seed: int) -> float:
    rng = np.random.default_rng(seed)
    folds, scores = (
        stratified_folds(trial.y, trial.units, final.folds, rng),
        np.full((len(final.chosen_), len(x)), np.nan),
    )
    for key, member in final.members_.items():
        rows, columns = (
            np.isfinite(x[:, np.isin(owners, final.combinations[int(key)].sources)]).all(axis=1),
            member["columns"],
        )
        data = Sorted(x[np.ix_(rows, columns)], trial.y[rows])
        scores[int(key), rows] = CrossValidation(final.forest, data, folds[rows], rng).scores(list(range(len(columns))))
    mean = combine(voices(scores, final.chosen_[:, None]), "mean score", 0)
    return auc_terms(trial.y, [HeldOut(folds, scores, scores, scores)], [mean]).mean()
