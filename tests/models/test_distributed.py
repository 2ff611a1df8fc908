import pandas as pd
import pytest
import torch

import deltabmi
from deltabmi.ecg.cache import Cache
from deltabmi.models.ecg.batches import Crops
from deltabmi.models.ranks import Rank
from tests.helpers import QUIET, TINY, folder_data, metrics_of, train_on


def test_two_processes_score_the_same_visits_once_and_about_as_well(study, simulated, tmp_path):
    options = [*folder_data(simulated), *TINY, "trainer=ddp", "trainer.device=cpu", f"out={tmp_path}"]
    run = deltabmi.run("train", *options)
    alone, shared = pd.read_parquet(study / "resnet/scores.parquet"), run.scores()
    pd.testing.assert_frame_equal(shared[["visit_id", "split", "held_out"]], alone[["visit_id", "split", "held_out"]])
    assert run.metrics()["val/r2"] == pytest.approx(metrics_of(study / "resnet")["val/r2"], abs=0.08)
    # The curve is gathered from both processes, and the metric is scored afterwards by one.
    curve = pd.read_csv(tmp_path / "analyses/training/curve.csv")
    assert curve.val_r2.max() == pytest.approx(run.metrics()["val/r2"], abs=1e-4)
    assert len(list(tmp_path.glob("wandb/offline-run-*"))) == 1


def test_a_vae_trains_on_two_processes(simulated, tmp_path):
    run = train_on(simulated, tmp_path, "model=vae", "model.epochs=2", "trainer=ddp", "trainer.device=cpu", *QUIET)
    curve = pd.read_csv(tmp_path / "analyses/training/curve.csv")
    assert curve.val_error_uv[curve.val_loss.idxmin()] == pytest.approx(run.metrics()["val/error_uv"], rel=1e-3)


def test_the_ranks_parts_make_up_the_batch_of_one_process(simulated):
    inputs = deltabmi.build("model", "resnet").prepare(deltabmi.load_cohort(simulated), "bmi", Cache(None, 1, 0.5))
    rows = inputs.visits.cache_row.to_numpy()
    crops = Crops(inputs.data, rows, rows[:, None], 96, 2, 1, 32, 0)
    whole, targets = next(iter(crops))
    for rank in (Rank(3, 1, device=device) for device in range(3)):
        part, own = next(iter(crops.share(rank.part)))
        assert torch.equal(part, whole[:, rank.number :: 3])
        assert torch.equal(own, targets[:, rank.number :: 3])
