"""Run folders that releases wrote, made by scripts/store_runs.py."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import deltabmi
from deltabmi.runs.folder import Run


@pytest.mark.parametrize("archive", sorted((Path(__file__).parents[1] / "stored").glob("*.zip")), ids=lambda p: p.stem)
def test_they_open_whole_and_predict_as_they_did(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    runs = [Run.open(path.parent) for path in tmp_path.glob("*/run.json")]
    assert len(runs) >= 2
    for run in runs:
        model, expected = deltabmi.load(run.path), pd.read_csv(f"{run.path}.csv")
        found = model.predict(tmp_path / "people.csv" if model.model.reads_tables else next(tmp_path.glob("*.hea")))
        pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, atol=0.02)
        assert run.scores()[model.model.columns[0]].notna().all()
        deltabmi.run("export", f"run={run.path}", f"out={run.path}-shared")
        assert "Training" in Path(f"{run.path}-shared/report.html").read_text(encoding="utf-8")
