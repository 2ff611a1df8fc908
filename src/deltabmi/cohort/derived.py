"""Finds a block by name, working it out from the cohort's other data if it is one of ours."""

from deltabmi.cohort.cohort import Block, Cohort
from deltabmi.cohort.markers import standard_block
from deltabmi.cohort.names import DIVERSITY, STANDARD
from deltabmi.cohort.taxa import diversity_block

DERIVED = {STANDARD: standard_block, DIVERSITY: diversity_block}


def block_of(cohort: Cohort, name: str) -> Block:
    return DERIVED[name](cohort) if name in DERIVED and name not in cohort.blocks else cohort.block(name)
