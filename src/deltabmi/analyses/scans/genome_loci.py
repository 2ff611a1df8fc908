"""From variants' p-values to lead variants and genes. LD comes from the variants that have a `source` row."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import chdtri

from deltabmi.cores import on_all_cores
from deltabmi.stats.genetics.calls import correlations
from deltabmi.stats.genetics.genes import gene_log_p

MAX_GENE_VARIANTS = 1500  # of a larger gene, evenly spread ones stand for all
Calls = Callable[[np.ndarray], np.ndarray]  # of rows of the genotypes, in rising order


def chi_squares(p: pd.Series) -> np.ndarray:
    return chdtri(1, p.to_numpy().clip(min=1e-300))


def lead_variants(
    variants: pd.DataFrame, calls: Calls | None, threshold: float, r2: float, reach: float
) -> pd.DataFrame:
    """Each takes the weaker hits near it that are in LD with it; or all of them, where LD is unknown."""
    leads = []
    for _, hits in variants[variants["p"] < threshold].groupby("chromosome"):
        while len(hits):
            lead = hits.loc[hits["p"].idxmin()]
            taken = (hits["position"] - lead["position"]).abs() <= reach
            if calls and lead["source"] >= 0:
                known = hits[taken & (hits["source"] >= 0)].sort_values("source")
                r = correlations(calls(np.array([lead["source"]])), calls(known["source"].to_numpy()))[0]
                taken[known.index] = r**2 > r2
            taken[lead.name] = True
            leads.append((lead.name, taken.sum()))
            hits = hits[~taken]
    sizes = pd.Series(dict(leads), dtype=int)
    return variants.loc[sizes.index].assign(variants=sizes).sort_values("p")


def nearest_genes(leads: pd.DataFrame, genes: pd.DataFrame) -> list[str]:
    names = []
    for lead in leads.itertuples():
        own = genes[genes["chromosome"] == lead.chromosome]
        distance = np.maximum(own["start"] - lead.position, lead.position - own["end"])
        names.append(own.loc[distance.idxmin(), "gene"] if len(own) else "")
    return names


def gene_tests(variants: pd.DataFrame, genes: pd.DataFrame, calls: Calls, window: float) -> pd.DataFrame:
    known = variants[variants["source"] >= 0].sort_values(["chromosome", "position"])
    places, rows, squares = (
        known["chromosome"].to_numpy() * 1e10 + known["position"].to_numpy(),
        known["source"].to_numpy(),
        chi_squares(known["p"]),
    )
    first = np.searchsorted(places, genes["chromosome"] * 1e10 + genes["start"] - window)
    last = np.searchsorted(places, genes["chromosome"] * 1e10 + genes["end"] + window, side="right")

    def test(span: tuple[int, int]) -> tuple[int, float, float]:
        own = np.arange(*span, -(-(span[1] - span[0]) // MAX_GENE_VARIANTS))
        ld = correlations(calls(np.sort(rows[own])))
        ld[np.diag_indices(len(own))] = 1  # also for a variant that does not vary among the people who give LD
        return len(own), squares[own].mean(), max(np.exp(gene_log_p(squares[own].sum(), ld)), 1e-300)

    tested = last > first
    results = on_all_cores(test, list(zip(first[tested], last[tested], strict=True)), None, "Genes")
    found = pd.DataFrame(results, genes.index[tested], ["variants", "mean_chi_square", "p"])
    return genes.astype({"start": int, "end": int}).join(found, how="inner").sort_values("p")
