"""Chosen variants of a cohort's genotypes: near genes, or from a score's weights, with their alleles matched."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import TableSpec
from deltabmi.cohort.genotypes import Genotypes, chromosome_numbers
from deltabmi.cohort.tables import column_key, read_table
from deltabmi.errors import DeltaBMIError, suggest

KEYS = ["variant_id", "chromosome", "position", "effect_allele", "other_allele"]
# The PGS Catalog's names; a harmonised column comes first.
WEIGHT_COLUMNS = {
    "variant_id": ("hm_rsid", "rsid"),
    "chromosome": ("hm_chr", "chr_name"),
    "position": ("hm_pos", "chr_position"),
    "effect_allele": ("effect_allele",),
    "other_allele": ("other_allele", "reference_allele", "hm_inferotherallele"),
    "weight": ("effect_weight",),
}
NOT_ADDITIVE = ("is_dominant", "is_recessive", "is_haplotype", "is_diplotype", "is_interaction")
MOST_VARIANTS, FLANK = 20_000, 5_000
COMPLEMENT = str.maketrans("ACGT", "TGCA")


def read_score(path: Path) -> pd.DataFrame:
    """KEYS and `weight`, from a scoring file of the PGS Catalog or a table with its column names."""
    names = [name for own in WEIGHT_COLUMNS.values() for name in own]
    raw = read_table(path, TableSpec(), ["effect_allele"], names[:-1])
    if len(raw.cells) > MOST_VARIANTS:
        raise DeltaBMIError(
            f"{path} has over {MOST_VARIANTS:,} variants. Score it with PLINK, and give the result as a block."
        )
    own = {column_key(name): name for name in raw.cells if raw.cells[name].notna().any()}
    table = Columns(
        raw,
        TableSpec(columns={ours: own[n] for ours, theirs in WEIGHT_COLUMNS.items() for n in theirs[::-1] if n in own}),
        (),
    )
    if "weight" not in table or not ("variant_id" in table or ("chromosome" in table and "position" in table)):
        raise DeltaBMIError(f"{path} needs effect_allele, effect_weight, and rsID or chr_name with chr_position.")
    for name in (own[name] for name in NOT_ADDITIVE if name in own):
        if (flagged := table.flags(name) == 1).any():
            table.fail(name, flagged, "marks an effect that is not additive. Score it elsewhere, and give a block.")
    if (empty := table.numbers("weight").isna()).any():
        table.fail("weight", empty, "is no weight. Give one, or remove the row.")
    text = pd.DataFrame({name: table.identifiers(name) if name in table else None for name in KEYS}).fillna("")
    return text.assign(
        chromosome=chromosome_numbers(text["chromosome"]),
        position=table.numbers("position").fillna(0).astype(int) if "position" in table else 0,
        weight=table.numbers("weight"),
    ).reset_index(drop=True)


def near_genes(genotypes: Genotypes, genes: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    variants, near = genotypes.variants, np.zeros(len(genotypes.variants), bool)
    for name in names:
        if (own := genes[genes["gene"].str.upper() == name.upper()]).empty:
            raise DeltaBMIError(f"The gene table has no '{name}'. {suggest(name, genes['gene'])}")
        for gene in own.itertuples():
            near |= (variants["chromosome"] == gene.chromosome) & variants["position"].between(
                gene.start - FLANK, gene.end + FLANK
            )
    if not 0 < near.sum() <= MOST_VARIANTS:
        raise DeltaBMIError(
            f"{near.sum():,} variants lie near model.genes, and 1 to {MOST_VARIANTS:,} are needed. Check the "
            "genome build."
        )
    return variants.loc[near, KEYS].sort_values(["chromosome", "position"], ignore_index=True)


def matched(genotypes: Genotypes, wanted: pd.DataFrame, same_strand: bool) -> pd.DataFrame:
    """For the wanted variants that are there: the genotypes' `row`, and whether they count the other allele.

    Unless the strand is known to be the same, a flipped one is tried, and A/T and C/G variants are left out.
    """
    ours = genotypes.variants[KEYS].rename_axis("row").reset_index()
    theirs = wanted[KEYS].rename_axis("number").reset_index()
    pairs = pd.concat(
        theirs[usable].merge(ours, on=keys, suffixes=("", "_here"))
        for keys, usable in (
            (["variant_id"], ~theirs["variant_id"].isin(["", "."])),
            (["chromosome", "position"], theirs["position"] > 0),
        )
    ).reset_index(drop=True)
    effect, other, first, second = (pairs[name + end].str.upper() for end in ("", "_here") for name in KEYS[3:])
    unstated = (other == "") | other.str.contains("/")

    def fits(counted: pd.Series, rest: pd.Series) -> pd.Series:
        direct = (effect == counted) & (unstated | (other == rest))
        flipped = (effect.str.translate(COMPLEMENT) == counted) & (other.str.translate(COMPLEMENT) == rest)
        return direct if same_strand else (direct | flipped) & (counted.str.translate(COMPLEMENT) != rest)

    pairs["swapped"] = fits(second, first)
    return (
        pairs[fits(first, second) | pairs["swapped"]].drop_duplicates("number").set_index("number")[["row", "swapped"]]
    )


def allele_counts(genotypes: Genotypes, wanted: pd.DataFrame, same_strand: bool, person_ids: pd.Series) -> np.ndarray:
    """People × wanted variants: copies of the effect allele, or NaN."""
    found, people = matched(genotypes, wanted, same_strand), genotypes.rows_of(person_ids)
    counts = np.full((len(people), len(wanted)), np.nan, np.float32)
    if len(found) and (people >= 0).any():
        rows, place = np.unique(found["row"], return_inverse=True)
        calls = genotypes.calls(rows, people[people >= 0])[place].T
        counts[np.ix_(people >= 0, found.index)] = np.where(
            calls < 0, np.nan, np.where(found["swapped"], 2 - calls, calls)
        )
    return counts
