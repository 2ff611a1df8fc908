"""analysis=profiles: how discordant people are, and what each profile looks like."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import binomtest, chi2

from deltabmi.analyses.scored import Scored, listing
from deltabmi.analyses.subgroups.allocated import OfProfiles, Part
from deltabmi.models.subgroups.base import some_rows
from deltabmi.models.subgroups.biomarkers import plain
from deltabmi.models.subgroups.parameters import Residuals
from deltabmi.options import Count, Draws, Seed, Whole
from deltabmi.plots.estimates import dots
from deltabmi.plots.grids import people_maps
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Plot, Table, joined
from deltabmi.stats.accuracy import bootstrap_means, proportion
from deltabmi.stats.cox import Z95
from deltabmi.stats.design import quantiles
from deltabmi.stats.subgroups.communities import neighbour_graph
from deltabmi.stats.subgroups.maps import embed
from deltabmi.stats.subgroups.mixtures import relative_entropy
from deltabmi.stats.subgroups.rivals import rivals
from deltabmi.stats.subgroups.separation import FEWEST, gaussian_like

QUARTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}
IN_GRAPH = 20_000


@dataclass(frozen=True)
class ProfileDescription(OfProfiles):
    mapped: Whole
    compared: Whole
    most_components: Count
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        model, subjects = self.everyone(scored, need_profiles=False)
        parts = list(self.parts(model, subjects, cohorts=False))
        found = [self._discordance(parts)] if parts else []
        found += [self._profiles(parts)] if parts and model.groupings else []
        found += [self._maps(parts)] if parts and self.mapped else []
        found += [self._rivals(parts)] if parts and self.compared else []
        return joined("The profiles", [*found, subjects.counted()], 10, "profiles/")

    def _discordance(self, parts: list[Part]) -> Findings:
        rows: list[dict] = []
        for part in parts:
            z, signs = part.z - part.z.mean(axis=0), [1 if plain(m) == "hdl" else -1 for m in part.model.markers]
            distances = np.einsum("ij,ij->i", z @ np.linalg.pinv(np.cov(z.T)), z)
            far, top = int((chi2.sf(distances, z.shape[1]) < 0.05).sum()), part.p.max(axis=1)
            rows.append(
                {"sex": part.sex, "n": len(z), "n_discordant": far, **proportion(far / len(z), len(z)).columns("share")}
                | {"p": binomtest(far, len(z), 0.05).pvalue, "n_favourable": (part.z * signs > 0).all(axis=1).sum()}
                | {"relative_entropy": relative_entropy(part.p.to_numpy()) if part.p.shape[1] > 1 else np.nan}
                | {f"top_probability_{name}": top.quantile(level) for name, level in {"q05": 0.05, **QUARTILES}.items()}
            )
        shares = listing([f"{row['share']:.1%} ({row['sex']})" for row in rows if row["n_discordant"] >= 5])
        return Findings(
            "",
            [f"Where normal residuals would leave 5% of people far out, {shares} are. Skew alone can do that."]
            * bool(shares),
            "Squared Mahalanobis distances of the residuals were compared with χ², and the share with p < 0.05 with 5% "
            "by a binomial test. Favourable discordance was every residual below zero, but that of HDL above.",
            {f"{row['sex']}/{name}": row[name] for row in rows for name in ("share", "relative_entropy")},
            {"discordance": Table(pd.DataFrame(rows), "Excess discordance, and how certain the allocation is.")},
        )

    def _profiles(self, parts: list[Part]) -> Findings:
        shares, markers, correlations = [], list[pd.DataFrame](), []
        for part in parts:
            rows = some_rows(len(part.z), IN_GRAPH, np.random.default_rng(self.seed))
            graph, top = neighbour_graph(part.z[rows]), part.visits["profile"].to_numpy()
            means = bootstrap_means(part.p.to_numpy(), part.subjects.units, self.draws, self.seed)
            for (name, weights), mean in zip(part.p.items(), means, strict=True):
                place = {"sex": part.sex, "profile": name, "n": round(weights.sum())}
                own = graph.induced_subgraph(np.flatnonzero(top[rows] == name).tolist())
                shares.append(place | mean.columns("share") | {"transitivity": own.transitivity_undirected()})
                if weights.sum() >= FEWEST:
                    markers.append(_biomarkers(part, weights.to_numpy()).assign(**place))
                    covariance = np.cov(part.z.T, aweights=weights)
                    r = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
                    names = part.model.markers
                    correlations += [
                        place | {"biomarker": m} | dict(zip(names, row, strict=True))
                        for m, row in zip(names, r, strict=True)
                    ]
        table, described = pd.DataFrame(shares), pd.concat(markers, ignore_index=True)
        described = described[["sex", "profile", "n", *described.columns[:-3]]]
        figures = {
            "residuals": Plot(
                dots(described, "biomarker", "residual", "Mean residual (SD)", series="profile", panel="sex"),
                "How far each profile's biomarkers are from what BMI and the covariates predict, with 95% intervals.",
            ),
            "shares": Plot(
                dots(table[table["n"] >= 5], "profile", "share", "Share of people", series="sex"),
                "Mean probability of each profile.",
            ),
        }
        if "bmi_slope" in described:
            figures["bmi_slopes"] = Plot(
                dots(described, "biomarker", "bmi_slope", "Residual SDs per kg/m²", series="profile", panel="sex"),
                "Each biomarker's slope on BMI within each profile. Membership depends on the same values.",
            )
        return Findings(
            "",
            [
                f"Among {shown_count(own['n'].sum())} {sex} people, the profiles' shares are "
                f"{listing([f'{row.profile} {row.share:.1%}' for row in own.itertuples() if row.n >= 5])}."
                for sex, own in table.groupby("sex")
            ],
            "Profiles were described with each person's probability as their weight.",
            tables={
                "shares": Table(
                    table, "Each profile's share, and the transitivity of its part of the neighbour graph."
                ),
                "biomarkers": Table(described, "Weighted biomarkers, residuals and slopes on BMI."),
                "correlations": Table(pd.DataFrame(correlations), "Weighted correlations of the residuals."),
            },
            figures=figures,
        )

    def _maps(self, parts: list[Part]) -> Findings:
        panels, rng = dict[str, tuple[np.ndarray, pd.Series | None]](), np.random.default_rng(self.seed)
        for part in parts:
            rows = some_rows(len(part.z), self.mapped, rng)
            z, labels = part.z[rows], part.visits["profile"].iloc[rows]
            components = np.linalg.svd(z - z.mean(axis=0), full_matrices=False)[2][:2]
            panels[f"{part.sex}: UMAP"] = embed(z, self.seed), labels
            panels[f"{part.sex}: principal components"] = z @ components.T, labels
            panels[f"{part.sex}: UMAP of one Gaussian"] = embed(gaussian_like(z, rng), self.seed), None
        caption = f"The residuals of at most {self.mapped:,} people of each sex, beside simulated data without groups."
        return Findings("", [], "", figures={"maps": Plot(people_maps(panels, 3), caption)})

    def _rivals(self, parts: list[Part]) -> Findings:
        from sklearn.metrics import adjusted_rand_score

        rows = []
        for part in parts:
            chosen = some_rows(len(part.z), self.compared, np.random.default_rng(self.seed))
            ours = part.p.to_numpy()[chosen]
            found = {"Profiles": (np.nan, ours)} | rivals(part.z[chosen], self.most_components, self.seed)
            rows += [
                {
                    "sex": part.sex,
                    "method": name,
                    "setting": setting,
                    "groups": p.shape[1],
                    "largest_share": p.mean(axis=0).max(),
                }
                | {"relative_entropy": relative_entropy(p) if p.shape[1] > 1 and name != "HDBSCAN" else np.nan}
                | {"agreement": adjusted_rand_score(ours.argmax(axis=1), p.argmax(axis=1))}
                for name, (setting, p) in found.items()
            ]
        return Findings(
            "",
            [],
            f"In at most {self.compared:,} people of each sex, free Gaussian mixtures and archetypes (1 to "
            f"{self.most_components}) and HDBSCAN were sized at the elbow of BIC, squared error and number of "
            "clusters.",
            tables={
                "other_methods": Table(
                    pd.DataFrame(rows),
                    "Other ways to group the same people. Agreement is the adjusted Rand index with the profiles. "
                    "HDBSCAN's setting is its minimum points, and its noise counts as a group.",
                )
            },
        )


def _biomarkers(part: Part, weights: np.ndarray) -> pd.DataFrame:
    (x, covariates), model, share = part.values, part.model, weights / weights.sum()
    natural, residual = model.natural(x), share @ part.z
    table = pd.DataFrame({"biomarker": model.markers, "mean": share @ natural})
    table["sd"] = np.sqrt(np.diag(np.cov(natural.T, aweights=weights)))
    table[list(QUARTILES)] = [quantiles(column, list(QUARTILES.values()), weights) for column in natural.T]
    estimates = {"residual": (residual, share[:, None] * (part.z - residual))}
    if "bmi" in (names := model.facts["covariates"]):
        lines, at = Residuals.fit(x, covariates, weights), 1 + names.index("bmi")
        design, scale = np.column_stack([np.ones(len(x)), covariates]), part.parameters.residuals.spread
        pull = np.linalg.pinv(design.T * share @ design)[at] @ design.T * share
        estimates["bmi_slope"] = (
            lines.coefficients[at] / scale,
            pull[:, None] * (x - lines.expected(covariates)) / scale,
        )
    for name, (value, influence) in estimates.items():
        reach = Z95 * np.linalg.norm(influence, axis=0)
        table[name], table[f"{name}_low"], table[f"{name}_high"] = value, value - reach, value + reach
    return table
