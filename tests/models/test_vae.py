import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import deltabmi
from deltabmi.models.ecg.autoencoder import divergence
from tests.helpers import QUIET, cli, folder_data, heartbeat, metrics_of, write_ecg


def test_the_divergence_is_torchs():
    mean, log_sd = torch.randn(2, 50, generator=torch.Generator().manual_seed(0))
    normal = torch.distributions.Normal
    torch.testing.assert_close(
        divergence(mean, log_sd), torch.distributions.kl_divergence(normal(mean, log_sd.exp()), normal(0, 1))
    )


def test_factors_are_numbered_by_kl_and_rebuild_held_out_beats(study):
    metrics, scores = metrics_of(study), pd.read_parquet(study / "vae/scores.parquet")
    kl = [metrics[f"kl/factor_{number}"] for number in range(1, 33)]
    assert kl == sorted(kl, reverse=True)
    assert metrics["test/median_r"] > 0.985
    first = scores.query("split == 'test'").drop_duplicates("person_id")
    assert metrics["test/error_uv"] == pytest.approx(np.sqrt(first.beat_error_uv.pow(2).mean()), rel=1e-3)


def test_predict_and_measure_give_what_training_stored(study, simulated, tmp_path):
    stored = pd.read_parquet(study / "vae/scores.parquet").iloc[0]
    for file in simulated.glob(f"ecgs/*/{stored.visit_id}.*"):
        shutil.copy(file, tmp_path)
    write_ecg(tmp_path / "noise", np.random.default_rng(0).normal(0, 0.2, heartbeat().shape))
    assert cli("predict", f"run={study}/vae", f"input={tmp_path}", f"out={tmp_path}/factors.csv") == 0
    assert cli("measure", f"input={tmp_path}", f"out={tmp_path}/measured.csv") == 0

    factors, measured = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("factors", "measured"))
    assert list(factors.filter(like="factor").iloc[0]) == pytest.approx(list(stored.filter(like="factor")), abs=1e-3)
    expected = deltabmi.measure_ecg(deltabmi.read_ecg(measured.file[0]))
    assert (measured.heart_rate[0], measured.qt_ms[0]) == pytest.approx((stored.beat_rate, expected.qt_ms), rel=1e-3)
    assert "Einthoven" in factors.problem[1]
    assert measured.problem[1].startswith("no usable beat")
    for table in (factors, measured):
        assert table.iloc[1, 1:-1].isna().all()


def test_it_needs_no_bmi_and_a_seed_gives_one_result(simulated, tmp_path):
    visits = pd.read_csv(simulated / "visits.csv").dropna(subset="ecg")
    visits[["person_id"]].assign(ecg=f"{simulated}/" + visits.ecg).to_csv(tmp_path / "visits.csv", index=False)
    options = ["model=vae", "model.epochs=1", "model.factors=4", *folder_data(tmp_path), *QUIET]
    first, second = (deltabmi.run("train", *options, f"out={tmp_path}/{name}").scores() for name in "ab")
    assert len(first) == len(visits)
    pd.testing.assert_frame_equal(first, second)
