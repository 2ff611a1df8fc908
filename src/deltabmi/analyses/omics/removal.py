"""analysis=removal: how much accuracy is left as the strongest analytes are taken away one by one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.omics.weights import head_of
from deltabmi.analyses.scored import Scored, ScoredRun
from deltabmi.cohort.names import name_and_unit
from deltabmi.cores import on_all_cores
from deltabmi.errors import Unavailable
from deltabmi.models.tabular.heads import ElasticNetHead
from deltabmi.models.tabular.inputs import baseline
from deltabmi.models.tabular.linear import Solver
from deltabmi.options import Count, Draws, Seed
from deltabmi.plots.courses import removal_curve
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.accuracy import accuracy, bootstrap_accuracy

TOLERANCE = 1e-11


@dataclass(frozen=True)
class Removal:
    steps: Count
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        run, head = scored.main, head_of(scored.main, "A removal curve")
        if not isinstance(head, ElasticNetHead) or run.external:
            raise Unavailable(
                "A removal curve needs model=lasso or model=elastic_net, on the cohort that it learned from."
            )
        table = pd.DataFrame(self._curve(run, head))
        first, last, scale = table.iloc[0], table.iloc[-1], f"{'ln ' * head.logged}{name_and_unit(head.target)[0]}"
        halved = table.loc[table["r2"] < first["r2"] / 2, "step"]
        answer = f"R² of {scale} went from {first['r2']:z.2f} to {last['r2']:z.2f} after {last['step']} removals"
        answer += f"; it took {halved.iloc[0]} to halve it." if len(halved) and first["r2"] > 0 else "."
        return Findings(
            title=f"Removing the strongest analytes of {name_and_unit(head.target)[0]}",
            answer=[answer if len(table) > 1 else "No analyte was kept by every fold's model, so none was removed."],
            methods=(
                "Among the analytes that every fold's model kept, the one with the largest mean coefficient was "
                "removed, and the models were refitted with their own penalties unchanged. This went on for up to "
                f"{self.steps} steps, while the folds' mean R² stayed above zero and such an analyte was left. All "
                "folds choose the analyte together, so the curve falls slightly faster than it would in new people."
            ),
            metrics={"removal/steps": last["step"], "removal/last_r2": last["r2"]},
            tables={
                "curve": Table(table, f"Out-of-fold R² of {scale} after each removal, pooled and as the folds' mean.")
            },
            figures={
                "curve": Plot(
                    removal_curve(table, f"Out-of-fold R² of {scale}"),
                    "The removal curve, with its 95% band and the first analytes removed.",
                )
            },
            rank=32,
        )

    def _curve(self, run: ScoredRun, head: ElasticNetHead) -> Iterator[dict[str, object]]:
        people = baseline(run.inputs.visits)
        rows, y, units = head.rows(run.inputs, people), head.scaled(people["measured"]), pd.factorize(people["unit"])[0]

        def start(member: tuple[int, str]) -> _Fold:
            fitted, train, held = (
                head.models.members[member],
                np.flatnonzero(rows.training_of(member)),
                rows.held_out_by(member),
            )
            x, train = fitted[:-1].transform(rows.x), train[head.learned_from(y[train])]
            return _Fold(Solver(x[train], y[train], head.l1_ratio), fitted[-1].alpha_, fitted[-1].coef_, held, x[held])

        folds = on_all_cores(start, list(head.models.members), None, "Preparing folds")
        free, removed, predicted = np.ones(len(head.panel.labels), bool), "", np.empty(len(y))
        for step in range(self.steps + 1):
            for fold, held_out in zip(
                folds, on_all_cores(lambda fold: fold.refit(free), folds, None, "Refitting"), strict=True
            ):
                predicted[fold.held] = held_out
            mean = np.nanmean([accuracy(predicted[fold.held], y[fold.held])["r2"] for fold in folds if fold.held.any()])
            coefficients = np.array([fold.coefficients for fold in folds])
            always = (coefficients != 0).all(axis=0)
            r2 = bootstrap_accuracy(predicted, y, units, self.draws, self.seed)["r2"].columns("r2")
            yield {"step": step, "removed": removed, "n": len(y), **r2, "mean_r2": mean, "kept_in_all": always.sum()}
            if mean < 0 or not always.any():
                return
            strongest = np.argmax(np.abs(coefficients.mean(axis=0)) * always)
            free[strongest], removed = False, head.panel.labels[strongest]


@dataclass
class _Fold:
    solver: Solver
    penalty: float
    coefficients: np.ndarray
    held: np.ndarray
    x: np.ndarray

    def refit(self, free: np.ndarray) -> np.ndarray:
        (self.coefficients,), (intercept,) = self.solver.path(
            np.array([self.penalty]), self.coefficients, TOLERANCE, free
        )
        return self.x @ self.coefficients + intercept
