"""Times the omics kernels beside R and statsmodels: python scripts/benchmarks/omics.py [PEOPLE FEATURES]

The data are simulated, by default at the size of the paper. It needs R with glmnet.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import loky
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.pipeline import Pipeline
from timing import DELTABMI, REPEATS, command, median_seconds

from deltabmi.models.tabular.estimator import inner_folds
from deltabmi.models.tabular.folds import FoldModels, Rows
from deltabmi.models.tabular.linear import TunedElasticNet
from deltabmi.stats.pairs import pair_interactions

PAIRS_TIMED = 200


def correlated(people, features, rng):
    """Analytes in overlapping pathways, a tenth of them causal, for an R² near the paper's."""
    pathways = rng.normal(size=(people, 40)) @ (rng.normal(size=(40, features)) * (rng.random((40, features)) < 0.1))
    x = pathways + 1.2 * rng.normal(size=(people, features))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    signal = x @ (rng.normal(size=features) * (rng.random(features) < 0.1))
    return x, 3.3 + 0.17 * (0.9 * signal / signal.std() + 0.44 * rng.normal(size=people))


def nested_lasso(x, y, folder):
    outer, people = np.arange(len(y)) % 10 + 1, np.arange(len(y))
    folds, grids = np.zeros((len(y), 11)), []
    folds[:, 0] = outer
    for k in range(1, 11):
        train = np.flatnonzero(outer != k)
        for number, (_, held) in enumerate(inner_folds(train, len(train), 10, 0), start=1):
            folds[train[held], k] = number
        grids.append(np.abs((y[train] - y[train].mean()) @ x[train]).max() / len(train) * np.geomspace(1, 0.01, 200))
    for name, values in {"x": x, "y": y, "folds": folds, "grids": np.array(grids)}.items():
        values.tofile(folder / name)

    estimator, rows = (
        Pipeline([("learn", TunedElasticNet(1.0, 200, 0.01, False, 10, 0))]),
        Rows(x, outer, np.full(len(y), "all")),
    )
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        predicted = FoldModels.fit(estimator, rows, y, people, range(1, 11), None).out_of_fold(rows)
        ours = time.perf_counter() - start
        subprocess.run(["Rscript", Path(__file__).with_name("glmnet.R"), folder, str(loky.cpu_count())], check=True)
        answer = np.fromfile(folder / "answer")
        seconds.append((ours, answer[0]))
    ours, theirs = np.median(seconds, axis=0)
    print(f"Nested LASSO: {ours:.1f} s, cv.glmnet {theirs:.1f} s, {theirs / ours:.1f} times as fast")
    print(f"  predictions of ln BMI differ by {np.abs(predicted - answer[1:]).max():.1e} at most")


def commands(x, y, folder):
    ids = pd.DataFrame({"person_id": np.arange(len(y))})
    (folder / "blocks").mkdir()
    ids.assign(bmi=np.exp(y)).to_csv(folder / "visits.csv", index=False)
    for name, half in zip("ab", np.array_split(x, 2, axis=1), strict=True):
        ids.join(pd.DataFrame(half).add_prefix(name)).to_csv(
            folder / f"blocks/{name}.csv", index=False, float_format="%.5f"
        )
    run = folder / "run"
    jobs = {"train": command(DELTABMI, "train", "model=lasso", "data=folder", f"data.root={folder}", f"out={run}")}
    jobs |= {name: command(DELTABMI, "evaluate", f"run={run}", f"analysis={name}") for name in ("removal", "network")}
    for name, seconds in median_seconds(jobs, repeats=1).items():
        print(f"Whole command, {name}: {seconds:.1f} s")
    print(f"  removals: {len(pd.read_csv(run / 'analyses/removal/curve.csv')) - 1}")


def pairs(x, y, missing, rng):
    x, covariates = np.where(rng.random(x.shape) < missing, np.nan, x), rng.normal(size=(len(y), 7))
    found, shared = pair_interactions(x, y, covariates), pd.DataFrame(covariates).add_prefix("c").assign(m=y)
    chosen, formula, fits = rng.choice(len(found.a), PAIRS_TIMED), f"a ~ b * m + {' + '.join(shared.columns[:7])}", []
    columns = [(x[:, found.a[pair]], x[:, found.b[pair]]) for pair in chosen]

    def by_formula():
        fits[:] = [smf.ols(formula, shared.assign(a=a, b=b)).fit(cov_type="HC1") for a, b in columns]

    def by_arrays():
        for a, b in columns:
            sm.OLS(a, np.c_[b * y, b, y, covariates, np.ones(len(y))], missing="drop").fit(cov_type="HC1")

    seconds = median_seconds(
        {"ours": lambda: pair_interactions(x, y, covariates).p, "formulas": by_formula, "arrays": by_arrays}
    )
    print(f"{len(found.a):,} pairs, {missing:.0%} missing: {seconds['ours']:.2f} s")
    for name in ("formulas", "arrays"):
        each = seconds[name] / PAIRS_TIMED
        print(
            f"  statsmodels with {name}: {1000 * each:.2f} ms a pair, {each * len(found.a) / seconds['ours']:,.0f} "
            "times as long"
        )
    ratios = [[fit.params["b:m"], fit.bse["b:m"]] for fit in fits] / np.c_[found.effect, found.se][chosen]
    print(f"  estimates and errors differ by {np.abs(ratios - 1).max():.0e} at most")


if __name__ == "__main__":
    rng = np.random.default_rng(7)
    x, y = correlated(*map(int, sys.argv[1:] or (1277, 1111)), rng)
    with tempfile.TemporaryDirectory() as folder:
        nested_lasso(x, y, Path(folder))
        commands(x, y, Path(folder))
    for missing in (0, 0.03):
        pairs(x, y, missing, rng)
