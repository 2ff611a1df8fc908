"""A cohort's stool samples: which block holds them, and their diversity."""

import numpy as np
import pandas as pd

from deltabmi.cohort.cohort import Block, Cohort, numeric_column
from deltabmi.cohort.names import MICROBIOME
from deltabmi.cohort.tables import column_key
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.stats.diversity import alpha_diversity, rarefied

SEED = 0  # of the rarefaction; diversity is a property of the cohort, the same for every run


def taxa_block(cohort: Cohort) -> str:
    names = [name for name, block in cohort.blocks.items() if block.holds_taxa or column_key(name) == MICROBIOME]
    if not names:
        raise Unavailable(
            "The cohort has no stool taxa: a block named microbiome, or one with `scale: counts` or "
            "`scale: proportions` in cohort.yaml."
        )
    return min(names, key=lambda name: column_key(name) != MICROBIOME)


def abundances(name: str, block: Block) -> tuple[pd.DataFrame, bool]:
    """The block's values, where an empty cell is an absent taxon, and whether they are counts."""
    for taxon in block.features.select_dtypes(exclude="number"):
        numeric_column(block.features, taxon, f"the block {name}")
    values = block.features.dropna(how="all").fillna(0.0)
    if (values < 0).any(axis=None):
        raise DeltaBMIError(f"Block '{name}' has values below zero, so it holds neither counts nor proportions.")
    counts = block.spec.scale == "counts" or (block.spec.scale != "proportions" and not (values % 1).any(axis=None))
    return values, counts


def diversity_block(cohort: Cohort) -> Block:
    """√observed, Shannon² and √Chao1, which are nearly normal."""
    name = taxa_block(cohort)
    values, counts = abundances(name, cohort.blocks[name])
    values = values.sort_index().sort_index(axis=1)
    indices = alpha_diversity(rarefied(values.to_numpy(), SEED) if counts else values.to_numpy())
    features = {"observed": np.sqrt(indices["observed"]), "shannon": indices["shannon"] ** 2}
    features |= {"chao1": np.sqrt(indices["chao1"])} if counts else {}
    return Block(pd.DataFrame(features, values.index), cohort.blocks[name].gap_days)
