"""The blocks `snps` and `risk_scores`, made from PLINK files. What defines them is stored with the model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deltabmi.cohort.cohort import Block, Cohort
from deltabmi.cohort.description import BlockSpec
from deltabmi.cohort.genes import read_genes
from deltabmi.cohort.genotypes import Genotypes
from deltabmi.cohort.variants import allele_counts, matched, near_genes, read_score
from deltabmi.errors import DeltaBMIError
from deltabmi.models.response.features import RiskScore

SNPS, RISK_SCORES = "snps", "risk_scores"
LEAST_MATCHED = 0.75


def define(cohort: Cohort, genes: Sequence[str], scores: str | None, people: pd.Series) -> dict[str, Any]:
    place = Path(scores).expanduser() if scores else cohort.root / RISK_SCORES
    files = sorted(place.glob("[!.]*")) if place.is_dir() else [place] * bool(scores)
    if not cohort.genotypes or not (genes or files):
        if genes or scores:
            raise DeltaBMIError("model.genes and model.scores need genotypes: PLINK files, named in cohort.yaml.")
        return {}
    genotypes, defined = Genotypes.open(cohort.genotypes), dict[str, Any]()
    if genes:
        if not cohort.gene_table:
            raise DeltaBMIError("model.genes needs a table of genes: genes.csv, or `genes:` in cohort.yaml.")
        defined[SNPS] = near_genes(genotypes, read_genes(cohort.gene_table), genes).to_dict("list")
    for file in files:
        listed = read_score(file)
        table = listed.loc[sorted(matched(genotypes, listed, False).index)].reset_index(drop=True)
        if len(table) < LEAST_MATCHED * len(listed):
            raise DeltaBMIError(
                f"Only {len(table):,} of the {len(listed):,} variants of {file} are in the genotypes with unambiguous "
                "alleles. Check the genome build, or remove the others from the file."
            )
        means = RiskScore().fit(allele_counts(genotypes, table, False, people)).means_
        own = {"listed": len(listed), "variants": table.assign(mean=means).to_dict("list")}
        defined.setdefault(RISK_SCORES, {})[Path(file.name.removesuffix(".gz")).stem] = own
    return defined


def genetic_blocks(cohort: Cohort, defined: dict[str, Any], visits: pd.DataFrame) -> dict[str, Block]:
    if not (defined and cohort.genotypes):
        return {}
    genotypes, tables = Genotypes.open(cohort.genotypes), {}
    if SNPS in defined:
        snps = pd.DataFrame(defined[SNPS])
        names = snps["variant_id"].mask(
            snps["variant_id"].duplicated(keep=False),
            snps["chromosome"].astype(str) + ":" + snps["position"].astype(str),
        )
        counts = pd.DataFrame(
            allele_counts(genotypes, snps, True, visits["person_id"]), columns=names + "_" + snps["effect_allele"]
        )
        tables[SNPS] = counts.loc[:, ~counts.columns.duplicated()]
    for name, own in defined.get(RISK_SCORES, {}).items():
        variants = pd.DataFrame(own["variants"])
        score = RiskScore(tuple(variants["weight"])).fit(np.array([variants["mean"]]))
        values = score.transform(allele_counts(genotypes, variants, False, visits["person_id"]))
        tables.setdefault(RISK_SCORES, pd.DataFrame())[name] = values[:, 0]
    return {
        name: Block(table.set_axis(visits["visit_id"]), spec=BlockSpec(scale="log")) for name, table in tables.items()
    }
