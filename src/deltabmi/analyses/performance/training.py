"""What `train` reports: who was used, and how learning went. It holds nothing of the test people's results."""

import pandas as pd

from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.names import name_and_unit
from deltabmi.cohort.problems import count_problems, visit_problems
from deltabmi.cohort.splits import SPLITS
from deltabmi.models.base import Inputs, Model
from deltabmi.plots.agreement import learning_curves
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table


def training_findings(
    cohort: Cohort, inputs: Inputs, model: Model, scores: pd.DataFrame, curve: pd.DataFrame
) -> Findings:
    target = name_and_unit(model.target)[0]
    measured = inputs.visits["measured"].notna() | (not target)
    splits = inputs.visits[measured].groupby("split")["person_id"].agg(n_people="nunique", n_visits="size")
    splits = splits.reindex(SPLITS, fill_value=0)
    unmeasured = visit_problems("visits", inputs.visits[~measured], f"scored but not learned from: no {target}")
    problems = pd.concat([cohort.problems, inputs.left_out, unmeasured])
    metrics = model.validation_metrics(scores)
    best = int(curve.loc[curve["val/loss"].idxmin(), "epoch"])
    people, visits = ({split: shown_count(n) for split, n in splits[name].items()} for name in splits)

    answer = (
        f"The model learned {target or 'without a target'} from {visits['train']} visits of {people['train']} people. "
        f"In the {people['val']} validation people, who chose its weights, {model.summarise(metrics)}."
    )
    return Findings(
        title=model.title,
        answer=[answer],
        methods=(
            f"Each person, with any relatives, was in one split: {people['train']} for training, {people['val']} for "
            f"validation and {people['test']} for testing. {model.describe()} That was epoch {best} of {len(curve)}."
        ),
        metrics={**metrics, "train/seconds": curve["seconds"].iloc[-1], "train/best_epoch": best},
        tables={
            "splits": Table(
                splits.reset_index(), f"People and visits with usable inputs{target and f' and a measured {target}'}."
            ),
            "left_out": Table(count_problems(problems), "Rows left out and values emptied."),
            **{name: Table(*table) for name, table in model.tables().items()},
            "curve": Table(curve.rename(columns=lambda name: name.replace("/", "_")), "Learning curve."),
        },
        figures={
            "curve": Plot(
                learning_curves(curve, best),
                "Learning curves. The training loss also reflects augmentation and any side targets.",
            )
        },
        private={"left_out": problems},
        rank=90,
    )
