"""analysis=comparison: which block or learner predicts best, and whether the difference is real."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from deltabmi.analyses.omics.sources import Source, on_model_scale, sources, with_fdr
from deltabmi.analyses.scored import Scored, listing, present, with_interval
from deltabmi.analyses.strata import EVERYONE, as_levels, strata
from deltabmi.cohort.names import name_and_unit
from deltabmi.errors import Unavailable
from deltabmi.options import Draws, Seed
from deltabmi.plots.agreement import against_identity
from deltabmi.plots.estimates import dots
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.accuracy import accuracy, bootstrap_accuracy, paired_r2
from deltabmi.stats.multiplicity import FDR, benjamini_hochberg

MIN_PEOPLE, MIN_FOLD = 20, 5


@dataclass(frozen=True)
class Comparison:
    covariates: tuple[str, ...]
    strata: tuple[str, ...]
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        found = [source for source in sources(scored, same_target=False) if len(_first(source)) >= MIN_PEOPLE]
        if not found:
            raise Unavailable(f"A comparison needs {MIN_PEOPLE} held-out people with a prediction and a measurement.")
        scores = pd.DataFrame(row for source in found for row in self._accuracy(source))
        overall = scores[scores["group"] == EVERYONE].drop(columns="group")
        differences = differences_between(found, self.draws, self.seed)
        folds = pd.DataFrame({"source": source.label, **_mean_of_folds(source)} for source in found)
        metrics = {
            f"comparison/{row['source']}/{name}": row[name]
            for row in overall.to_dict("records")
            for name in ("r2_log", "r2_log_low", "r2_log_high", "r2", "n")
        }
        panels = {
            source.label: pd.DataFrame(
                {score: source.column(score)[_first(source)] for score in ("predicted", "measured")}
            )
            for source in found
        }
        return Findings(
            title=f"Models of {name_and_unit(found[0].target)[0]} compared",
            answer=_answer(overall, differences),
            methods=(
                "Each model was scored out of sample at each person's first visit, by R² = 1 − SSE/SST on the log and "
                "the natural scale, and Pearson's r. Two models were compared in the people they share, by "
                f"{self.draws:,} paired bootstrap resamples of people, relatives together, with Benjamini–Hochberg "
                "correction. Welch's test on the folds' scores is shown as in the paper; folds share training "
                "data, so it is no valid test. The folds' balance was tested by ANOVA or χ²."
            ),
            metrics=metrics,
            tables={
                "accuracy": Table(overall, "Accuracy of each model, in all the people it scores."),
                "differences": Table(
                    differences, "The first model's log-scale R² less the second's, in the same people."
                ),
                "by_fold": Table(folds, "The paper's summary: the mean of the folds' log-scale R², with a t interval."),
                "subgroups": Table(scores[scores["group"] != EVERYONE], "Accuracy by subgroup."),
                "balance": Table(self._balance(found[0]), "Do the folds differ in the target or the covariates?"),
            },
            figures={
                "r2": Plot(
                    dots(scores, "source", "r2_log", "Out-of-sample R², log scale", series="group", zero=False),
                    "Accuracy of each model, with 95% intervals.",
                ),
                "predicted": Plot(against_identity(panels), "Each model's predictions against the measurements."),
            },
            rank=12,
        )

    def _accuracy(self, source: Source) -> Iterator[dict[str, object]]:
        rows = _first(source)
        for group, mask in strata(source.scored, rows, self.strata).items():
            if mask.sum() < MIN_PEOPLE:
                continue
            units = pd.factorize(source.scored.table.loc[rows[mask], "unit"])[0]
            logs, natural = (
                bootstrap_accuracy(*_pair(source, rows[mask], logs), units, self.draws, self.seed)
                for logs in (True, False)
            )
            place = {"source": source.label, "target": name_and_unit(source.target)[0], "group": group, "n": mask.sum()}
            yield place | logs["r2"].columns("r2_log") | natural["r2"].columns("r2") | natural["r"].columns("r")

    def _balance(self, source: Source) -> pd.DataFrame:
        rows, tests = _first(source), []
        for name in dict.fromkeys([source.target, *present(source.scored, self.covariates)]):
            values = source.scored.values(name, "a covariate")[rows].dropna()
            folds = source.scored.table.loc[values.index, "fold"]
            if min(values.nunique(), folds.nunique()) < 2:
                continue
            if pd.api.types.is_numeric_dtype(values):
                test, p = "ANOVA", stats.f_oneway(*(part for _, part in values.groupby(folds))).pvalue
            else:
                test, p = "χ²", stats.chi2_contingency(pd.crosstab(as_levels(values, "a covariate"), folds)).pvalue
            tests.append((source.scored.label(name)[0], test, len(values), p))
        return with_fdr(pd.DataFrame(tests, columns=["variable", "test", "n", "p"]))


def differences_between(found: list[Source], draws: int, seed: int) -> pd.DataFrame:
    rows = []
    for one, other in combinations(found, 2):
        shared = _first(one, other)
        row: dict[str, object] = {"first": one.label, "second": other.label, "n": len(shared)}
        if len(shared) >= MIN_PEOPLE:
            units = pd.factorize(one.scored.table.loc[shared, "unit"])[0]
            difference, p = paired_r2(_pair(one, shared), _pair(other, shared), units, draws, seed)
            by_fold = [_r2_by_fold(source, shared) for source in (one, other)]
            welch = stats.ttest_ind(*by_fold, equal_var=False).pvalue if len(by_fold[0]) > 1 else np.nan
            row |= difference.columns("difference") | {"p": p, "welch_p": welch}
        rows.append(row | {"reason": "" if "p" in row else f"they share fewer than {MIN_PEOPLE} people"})
    names = ["first", "second", "n", "difference", "difference_low", "difference_high", "p", "welch_p", "reason"]
    table = with_fdr(pd.DataFrame(rows, columns=names))
    return table.assign(welch_p=benjamini_hochberg(table["welch_p"].to_numpy(float))).rename(
        columns={"welch_p": "welch_bh_p"}
    )


def _first(*found: Source) -> pd.Index:
    """Each person's first visit that all of these scored."""
    known = [source.column(score).notna() for source in found for score in ("predicted", "measured")]
    return found[0].scored.table[np.all(known, axis=0)].drop_duplicates("person_id").index


def _pair(source: Source, rows: pd.Index, logs: bool = True) -> tuple[np.ndarray, np.ndarray]:
    both = pd.concat([source.column("predicted")[rows], source.column("measured")[rows]])
    predicted, measured = np.split((on_model_scale(both) if logs else both).to_numpy(), 2)
    return predicted, measured


def _r2_by_fold(source: Source, rows: pd.Index) -> list[float]:
    folds = source.scored.table.loc[rows].groupby("fold").groups.values()
    return [accuracy(*_pair(source, fold))["r2"] for fold in folds if len(fold) >= MIN_FOLD]


def _mean_of_folds(source: Source) -> dict[str, float]:
    r2 = _r2_by_fold(source, _first(source))
    low, high = stats.ttest_1samp(r2, 0).confidence_interval() if len(r2) > 1 else (np.nan, np.nan)
    return {
        "folds": len(r2),
        "n": len(_first(source)),
        "r2_log": float(np.mean(r2 or np.nan)),
        "r2_log_low": low,
        "r2_log_high": high,
    }


def _answer(overall: pd.DataFrame, differences: pd.DataFrame) -> list[str]:
    main, *others = overall.to_dict("records")
    answer = [
        f"In {shown_count(main['n'])} people, the model '{main['source']}' explained R² "
        f"{with_interval(main, 'r2_log')} of log {main['target']}."
    ]
    if others:
        alike = {row["source"] for row in others if row["target"] == main["target"]}
        values = [
            f"{row['source']} {row['r2_log']:z.2f}" + f" (of log {row['target']})" * (row["source"] not in alike)
            for row in others
        ]
        answer[0] += f" The others: {listing(values)}."
        if not alike:
            return answer
        own = differences[(differences["first"] == main["source"]) & (differences["bh_p"] < FDR)]
        own = own[own["second"].isin(alike)]
        better, worse = (listing(list(own.loc[sign * own["difference"] > 0, "second"])) for sign in (1, -1))
        answer.append(
            f"In the same people it did better than {better or 'none of them'}, and worse than {worse or 'none'}."
        )
    return answer
