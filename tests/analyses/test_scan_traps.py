"""Cohorts on which a plain scan gives a confident wrong answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm, poisson

import deltabmi
from deltabmi.analyses.scored import Scored
from deltabmi.cohort.genes import read_genes
from deltabmi.stats.disease_scan import DiseaseScan
from deltabmi.stats.genetics.mixed import allowing_for_skew
from tests.helpers import analysed, cohort_from


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_plates_that_differ_in_age_and_exposure_make_no_hits_and_the_exposure_is_no_feature(rng, tmp_path):
    plate = np.arange(2000) % 2
    age, x = 45 + 15 * plate + rng.normal(0, 5, 2000), (plate + rng.normal(size=2000)).round(4)
    visits = pd.DataFrame({"person_id": range(2000), "age": age, "sex": "f", "bmi": rng.normal(27, 3, 2000), "x": x})
    block = pd.DataFrame(0.2 * age[:, None] + rng.normal(size=(2000, 5))).add_prefix("m")
    block = block.assign(person_id=range(2000), plate=plate, copy=x)
    cohort = cohort_from(tmp_path, "blocks: {m: {batch: plate}}", visits=visits, blocks__m=block)
    found = analysed("block_scan", cohort, {}, exposure="x").tables["m"].frame.sort_values("feature")
    design = sm.add_constant(visits[["x", "age", "bmi"]].assign(plate=plate))
    assert list(found.p) == pytest.approx(
        [sm.OLS(block[f"m{n}"], design).fit().pvalues["x"] for n in range(5)], rel=0.25
    )


@pytest.mark.parametrize("timed", [False, True])
def test_a_rare_exposure_with_a_strong_effect_or_no_cases_is_estimated(rng, timed):
    exposed = np.arange(4000) < 80
    scan = DiseaseScan(
        1.0 * exposed[:, None], rng.normal(size=(4000, 3)), np.full(4000, 9.0) if timed else None, None, 50
    )

    def fit(risk):
        cases = np.flatnonzero(rng.random(4000) < risk)
        return scan.fit(cases, np.empty(0, int), rng.uniform(0, 9, len(cases)))

    assert np.median([fit(np.where(exposed, 0.07, 0.007)).log_ratio[0] for _ in range(30)]) == pytest.approx(
        2.3, abs=0.3
    )
    separated = fit(np.where(exposed, 0, 0.02))
    assert separated.firth
    assert separated.se[0] < 3


def test_the_tail_of_a_skewed_score_is_near_poissons():
    z = (14 - 0.5 - 2) / np.sqrt(2)
    assert norm.sf(z) < 1e-6 * poisson.sf(13, 2)
    assert 1 < norm.sf(allowing_for_skew(np.array(z), np.array(2**-0.5))) / poisson.sf(13, 2) < 30


def test_a_map_of_one_icd_version_and_an_exclusion_of_nobody_are_refused(blood, real_data):
    cohort, one_version = deltabmi.load_cohort(blood), real_data / "phecodes/phecode_map_v1_2_icd9.csv.gz"
    with pytest.raises(deltabmi.DeltaBMIError, match="icd10 codes, which the phecode map lacks"):
        analysed("phewas", cohort, {}, exposure="hidden_adiposity", phecodes=str(one_version))
    with pytest.raises(deltabmi.DeltaBMIError, match="Nobody in the analysis has setting inpatients"):
        replace(deltabmi.build("analysis", "robustness", exposure="sbp"), exclude={"setting": "inpatients"}).run(
            Scored(cohort)
        )


def test_transcripts_are_one_gene(tmp_path):
    rows = (
        "Gene name\tChromosome/scaffold name\tGene start (bp)\tGene end (bp)\nA\t1\t50\t90\nA\t1\t70\t10\nTotal\t\t\t\n"
    )
    (tmp_path / "genes.tsv").write_text(rows)
    assert read_genes(tmp_path / "genes.tsv").to_numpy().tolist() == [["A", 1, 10, 90]]
