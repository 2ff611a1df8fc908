"""Simulated genotypes with LD, siblings, a causal gene and a known heritability.

Genomes are drawn first, each with a trait, and then handed to the people in order of their hidden adiposity. So the
rest of the cohort is the same with them as without.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

CHROMOSOMES, BLOCKS, VARIANTS = 22, 10, 20  # blocks of LD on each chromosome, and variants in each block
BLOCK_BP, SPACING_BP, LD = 2_000_000, 2_500, 0.9
CAUSAL_CHROMOSOME, CAUSAL_BLOCK, CAUSAL_VARIANT = 3, 4, 10
GENE_SHARE, HERITABILITY = 0.2, 0.5
SIBLING_SHARE, SIBLINGS = 0.3, 3
UNTYPED_SIBLING_R = 0.3  # in the null cohort, siblings are alike though no variant here has an effect
MISSING = 0.002


@dataclass(frozen=True)
class Genomes:
    seed: int
    family: np.ndarray  # of each genome
    genome: np.ndarray  # of each person

    @classmethod
    def matching(cls, hidden: np.ndarray, null: bool, seed: int) -> "Genomes":
        n, rng = len(hidden), np.random.default_rng([seed, 2])
        siblings = int(SIBLING_SHARE * n / SIBLINGS) * SIBLINGS
        family = np.unique(np.r_[np.arange(siblings) // SIBLINGS, np.arange(siblings, n)], return_inverse=True)[1]
        shares, parts = [UNTYPED_SIBLING_R, 1 - UNTYPED_SIBLING_R], [rng.normal(size=n)[family]]
        if not null:
            parts, shares = [np.zeros(n), np.zeros(n)], [GENE_SHARE, HERITABILITY - GENE_SHARE, 1 - HERITABILITY]
            for chromosome in range(1, CHROMOSOMES + 1):
                calls = _calls(seed, chromosome, family)
                parts[1] += rng.normal(size=len(calls)).astype(np.float32) / calls.std(axis=1).clip(min=0.1) @ calls
                if chromosome == CAUSAL_CHROMOSOME:
                    parts[0] += calls[CAUSAL_BLOCK * VARIANTS + CAUSAL_VARIANT]
        parts.append(rng.normal(size=n))
        trait = sum(np.sqrt(share) * part / (part.std() or 1) for share, part in zip(shares, parts, strict=True))
        return cls(seed, family, np.argsort(trait)[np.argsort(np.argsort(hidden))])

    @property
    def group_ids(self) -> pd.Series:
        families = pd.Series(self.family[self.genome])
        return families.map("F{:06d}".format).where(families.duplicated(keep=False))

    def write(self, folder: Path, person_ids: pd.Series) -> None:
        from bed_reader import create_bed

        chromosome, block, variant = np.indices((CHROMOSOMES, BLOCKS, VARIANTS)).reshape(3, -1)
        position = (1 + block) * BLOCK_BP + variant * SPACING_BP
        properties = {
            "fid": self.group_ids.fillna(person_ids).to_numpy(),
            "iid": person_ids.to_numpy(),
            "chromosome": (chromosome + 1).astype(str),
            "sid": [f"sim{number + 1}_{at}" for number, at in zip(chromosome, position, strict=True)],
            "bp_position": position,
            "allele_1": ["A"] * len(position),
            "allele_2": ["G"] * len(position),
        }
        rng = np.random.default_rng([self.seed, 3])
        with create_bed(folder / "genotypes.bed", len(person_ids), len(position), properties, num_threads=1) as bed:
            for number in range(1, CHROMOSOMES + 1):
                for calls in _calls(self.seed, number, self.family):
                    bed.write(np.where(rng.random(len(calls)) < MISSING, np.int8(-127), calls[self.genome]))
        first = variant == 0
        genes = pd.DataFrame({"chromosome": chromosome[first] + 1, "start": position[first]})
        genes.insert(0, "gene", [_gene(*place) for place in zip(chromosome[first] + 1, block[first], strict=True)])
        genes.assign(end=genes["start"] + (VARIANTS - 1) * SPACING_BP).to_csv(folder / "genes.csv", index=False)


def planted_genetics(null: bool) -> dict[str, object]:
    gene = None if null else _gene(CAUSAL_CHROMOSOME, CAUSAL_BLOCK)
    return {"causal_gene": gene, "heritability_of_hidden": 0 if null else HERITABILITY}


def score_weights() -> pd.DataFrame:
    """A risk score of the causal variant and its neighbours, under the PGS Catalog's column names."""
    places = (1 + CAUSAL_BLOCK) * BLOCK_BP + (CAUSAL_VARIANT + np.array([-4, -2, 0, 2, 4])) * SPACING_BP
    alleles = {"effect_allele": "A", "other_allele": "G", "effect_weight": [0.1, 0.2, 0.6, 0.2, 0.1]}
    return pd.DataFrame({"chr_name": CAUSAL_CHROMOSOME, "chr_position": places, **alleles})


def _gene(chromosome: int, block: int) -> str:
    return f"SIM{chromosome}{chr(ord('A') + block)}"


def _calls(seed: int, chromosome: int, family: np.ndarray) -> np.ndarray:
    """Variants × genomes. Each block comes whole from one of a family's four parental haplotypes."""
    rng, blocks = np.random.default_rng([seed, 4, chromosome]), []
    for _ in range(BLOCKS):
        latent = rng.standard_normal((VARIANTS, family.max() + 1, 4), np.float32)
        for variant in range(1, VARIANTS):
            latent[variant] = LD * latent[variant - 1] + np.sqrt(1 - LD**2) * latent[variant]
        alleles = (latent < ndtri(rng.uniform(0.1, 0.5, (VARIANTS, 1, 1)))).astype(np.int8)
        blocks.append(sum(alleles[:, family, parent + rng.integers(2, size=len(family))] for parent in (0, 2)))
    return np.concatenate(blocks)
