"""Times the subgroup models beside plain code, and counts their false finds: subgroups.py [JOB ...]

The jobs are profiles, fitting and nulls. All data are simulated.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import igraph
import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.metrics import adjusted_rand_score
from timing import DELTABMI

import deltabmi
from deltabmi.models.subgroups.manifold_search import ManifoldFitter
from deltabmi.stats.subgroups.communities import neighbours

sys.path.append(str(Path(__file__).parents[2]))
from tests.stats.plain import fit_point

MARKERS = [f"x{number}" for number in range(10)]
COHORTS = {"discovery": 145_111, "a": 3_175, "b": 9_993, "c": 14_654}  # the paper's


def people(n, rng, shift=0.0):
    """Correlated biomarkers that follow BMI. With a shift, 6% of people are out of line in each of three pairs."""
    table = pd.DataFrame({"person_id": range(n), "sex": rng.choice(["female", "male"], n)})
    table = table.assign(age=rng.normal(55, 8, n).clip(20), bmi=rng.normal(27, 3.5, n).clip(15))
    table["planted"] = rng.choice(4, n, p=[0.82, 0.06, 0.06, 0.06])
    values = 0.6 * rng.normal(size=(n, 1)) + 0.8 * rng.normal(size=(n, 10)) + 0.1 * table[["bmi"]].to_numpy()
    table[MARKERS] = values + shift * (table[["planted"]].to_numpy() == 1 + np.arange(10) // 2)
    return table


def options(folder, model):
    Path(folder, "cohort.yaml").write_text("blocks: {panel: {features: ['x*'], scale: log}}")
    data = ["data=folder", f"data.root={folder}", f"out={folder}/run", "overwrite=true", "logger.mode=disabled"]
    return [f"model={model}", "model.blocks=[panel]", *data]


def profiles():
    from umap import UMAP

    table = people(sum(COHORTS.values()), np.random.default_rng(0), 4.5)
    table["cohort"] = np.repeat(list(COHORTS), list(COHORTS.values()))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "visits.csv"), index=False)
        started = time.perf_counter()
        process = subprocess.Popen([DELTABMI, "train", *options(folder, "profiles"), "model.cohorts=cohort"])
        largest, ours = os.wait4(process.pid, 0)[2].ru_maxrss / 1e6, time.perf_counter() - started
        scores = pd.read_parquet(Path(folder, "run/scores.parquet"))
    agreement = adjusted_rand_score(table["planted"][scores["person_id"].astype(int)], scores["group"])
    print(f"deltabmi, whole command: {ours:.0f} s, {largest:.2f} GB in its largest process; Rand {agreement:.2f}")

    z = table.query("sex == 'female' and cohort == 'discovery'")[MARKERS].to_numpy()
    marks = [time.perf_counter()]
    graph = UMAP(neighbours(len(z)), transform_mode="graph").fit(z).graph_.tocoo()
    graph = igraph.Graph([(a, b) for a, b in zip(graph.row, graph.col, strict=True) if a < b])
    marks.append(time.perf_counter())
    start = graph.community_leading_eigenvector().membership
    marks.append(time.perf_counter())
    graph.community_leiden("modularity", initial_membership=start, n_iterations=10)
    steps = np.diff([*marks, time.perf_counter()]) * [1, 1, 50]
    print(
        f"plain, one sex of the discovery cohort, without its map: {steps.sum():.0f} s (graph, eigenvector, and Leiden "
        f"scaled from 10 to 500 iterations: {steps.round()}); {steps.sum() / ours:.1f}×"
    )


def fitting():
    rng, n = np.random.default_rng(1), 212_853
    x = rankdata(rng.normal(size=(n, 3)) @ rng.normal(size=(3, 36)) + rng.normal(size=(n, 36)), axis=0) / n
    started = time.perf_counter()
    fitter = ManifoldFitter().fit(x)
    fitted, ours = fitter.transform(x), time.perf_counter() - started
    rows, started = rng.choice(n, 200), time.perf_counter()
    plain = np.array([fit_point(x[row], x, fitter.r1_, fitter.r2_) for row in rows])
    loop = (time.perf_counter() - started) / len(rows) * n
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    difference = np.abs(plain - fitted[rows]).max()
    print(f"Fitting: {ours:.0f} s, {peak:.2f} GB; loop {loop:.0f} s, {loop / ours:.0f}×; difference {difference:.1g}")


def nulls():
    for model in ("profiles", "manifold"):
        for shift, seeds, skewed in ((0, 20, False), (0, 20, True), (4.5, 5, False)):
            found = []
            for seed in range(seeds):
                with tempfile.TemporaryDirectory() as folder:
                    table = people(3000, np.random.default_rng(seed), shift * (model == "profiles"))
                    if model == "manifold":
                        table["planted"] = table["planted"] > 0
                        table[MARKERS] += shift * table[["planted"]].to_numpy()
                    if skewed:
                        table[MARKERS] = np.exp(table[MARKERS] - 0.1 * table[["bmi"]].to_numpy())
                    table.to_csv(Path(folder, "visits.csv"), index=False)
                    asked = ["model.categories=1"] * (model == "manifold")
                    scores = deltabmi.run("train", *options(folder, model), *asked, f"seed={seed}").scores()
                planted = table["planted"][scores["person_id"].astype(int)]
                labels = scores["profile" if model == "profiles" and not (shift or skewed) else "group"]
                found.append(round(adjusted_rand_score(planted, labels), 2) if shift else labels.nunique() == 1)
            kind = "log-normal clouds" if skewed else "Gaussians"
            print(
                f"{model}: " + (f"Rand {found}" if shift else f"no subgroups in {sum(found)} of {seeds} {kind}"),
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {job.__name__: job for job in (fitting, profiles, nulls)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
