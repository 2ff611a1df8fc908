import pytest

import deltabmi
from deltabmi.cohort.derived import block_of
from tests.helpers import cohort_from, noise_tables, train_on

VISITS = """person_id,age,pregnant,height,waist,crp,plate
a,19,,170,34,1,1
b,30,1,170,34,2,1
c,40,,160,32,<0.2,1
d,50,0,180,36,4,2
"""


def test_exclusions_the_waist_ratio_and_a_carved_block_with_its_declarations(tmp_path):
    config = """
    visits: {exclude: {age: "<20", pregnant: 1}, units: {height: cm, waist: in}}
    blocks: {labs: {features: crp, below_detection: "<*", batch: Plate}}
    """
    cohort = cohort_from(tmp_path, config, visits=VISITS)
    assert cohort.visits.person_id.tolist() == ["c", "d"] and len(cohort.problems) == 2
    assert cohort.visits.waist_to_height.tolist() == pytest.approx([32 * 2.54 / 160, 36 * 2.54 / 180])
    labs = cohort.blocks["labs"]
    assert (labs.features.crp.tolist(), labs.undetected.crp.tolist(), labs.batch.tolist()) == (
        [2, 4],
        [True, False],
        ["1", "2"],
    )


def test_the_standard_block_is_in_mg_per_dl_whatever_the_declared_units(tmp_path):
    config = "visits: {units: {triglycerides: mmol/L, hdl: mg/dl, ldl: mg/dl, glucose: mmol/L, insulin: pmol/L}}"
    cohort = cohort_from(tmp_path, config, visits="person_id,Triglycerides,HDL,LDL,glucose,insulin\na,1,50,100,5,60\n")
    assert block_of(cohort, "standard").features.iloc[0].tolist() == pytest.approx(
        [88.57, 50, 100, 90.08, 10, 5 * 10 / 22.48], rel=1e-3
    )


@pytest.mark.parametrize(
    "cell, message", [(-99, "holds -99 among values that are not negative"), ("<LOD", "holds text")]
)
def test_an_undeclared_code_is_never_learned_from(tmp_path, cell, message):
    visits, block = noise_tables(60, 2)
    cohort_from(
        tmp_path,
        visits=visits,
        blocks__labs=block.assign(x0=block.x0.abs().astype(object).mask(block.index == 3, cell)),
    )
    with pytest.raises(deltabmi.DeltaBMIError, match=message):
        train_on(tmp_path, tmp_path / "run", "model=ols")
