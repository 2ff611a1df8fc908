import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from deltabmi.commands.catalogue import COMMANDS
from tests.helpers import cli, folder_data

ROOT = Path(__file__).parents[2]


def composed(capsys, *arguments):
    assert cli(*arguments, "--cfg", "job") == 0
    return yaml.safe_load(capsys.readouterr().out)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_the_options(command, capsys):
    assert cli(command, "--help") == 0
    text = capsys.readouterr().out
    assert "_target_" not in text
    assert all(
        f"  {key}" in text or f"{key}=" in text
        for key in composed(capsys, command)
        if key not in ("_target_", "analysis")
    )


def test_help_and_a_mistyped_option_import_nothing_heavy():
    script = (
        "import sys; from deltabmi.commands.cli import main; main(['--help']);"
        "assert main(['study', 'steps.resnet.model.widht=2']) == 2; assert not {'numpy', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize("script", ["train.py", "evaluate.py"])
def test_the_top_level_scripts_are_the_commands(script):
    shown = subprocess.run([sys.executable, ROOT / script, "seed=7", "--cfg", "job"], check=True, capture_output=True)
    assert yaml.safe_load(shown.stdout)["seed"] == 7


@pytest.mark.parametrize(
    "path", ["2024_01", "Données", "ECG export (1)", "a,b=c", r"C:\ecg\new", "it's", "${HOME}", "1e3"]
)
def test_any_path_arrives_as_typed(path, capsys):
    assert composed(capsys, "train", f"out={path}")["out"] == path
    steps = composed(capsys, "study", "data=folder", f"data.root={path}", f"out={path}")["steps"]
    assert steps["accuracy"]["config"]["data"]["root"] == path
    assert steps["accuracy"]["config"]["run"] == str(Path(path) / "resnet")


def test_a_step_takes_the_studys_options_and_then_its_own(capsys):
    options = ["seed=3", "trainer.threads=1", "data=ptbxl", "steps.resnet.model=resnet_paper", "steps.resnet.seed=4"]
    steps = composed(capsys, "study", *options)["steps"]
    train, accuracy = steps["resnet"]["config"], steps["accuracy"]["config"]
    assert (train["seed"], train["trainer"]["threads"], train["model"]["rate"]) == (4, 1, 400)
    assert train["data"] == accuracy["data"]
    assert set(train["data"]) == {"_target_", "root", "rate", "require_bmi"}
    assert accuracy["analysis"]["accuracy"]["seed"] == 3


def test_a_users_own_config_folder(tmp_path, capsys):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/wide.yaml").write_text("defaults: [resnet, _self_]\nwidth: 3\n")
    (tmp_path / "mine.yaml").write_text("defaults: [train, _self_]\ntarget: age\n")
    assert composed(capsys, "train", "--config-dir", tmp_path, "model=wide")["model"]["width"] == 3
    config = composed(capsys, "train", "--config-dir", tmp_path, "--config-name", "mine", "model=wide")
    assert (config["target"], config["model"]["width"]) == ("age", 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train model.widht=2", "Did you mean 'model.width'"),
        ("train epochs=2", "Did you mean 'model.epochs'"),
        ("train model=resnt", "Did you mean 'resnet'"),
        ("train data.root=x", "data=folder"),
        ("train data=folder", "needs data.root="),
        ("train model.epochs=0", "model.epochs cannot be 0"),
        ("train model.leads=I", "should be a list"),
        ("train model.leads=[V9]", "no lead"),
        ("train model.epochs=1,2", "needs -m"),
        ("train logger.mode=onlin", "logger.mode cannot be"),
        ("train --verbose", "KEY=VALUE"),
        ("train model.leads=[I", "Cannot read"),
        ("study model.epochs=2", "steps.resnet.model.epochs"),
        ("study steps.resnt.seed=2", "Did you mean 'resnet'"),
        ("evaluate", "out=DIR|run=RUN"),
        ("evaluate run=nowhere", "not a run folder"),
        ("evaluate analysis=[accuracy,prognosys]", "Did you mean 'prognosis'"),
        ("predict", "needs input=…"),
        ("train out=.", "neither empty nor a run folder"),
        ("simulate out=.", "not an empty folder"),
        ("check data=folder data.root=.", "has no visits.csv"),
    ],
)
def test_mistakes_get_one_line_of_advice(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    assert cli(*arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert any(part in line for part in message.split("|"))
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_check_describes_a_cohort_and_lists_its_problems(tmp_path, capsys):
    rows = "person_id,bmi,crp,ecg,af_time,af_event\n1,25,1.5,a,2,1\n2,999,<0.1,b,0,1\n3,30,2,,4,0\n"
    (tmp_path / "visits.csv").write_text(rows)
    assert cli("check", *folder_data(tmp_path), f"out={tmp_path}/problems.csv") == 0
    text = capsys.readouterr().out
    for expected in (
        "Visits: 3, of 3 people",
        "such as '<0.1'",
        "af: 1 events in 2 people",
        "2 left out: file not found",
    ):
        assert expected in text
    assert "visits,3,2,bmi emptied" in (tmp_path / "problems.csv").read_text()
