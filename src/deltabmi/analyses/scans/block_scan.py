"""analysis=block_scan: the exposure against each feature of a block, and then against the stable ones together."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from deltabmi.analyses.adjusted import Adjusted, Subjects
from deltabmi.analyses.scans.selection import Selection
from deltabmi.analyses.scored import Scored, listing, with_interval
from deltabmi.cohort.cohort import Block, numeric_column, stray_text
from deltabmi.cohort.derived import block_of
from deltabmi.cohort.names import ECG_BLOCK
from deltabmi.cohort.tables import column_key
from deltabmi.errors import Unavailable
from deltabmi.models.tabular.preparation import MIN_BATCH
from deltabmi.options import Count, Draws, Fraction, NonNegative, Probability, Seed
from deltabmi.plots.estimates import dots
from deltabmi.plots.scans import volcano
from deltabmi.privacy import SMALLEST_COUNT, shown_count
from deltabmi.runs.findings import Findings, Plot, Table, joined
from deltabmi.stats.linear_scan import linear_scan
from deltabmi.stats.multiplicity import ALPHA, benjamini_hochberg

MIN_PEOPLE, MAX_LEVELS, MAX_SHOWN, CAP_SD = 30, 12, 30, 5
BATCH = "block batch"


@dataclass(frozen=True)
class BlockScan(Adjusted):
    blocks: tuple[str, ...] | None
    max_gap_days: NonNegative | None
    max_missing: Probability
    subsamples: Count
    share: Fraction
    stable: Fraction
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        own = [name for name, block in scored.cohort.blocks.items() if not block.holds_taxa and name != ECG_BLOCK]
        if not (names := self.blocks or own):
            raise Unavailable("The cohort has no block to scan. Add blocks/NAME.csv, or `blocks:` to cohort.yaml.")
        subjects = self.subjects(scored)
        parts = [self._scan(subjects, name, block_of(scored.cohort, name)) for name in names]
        if not any(part.tables for part in parts):
            raise Unavailable(" ".join(part.answer[0] for part in parts))
        parts += [Findings("", [], self._methods(subjects)), subjects.counted()]
        return joined(f"{subjects.exposure.label} and {listing(list(names))}", parts, 42, "block_scan/")

    def _scan(self, subjects: Subjects, name: str, block: Block) -> Findings:
        if block.batch is not None:  # batches can differ in the exposure and the covariates too
            batch = subjects.visits["visit_id"].map(block.batch)
            batch = batch.where(batch.map(batch.value_counts()) >= MIN_BATCH, "")
            covariates = subjects.sample.covariates.assign(**{BATCH: batch})
            subjects = replace(subjects, sample=replace(subjects.sample, covariates=covariates))
        features, notes, gaps = self._prepared(subjects, name, block)
        measured = features.notna().any(axis=1).to_numpy()
        if measured.sum() < MIN_PEOPLE:
            return Findings("", [f"Fewer than {MIN_PEOPLE} of the people have values of {name} that differ."], "")
        table = _associations(subjects, features, notes)
        tests, key, label = (
            table.drop_duplicates("feature", keep="last").dropna(subset="p"),
            column_key(name),
            subjects.exposure.label,
        )
        if tests.empty:
            return Findings("", [f"No feature of {name} could be tested."], "")
        threshold = ALPHA / len(tests)
        hits = tests[tests["p"] < threshold]
        answer = (
            f"{name[:1].upper()}{name[1:]}, in {shown_count(measured.sum())} people: {len(hits):,} of {len(tests):,} "
            f"features go with {label} after Bonferroni's correction"
        )
        answer += f", most clearly {listing(hits['feature'][:3].tolist())}." if len(hits) else "."
        if circular := (tests["note"] == "an input of the model").sum():
            answer += f" The model reads {circular:,} of the features, so their associations are circular."
        if len(gaps) and gaps.abs().median() > 0:
            answer += f" Samples were taken a median of {gaps.abs().median():,.0f} days from the index visit."
        scale = f"Difference in SDs, {subjects.term_names[-1]}" + f" of {label}" * bool(subjects.exposure.sd)
        tables = {key: Table(table, f"{name}: each feature's difference in SDs {subjects.scale}, adjusted.")}
        figures = {
            f"{key}_volcano": Plot(volcano(tests, threshold, scale), f"{name}. The line is Bonferroni's threshold.")
        }
        metrics = {f"{key}/n": measured.sum(), f"{key}/tests": len(tests), f"{key}/hits": len(hits)}
        if not len(hits):
            return Findings("", [answer], "", metrics, tables, figures)

        options = self.max_missing, self.subsamples, self.share, self.stable, self.seed
        selection = Selection(subjects, features, measured, *options)
        frequencies, coefficients, fit = selection.results(self.draws)
        metrics |= {f"{key}/stable": len(coefficients), **{f"{key}/{measure}": value for measure, value in fit.items()}}
        if len(frequencies):
            tables[f"{key}_selection"] = Table(
                frequencies, f"{name}: the share of subsamples in which the LASSO kept each hit."
            )
            shown = frequencies[:MAX_SHOWN].assign(share_low=0, share_high=frequencies["share"])
            figures[f"{key}_selection"] = Plot(
                dots(shown, "feature", "share", "Share of subsamples", line=self.stable),
                f"{name}: stability selection.",
            )
        if len(coefficients):
            per_sd = f"Change in {subjects.trait_label}{' (SDs)' * bool(subjects.exposure.sd)} per SD"
            tables[f"{key}_model"] = Table(coefficients, f"{name}: the stable features in one model. {per_sd}.")
            figures[f"{key}_model"] = Plot(
                dots(coefficients[:MAX_SHOWN], "feature", "effect", per_sd), f"{name}: the stable features together."
            )
            answer += (
                f" Together, {len(coefficients)} stable ones explain R² {fit['r2']:.3f} of what the covariates leave, "
                f"and {with_interval(fit, 'r2_cross_fitted', 3)} cross-fitted."
            )
        else:
            answer += " None was selected stably."
        return Findings("", [answer], "", metrics, tables, figures)

    def _prepared(self, subjects: Subjects, name: str, block: Block) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
        """Z-scores at the index visits, a note on each feature, and the samples' distances in days."""
        ids, gaps, near = subjects.visits["visit_id"], pd.Series(dtype=float), block.features
        if block.gap_days is not None:
            gaps = block.gap_days.reindex(ids).dropna()
            gaps = gaps[gaps.abs() <= (np.inf if self.max_gap_days is None else self.max_gap_days)]
            near = near.loc[gaps.index]
        raw = near.reindex(ids)
        exposure = subjects.sample.exposure.to_numpy()
        raw = raw.drop(columns=[f for f, own in raw.items() if (own.to_numpy() == exposure).sum() == own.count() > 0])
        for feature, values in raw.select_dtypes(exclude="number").items():
            if len(stray_text(values)):
                numeric_column(raw, feature, f"the block {name}")
            counts, raw = values.value_counts(), raw.drop(columns=feature)
            for level in counts.index[1:][counts.iloc[1:] >= SMALLEST_COUNT] if len(counts) <= MAX_LEVELS else ():
                raw[f"{feature}: {level}"] = (values == level).astype(float).where(values.notna())
        raw = raw.astype(float)
        logs = np.log(raw.where(raw > 0))
        logged = (block.spec.scale != "log") & (raw.min() > 0) & (logs.skew().abs() < raw.skew().abs())
        values = pd.DataFrame(np.where(logged, logs, raw), raw.index, raw.columns)
        if block.batch is not None:
            values -= values.groupby(subjects.sample.covariates[BATCH].to_numpy()).transform("mean")
        z = (values - values.mean()) / values.std()
        z = z.where(z.abs() <= CAP_SD, CAP_SD * np.sign(z)).mask(z.isna())
        # A few people who differ from all others would decide a robust error alone.
        z = (z / z.std()).where(
            np.broadcast_to(raw.count() - raw.eq(raw.median()).sum() >= 2 * SMALLEST_COUNT, z.shape)
        )
        run = subjects.scored.run_of(str(subjects.sample.exposure.name))
        inputs = run.model.inputs_from(name) if run else []
        notes = logged.map({True: "log", False: ""}).mask(raw.columns.isin(inputs), "an input of the model")
        return z.set_axis(subjects.visits.index), notes, gaps

    def _methods(self, subjects: Subjects) -> str:
        errors = "errors clustered by family" if subjects.clusters is not None else "HC3 errors"
        return (
            "Each feature was logged if that lessened its skew, freed of any batch means, z-scored and capped at "
            f"±{CAP_SD}. In the people who had it, it was regressed on {subjects.exposure.label} and "
            f"{subjects.adjusted_for} and any batch, with {errors} (or classical ones, if larger) and Bonferroni's "
            f"correction within each block. Hits missing in at most {self.max_missing:.0%} of people, with gaps at "
            f"the mean, entered a LASSO of {subjects.trait_label} with the covariates partialled out, at the "
            f"cross-validated one-standard-error penalty. Those kept in {self.stable:.0%} of {self.subsamples:,} "
            f"subsamples of {self.share:.0%} entered one least-squares model, whose intervals ignore that choice. Its "
            "R² is the share of the variance that the covariates leave. The cross-fitted R² repeats screening, "
            "selection (on a tenth of the subsamples) and fit in five folds."
        )


def _associations(subjects: Subjects, features: pd.DataFrame, notes: pd.Series) -> pd.DataFrame:
    found = linear_scan(features.to_numpy(), subjects.terms, subjects.design, subjects.clusters)
    reach, corrected = stdtrit(found.degrees, 0.975)[:, None] * found.se, benjamini_hochberg(found.p)
    reasons = np.where(np.isnan(found.p), "too few people whose values differ, or the covariates determine it", "")
    return pd.concat(
        pd.DataFrame(
            {"feature": features.columns, "term": term, "n": found.n, "effect": effect}
            | {"effect_low": effect - own, "effect_high": effect + own, "partial_r": found.partial_r}
            | {"p": found.p, "bh_p": corrected, "note": notes.to_numpy(), "reason": reasons}
        )
        for term, effect, own in zip(subjects.term_names, found.effect.T, reach.T, strict=True)
    ).sort_values(["p", "feature"], ignore_index=True)
