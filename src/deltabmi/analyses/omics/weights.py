"""What each fold's model made of each analyte: coefficients, or for trees SHAP values."""

import numpy as np
import pandas as pd

from deltabmi.analyses.scored import ScoredRun
from deltabmi.errors import Unavailable
from deltabmi.models.tabular.head import Head


def head_of(run: ScoredRun, what: str) -> Head:
    if not isinstance(run.model, Head):
        raise Unavailable(f"{what} needs an omics model, such as model=lasso.")
    return run.model


def is_linear(head: Head) -> bool:
    return hasattr(next(iter(head.models.members.values()))[-1], "coef_")


def by_fold(head: Head, stratum: str | None = None) -> pd.DataFrame:
    """Coefficients, or impurity importances: a row for each fold's model."""
    learners = [fitted[-1] for (_, name), fitted in head.models.members.items() if stratum in (None, name)]
    key = "coef_" if is_linear(head) else "feature_importances_"
    return pd.DataFrame([getattr(learner, key) for learner in learners], columns=head.panel.labels)


def strongest(weights: pd.DataFrame) -> pd.Index:
    """The analytes that any fold kept: first those that all did, each by the size of its mean."""
    kept = weights.loc[:, (weights != 0).any()]
    order = pd.DataFrame({"all": (kept != 0).all(), "size": kept.mean().abs()})
    return order.sort_values(["all", "size"], ascending=False, kind="stable").index


def z_scores(run: ScoredRun, rows: pd.Index) -> pd.DataFrame:
    """The inputs at rows of the table, as one of the models scales them, capped, and with their gaps."""
    head, visits = head_of(run, "It"), run.inputs.visits.loc[rows]
    given = head.new_rows(run.inputs, visits) if run.external else head.rows(run.inputs, visits)
    z = np.empty((len(rows), len(head.panel.labels)))
    for stratum in np.unique(given.strata):
        own = given.strata == stratum
        z[own] = head.models.one_of(stratum)["standardise"].transform(given.x[own])
    return pd.DataFrame(z.clip(-(head.cap_sd or np.inf), head.cap_sd or np.inf), rows, head.panel.labels)


def shap_values(run: ScoredRun, rows: pd.Index) -> pd.DataFrame:
    """Each person's, from the model that held them out."""
    head, visits = head_of(run, "It"), run.inputs.visits.loc[rows]
    given = head.new_rows(run.inputs, visits) if run.external else head.rows(run.inputs, visits)
    values = np.full((len(rows), len(head.panel.labels)), np.nan)
    for member, fitted in head.models.members.items():
        if (held := given.held_out_by(member)).any():
            values[held] = fitted[-1].shap_values(fitted[:-1].transform(given.x[held]))
    return pd.DataFrame(values, rows, head.panel.labels).dropna()
