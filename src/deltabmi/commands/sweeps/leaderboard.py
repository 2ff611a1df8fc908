"""Turns a sweep's outcomes into its leaderboard: on the terminal, as CSV and as a page."""

import logging
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from deltabmi.analyses.performance.leaderboard import Board, ranked, sweep_findings
from deltabmi.commands.compose import PATH_KEY
from deltabmi.commands.sweeps.space import Space, Trial
from deltabmi.commands.sweeps.trial import Outcome
from deltabmi.files import digest, write_csv, write_text
from deltabmi.runs.findings import write_findings
from deltabmi.runs.folder import RunInfo
from deltabmi.runs.report import render_report

log = logging.getLogger(__name__)

SHOWN_ROWS = 10
Results = Sequence[tuple[Trial, Outcome]]


def publish(space: Space, results: Results) -> pd.DataFrame:
    options, trained = list(results[0][0].values), space.command == "train"
    trials = pd.DataFrame([_row(trial, outcome, trained) for trial, outcome in results])
    standings = {outcome.standing.basis: outcome.standing for _, outcome in results if outcome.standing}
    boards = [
        Board(s.metric, s.sign, s.target, s.people, trials.index[trials["basis"] == s.basis])
        for s in standings.values()
    ]
    boards.sort(key=lambda board: -len(board.rows))
    table = ranked(trials.drop(columns="basis"), boards) if trained else trials.drop(columns="basis")
    last = ["reason", "folder"]
    table = table[[*table.columns.drop(last), *last]]
    simulated = any(outcome.simulated for _, outcome in results)
    write_csv(
        space.out / "leaderboard.csv", table.assign(data="simulated") if simulated and "data" not in table else table
    )

    findings = sweep_findings(_shareable(table.drop(columns=last), options), options, boards, space.adaptive, trained)
    section = write_findings(space.out / "leaderboard", findings, simulated, "", "")
    cohorts = ", ".join(dict.fromkeys(outcome.cohort for _, outcome in results if outcome.cohort)) or "Sweep"
    info = RunInfo("study", "", results[0][0].config["seed"], cohorts, simulated, "", "", digest(list(standings)))
    write_text(space.out / "leaderboard.html", render_report(info, [section]))

    for board in boards:
        rows = table.loc[board.rows].sort_values("rank")
        log.info("\n%s%s", board.caption, " (simulated data)" * simulated)
        log.info(
            "%s",
            rows[["rank", "trial", *options, board.metric]][:SHOWN_ROWS].to_string(index=False, float_format="%.3f"),
        )
        analysis = {"val/auc": " analysis=classification", "val/error_uv": " analysis=reconstruction"}.get(
            board.metric, ""
        )
        log.info(
            "To evaluate the winner: deltabmi evaluate %s%s",
            shlex.quote(f"run={space.out / rows['folder'].iloc[0]}"),
            analysis,
        )
    log.info("\n%s\nLeaderboard: %s", findings.answer[-1], space.out / "leaderboard.html")
    return table.reset_index(drop=True)


def _row(trial: Trial, outcome: Outcome, trained: bool) -> dict[str, object]:
    return {
        "trial": trial.number,
        **trial.values,
        "status": outcome.status,
        **{
            name: value
            for name, value in outcome.metrics.items()
            if not trained or name.startswith(("val/", "train/seconds"))
        },
        "basis": outcome.standing and outcome.standing.basis,
        "reason": outcome.reason,
        "folder": Path(trial.config["out"]).name,
    }


def _shareable(table: pd.DataFrame, options: Sequence[str]) -> pd.DataFrame:
    """Paths give way to numbers."""
    paths = [key for key in options if PATH_KEY.fullmatch(re.sub(r"^steps\.[^.]+\.", "", key))]
    in_order = table.sort_values("trial")
    return table.assign(
        **{key: in_order.groupby(key, sort=False).ngroup().add(1).map("path {}".format) for key in paths}
    )
