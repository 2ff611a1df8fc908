"""A user's table of genes and their places."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import TableSpec
from deltabmi.cohort.genotypes import chromosome_numbers
from deltabmi.cohort.tables import RawTable, column_key, read_table
from deltabmi.errors import DeltaBMIError

GENE_COLUMNS = {
    "gene": ("gene", "symbol", "gene_name", "name", "hgnc_symbol"),
    "chromosome": ("chromosome", "chr", "chrom", "chromosome_name", "chromosome_scaffold_name"),
    "start": ("start", "start_position", "gene_start_bp"),
    "end": ("end", "stop", "end_position", "gene_end_bp"),
}


def read_genes(path: Path) -> pd.DataFrame:
    """A table with a header, or MAGMA's gene.loc: ID, chromosome, start, end, strand and symbol."""
    if path.suffix.lower() == ".loc" and path.is_file():
        cells = pd.DataFrame(map(str.split, path.read_text(encoding="utf-8-sig", errors="replace").splitlines()))
        if cells.shape[1] < 4:
            raise DeltaBMIError(f"{path} needs four columns: gene, chromosome, start and end.")
        raw = RawTable(path, cells[[5 if 5 in cells else 0, 1, 2, 3]].set_axis(list(GENE_COLUMNS), axis=1), ".")
    else:
        raw = read_table(
            path, TableSpec(), GENE_COLUMNS["chromosome"], [*GENE_COLUMNS["gene"], *GENE_COLUMNS["chromosome"]]
        )
    own = {column_key(name): name for name in raw.cells}
    names = {ours: own[name] for ours, theirs in GENE_COLUMNS.items() for name in theirs[::-1] if name in own}
    if lacking := [name for name in GENE_COLUMNS if name not in names]:
        raise DeltaBMIError(f"{path} has no column '{lacking[0]}'. It needs gene, chromosome, start and end.")
    table = Columns(replace(raw, decimal=raw.decimal or "."), TableSpec(columns=names), ())
    ends = pd.concat([table.numbers(name, "is no position. Correct it.") for name in ("start", "end")], axis=1).dropna()
    genes = pd.DataFrame(
        {"gene": table.text("gene"), "chromosome": chromosome_numbers(table.identifiers("chromosome"))}
    )
    genes = genes.assign(start=ends.min(axis=1), end=ends.max(axis=1)).dropna()
    # A table may have a row for each transcript.
    return (
        genes[genes["chromosome"] > 0]
        .groupby(["gene", "chromosome"], sort=False)
        .agg({"start": "min", "end": "max"})
        .reset_index()
    )
