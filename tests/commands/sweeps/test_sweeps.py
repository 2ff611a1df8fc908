import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import deltabmi
from deltabmi.commands.compose import Composer
from deltabmi.commands.sweeps.launchers import Local
from deltabmi.commands.sweeps.search import Search, pruning
from deltabmi.commands.sweeps.slurm import Slurm
from deltabmi.commands.sweeps.space import Space
from deltabmi.commands.sweeps.trial import Outcome, Standing, run_trial
from deltabmi.errors import Pruned
from tests.helpers import QUIET, TINY, cli, folder_data, metrics_of

TRAIN = Path(__file__).parents[3] / "train.py"


def space_of(*options, sweep=(), command="train"):
    return Space.of(command, options, Composer().launching(sweep)["sweep"], Composer())


def board_of(out):
    return pd.read_csv(out / "leaderboard.csv", dtype={"model.cap_sd": str})


def test_a_grid_ranks_like_with_like_on_validation_and_goes_on_after_a_failure(blood, tmp_path, capsys):
    grid = ["model=ridge", "model.blocks=[metabolites]", "model.cap_sd=0.2,-1,5", "target=bmi,age"]
    assert cli("train", "-m", *folder_data(blood), *grid, f"out={tmp_path}", *QUIET) == 2
    shown, board = capsys.readouterr(), board_of(tmp_path)
    assert "2 of 6 trials failed" in shown.err
    assert board.status.tolist() == ["complete"] * 4 + ["failed"] * 2
    assert board.reason[4].startswith("model.cap_sd cannot be -1")
    assert board.groupby("board").target.unique().map(list).tolist() == [["bmi"], ["age"]]
    assert board["model.cap_sd"][0] == "5"
    assert board["val/r2"][0] == pytest.approx(metrics_of(tmp_path / board.folder[0])["val/r2"])
    assert not [column for column in board if "test" in column]
    assert f"deltabmi evaluate run={tmp_path / board.folder[0]}" in shown.out
    page = (tmp_path / "leaderboard.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2
    assert str(tmp_path) not in page


def test_a_killed_search_resumes_to_the_unbroken_leaderboard(simulated, tmp_path):
    search = ["sweep=resnet", "sweep.trials=3", "launcher.jobs=1", *TINY, "model.width=0.25", *folder_data(simulated)]
    search += ["model.passes=1", "model.spatial_ridge=false", "trainer.threads=1", "model.epochs=2"]
    killed = subprocess.Popen([sys.executable, TRAIN, "-m", *search, *QUIET, f"out={tmp_path}/killed"])
    while not (tmp_path / "killed/0/checkpoints/last.ckpt").exists():
        assert killed.poll() is None
        time.sleep(0.02)
    killed.kill()
    unbroken, resumed = (deltabmi.run("train", *search, *QUIET, f"out={tmp_path}/{n}") for n in ("unbroken", "killed"))
    assert len(resumed) == 3
    pd.testing.assert_frame_equal(resumed.drop(columns="train/seconds"), unbroken.drop(columns="train/seconds"))
    with pytest.raises(deltabmi.DeltaBMIError, match="a search with other settings"):
        deltabmi.run("train", *search, *QUIET, "seed=1", f"out={tmp_path}/killed")


def test_a_search_finds_a_planted_optimum_and_prunes_only_what_is_behind(tmp_path):
    search = Search(
        space_of(
            "model.dropout=interval(0,0.9)",
            "data.people=60",
            "data.ecgs=false",
            f"out={tmp_path}",
            sweep=["sweep.trials=24"],
        )
    )
    finished, pruned = [], []
    for trial in search.trials():
        distance, report = abs(trial.config["model"]["dropout"] - 0.3), pruning(search.journal, trial)
        try:
            for epoch in range(1, 10):
                report({"epoch": epoch, "val/r2": epoch / 20 - distance})
        except Pruned:
            assert distance > min(finished)
            pruned.append(distance)
            search.tell(trial, Outcome("pruned"))
        else:
            finished.append(distance)
            standing = Standing("val/r2", 1, "bmi", 100, "")
            search.tell(trial, Outcome("complete", metrics={"val/r2": 0.45 - distance}, standing=standing))
    assert min(finished) < 0.03
    assert len(pruned) > 8
    assert len(search.finished()) == 24


def test_a_network_that_is_behind_is_stopped_early(simulated, tmp_path):
    options = [*folder_data(simulated), *TINY, *QUIET, "model.dropout=interval(0,0.1)", f"out={tmp_path}"]
    search = Search(space_of(*options))
    unbeatable, real = next(trials := search.trials()), next(trials)
    pruning(search.journal, unbeatable)({"epoch": 1, "val/r2": 1.0})
    outcome = run_trial("train", real, search.journal)
    assert (outcome.status, outcome.reason) == ("pruned", "It was behind after epoch 1.")


def test_evaluation_options_are_swept_but_never_ranked(simulated, tmp_path):
    options = ["analysis=prognosis", "exposure=hidden_adiposity", "analysis.prognosis.strata=[]", *QUIET]
    sweep = ["-m", "analysis.prognosis.landmark_days=0,365", f"out={tmp_path}/a,b", "launcher.jobs=1"]
    board = deltabmi.run("evaluate", *folder_data(simulated), *options, *sweep)
    assert "rank" not in board
    first, second = (metrics_of(tmp_path / "a,b" / folder)["prognosis/composite/n"] for folder in board.folder)
    assert first > second
    assert board["prognosis/composite/n"].tolist() == [first, second]


def test_the_command_line_wins_over_a_named_sweep():
    space = space_of("model.width=2", "model.kernel=9,11", sweep=["sweep=resnet"])
    assert space.swept["model.kernel"] == ["9", "11"]
    assert "model.width" not in space.swept
    assert space.examples()[0].config["model"]["width"] == 2
    assert {trial.config["seed"] for trial in space_of("seed=range(3)").examples()} == {0, 1, 2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "-m", "model.widht=1,2"], "Did you mean 'model.width'"),
        (["train", "sweep=resnett"], "Did you mean 'resnet'"),
        (["train", "-m", "seed=range(5000)"], "5,000 trials"),
        (["train", "-m", "model.dropout=interval(0.5,0.1)"], "lower one"),
        (["train", "sweep=resnet", "target=bmi,age"], "cannot be compared"),
        (["train", "launcher.partition=gpu"], "launcher=slurm"),
        (["evaluate", "-m", "analysis.prognosis.landmark_days=interval(0,9)"], "test people's results"),
        (["predict", "launcher=slurm"], "options of study"),
    ],
)
def test_a_wrong_sweep_is_refused_before_any_work(arguments, message, tmp_path, capsys):
    assert cli(*arguments, f"out={tmp_path}/out") == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_workers_share_the_cores_and_one_that_dies_is_replaced():
    trainer = {"threads": 6, "device": "cpu", "devices": 1}
    slot, _, _ = Local("local", 3).slots(10, trainer)
    assert len(Local("local", None).slots(10, trainer | {"devices": 2})) == 2
    with pytest.raises(deltabmi.DeltaBMIError, match="killed"):
        slot.run(partial(signal.raise_signal, signal.SIGKILL), {})
    assert slot.run(partial(os.getenv, "OMP_NUM_THREADS"), {}) == "2"
    slot.stop()


def test_a_cluster_job_of_two_nodes_trains_one_model(simulated, tmp_path, monkeypatch):
    """submitit's local executor stands in for Slurm, with a task for each node."""
    import submitit

    def executor(self, folder, nodes):
        local = submitit.LocalExecutor(folder)
        local.update_parameters(tasks_per_node=nodes, timeout_min=5)
        return local

    monkeypatch.setattr(Slurm, "executor", executor)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("deltabmi.commands.sweeps.slurm._queue", lambda moment: None)
    options = [*folder_data(simulated), *TINY, *QUIET, "trainer.nodes=2", "trainer.threads=1", f"out={tmp_path}"]
    assert deltabmi.run("train", "launcher=slurm", *options).metrics()["val/r2"] > 0.4
    assert len(list(tmp_path.glob(".slurm/*_log.out"))) == 2
    with pytest.raises(deltabmi.DeltaBMIError, match="needs launcher=slurm"):
        deltabmi.run("train", *options, f"out={tmp_path}/alone")
