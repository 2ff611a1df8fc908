"""Files that pass between deltabmi and other genetics programs: phenotypes out, results and genes in."""

import glob
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from deltabmi.cohort.genotypes import chromosome_numbers
from deltabmi.cohort.tables import column_key
from deltabmi.errors import DeltaBMIError

# As GWAS-SSF, GCTA, PLINK 2 and REGENIE name them. The first that a file has counts.
RESULT_COLUMNS = {
    "chromosome": ("chromosome", "chr", "chrom"),
    "position": ("base_pair_location", "pos", "bp", "genpos"),
    "variant_id": ("rsid", "variant_id", "snp", "id"),
    "effect_allele": ("effect_allele", "a1", "allele1"),
    "other_allele": ("other_allele", "a2", "allele0", "omitted", "ax"),
    "beta": ("beta", "b"),
    "se": ("standard_error", "se", "log_or_se"),
    "frequency": ("effect_allele_frequency", "af1", "freq", "a1_freq", "a1freq"),
    "n": ("n", "obs_ct", "nmiss"),
    "p": ("p_value", "p"),
    "log10_p": ("neg_log_10_p_value", "log10p", "log10_p", "neg_log10_p"),
}
SSF = {"position": "base_pair_location", "se": "standard_error", "frequency": "effect_allele_frequency", "p": "p_value"}
Writer = Callable[[Path], object]


def phenotype_files(ids: pd.DataFrame, trait: np.ndarray, covariates: np.ndarray) -> dict[str, Writer]:
    """GCTA wants no header; PLINK 2 and REGENIE read the same files with one."""
    numbered = pd.DataFrame(covariates, ids.index).rename(columns=lambda number: f"C{number + 1}")
    tables = {"trait": ids.assign(trait=trait)} | ({"covariates": ids.join(numbered)} if covariates.size else {})
    return {
        f"private/{program}_{name}.txt": partial(
            table.to_csv, sep=" ", index=False, header=program != "gcta", float_format="%.8g"
        )
        for name, table in tables.items()
        for program in ("gcta", "plink2", "regenie")
    }


def write_statistics(variants: pd.DataFrame, path: Path) -> None:
    order = [
        "chromosome",
        "position",
        "effect_allele",
        "other_allele",
        "beta",
        "se",
        "frequency",
        "p",
        "variant_id",
        "n",
    ]
    table = variants.reindex(columns=order).rename(columns=SSF | {"variant_id": "rsid"})
    is_rsid = table["rsid"].str.fullmatch(r"rs\d+", na=False)
    alleles = "_" + table["other_allele"].astype(str) + "_" + table["effect_allele"].astype(str)
    table.insert(
        8, "variant_id", table["chromosome"].astype(str) + "_" + table["base_pair_location"].astype(str) + alleles
    )
    table = table.assign(rsid=table["rsid"].where(is_rsid), name_in_source=table["rsid"])
    fast = {"method": "gzip", "compresslevel": 1, "mtime": 0}
    table.to_csv(path, sep="\t", index=False, na_rep="#NA", float_format="%.6g", compression=fast)


def read_results(pattern: str) -> pd.DataFrame:
    """One file, or several that a pattern names."""
    pattern = str(Path(pattern).expanduser())
    if not (paths := [pattern] if Path(pattern).is_file() else sorted(glob.glob(pattern))):  # noqa: PTH207
        raise DeltaBMIError(f"{pattern} does not exist. Give the results of GCTA, PLINK 2 or REGENIE.")
    table = pd.concat(map(_results, paths)).dropna(subset=["p", "position"])
    if table.empty or table.duplicated(["chromosome", "position", "variant_id", "effect_allele"]).mean() > 0.2:
        raise DeltaBMIError(f"{pattern} has no results, or those of several traits. Name the files of one.")
    return table.astype({"position": np.int64}).sort_values(["chromosome", "position"], ignore_index=True)


def _results(path: str) -> pd.DataFrame:
    try:
        raw = pd.read_csv(path, sep=r"\s+", na_values=["#NA", "."], low_memory=False).rename(columns=column_key)
    except ValueError as error:
        raise DeltaBMIError(f"{path} cannot be read: {str(error).strip()}.") from None
    raw = raw[raw["test"] == "ADD"] if "test" in raw else raw
    raw = raw.assign(beta=np.log(raw["or"])) if "or" in raw and "beta" not in raw else raw
    names = {ours: name for ours, theirs in RESULT_COLUMNS.items() for name in theirs[::-1] if name in raw}
    table = pd.DataFrame({ours: raw[name] for ours, name in names.items()})
    if "log10_p" in table:
        table["p"] = 10.0 ** -table.pop("log10_p").abs().clip(upper=300)
    if "other_allele" not in table and {"ref", "alt", "a1"} <= {*raw}:
        table["other_allele"] = raw["ref"].where(raw["a1"] == raw["alt"], raw["alt"])
    if lacking := [name for name in ("chromosome", "position", "p") if name not in table]:
        raise DeltaBMIError(
            f"{path} has no column for {lacking[0]}. Give the results of GCTA, PLINK 2 or REGENIE as they are."
        )
    numbers = {name: pd.to_numeric(table[name], errors="coerce") for name in ("position", "p")}
    table = table.assign(**numbers, chromosome=chromosome_numbers(table["chromosome"]))
    table = table.reindex(columns=list(RESULT_COLUMNS)[:-1])
    return table.assign(variant_id=table["variant_id"].fillna("").astype(str))
