"""What `train` reports: who was used, and how learning went. It holds nothing of the test people's results."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deltabmi.analyses.scored import listing
from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.names import name_and_unit
from deltabmi.cohort.problems import count_problems, visit_problems
from deltabmi.cohort.splits import SPLITS
from deltabmi.models.base import Inputs, Model
from deltabmi.plots.agreement import learning_curves
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import TRAINING_RANK, Findings, Plot, Table


def training_findings(
    cohort: Cohort, inputs: Inputs, model: Model, scores: pd.DataFrame, curve: pd.DataFrame, seconds: float
) -> Findings:
    target = name_and_unit(model.target)[0]
    measured = inputs.visits["measured"].notna() | (not target)
    splits = inputs.visits[measured].groupby("split")["person_id"].agg(n_people="nunique", n_visits="size")
    splits = splits.reindex(SPLITS, fill_value=0)
    why = f"scored but not learned from: no {target}" + " of either class" * ("probability" in scores)
    problems = pd.concat([cohort.problems, inputs.left_out, visit_problems("visits", inputs.visits[~measured], why)])
    metrics = model.validation_metrics(scores)
    if model.learns_from_everyone:
        answer, design = model.summarise(metrics), "The model saw no outcome, so nobody was held out."
    else:
        answer, design = (_of_folds if model.cross_fitted else _of_splits)(model, splits, scores, metrics, target)
    tables = {
        "splits": Table(splits.reset_index(), f"People and visits with usable inputs{target and f' and {target}'}."),
        "left_out": Table(count_problems(problems), "Rows and features left out, and values emptied."),
        **{name: Table(*table) for name, table in model.tables().items()},
    }
    methods, metrics, figures = f"{design} {model.describe()}", {**metrics, "train/seconds": seconds}, {}
    if len(curve):
        fits = curve.groupby((curve["epoch"] == 1).cumsum())
        kept = pd.Index(fits["val/loss"].idxmin())
        best = curve.loc[kept, "epoch"].astype(int).tolist()
        methods += f" That was epoch {listing([f'{at} of {n}' for at, n in zip(best, fits.size(), strict=True)])}."
        metrics |= {"train/seconds": fits["seconds"].last().sum(), "train/best_epoch": np.median(best)}
        tables["curve"] = Table(curve.rename(columns=lambda name: name.replace("/", "_")), "Learning curve.")
        figures["curve"] = Plot(
            learning_curves(curve, kept),
            "Learning curves. The training loss also reflects augmentation and any side targets.",
        )
    private, files = {"left_out": problems}, {f"private/{name}": write for name, write in model.private_files().items()}
    return Findings(model.title, [answer], methods, metrics, tables, figures, private, rank=TRAINING_RANK, files=files)


def _of_splits(
    model: Model, splits: pd.DataFrame, scores: pd.DataFrame, metrics: Mapping[str, float], target: str
) -> tuple[str, str]:
    people, visits = ({split: shown_count(n) for split, n in splits[name].items()} for name in splits)
    return (
        f"The model learned {target or 'without a target'} from {visits['train']} visits of {people['train']} people. "
        f"In the {people['val']} validation people, who chose its weights, {model.summarise(metrics)}.",
        f"Each person, with any relatives, was in one split: {people['train']} for training, {people['val']} for "
        f"validation and {people['test']} for testing.",
    )


def _of_folds(
    model: Model, splits: pd.DataFrame, scores: pd.DataFrame, metrics: Mapping[str, float], target: str
) -> tuple[str, str]:
    validated = "Too few people are outside the test split for a validation."
    if metrics:
        validated = (
            f"In {shown_count(metrics['val/n'])} held-out people outside the test split, {model.summarise(metrics)}."
        )
    return (
        f"The model learned from {shown_count(splits['n_people'].sum())} people, and scored each out of fold. "
        f"{validated}",
        "Each person, with any relatives, was in one fold, and all their visits were scored by the model that had "
        f"not seen that fold. New people get {model.for_new_people}.",
    )
