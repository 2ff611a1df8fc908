import json

import numpy as np
import pytest
from lifelines import CoxPHFitter

import deltabmi
from deltabmi.cohort.outcomes import follow_up
from deltabmi.cohort.simulation.population import HIDDEN_SD, bmi_log_hazard
from tests.helpers import heartbeat


@pytest.mark.parametrize("effect", [0, 0.5])
def test_the_planted_ratio_is_in_the_written_tables(tmp_path, effect):
    folder = deltabmi.run(
        "simulate",
        f"out={tmp_path}/c",
        "people=8000",
        "ecgs=false",
        "omics=false",
        "genetics=false",
        f"effect={effect}",
    )
    cohort = deltabmi.load_cohort(folder)
    first = cohort.visits.drop_duplicates("person_id")
    table = follow_up(cohort, "hypertension", first, 90).table.assign(
        hidden=first.hidden_adiposity / HIDDEN_SD, curve=bmi_log_hazard(first.bmi), age=first.age
    )
    fit = CoxPHFitter().fit(table.query("excluded == ''"), "time", "event", formula="hidden + curve + age")
    assert json.loads((folder / "truth.json").read_text())["hr_per_sd"] == pytest.approx(np.exp(effect))
    assert fit.params_["hidden"] == pytest.approx(effect, abs=0.06)
    assert fit.params_["curve"] == pytest.approx(1, abs=0.15)
    assert set(cohort.diagnoses.system) == {"icd9", "icd10"}
    assert table.excluded.str.contains("within 90 days").mean() > 0.03


def test_simulated_ecgs_have_the_axis_asked_for_and_keep_einthovens_law():
    signal = heartbeat()
    np.testing.assert_allclose(signal[0] + signal[2], signal[1], atol=1e-9)
    peak = signal[1].argmax()
    lead_i, avf = signal[[0, 5], peak] - np.median(signal[[0, 5], max(0, peak - 150) : peak + 150], axis=1)
    assert np.degrees(np.arctan2(avf / 0.866, lead_i)) == pytest.approx(45, abs=6)
