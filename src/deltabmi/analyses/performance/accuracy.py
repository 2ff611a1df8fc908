"""analysis=accuracy: how close the uncorrected predictions are, in people the model has not seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.performance.baselines import MEAN, baseline_predictions
from deltabmi.analyses.scored import Scored, ScoredRun, amount, delta_problem, with_unit
from deltabmi.analyses.strata import EVERYONE, strata
from deltabmi.cohort.names import name_and_unit
from deltabmi.cohort.problems import count_problems
from deltabmi.errors import Unavailable
from deltabmi.options import Draws, Seed
from deltabmi.plots import agreement
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.accuracy import bootstrap_accuracy, bootstrap_limits, proportion

MIN_PEOPLE = 10
TOO_FEW = f"fewer than {MIN_PEOPLE} people"
MODEL, TEST_SPLIT = "model", "Test split alone"
METRICS = ("r", "r2", "mae", "bias")


@dataclass(frozen=True)
class Accuracy:
    strata: tuple[str, ...]
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        run = scored.main
        if "predicted" not in run.scores:
            raise Unavailable(
                "This model predicts no target. For a VAE, use analysis=reconstruction; for a classifier, "
                "analysis=classification."
            )
        rows = scored.table.dropna(subset=["predicted", "measured"])
        if rows["person_id"].nunique() < MIN_PEOPLE or rows["measured"].nunique() < 2:
            raise Unavailable(
                f"Accuracy needs at least {MIN_PEOPLE} held-out people with a prediction and a measurement."
            )
        target, unit = name_and_unit(run.model.target)
        predictors = {MODEL: rows["predicted"], **baseline_predictions(scored, rows)}
        groups = {name: rows[mask] for name, mask in strata(scored, rows.index, self.strata).items()}
        if run.model.cross_fitted and not run.external:  # a sweep chooses among models on the others
            groups[TEST_SPLIT] = rows[rows["split"] == "test"]
        accuracy = pd.DataFrame(
            {"group": group, "predictor": name, **_counts(part), **self._accuracy(part, predicted, name)}
            for group, part in groups.items()
            for name, predicted in predictors.items()
        )
        coverage = pd.DataFrame(
            {"group": group, **_counts(part), **self._coverage(part)} for group, part in groups.items()
        )
        if on_logs := getattr(run.model, "logged", False) and (rows["measured"] > 0).all():
            logs = [
                self._accuracy(part.assign(measured=np.log(part["measured"])), np.log(predicted), name)
                for part in groups.values()
                for name, predicted in predictors.items()
            ]
            for end in ("_high", "_low", ""):
                accuracy.insert(
                    accuracy.columns.get_loc("r2_high") + 1, f"r2_log{end}", [row.get(f"r2{end}") for row in logs]
                )
        overall = accuracy[accuracy["group"] == EVERYONE].drop(columns="group")
        gaps, limits = self._gaps(rows, target), self._limits(rows)
        best = overall.iloc[0]

        reported = (*METRICS, "r2_log") if on_logs else METRICS
        metrics = {f"test/{name}{end}": best[name + end] for name in reported for end in ("", "_low", "_high")}
        metrics |= {"test/n": best["n"], "test/n_visits": best["n_visits"], "test/coverage": coverage["coverage"][0]}
        for own in accuracy[(accuracy["group"] == TEST_SPLIT) & (accuracy["predictor"] == MODEL)].to_dict("records"):
            metrics |= {f"test_split/{name}": own.get(name, np.nan) for name in ("n", "r2", "r2_low", "r2_high", "mae")}
        for row in overall.iloc[1:].itertuples():
            name = row.predictor.replace(" and ", "_").replace(" only", "")
            metrics |= {f"test/baseline_{name}/r2": row.r2, f"test/baseline_{name}/mae": row.mae}
        metrics |= dict(
            zip(("test/uncorrected_r_with_measured", "test/delta_r_with_measured"), gaps["r"], strict=False)
        )
        tables = {
            "overall": Table(
                overall, f"Accuracy of uncorrected predictions of {with_unit(target, unit)}, beside baselines."
            ),
            "subgroups": Table(
                accuracy,
                f"Accuracy by subgroup. Within a band of {target} itself there is little variance to explain, so read "
                "MAE and bias there, not R².",
            ),
            "coverage": Table(coverage, "Share of measurements inside the 90% prediction interval."),
            "agreement": Table(limits, "Bland–Altman bias and 95% limits of agreement."),
            "correction": Table(gaps, f"Correlation of the gap with measured {target}."),
        }
        if run.external:
            tables["left_out"] = Table(count_problems(run.inputs.left_out), "Visits of this cohort without a score.")
        return Findings(
            title="Accuracy in an external cohort" if run.external else "Accuracy",
            answer=_answer(run, overall, coverage, gaps, target, unit),
            methods=self._methods(run, rows, target),
            metrics=metrics,
            tables=tables,
            figures=_figures(rows, best, gaps, limits, target, unit),
            private={"left_out": run.inputs.left_out} if run.external else {},
            rank=10,
        )

    def _accuracy(self, rows: pd.DataFrame, predicted: pd.Series, name: str) -> dict[str, object]:
        if rows["person_id"].nunique() < MIN_PEOPLE:
            return {"reason": TOO_FEW}
        estimates = bootstrap_accuracy(
            predicted[rows.index].to_numpy(), rows["measured"].to_numpy(), *self._resampling(rows)
        )
        if name == MEAN:  # a constant has no correlation, whatever cross-fitting makes of it
            del estimates["r"]
        return {key: value for metric, e in estimates.items() for key, value in e.columns(metric).items()} | {
            "reason": ""
        }

    def _coverage(self, rows: pd.DataFrame) -> dict[str, object]:
        if rows["person_id"].nunique() < MIN_PEOPLE or rows["lower"].isna().any():
            return {
                "coverage": np.nan,
                "reason": TOO_FEW if rows["lower"].notna().all() else "the model has no interval",
            }
        inside = rows["measured"].between(rows["lower"], rows["upper"]).mean()
        return proportion(inside, rows["unit"].nunique()).columns("coverage") | {"reason": ""}

    def _gaps(self, rows: pd.DataFrame, target: str) -> pd.DataFrame:
        gaps = {"Predicted − measured": rows["predicted"] - rows["measured"], f"Corrected Δ{target}": rows["delta"]}
        return pd.DataFrame(
            {"gap": name, **_counts(rows), "sd": gap.std()}
            | bootstrap_accuracy(gap.to_numpy(), rows["measured"].to_numpy(), *self._resampling(rows))["r"].columns("r")
            for name, gap in gaps.items()
            if gap.notna().all()
        )

    def _limits(self, rows: pd.DataFrame) -> pd.DataFrame:
        estimates = bootstrap_limits((rows["predicted"] - rows["measured"]).to_numpy(), *self._resampling(rows))
        names = ("Lower limit", "Bias", "Upper limit")
        return pd.DataFrame(
            {"line": name, **_counts(rows), **e.columns("value")} for name, e in zip(names, estimates, strict=True)
        )

    def _resampling(self, rows: pd.DataFrame) -> tuple[np.ndarray, int, int]:
        return pd.factorize(rows["unit"])[0], self.draws, self.seed

    def _methods(self, run: ScoredRun, rows: pd.DataFrame, target: str) -> str:
        interval_from = "out-of-fold predictions" if run.model.cross_fitted else "the model's validation people"
        if not run.external and run.model.cross_fitted:
            who, fitted_on = "everyone, out of fold", "the first visits of the people in the other folds"
        elif not run.external:
            who, fitted_on = "the test split", "the first visit of each validation person"
        elif run.scores["held_out"].all():
            who, fitted_on = "an external cohort", "that cohort, each fold of people being corrected by the other folds"
        else:
            who, fitted_on = "an external cohort", "a tenth of that cohort's people, who were then set aside"
        people = shown_count(rows["person_id"].nunique())
        return (
            f"Uncorrected predictions were compared with measured {target} in {who} ({shown_count(len(rows))} visits "
            f"of {people} people) by Pearson's r, R² = 1 − SSE/SST and the mean absolute error, with 95% percentile "
            f"intervals from {self.draws:,} bootstrap resamples of people, relatives together. The baselines, a mean "
            "and a least-squares model with a spline in age, were fitted on other people of the same cohort. The line "
            f"predicted = a + b × measured was fitted on {fitted_on}, and Δ{target} = (predicted − a)/b − measured. "
            f"The 90% prediction interval is a conformal one from {interval_from}; its coverage "
            "has a Wilson interval on the number of people."
        )


def _counts(rows: pd.DataFrame) -> dict[str, int]:
    return {"n": rows["person_id"].nunique(), "n_visits": len(rows)}


def _answer(
    run: ScoredRun, overall: pd.DataFrame, coverage: pd.DataFrame, gaps: pd.DataFrame, target: str, unit: str
) -> list[str]:
    best, baseline = overall.iloc[0], overall.iloc[-1]
    who = "of an external cohort" if run.external else "whom it had not seen"
    on_logs = f", or {best['r2_log']:z.2f} on the log scale," if "r2_log" in best else ""
    answer = [
        f"In {shown_count(best['n'])} people {who}, the model predicted {target} with R² {best['r2']:z.2f} (95% CI "
        f"{best['r2_low']:z.2f} to {best['r2_high']:z.2f}){on_logs} and a mean absolute error of "
        f"{amount(best['mae'], unit)}. Predicting from {baseline['predictor'].replace(MEAN, 'the mean')} alone gave "
        f"R² {baseline['r2']:z.2f} and {amount(baseline['mae'], unit)}."
    ]
    if pd.notna(coverage["coverage"][0]):
        worst = coverage.loc[coverage["coverage"].idxmin()]
        lowest = f", and {worst['coverage']:.0%} in its worst subgroup ({worst['group']})" * (
            worst["group"] != EVERYONE
        )
        answer.append(f"The 90% prediction interval held {coverage['coverage'][0]:.0%} of the measurements{lowest}.")
    if problem := delta_problem(run):
        return [*answer, f"There is no Δ{target}: {problem}."]
    before, after = (f"{r:z.2f}".replace("-", "−") for r in gaps["r"])
    return [
        *answer,
        f"The raw gap correlates with measured {target} at r = {before}; the corrected Δ{target} at r = {after}.",
    ]


def _figures(
    rows: pd.DataFrame, best: pd.Series, gaps: pd.DataFrame, limits: pd.DataFrame, target: str, unit: str
) -> dict[str, Plot]:
    measured, predicted, label = rows["measured"].to_numpy(), rows["predicted"].to_numpy(), with_unit(target, unit)
    note = f"r = {best['r']:.2f}\nR² = {best['r2']:.2f}\nMAE = {best['mae']:.2f}\n{shown_count(len(rows))} visits"
    values = (predicted - measured, rows["delta"].to_numpy())
    panels = {f"{row.gap}, r = {row.r:z.2f}": gap for row, gap in zip(gaps.itertuples(), values, strict=False)}
    return {
        "predicted": Plot(
            agreement.predicted_against_measured(measured, predicted, label, note),
            f"Predicted against measured {target}, before any correction.",
        ),
        "bland_altman": Plot(
            agreement.bland_altman(measured, predicted, label, dict(zip(limits["line"], limits["value"], strict=True))),
            "Bland–Altman plot, with the bias and the 95% limits of agreement.",
        ),
        "correction": Plot(
            agreement.before_and_after(measured, panels, label, with_unit("Gap", unit)),
            f"The gap against measured {target}, before and after correcting for shrinkage towards the mean.",
        ),
    }
