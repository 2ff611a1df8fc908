"""What a genome scan shows of variants and genes, whichever program tested them."""

from functools import partial

import pandas as pd
from scipy.special import chdtri

from deltabmi.analyses.scans.genome_files import write_statistics
from deltabmi.analyses.scans.genome_loci import Calls, gene_tests, nearest_genes
from deltabmi.analyses.scored import listing
from deltabmi.files import write_csv
from deltabmi.plots.scans import genome_manhattan, qq_plot
from deltabmi.runs.findings import Findings, Plot, Table
from deltabmi.stats.cox import Z95
from deltabmi.stats.multiplicity import ALPHA

SHOWN_GENES, NAMED = 25, 5
PLACE = ["variant_id", "chromosome", "position", "nearest_gene", "effect_allele", "other_allele"]
RESULT = ["frequency", "n", "beta", "beta_low", "beta_high", "p", "variants"]


def variant_findings(
    variants: pd.DataFrame, leads: pd.DataFrame, genes: pd.DataFrame | None, threshold: float, where: str
) -> Findings:
    inflation = float(chdtri(1, variants["p"].median()) / chdtri(1, 0.5))
    leads = leads.assign(beta_low=leads["beta"] - Z95 * leads["se"], beta_high=leads["beta"] + Z95 * leads["se"])
    leads["nearest_gene"] = "" if genes is None else nearest_genes(leads, genes)
    names = leads["nearest_gene"].where(leads["nearest_gene"] != "", leads["variant_id"]).drop_duplicates()
    answer = f"Among {len(variants):,} variants {where}, independent signals with p under {threshold:g}: {len(leads)}."
    for best in leads[:1].itertuples():
        answer += f" The clearest is {best.variant_id} on chromosome {best.chromosome} (p = {best.p:.1g})."
    caption = "Lead variants, with the change in the trait per effect allele, and the hits that each stands for."
    qq = qq_plot(variants["p"].to_numpy(), f"λ = {inflation:.2f}")
    return Findings(
        "",
        [f"{answer} Genomic inflation is {inflation:.2f}."],
        "",
        {"gwas/variants": len(variants), "gwas/leads": len(leads), "gwas/inflation": inflation},
        {"leads": Table(leads[PLACE + RESULT], caption)},
        {
            "manhattan": Plot(
                genome_manhattan(variants, threshold, names), f"Variants. The line is p = {threshold:g}."
            ),
            "qq": Plot(qq, "The p-values against chance, with a 95% band for independent tests."),
        },
        files={"summary_statistics.tsv.gz": partial(write_statistics, variants)},
    )


def gene_findings(
    variants: pd.DataFrame, genes: pd.DataFrame | None, calls: Calls | None, window_kb: float
) -> Findings:
    if genes is None or not calls:
        lacking = "a gene table: analysis.gwas.genes=FILE" if genes is None else "LD: analysis.gwas.ld_panel=STEM"
        return Findings("", [f"A gene test needs {lacking}."], "")
    if (tested := gene_tests(variants, genes, calls, 1000 * window_kb)).empty:
        return Findings("", ["There is no gene test: no variant lies in a gene of the table."], "")
    hits = tested[tested["p"] < (limit := ALPHA / len(tested))]
    named = f" ({listing(hits['gene'][:NAMED].tolist())}{', …' * (len(hits) > NAMED)})" * len(hits[:1])
    figure = genome_manhattan(tested.assign(position=tested["start"]), limit, tested["gene"])
    return Findings(
        "",
        [f"Genes past Bonferroni's threshold: {len(hits)} of {len(tested):,}{named}."],
        f"As in MAGMA, a gene's statistic was the mean χ² of the variants within {window_kb:g} kb of it, against the "
        "mixture of χ² that their LD gives, by a saddlepoint approximation.",
        {"gwas/genes": len(tested), "gwas/gene_hits": len(hits)},
        {"top_genes": Table(tested[: max(SHOWN_GENES, len(hits))], "The strongest genes. genes.csv has all.")},
        {"genes": Plot(figure, "Genes. The line is Bonferroni's threshold.")},
        files={"genes.csv": partial(write_csv, table=tested)},
    )
