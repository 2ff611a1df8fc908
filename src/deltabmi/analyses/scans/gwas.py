"""analysis=gwas: the exposure against each variant and gene, and its heritability."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from annotated_types import Interval
from scipy.special import ndtri
from scipy.stats import rankdata

from deltabmi.analyses.adjusted import Adjusted, Subjects
from deltabmi.analyses.scans.genome_files import phenotype_files, read_results
from deltabmi.analyses.scans.genome_findings import gene_findings, variant_findings
from deltabmi.analyses.scans.genome_loci import Calls, lead_variants
from deltabmi.analyses.scans.genome_quality import Quality
from deltabmi.analyses.scans.genome_scan import GenomeScan
from deltabmi.analyses.scored import Scored, listing, with_interval
from deltabmi.cohort.genes import read_genes
from deltabmi.cohort.genotypes import Genotypes, filesets
from deltabmi.errors import DeltaBMIError, Unavailable
from deltabmi.options import Fraction, NonNegative, Seed, Whole
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Table, joined
from deltabmi.stats.design import orthonormal
from deltabmi.stats.genetics.structure import LD_PEOPLE

MIN_PEOPLE, MAX_GREML = 100, 45_000
MODELS = {
    "linear": "least squares, which takes no account of relatives",
    "sparse": "a mixed model with a sparse relationship matrix, as in fastGWA",
    "exact": "an exact mixed model with the full relationship matrix, as in GEMMA",
}


@dataclass(frozen=True)
class Gwas(Adjusted):
    model: Literal["auto", "exact", "sparse", "linear"]
    exact_up_to: Whole
    heritability_up_to: Annotated[int, Interval(ge=0, le=MAX_GREML)]
    components: Annotated[int, Interval(ge=0, le=40)]
    inverse_normal: bool
    relationship: Literal["standardised", "centred"]
    quality: Quality
    threshold: Fraction
    clump_r2: Fraction
    clump_kb: NonNegative
    genes: str | None
    gene_window_kb: NonNegative
    prepare: bool
    results: str | None
    ld_panel: str | None
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        stems = scored.cohort.genotypes
        if not (stems or self.prepare or self.results):
            raise Unavailable(
                "The cohort has no genotypes. Add genotypes.bed, .bim and .fam; or, to test on a cluster, write the "
                "phenotype files with analysis.gwas.prepare=true."
            )
        genes = Path(self.genes).expanduser() if self.genes else scored.cohort.gene_table
        gene_table = read_genes(genes) if genes else None
        if self.results:
            return self._of_results(self.subjects(scored), self.results, gene_table)
        if not stems:
            return self._prepared(self.subjects(scored), None)

        genotypes = Genotypes.open(stems)
        subjects, people = self._genotyped(scored, genotypes)
        model = self.model if self.model != "auto" else "exact" if len(people) <= self.exact_up_to else "sparse"
        options = self.quality, model, self.components, self.relationship == "standardised", self.seed
        scan = GenomeScan(genotypes, people, self._trait(subjects), subjects.design, *options)
        if self.prepare:
            return self._prepared(subjects, scan)
        variants = scan.variants()
        if not (tested := variants["reason"] == "").any():
            raise Unavailable(f"No variant passes the checks; most are {variants['reason'].mode()[0]}.")
        calls = partial(genotypes.calls, people=people[:: 1 + len(people) // LD_PEOPLE])
        found = self._loci(subjects, variants[tested], calls, gene_table, f"in {shown_count(len(people))} people")
        counts = variants["reason"].map(lambda why: f"Left out: {why}" if why else "Tested").value_counts()
        tables = {
            "variants": Table(counts.rename_axis("stage").reset_index(name="variants"), "Quality control of variants.")
        }
        answer, metrics = [], {"gwas/n": len(people)}
        if len(people) > self.heritability_up_to:
            answer.append("Heritability was not estimated; for so many people, raise analysis.gwas.heritability_up_to.")
        elif len(estimates := scan.heritability()):
            tables["heritability"] = Table(estimates, "GREML. With relatives it also takes in what families share.")
            told = [
                f"{with_interval(row, 'h2')} in {shown_count(row['n'])} people ({row['people'].lower()})"
                for row in estimates.to_dict("records")
            ]
            answer.append(
                f"SNP heritability{' on the observed scale' * (not subjects.exposure.sd)} is {listing(told)}."
            )
            metrics |= {f"gwas/{name}": estimates[name].iloc[0] for name in ("h2", "h2_low", "h2_high")}
        files = self._files(subjects, genotypes, scan.ancestry)
        rest = Findings("", answer, "", metrics, tables | {"flow": subjects.flow()}, {}, subjects.private, files=files)
        return joined(found.title, [Findings("", [], self._methods(subjects, scan)), found, rest], found.rank)

    def _genotyped(self, scored: Scored, genotypes: Genotypes) -> tuple[Subjects, np.ndarray]:
        rows = pd.Series(genotypes.rows_of(scored.table["person_id"]), scored.table.index)
        if (rows < 0).all():
            raise DeltaBMIError(
                f"No IID of {genotypes.stems[0]}.fam, such as '{genotypes.people['IID'][0]}', is a person_id. Use the "
                "same IDs."
            )
        unwanted = {"no genotypes": rows < 0}
        people = rows[self.subjects(scored, unwanted).visits.index].to_numpy()
        unwanted |= {why: rows.isin(people[own]) for why, own in self.quality.unfit_people(genotypes, people).items()}
        subjects = self.subjects(scored, unwanted)
        if len(subjects.visits) < MIN_PEOPLE:
            raise Unavailable(
                f"A genome scan needs {MIN_PEOPLE} people with genotypes, the exposure and the covariates."
            )
        return subjects, rows[subjects.visits.index].to_numpy()

    def _trait(self, subjects: Subjects) -> np.ndarray:
        if not subjects.exposure.sd:
            return subjects.trait
        values = subjects.sample.exposure.to_numpy()
        return ndtri((rankdata(values) - 0.5) / len(values)) if self.inverse_normal else values

    def _files(
        self, subjects: Subjects, genotypes: Genotypes | None, ancestry: np.ndarray | None = None
    ) -> dict[str, Callable]:
        iid = subjects.visits["person_id"]
        ids = genotypes.people.iloc[genotypes.rows_of(iid)] if genotypes else pd.DataFrame({"FID": iid, "IID": iid})
        design = orthonormal(subjects.design if ancestry is None else np.hstack([subjects.design, ancestry]))
        return phenotype_files(ids, self._trait(subjects), design)

    def _prepared(self, subjects: Subjects, scan: GenomeScan | None) -> Findings:
        ancestry = f" and {self.components} principal components" if scan else ", and no ancestry: add its components"
        return Findings(
            f"Files for a genome scan of {subjects.trait_label}",
            [
                f"The trait and covariates of {shown_count(len(subjects.visits))} people are in "
                "analyses/gwas/private, for GCTA, PLINK 2 and REGENIE."
            ],
            f"The trait is {self._trait_words(subjects)}. The covariates span {subjects.adjusted_for}{ancestry}.",
            tables={"flow": subjects.flow()},
            private=subjects.private,
            files=self._files(subjects, scan.genotypes, scan.ancestry) if scan else self._files(subjects, None),
            rank=44,
        )

    def _of_results(self, subjects: Subjects, pattern: str, genes: pd.DataFrame | None) -> Findings:
        variants, calls = read_results(pattern).assign(source=-1), None
        if stems := filesets(Path.cwd(), self.ld_panel) if self.ld_panel else subjects.scored.cohort.genotypes:
            panel, place = Genotypes.open(stems), ["chromosome", "position"]
            rows = panel.variants.assign(source=panel.variants.index).drop_duplicates(place, keep=False)
            variants["source"] = variants[place].merge(rows, "left")["source"].fillna(-1).astype(int).to_numpy()
            if (variants["source"] >= 0).sum() < 0.05 * min(len(variants), len(rows)):
                raise DeltaBMIError(
                    f"Hardly any variant of {pattern} is at a position of {stems[0]}.bim. Use one genome build."
                )
            calls = partial(panel.calls, people=np.arange(0, len(panel.people), 1 + len(panel.people) // LD_PEOPLE))
        found = self._loci(subjects, variants, calls, genes, "tested by another program")
        return replace(found, methods=f"The variants' results were read from that program's files. {found.methods}")

    def _loci(
        self, subjects: Subjects, variants: pd.DataFrame, calls: Calls | None, genes: pd.DataFrame | None, where: str
    ) -> Findings:
        leads = lead_variants(variants, calls, self.threshold, self.clump_r2, 1000 * self.clump_kb)
        ld = f" and with r² over {self.clump_r2:g}" * bool(calls)
        parts = [
            variant_findings(variants, leads, genes, self.threshold, where),
            Findings("", [], f"Hits within {self.clump_kb:g} kb of a stronger one{ld} were clumped."),
            gene_findings(variants, genes, calls, self.gene_window_kb),
        ]
        return joined(f"Genome scan of {subjects.trait_label}", parts, rank=44)

    def _trait_words(self, subjects: Subjects) -> str:
        if not subjects.exposure.sd:
            return f"1 for {subjects.trait_label}, and otherwise 0"
        return subjects.trait_label + " after a rank-based inverse normal transformation" * self.inverse_normal

    def _methods(self, subjects: Subjects, scan: GenomeScan) -> str:
        quality = self.quality
        sparse = (
            f" ({scan.relatives.pairs:,} pairs above {scan.relatives.threshold:.2f})" if scan.model == "sparse" else ""
        )
        return (
            f"The trait was {self._trait_words(subjects)}. Autosomal variants were kept with a minor allele frequency "
            f"of {quality.min_maf:g} or more, at most {quality.max_missing:.0%} missing (then set to the mean) and a "
            f"Hardy–Weinberg p of {quality.min_hardy_weinberg_p:g} or more. Each was tested by {MODELS[scan.model]}"
            f"{sparse}, adjusted for {subjects.adjusted_for}, and for {self.components} principal components of "
            f"LD-pruned variants. Relationships for GREML and the exact model came from all {self.relationship} "
            "variants, the tested one included."
            + " P-values allow for the skew of the trait and of each variant."
            * (not subjects.exposure.sd)
        )
