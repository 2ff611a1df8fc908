"""analysis=mismatch: who falls into another BMI class by their blood, and how they differ."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.omics.clusters import ward_clusters
from deltabmi.analyses.omics.physiology import OWN_INPUT, associations, block_features, normalised_table
from deltabmi.analyses.omics.sources import Source, adjusted_for, bmi_class, flow, require_bmi, sources, with_fdr
from deltabmi.analyses.scored import Scored, listing
from deltabmi.analyses.strata import EVERYONE
from deltabmi.cohort.markers import HOMA_IR, as_recorded
from deltabmi.cohort.names import DIVERSITY, NORMAL, OBESE, PHENOTYPES
from deltabmi.cohort.tables import column_key
from deltabmi.errors import Unavailable
from deltabmi.options import NonNegative, Seed, Several
from deltabmi.plots.estimates import boxes, dots, stacked_shares
from deltabmi.privacy import is_small, shown_count
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.accuracy import proportion
from deltabmi.stats.multiplicity import FDR, benjamini_hochberg
from deltabmi.stats.regression import EFFECT, MIN_GROUP, adjusted_effect

MATCHED, HIGHER, LOWER = "matched", "higher", "lower"
MARKERS = "blood markers"
CONTRASTS = [(NORMAL, HIGHER), (NORMAL, LOWER), (OBESE, LOWER)]
MAX_SHOWN = 20


@dataclass(frozen=True)
class Mismatch:
    corrected: bool
    markers: tuple[str, ...]
    max_gap_days: NonNegative | None
    clusters: Several
    covariates: tuple[str, ...]
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        found = sources(scored, self.covariates)
        require_bmi(found[0], "Class mismatch")
        directions = {source.label: direction(source, self.corrected) for source in found}
        found = [source for source in found if directions[source.label].notna().any()]
        if not found:
            raise Unavailable("No model gives a corrected ΔBMI, which `corrected=true` needs.")
        rates = pd.DataFrame(row for source in found for row in _rates(source, directions[source.label]))
        families, lacking = self._families(found[0])
        rows = [
            {"family": family, **row}
            for family, outcomes in families.items()
            for source in found
            for row in _contrasts(source, directions[source.label], outcomes)
        ]
        effects = with_fdr(
            pd.DataFrame(rows, columns=["family", "outcome", "source", "class", "inferred", "n_mismatched", *EFFECT]),
            "family",
        )
        counted, left_out = flow(found)
        tables = {
            "rates": Table(
                rates, "Shares whose inferred class differs from the measured one, in all and in each direction."
            ),
            "effects": Table(
                effects, "Mismatched less matched people of the same measured class, in SDs of the outcome."
            ),
        }
        figures = {
            "rates": Plot(
                stacked_shares(rates, "source", "class", [HIGHER, LOWER], "Share in another class"),
                "Mismatch by measured class and direction.",
            )
        }
        figures |= _figures(effects, families, found, directions)
        if clustered := ward_clusters(found[0], directions[found[0].label] != MATCHED, self.clusters, self.seed):
            tables["clusters"], figures["clusters"] = clustered
        inferred = "measured BMI plus the bias-corrected ΔBMI" if self.corrected else "uncorrected predicted BMI"
        people = pd.concat(
            source.sample.visits[["person_id", "visit_id"]].assign(
                source=source.label,
                measured_class=bmi_class(source.column("measured")),
                inferred=directions[source.label],
            )
            for source in found
        )
        return Findings(
            title="Class mismatch" + " in an external cohort" * scored.main.external,
            answer=self._answer(rates, effects, lacking),
            methods=(
                f"Measured BMI and {inferred} were classed at 18.5, 25 and 30. Within the normal and obese classes, "
                "each outcome (outliers blanked, least skewed, z-scored) was regressed on mismatch in one direction, "
                f"adjusted for {adjusted_for(found[0])}, with robust errors and Benjamini–Hochberg correction in each "
                "family. Phenotypes entered if they went with measured BMI. No model was tested against its own "
                "inputs."
            ),
            metrics={
                f"mismatch/{r['source']}/share": r["mismatched"]
                for r in rates.to_dict("records")
                if r["class"] == EVERYONE and not is_small(r["n_higher"] + r["n_lower"])
            },
            tables=tables | {"flow": counted},
            figures=figures,
            private={"people": people, "left_out": left_out},
            rank=24,
        )

    def _families(self, source: Source) -> tuple[dict[str, pd.DataFrame], list[str]]:
        """Normalised outcomes by family, and the families that the cohort lacks."""
        cohort, families = source.scored.cohort, {}
        names = [*map(column_key, self.markers), "glucose", "insulin"]
        recorded = {name: found[0] for name in names if (found := as_recorded(cohort, name))}
        if HOMA_IR not in recorded and {"glucose", "insulin"} <= {*recorded}:
            recorded[HOMA_IR] = recorded["glucose"] * recorded["insulin"]  # z-scores need no unit
        chosen = pd.DataFrame({name: recorded[name] for name in names[:-2] if name in recorded}, cohort.visits.index)
        families[MARKERS] = normalised_table(chosen, source.rows)[0]
        for block in (PHENOTYPES, DIVERSITY):
            with suppress(Unavailable):
                families[block] = block_features(source, block, self.max_gap_days)[0]
        if PHENOTYPES in families:
            p = associations(source, families[PHENOTYPES], measured=True)["p"].to_numpy(float)
            families[PHENOTYPES] = families[PHENOTYPES].loc[:, benjamini_hochberg(p) < FDR]
        families = {name: outcomes for name, outcomes in families.items() if outcomes.shape[1]}
        return families, [name for name in (MARKERS, PHENOTYPES, DIVERSITY) if name not in families]

    def _answer(self, rates: pd.DataFrame, effects: pd.DataFrame, lacking: list[str]) -> list[str]:
        row = rates.iloc[0]
        shares = f"{row['mismatched']:.0%} of {shown_count(row['n'])} people"
        if not (is_small(row["n_higher"]) or is_small(row["n_lower"])):
            shares += f" ({row[HIGHER]:.0%} higher, {row[LOWER]:.0%} lower)"
        elif is_small(row["n_higher"] + row["n_lower"]):
            shares = "fewer than 5 people"
        shrinkage = "" if self.corrected else " Shrinkage towards the mean accounts for some of this."
        answer = [f"By {row['source']}, {shares} fall into another class than their measured one.{shrinkage}"]
        tested = effects.dropna(subset="p").groupby("family", sort=False)["bh_p"]
        if counts := [f"{(p < FDR).sum()} of {len(p)} tests of {family}" for family, p in tested]:
            answer.append(f"At the same BMI, mismatched people differ in {listing(counts)}.")
        return answer + [f"The cohort has no usable {listing(lacking)} to compare them on."] * bool(lacking)


def direction(source: Source, corrected: bool) -> pd.Series:
    """For each of the source's people, where the inferred class lies from the measured one."""
    measured = source.column("measured")[source.rows]
    inferred = measured + source.column("delta") if corrected else source.column("predicted")
    steps = bmi_class(inferred[source.rows]).cat.codes - bmi_class(measured).cat.codes
    return np.sign(steps).map({0: MATCHED, 1: HIGHER, -1: LOWER}).where(inferred[source.rows].notna())


def _rates(source: Source, directions: pd.Series) -> Iterator[dict[str, object]]:
    for name, people in [
        (EVERYONE, directions),
        *directions.groupby(bmi_class(source.column("measured")), observed=True),
    ]:
        masks = {"mismatched": people != MATCHED, HIGHER: people == HIGHER, LOWER: people == LOWER}
        counts = {"n": len(people), "n_higher": masks[HIGHER].sum(), "n_lower": masks[LOWER].sum()}
        shares = [proportion(mask.mean(), len(people)).columns(key) for key, mask in masks.items()]
        yield {"source": source.label, "class": name, **counts, **shares[0], **shares[1], **shares[2]}


def _contrasts(source: Source, directions: pd.Series, outcomes: pd.DataFrame) -> Iterator[dict[str, object]]:
    classes, circular = (
        bmi_class(source.column("measured")[source.rows]),
        {name: source.reads(outcomes[name]) for name in outcomes},
    )
    for name, way in CONTRASTS:
        people = source.rows[(classes == name) & directions.isin([MATCHED, way])]
        mismatched = (directions[people] == way).to_numpy(float)
        if (name, way) == (NORMAL, LOWER) and mismatched.sum() < MIN_GROUP:  # hardly anyone is inferred underweight
            continue
        design, clusters = source.design(people), source.clusters_of(people)
        for outcome, values in outcomes.loc[people].items():
            place = {"outcome": outcome, "source": source.label, "class": name, "inferred": way}
            if circular[outcome]:
                yield place | {"reason": OWN_INPUT}
            else:
                yield (
                    place
                    | {"n_mismatched": mismatched[values.notna()].sum()}
                    | adjusted_effect(values.to_numpy(), mismatched, design, clusters)
                )


def _figures(
    effects: pd.DataFrame, families: dict[str, pd.DataFrame], found: list[Source], directions: dict[str, pd.Series]
) -> dict[str, Plot]:
    tested = effects.dropna(subset="p")
    if tested.empty:
        return {}
    tested = tested.assign(contrast=tested["class"].str.capitalize() + " BMI, inferred " + tested["inferred"])
    top = tested.groupby("outcome")["p"].min().nsmallest(MAX_SHOWN).index
    figure = dots(
        tested[tested["outcome"].isin(top)],
        "outcome",
        "effect",
        "Difference from matched people (SD)",
        series="source",
        panel="contrast",
    )

    source = next(s for s in found if s.label == tested["source"].mode()[0])
    own = tested[tested["source"] == source.label].sort_values("p").drop_duplicates("outcome")[:3]
    groups = bmi_class(source.column("measured")[source.rows]).astype(str) + ", " + directions[source.label]
    names = [f"{NORMAL}, {MATCHED}", f"{NORMAL}, {HIGHER}", f"{OBESE}, {MATCHED}", f"{OBESE}, {LOWER}"]
    panels = {
        row.outcome: {
            name: families[row.family].loc[source.rows[groups == name], row.outcome].dropna().to_numpy()
            for name in names
        }
        for row in own.itertuples()
    }
    return {
        "effects": Plot(figure, "How mismatched people differ at the same BMI, with 95% intervals."),
        "groups": Plot(
            boxes(panels, "z-score", paired=True),
            f"The clearest outcomes by measured class and mismatch by {source.label}, unadjusted: median, quartiles, "
            "and the 5th and 95th percentiles.",
        ),
    }
