"""At a release, stores a tiny run of each model family that later ones must open: python scripts/store_runs.py

Each is trained on simulated data. tests/stored/VERSION.zip keeps it with 20 scores, an input and its predictions.
"""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import deltabmi
from deltabmi.commands.catalogue import choices

STORED = Path(__file__).resolve().parents[1] / "tests/stored"
FEW = ["features=[met_00*]", "blocks=[metabolites]"]
OPTIONS = {
    "resnet": ["members=1", "epochs=1", "passes=1", "width=0.1", "spatial_ridge=false"],
    "vae": ["epochs=1", "factors=2", "leads=[I]", "channels=[2,2,2]", "hidden=4"],
    "lasso": FEW,
    "forest": [*FEW, "trees=2"],
    "xgboost": [*FEW, "max_trees=2"],
    "microbiome": ["trees=2", "components=2"],
    "profiles": ["biomarkers=[sbp,dbp,alt,creatinine]"],
    "manifold": ["features=[nmr_a0*]", "categories=1", "nulls=2", "resamples=1"],
    "response": ["blocks=[meal_test,microbiome,labs]", "trees=2", "top_taxa=5"],
}


def store(folder: Path) -> None:
    cohort = deltabmi.load_cohort(deltabmi.run("simulate", "out=cohort", "people=700", "rate=100"))
    shutil.copy(ecg := Path(cohort.ecg_paths(cohort.visits[:1])[0]), folder)
    shutil.copy(ecg.with_suffix(".dat"), folder)
    people = cohort.visits
    for block in cohort.blocks.values():
        people = people.join(block.features, on="visit_id", how="inner")
    people[:5].to_csv(folder / "people.csv", index=False)
    for name in (name for name in OPTIONS if name in choices("model")):
        options = [f"model={name}", *(f"model.{option}" for option in OPTIONS[name]), "logger.mode=disabled"]
        run = deltabmi.run("train", *options, "data=folder", "data.root=cohort", f"out={folder / name}").path
        source = folder / (ecg.name if name in ("resnet", "vae") else "people.csv")
        deltabmi.load(run).predict(source).select_dtypes("number").to_csv(folder / f"{name}.csv", index=False)
        (run / "config.yaml").write_text(re.sub(r"(?<=: )/\S+", "elsewhere", (run / "config.yaml").read_text()))
        pd.read_parquet(run / "scores.parquet")[:20].to_parquet(run / "scores.parquet")
        for bulky in [run / "report.html", *run.glob("analyses/*/private")]:  # nothing reads them
            shutil.rmtree(bulky) if bulky.is_dir() else bulky.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
        (runs := Path("runs")).mkdir()
        store(runs)
        shutil.make_archive(str(STORED / deltabmi.__version__), "zip", runs)
