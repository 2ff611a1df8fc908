"""What a sweep reports. Models are ranked on validation alone, and only against those validated alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from deltabmi.analyses.scored import listing
from deltabmi.cohort.names import name_and_unit
from deltabmi.plots.sweeps import by_option
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table

LABELS = {"val/r2": "validation R²", "val/auc": "validation AUC", "val/error_uv": "validation error (µV)"}


@dataclass(frozen=True)
class Board:
    """Trials that one metric, on the same visits, can rank."""

    metric: str
    sign: int
    target: str
    people: int
    rows: pd.Index

    @property
    def label(self) -> str:
        return LABELS.get(self.metric, self.metric)

    @property
    def caption(self) -> str:
        target = self.target and f" for {name_and_unit(self.target)[0]}"
        return f"By {self.label}{target}, in {shown_count(self.people)} people"


def ranked(trials: pd.DataFrame, boards: Sequence[Board]) -> pd.DataFrame:
    places = pd.DataFrame(index=trials.index, columns=["board", "rank"], dtype="Int64")
    for number, board in enumerate(boards, start=1):
        places.loc[board.rows, "board"] = number
        places.loc[board.rows, "rank"] = (-board.sign * trials.loc[board.rows, board.metric]).rank(method="min")
    return places.join(trials).sort_values(["board", "rank", "trial"])


def sweep_findings(
    trials: pd.DataFrame, options: Sequence[str], boards: Sequence[Board], adaptive: bool, trained: bool
) -> Findings:
    answer, tables, figures = [], {}, {}
    for number, board in enumerate(boards, start=1):
        rows = trials[trials["board"] == number].dropna(axis=1, how="all").drop(columns=["board", "status"])
        best, varied = rows.iloc[0], [key for key in options if rows[key].nunique() > 1]
        values = ", ".join(f"{key}={best[key]}" for key in options)
        verb = "stands alone" if len(rows) == 1 else f"leads {len(rows)} trials"
        answer.append(
            f"{board.caption}, trial {best['trial']}{values and f' ({values})'} {verb}, with {best[board.metric]:.3f}."
        )
        shown = rows.drop(columns="val/n", errors="ignore")
        tables[f"board_{number}"] = Table(_as_text(shown), f"{board.caption}.")
        if varied:
            figures[f"board_{number}"] = Plot(
                by_option(rows[varied], rows[board.metric], board.label[0].upper() + board.label[1:]),
                f"{board.caption}: each finished trial against each option. The winner is orange.",
            )
    others = trials[trials["board"].isna()].dropna(axis=1, how="all") if trained else trials
    tables["others" if trained else "trials"] = Table(
        _as_text(others if trained else _turned(others)),
        "Trials without a rank. leaderboard.csv gives the reasons." if trained else "Every trial's results.",
    )
    counts = listing([f"{n} {status}" for status, n in trials["status"].value_counts().items()])
    answer.append(f"Of {len(trials)} trials: {counts}.")
    if not trained:
        methods = "Every combination of the options was run. These are the test people's results, so none is ranked."
        return Findings("Sweep", answer, methods, tables=tables)
    methods = (
        "Options were drawn by Optuna's tree-structured Parzen estimator." if adaptive else "Every combination was run."
    ) + (
        " Networks that fell behind were stopped by successive halving."
        * ("pruned" in {*trials["status"]})
        + " Trials were ranked without the test people's results, and only against those with the same metric on the "
        "same visits. The best of many validation figures is optimistic, and the winner's in the test split is not. A "
        "model that scores everyone out of fold is evaluated in everyone, so read its row for the test split alone."
    )
    return Findings("Leaderboard", answer, methods, tables=tables, figures=figures)


def _turned(trials: pd.DataFrame) -> pd.DataFrame:
    """A column for each trial, since analyses give many metrics."""
    return _as_text(trials).set_index("trial").rename("trial {}".format).T.rename_axis("result").reset_index()


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Trials often differ only in the third digit."""
    return table.apply(lambda column: column.map(lambda value: _digits(value) if isinstance(value, float) else value))


def _digits(value: float) -> float | str:
    return "" if pd.isna(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
