"""analysis=classification: how well classifiers tell the classes apart, alone and against each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind
from sklearn.metrics import average_precision_score, roc_curve

from deltabmi.analyses.omics.sources import with_fdr
from deltabmi.analyses.scored import MAIN, Scored, ScoredRun, with_interval
from deltabmi.errors import Unavailable
from deltabmi.models.tabular.inputs import baseline
from deltabmi.plots.courses import roc_curves
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.accuracy import Estimate, proportion
from deltabmi.stats.roc import auc, paired_difference, unpaired_difference

MIN_PER_CLASS = 10
POOLED = "probability_pooled"
COMPARED = ["first", "second", "test", "n", "difference", "difference_low", "difference_high", "p", "reason"]


@dataclass(frozen=True)
class Classification:
    def run(self, scored: Scored) -> Findings:
        if "probability" not in scored.main.scores:
            raise Unavailable("This analysis needs a classifier, such as model=microbiome.")
        runs = {name: run for name, run in scored.runs.items() if "probability" in run.scores}
        samples = {name or run.model.source: _people(run) for name, run in runs.items()}
        samples = {name: people for name, people in samples.items() if _enough(people)}
        if not _enough(_people(runs[MAIN])):
            raise Unavailable(f"A classifier's accuracy needs {MIN_PER_CLASS} held-out people in each class.")
        overall = pd.DataFrame({"classifier": name, **_measures(people)} for name, people in samples.items())
        folds = pd.DataFrame(
            {"classifier": name, "fold": fold, **_measures(part)}
            for name, people in samples.items()
            for fold, part in people.groupby("fold")
            if _enough(part)
        )
        compared = pd.DataFrame(
            [row for pair in combinations(samples, 2) for row in _compare(pair, samples, folds)], columns=COMPARED
        )
        drops = pd.DataFrame(
            {"classifier": name, **_drop(people)} for name, people in samples.items() if POOLED in people
        )
        curves = {name: _roc(people, "probability") for name, people in samples.items()}
        curves |= {
            f"{name}, groups mixed": _roc(people, POOLED) for name, people in samples.items() if POOLED in people
        }
        main = overall.iloc[0]
        metrics = {
            f"test/{name}": main[name]
            for name in ("auc", "auc_low", "auc_high", "average_precision", "sensitivity", "specificity")
        }
        metrics |= {"test/n": main["n_cases"] + main["n_controls"]}
        if POOLED in scored.main.scores:
            metrics |= {"test/auc_groups_mixed": drops["mixed"][0], "test/auc_drop": drops["drop"][0]}
        return Findings(
            title="Gut taxa and BMI class" + " in an external cohort" * scored.main.external,
            answer=_answer(overall, drops, compared),
            methods=(
                "Out-of-sample probabilities at each person's first visit were pooled over the folds; where whole "
                "groups were held out, cases were compared only with the controls of their own fold. AUCs have "
                "DeLong's intervals. Sensitivity and specificity call a case above the training people's share of "
                "cases. Two classifiers were compared by DeLong's unpaired test, as in the paper, which ignores that "
                "their people overlap; by the paired test, in the people whom both put into the same class; and by "
                "Welch's test on the folds, which are not independent."
            ),
            metrics=metrics,
            tables={
                "overall": Table(overall, "Accuracy over all folds."),
                "groups_held_out": Table(
                    drops, "AUC when each project or site is mixed into training, and when it is held out whole."
                ),
                "comparisons": Table(with_fdr(compared, "test"), "The first classifier's AUC less the second's."),
                "by_fold": Table(folds, "Accuracy in each fold."),
            },
            figures={"roc": Plot(roc_curves(curves), "ROC curves.")},
            rank=26,
        )


def _people(run: ScoredRun) -> pd.DataFrame:
    return baseline(run.scores[run.scores["held_out"]]).set_index("person_id")


def _enough(people: pd.DataFrame) -> bool:
    return bool(min((people["measured"] == value).sum() for value in (0, 1)) >= MIN_PER_CLASS)


def _arrays(people: pd.DataFrame, column: str = "probability") -> tuple[np.ndarray, np.ndarray]:
    return people["measured"].to_numpy() == 1, people[column].to_numpy()


def _groups(people: pd.DataFrame) -> np.ndarray | None:
    """A model that has not seen a group leans towards the others' share of cases, so such scores cannot be pooled."""
    return people["fold"].to_numpy() if POOLED in people else None


def _measures(people: pd.DataFrame) -> dict[str, float]:
    (cases, probability), called = _arrays(people), (people["probability"] > people["threshold"]).to_numpy()
    return (
        {"n_cases": cases.sum(), "n_controls": (~cases).sum()}
        | auc(cases, probability, _groups(people)).columns("auc")
        | {"average_precision": np.nan if POOLED in people else average_precision_score(cases, probability)}
        | proportion(called[cases].mean(), cases.sum()).columns("sensitivity")
        | proportion(1 - called[~cases].mean(), (~cases).sum()).columns("specificity")
    )


def _drop(people: pd.DataFrame) -> dict[str, float]:
    (cases, held_out), mixed = _arrays(people), people[POOLED].to_numpy()
    drop, p = paired_difference(cases, mixed, held_out, (None, _groups(people)))
    return (
        {"n": len(people)}
        | auc(cases, mixed).columns("mixed")
        | auc(cases, mixed, _groups(people)).columns("mixed_within_groups")
        | auc(cases, held_out, _groups(people)).columns("held_out")
        | drop.columns("drop")
        | {"p": p}
    )


def _compare(
    pair: tuple[str, str], samples: dict[str, pd.DataFrame], folds: pd.DataFrame
) -> Iterator[dict[str, object]]:
    (one, other), place = (samples[name] for name in pair), {"first": pair[0], "second": pair[1], "reason": ""}
    difference, p = unpaired_difference((*_arrays(one), _groups(one)), (*_arrays(other), _groups(other)))
    yield place | {
        "test": "DeLong, unpaired",
        "n": len(one.index.union(other.index)),
        **difference.columns("difference"),
        "p": p,
    }
    shared = one[one["measured"] == other["measured"].reindex(one.index)]
    paired = place | {"test": "DeLong, paired", "n": len(shared)}
    if _enough(shared):
        theirs = other.loc[shared.index]
        difference, p = paired_difference(*_arrays(shared), _arrays(theirs)[1], (_groups(shared), _groups(theirs)))
        yield paired | difference.columns("difference") | {"p": p}
    else:
        yield paired | {"reason": f"needs {MIN_PER_CLASS} shared people in each class"}
    areas = [folds.loc[folds["classifier"] == name, "auc"] for name in pair] if len(folds) else [[]]
    if min(map(len, areas)) > 1:
        test = ttest_ind(*areas, equal_var=False)
        estimate = Estimate(np.mean(areas[0]) - np.mean(areas[1]), *test.confidence_interval())
        yield place | {"test": "Welch, on folds", **estimate.columns("difference"), "p": test.pvalue}


def _roc(people: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray, float]:
    """On a grid, so that no step of the curve is one person."""
    (cases, scores), grid = _arrays(people, column), np.linspace(0, 1, 41)
    groups = None if column == POOLED else _groups(people)
    parts = [np.full(len(cases), True)] if groups is None else [groups == group for group in np.unique(groups)]
    pairs = {n: cases[rows].sum() * (~cases[rows]).sum() for n, rows in enumerate(parts) if cases[rows].std()}
    curves = [np.interp(grid, *roc_curve(cases[parts[n]], scores[parts[n]])[:2]) for n in pairs]
    true = np.average(curves, axis=0, weights=list(pairs.values()))
    return np.r_[0, grid], np.r_[0, true], auc(cases, scores, groups).value


def _answer(overall: pd.DataFrame, drops: pd.DataFrame, compared: pd.DataFrame) -> list[str]:
    answer = [
        f"{row['classifier'][:1].upper()}{row['classifier'][1:]}: AUC {with_interval(row, 'auc')} in "
        f"{shown_count(row['n_cases'])} cases and {shown_count(row['n_controls'])} controls."
        for row in overall.to_dict("records")
    ]
    answer += [
        f"For {row['classifier']}, holding out whole groups takes the AUC from {row['mixed']:.2f} to "
        f"{row['held_out']:.2f}, a drop of {with_interval(row, 'drop')}. Within groups, the mixed "
        f"models reach {row['mixed_within_groups']:.2f}; the rest of their AUC comes from telling groups apart."
        for row in drops.to_dict("records")
    ]
    return answer + [
        f"The difference between {row['first']} and {row['second']} is {with_interval(row, 'difference')} by DeLong's "
        "unpaired test."
        for row in compared[compared["test"] == "DeLong, unpaired"].to_dict("records")
    ]
