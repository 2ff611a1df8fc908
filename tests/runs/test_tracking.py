import json
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import deltabmi
from deltabmi.commands.compose import Composer
from deltabmi.runs.tracking import Tracker
from tests.helpers import folder_data, metrics_of, wandb_leet

ROOT = Path(__file__).parents[2]
RIDGE = ["model=ridge", "model.blocks=[labs]"]


def logged(folder):
    """The summary of each W&B run in a run folder, with its opening record."""
    runs = []
    for run in sorted(folder.glob("wandb/offline-run-*")):
        records = map(json.loads, wandb_leet("inspect", "--json", run).splitlines())
        runs.append(json.loads(wandb_leet("summary", "--keys", "*", run)) | {"records": list(records)})
    return runs


def opening(run):
    return next(record["run"] for record in run["records"] if "run" in record)


def test_a_sweep_is_one_group_and_a_models_runs_are_linked(blood, tmp_path):
    options = [*folder_data(blood), *RIDGE, "logger.tags=[pilot]", "launcher.jobs=1", f"out={tmp_path}"]
    board = deltabmi.run("train", "-m", "logger.weights=false,true", "seed=1", *options).sort_values("trial")
    first, second = (tmp_path / folder for folder in board.folder)
    deltabmi.run("evaluate", f"run={first}", "analysis=accuracy")
    deltabmi.run("explain", f"run={first}")
    runs = [*logged(first), *logged(second)]
    assert sorted(opening(run)["job_type"] for run in runs) == ["evaluate", "explain", "train", "train"]
    assert len({opening(run)["run_group"] for run in runs}) == len({run["config"]["model_id"] for run in runs}) == 1
    assert opening(runs[0])["tags"] == ["pilot", "simulated"]
    assert all(run["config"]["model.blocks"] == ["labs"] for run in runs)
    assert not [value for run in runs for value in run["config"].values() if isinstance(value, dict)]
    with_weights = ["weights.safetensors" in json.dumps(run["records"]) for run in runs]
    assert with_weights == [False, False, False, True]


@pytest.mark.parametrize("key", ["", "k" * 40])
def test_without_a_key_or_a_server_training_ends_and_is_logged_offline(blood, tmp_path, monkeypatch, key):
    with socket.socket() as deaf:  # bound, so that it is ours, and never listening
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("WANDB_API_KEY", key)
        impatient = "import deltabmi.runs.tracking as t; t.PRIVATE_SETTINGS['init_timeout'] = 2"
        program = f"{impatient}; import sys, deltabmi.commands.cli as cli; sys.exit(cli.main())"
        options = ["train", *folder_data(blood), *RIDGE, "logger.mode=online", f"out={tmp_path}"]
        done = subprocess.run([sys.executable, "-c", program, *options], capture_output=True, text=True, check=True)
    assert "wandb sync" in done.stdout
    assert ("no key" in done.stdout) == (not key)
    assert logged(tmp_path)[-1]["summary"]["val/r2"] == pytest.approx(metrics_of(tmp_path)["val/r2"])


def test_a_client_that_breaks_does_not_stop_the_work(caplog, monkeypatch):
    class Broken:
        def log(self, row):
            raise BrokenPipeError("gone")

    warnings = []
    monkeypatch.setattr("deltabmi.runs.tracking.log.warning", lambda text, *values: warnings.append(text % values))
    Tracker(Broken()).log_epoch({"epoch": 1})
    assert "gone" in warnings[0]


def test_every_panel_of_the_dashboard_has_data(study, lasso, tmp_path):
    workspace = runpy.run_path(str(ROOT / "scripts/dashboard.py"))["workspace"]("team", "project")
    assert [section.name for section in workspace.sections] == ["Training", "Accuracy", "Prognosis", "Explanation"]
    deltabmi.run("explain", f"run={lasso}", f"out={tmp_path}")
    runs = [*study.glob("*/wandb/offline-run-*"), *tmp_path.glob("wandb/offline-run-*")]
    keys = {key for run in runs for key in json.loads(wandb_leet("summary", "--keys", "*", run))["summary"]}
    for panel in (panel for section in workspace.sections for panel in section.panels):
        named = [getattr(panel, name, None) for name in ("y", "metrics", "media_keys", "table_name", "with_respect_to")]
        (key,) = [one[0] if isinstance(one, list) else one for one in named if one]
        assert any(own == key or own.startswith(f"{key}.") for own in keys), key


def test_the_agents_command_is_valid_and_gives_each_trial_a_folder(monkeypatch):
    sweep = yaml.safe_load((ROOT / "scripts/wandb_sweep.yaml").read_text(encoding="utf-8"))
    monkeypatch.setenv("WANDB_SWEEP_ID", "abc")
    monkeypatch.setenv("WANDB_RUN_ID", "123")
    drawn = [f"{key}={values.get('max') or values['values'][0]}" for key, values in sweep["parameters"].items()]
    config = Composer(config_name="agent").compose("train", [*sweep["command"][3:-1], *drawn])
    assert (config["out"], config["logger"]["group"]) == ("runs/agent/abc/123", "abc")
    assert config["model"]["learning_rate"] == 0.03
