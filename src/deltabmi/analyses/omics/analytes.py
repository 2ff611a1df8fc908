"""analysis=analytes: which analytes a model leans on, and how much each tells by itself."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deltabmi.analyses.omics import weights
from deltabmi.analyses.omics.sources import Source, adjusted_for, flow, sources, with_fdr
from deltabmi.analyses.scored import Scored, listing
from deltabmi.cohort.names import name_and_unit
from deltabmi.models.tabular.head import Head
from deltabmi.options import Count, Draws, Seed
from deltabmi.plots.attribution import correlation_map, ranking_and_beeswarm
from deltabmi.plots.estimates import boxes, dots
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.accuracy import bootstrap_means
from deltabmi.stats.regression import adjusted_effect, partial_correlation

REFERENCE = "(the model's prediction)"
MAX_PAIRS, MAX_CORRELATED = 30, 300


@dataclass(frozen=True)
class Analytes:
    covariates: tuple[str, ...]
    shown: Count
    shap_people: Count
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        head, source = weights.head_of(scored.main, "A list of analytes"), sources(scored, self.covariates)[0]
        linear, target = weights.is_linear(head), name_and_unit(head.target)[0]
        scale = f"{'ln ' * head.logged}{target}"
        tables, figures, answer, metrics, ranked = {}, {}, [], dict[str, float](), []
        for stratum in head.models.strata:
            suffix, who = (f"_{stratum}", f" in {stratum}s") if head.by_sex else ("", "")
            folds = weights.by_fold(head, stratum)
            if linear:
                table, figure = self._coefficients(folds, scale)
                always = int((table["folds"] == len(folds)).sum())
                counted = f"Of {folds.shape[1]:,} analytes, all {len(folds)} models kept {always:,}{who}, "
                counted += f"and at least one kept {len(table):,}. "
                metrics |= {f"analytes/kept_in_all{suffix}": always, f"analytes/kept_in_any{suffix}": len(table)}
                caption = f"Coefficients across the folds' models{who}: the change in {scale} per SD."
            else:
                table, figure = self._shap(source, head, stratum, folds, scale)
                counted, caption = "", f"SHAP values{who}, each from the model that held the person out."
            name = ("coefficients" if linear else "shap") + suffix
            tables[name] = Table(table, caption)
            if len(table):
                figures[name] = Plot(figure, caption)
                counted += f"The strongest{who} are {listing(list(table['analyte'][:5]))}."
            answer.append(counted.strip())
            ranked += list(table["analyte"])

        z = weights.z_scores(source.run, source.rows)[list(dict.fromkeys(ranked))]
        single = _single_analytes(source, head, z)
        tables["single"] = Table(
            single, f"Each analyte alone: the share of {scale} that it explains, and its adjusted effect per SD."
        )
        if z.shape[1]:
            best = single.iloc[1]
            answer.append(
                f"Alone, the best ({best['analyte']}) explains {best['explained']:.0%} of {scale}; the model explains "
                f"{single['explained'][0]:.0%}."
            )
            figures["single"] = Plot(
                dots(
                    single[: self.shown + 1], "analyte", "explained", f"Share of the variance of {scale} explained (r²)"
                ),
                "The best single analytes beside the model, with 95% intervals.",
            )
        if z.shape[1] > 1:
            r = z.iloc[:, :MAX_CORRELATED].corr()
            tables["correlations"] = Table(
                _closest_pairs(z, r), "The most correlated pairs; a sparse model may keep either."
            )
            figures["correlations"] = Plot(
                correlation_map(r.iloc[:15, :15]), "Correlations among the strongest analytes."
            )
        combined = any(np.size(getattr(fit[-1], "combinations_", ())) for fit in head.models.members.values())
        against = " The trees read combinations too, so values were sampled against the average person." * combined
        tables["flow"], left_out = flow([source])
        return Findings(
            title=f"Analytes behind the predicted {target}",
            answer=answer,
            methods=(
                f"{'Coefficients' if linear else 'SHAP values and impurity importances'} came from "
                f"each fold's model.{against} Each analyte that any model used was then related to {scale} alone (r²), "
                f"and by least squares adjusted for {adjusted_for(source, False)}, with robust errors and "
                "Benjamini–Hochberg correction. They were chosen for their association, so these p-values describe and "
                "do not confirm."
            ),
            metrics=metrics,
            tables=tables,
            figures=figures,
            private={"left_out": left_out},
            rank=30,
        )

    def _coefficients(self, folds: pd.DataFrame, scale: str) -> tuple[pd.DataFrame, Figure]:
        kept = folds[weights.strongest(folds)]
        table = pd.DataFrame(
            {"folds": (kept != 0).sum(), "mean": kept.mean(), "lowest": kept.min(), "highest": kept.max()}
        )
        shown = {name: values.to_numpy() for name, values in kept.iloc[:, : self.shown].items()}
        return table.rename_axis("analyte").reset_index(), boxes({"": shown}, f"Change in {scale} per SD", people=False)

    def _shap(
        self, source: Source, head: Head, stratum: str, folds: pd.DataFrame, scale: str
    ) -> tuple[pd.DataFrame, Figure]:
        people = source.sample.visits
        people = people[people["sex"] == stratum] if head.by_sex else people
        shap = weights.shap_values(
            source.run, people.sample(min(len(people), self.shap_people), random_state=self.seed).index
        )
        units = pd.factorize(people.loc[shap.index, "unit"])[0]
        sizes = bootstrap_means(shap.abs().to_numpy(), units, self.draws, self.seed)
        table = pd.DataFrame(
            {"analyte": name, "n": len(shap), **size.columns("mean_abs_shap"), "impurity": folds[name].mean()}
            for name, size in zip(shap, sizes, strict=True)
        ).sort_values("mean_abs_shap", ascending=False, ignore_index=True)
        top = table[: self.shown]
        values = weights.z_scores(source.run, shap.index)[top["analyte"]].fillna(0)
        return table[table["impurity"] > 0], ranking_and_beeswarm(values, shap[top["analyte"]], top, f" ({scale})")


def _single_analytes(source: Source, head: Head, z: pd.DataFrame) -> pd.DataFrame:
    y, design = head.scaled(source.column("measured")[source.rows]), source.design(with_target=False)
    predicted = pd.Series(head.scaled(source.column("predicted")[source.rows]), z.index, name=REFERENCE)
    rows = []
    for name, values in pd.concat([predicted, z], axis=1).items():
        x, known = (values / (values.std() or 1)).to_numpy(), values.notna().to_numpy()
        r = partial_correlation(np.column_stack([x, y])[known])
        # A prediction that runs against the target explains none of it.
        ends = np.clip([r["r"], r["r_low"], r["r_high"]], 0 if name == REFERENCE else -1, 1)
        explained = {
            "explained": ends[0] ** 2,
            "explained_low": (ends[1:] ** 2).min() * (ends[1] * ends[2] > 0),
            "explained_high": (ends**2).max(),
        }
        rows.append({"analyte": name, "n": known.sum(), **explained, **adjusted_effect(y, x, design, source.clusters)})
    table = with_fdr(pd.DataFrame(rows))
    return pd.concat([table[:1], table[1:].sort_values("explained", ascending=False)], ignore_index=True)


def _closest_pairs(z: pd.DataFrame, r: pd.DataFrame) -> pd.DataFrame:
    pairs = r.where(np.triu(np.ones(r.shape, bool), 1)).stack().abs().nlargest(MAX_PAIRS)
    complete = [z[list(pair)].dropna() for pair in pairs.index]
    rows = [
        {"first": both.columns[0], "second": both.columns[1], "n": len(both)} | partial_correlation(both.to_numpy())
        for both in complete
    ]
    return pd.DataFrame(rows).drop(columns="p", errors="ignore")
