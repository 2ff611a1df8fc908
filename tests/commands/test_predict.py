import shutil
import subprocess
import sys

import pandas as pd
import pytest

import deltabmi
from tests.helpers import cli


@pytest.fixture
def ecgs(simulated, tmp_path):
    folder = tmp_path / "ECG export (1)"
    folder.mkdir()
    for file in sorted(simulated.glob("ecgs/*/*"))[:20]:
        shutil.copy(file, folder)
    (folder / "zz.hea").write_text("not a header")
    return folder


def test_an_export_predicts_what_training_scored_without_lightning_or_wandb(study, ecgs, tmp_path):
    assert cli("export", f"run={study}", f"out={tmp_path}/shared") == 0
    script = (
        "import sys; from deltabmi.commands.cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'pytorch_lightning', 'wandb', 'matplotlib', 'lifelines'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "predict", "run=shared", f"input={ecgs}"], cwd=tmp_path, check=True)

    rows = pd.read_csv(tmp_path / "predictions.csv")
    assert list(rows) == ["file", "predicted", "lower", "upper", "problem"]
    scores = pd.read_parquet(study / "resnet/scores.parquet")[:10]
    for column in ("predicted", "lower", "upper"):
        assert rows[column][:10].to_numpy() == pytest.approx(scores[column], abs=0.02)
    assert rows.problem.notna().tolist() == rows.predicted.isna().tolist() == [False] * 10 + [True]


def test_python_takes_files_and_folders(study, ecgs):
    model = deltabmi.load(study)
    everything, some = model.predict(ecgs), model.predict([min(ecgs.glob("*.hea")), ecgs / "missing.hea"])
    assert some.predicted[0] == pytest.approx(everything.predicted[0], abs=0.02)
    assert some.problem[1].startswith("file not found")


def test_a_file_of_the_users_is_not_overwritten(study, ecgs, tmp_path, capsys):
    (tmp_path / "visits.csv").write_text("person_id,bmi\n")
    assert cli("predict", f"run={study}", f"input={ecgs}", f"out={tmp_path}/visits.csv") == 2
    assert "not an earlier output" in capsys.readouterr().err
    assert (tmp_path / "visits.csv").read_text() == "person_id,bmi\n"


@pytest.mark.parametrize("name", ["run.json", "model/model.json", "model/weights.safetensors"])
def test_a_damaged_run_is_named(trained, name):
    (trained / name).write_bytes((trained / name).read_bytes()[:40])
    with pytest.raises(deltabmi.DeltaBMIError, match=f"{name} is damaged"):
        deltabmi.load(trained)
