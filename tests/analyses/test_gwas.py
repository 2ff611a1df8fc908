import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, kstest

import deltabmi
from deltabmi.analyses.scans.genome_files import read_results
from deltabmi.analyses.scored import Scored
from deltabmi.cohort.genotypes import Genotypes
from deltabmi.stats.genetics.genes import gene_log_p
from deltabmi.stats.genetics.structure import find_relatives, principal_components
from tests.helpers import QUIET, cli, folder_data, metrics_of
from tests.reference.answers import HERE

UNFILTERED = {"min_hardy_weinberg_p": 0, "max_heterozygosity_sd": 99}


def scan(cohort, tmp_path, quality=(), **options):
    checks = vars(deltabmi.build("analysis", "gwas").quality) | dict(quality)
    found = deltabmi.build("analysis", "gwas", quality=checks, **options).run(Scored(cohort))
    found.files["summary_statistics.tsv.gz"](tmp_path / "all.tsv.gz")
    return found, pd.read_csv(tmp_path / "all.tsv.gz", sep="\t").set_index("name_in_source")


@pytest.fixture(scope="module")
def mice(real_data):
    return deltabmi.load_cohort(real_data / "genotypes", HERE / "mice.yaml")


@pytest.fixture(scope="module")
def null(tmp_path_factory):
    out = tmp_path_factory.mktemp("null") / "cohort"
    return deltabmi.load_cohort(
        deltabmi.run("simulate", f"out={out}", "people=1500", "effect=0", "ecgs=false", "omics=false")
    )


def test_the_linear_model_matches_plink(mice, real_data, tmp_path):
    fam = pd.read_csv(real_data / "genotypes/mouse_hs1940.fam", sep="\t", header=None).set_index(1)
    cohort = replace(mice, visits=mice.visits.assign(sex=mice.visits.person_id.map(fam[4])))
    plain = {"model": "linear", "components": 0, "inverse_normal": False, "heritability_up_to": 0}
    found, ours = scan(cohort, tmp_path, UNFILTERED, exposure="body_index", adjust=["sex"], **plain)
    theirs = pd.read_csv(real_data / "genotypes/expected_bmi_linear_plink.csv.gz").set_index("SNP").loc[ours.index]
    assert len(ours) > 9000
    assert ours.effect_allele.equals(theirs.A1.rename("effect_allele"))
    np.testing.assert_allclose(ours[["beta", "standard_error"]], theirs[["BETA", "SE"]], rtol=1e-3, atol=1e-6)
    np.testing.assert_allclose(ours.p_value, theirs.P, rtol=2e-3)
    assert found.tables["leads"].frame.variant_id.iloc[0] == "rs13475970"
    assert found.metrics["gwas/inflation"] == pytest.approx(3.0, abs=0.15)


def test_the_exact_model_and_its_heritability_match_gemma(mice, real_data, tmp_path):
    # GEMMA's matrix also has the variants without a position.
    for suffix in ("bed", "fam"):
        shutil.copy(real_data / f"genotypes/mouse_hs1940.{suffix}", tmp_path / f"a.{suffix}")
    (tmp_path / "a.bim").write_text((real_data / "genotypes/mouse_hs1940.bim").read_text().replace("\t-9\t", "\t1\t"))
    options = {"adjust": [], "components": 0, "inverse_normal": False, "relationship": "centred"}
    found, ours = scan(replace(mice, genotypes=(tmp_path / "a",)), tmp_path, UNFILTERED, exposure="cd8", **options)
    theirs = pd.read_csv(real_data / "genotypes/expected_cd8_lmm_gemma.csv.gz").set_index("rs")
    assert {*ours.index} == {*theirs.index}
    theirs = theirs.loc[ours.index]
    assert np.abs((ours.beta - theirs.beta) / theirs.se).max() < 0.01
    assert np.abs(np.log10(ours.p_value / theirs.p_wald)).max() < 0.02
    everyone = found.tables["heritability"].frame.iloc[-1]
    assert [everyone.h2, everyone.se] == pytest.approx([0.6097, 0.0328], abs=0.002)


@pytest.mark.parametrize("model", ["exact", "sparse"])
def test_the_planted_gene_and_heritability_are_found(simulated, tmp_path, model):
    found, _ = scan(deltabmi.load_cohort(simulated), tmp_path, exposure="hidden_adiposity", model=model)
    assert found.tables["leads"].frame[["variant_id", "nearest_gene"]].iloc[0].tolist() == ["sim3_10025000", "SIM3E"]
    assert found.tables["top_genes"].frame.gene.iloc[0] == "SIM3E"
    assert found.metrics["gwas/h2_low"] < 0.5 < found.metrics["gwas/h2_high"]


@pytest.mark.parametrize("model", ["exact", "sparse"])
def test_p_values_are_uniform_in_a_null_cohort_with_siblings(null, tmp_path, model):
    found, variants = scan(null, tmp_path, exposure="hidden_adiposity", model=model)
    found.files["genes.csv"](tmp_path / "genes.csv")
    assert kstest(variants.p_value[::10], "uniform").pvalue > 0.01
    assert kstest(pd.read_csv(tmp_path / "genes.csv").p, "uniform").pvalue > 0.01
    assert (found.metrics["gwas/leads"], found.metrics["gwas/gene_hits"], found.metrics["gwas/h2_low"]) == (0, 0, 0)


def test_a_sparse_matrix_removes_most_of_the_mices_inflation(mice, tmp_path):
    found, _ = scan(mice, tmp_path, exposure="body_index", adjust=["sex"], model="sparse", heritability_up_to=0)
    assert found.metrics["gwas/inflation"] < 1.5  # least squares gives 3.0


def test_siblings_and_ancestry_are_found_from_the_markers(null):
    genotypes = Genotypes.open(null.genotypes)
    calls = genotypes.calls(np.arange(0, 4400, 2), np.arange(1500))
    pairs = find_relatives(calls, np.empty((1500, 0))).matrix.tocoo()
    family = genotypes.people.FID.to_numpy()
    assert (family[pairs.row] == family[pairs.col]).mean() > 0.99
    assert (pairs.nnz - 1500) / 2 == pytest.approx(450, rel=0.03)
    calls[:200, :500] = 2 - calls[:200, :500].clip(min=0)
    assert abs(np.corrcoef(principal_components(calls, 2, 0)[:, 0], np.arange(1500) < 500)[0, 1]) > 0.95


def test_the_gene_test_matches_simulation_and_chi_square():
    ld = 0.8 ** np.abs(np.subtract.outer(np.arange(12), np.arange(12)))
    totals = np.square(np.random.default_rng(0).multivariate_normal(np.zeros(12), ld, 400_000)).sum(axis=1)
    for total in (3, 12, 30, 70):
        assert np.exp(gene_log_p(total, ld)) == pytest.approx((totals > total).mean(), rel=0.1)
    assert gene_log_p(120, np.eye(5)) == pytest.approx(chi2.logsf(120, 5), abs=0.05)


def test_filesets_by_chromosome_give_the_same_and_bad_ones_are_named(null, tmp_path):
    bed, bim = (null.root / "genotypes.bed").read_bytes(), (null.root / "genotypes.bim").read_text().splitlines(True)
    size = (len(bed) - 3) // 22
    for number in range(22):
        (tmp_path / f"chr{number + 1}.bed").write_bytes(bed[:3] + bed[3 + number * size :][:size])
        (tmp_path / f"chr{number + 1}.bim").write_text("".join(f"chr{line}" for line in bim[200 * number :][:200]))
        shutil.copy(null.root / "genotypes.fam", tmp_path / f"chr{number + 1}.fam")
    (tmp_path / "cohort.yaml").write_text(f"genotypes: {tmp_path}/chr*")
    options = {"exposure": "hidden_adiposity", "model": "linear", "heritability_up_to": 0}
    split = deltabmi.load_cohort(null.root, tmp_path / "cohort.yaml")
    pd.testing.assert_frame_equal(scan(split, tmp_path, **options)[1], scan(null, tmp_path, **options)[1])
    (tmp_path / "chr2.bed").write_bytes(bed[:100])
    with pytest.raises(deltabmi.DeltaBMIError, match=r"chr2\.bed does not fit"):
        scan(split, tmp_path, **options)


def test_files_go_out_to_other_programs_and_their_results_come_back(simulated, tmp_path):
    options = [*folder_data(simulated), "exposure=hidden_adiposity", "analysis=gwas", *QUIET]
    assert cli("evaluate", *options, f"out={tmp_path}/own") == 0
    private = tmp_path / "own/analyses/gwas/private"
    assert (private / "plink2_trait.txt").read_text().partition("\n")[::2] == (
        "FID IID trait",
        (private / "gcta_trait.txt").read_text(),
    )
    ours = pd.read_csv(private.parent / "summary_statistics.tsv.gz", sep="\t")
    regenie = {"CHROM": ours.chromosome, "GENPOS": ours.base_pair_location, "ID": ours.name_in_source, "TEST": "ADD"}
    for chromosome, part in pd.DataFrame(regenie | {"LOG10P": -np.log10(ours.p_value)}).groupby("CHROM"):
        part.to_csv(tmp_path / f"{chromosome}.regenie", sep=" ", index=False)
    assert cli("evaluate", *options, f"analysis.gwas.results={tmp_path}/*.regenie", f"out={tmp_path}/back") == 0
    assert metrics_of(tmp_path / "back") == pytest.approx(
        {key: metrics_of(tmp_path / "own")[key] for key in metrics_of(tmp_path / "back")}, rel=1e-4
    )
    assert metrics_of(tmp_path / "back")["gwas/gene_hits"] >= 1


@pytest.mark.parametrize(
    "text",
    [
        "CHR\tSNP\tPOS\tA1\tA2\tN\tAF1\tBETA\tSE\tP\n2\trs1\t50\tA\tG\t9\t0.3\t0.5\t0.1\t0.01\n",
        "Chr\tSNP\tbp\tA1\tA2\tFreq\tb\tse\tp\n2\trs1\t50\tA\tG\t0.3\t0.5\t0.1\t0.01\n",
        "#CHROM\tPOS\tID\tREF\tALT\tA1\tTEST\tOBS_CT\tBETA\tSE\tT_STAT\tP\n2\t50\trs1\tA\tG\tA\tADD\t9\t0.5\t0.1\t5\t0.01\n"
        "2\t50\trs1\tA\tG\tA\tC1\t9\t7\t1\t7\t1e-9\n2\t60\trs2\tA\tG\tA\tADD\t9\tNA\tNA\tNA\tNA\n",
        "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA\n2 50 rs1 G A 0.3 9 ADD 0.5 "
        "0.1 25 2 NA\n",
    ],
)
def test_each_programs_results_are_read_as_they_are(tmp_path, text):
    (tmp_path / "results").write_text(text)
    (row,) = read_results(str(tmp_path / "results")).itertuples()
    assert (row.chromosome, row.position, row.effect_allele, row.other_allele, row.beta, row.p) == (
        2,
        50,
        "A",
        "G",
        0.5,
        0.01,
    )
