"""What can be predicted without the model: from the mean, and from age and sex."""

import numpy as np
import pandas as pd

from deltabmi.analyses.scored import Scored
from deltabmi.stats.design import design_matrix

MEAN = "mean only"


def baseline_predictions(scored: Scored, rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Out-of-sample predictions for `rows`, learned from the people whom the model itself learned from.

    In an external cohort, and for a cross-fitted model, each fold is predicted from the other folds.
    """
    run, table = scored.main, scored.table
    target = run.model.target
    trained = table["visit_id"].isin(run.scores.loc[run.scores["split"] == "train", "visit_id"]) & table[target].notna()
    if trained.any() and not run.model.cross_fitted:
        parts = [(table[trained], rows)]
    else:
        parts = [(rows[rows["fold"] != fold], part) for fold, part in rows.groupby("fold")]

    known = [name for name in ("age", "sex") if name != target and name in table and table[name].nunique() > 1]
    models = {MEAN: [], **({" and ".join(known): known} if known else {})}
    return {
        name: pd.concat([_least_squares(train, test, target, columns) for train, test in parts])
        for name, columns in models.items()
    }


def _least_squares(train: pd.DataFrame, test: pd.DataFrame, target: str, columns: list[str]) -> pd.Series:
    fills = {"age": train["age"].median() if "age" in columns else 0, "sex": "unknown"}
    both = pd.concat([train, test])[columns].fillna(fills)
    design = np.column_stack([np.ones(len(both)), design_matrix(both, splines=["age"])])
    design = np.nan_to_num(design)
    coefficients = np.linalg.lstsq(design[: len(train)], train[target].to_numpy(float))[0]
    return pd.Series(design[len(train) :] @ coefficients, test.index)
