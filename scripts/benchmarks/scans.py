"""Times the scans beside their peers: python scripts/benchmarks/scans.py MICE [JOB ...]

The jobs are cox, logistic, bootstrap, stability, mixed and linear. MICE is the folder of mouse_hs1940.bed; all other
data are simulated. It needs R with survival and glmnet, gemma and plink2. A peer's loop is timed on a random sample of
the work, on one core, and then credited with all cores at no loss.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import loky
import numpy as np
import pandas as pd
import statsmodels.api as sm
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from sklearn.linear_model import Lasso
from threadpoolctl import threadpool_limits
from timing import DELTABMI

from deltabmi.cores import on_all_cores, thread_limits
from deltabmi.stats.design import design_matrix, orthonormal
from deltabmi.stats.discrimination import Outcomes, compare_risks
from deltabmi.stats.disease_scan import DiseaseScan
from deltabmi.stats.stability import one_standard_error_penalty, selected, subsamples

CORES, RNG = loky.cpu_count(), np.random.default_rng(11)


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def loop(work, items, total):
    """A peer's seconds for `total` items, and its results for these."""
    with threadpool_limits(1):
        seconds, results = timed(lambda: list(map(work, items)))
    return seconds / len(results) * total / CORES, np.array(results)


def in_r(job, *arguments, **arrays):
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            np.ascontiguousarray(values, float).tofile(Path(folder, name))
        script = Path(__file__).with_suffix(".R")
        words = ["Rscript", script, job, folder, str(len(arrays["x"])), *map(str, arguments)]
        subprocess.run(words, check=True, env=os.environ | thread_limits(1))
        answer = np.fromfile(Path(folder, "answer"))
    return answer[0], answer[1:]


def show(job, ours, **peers):
    print(
        f"{job}: {ours:.2f} s" + "".join(f"; {n} {s:.1f} s, {s / ours:.1f} times" for n, s in peers.items()), flush=True
    )


def phenome(people, diseases):
    """An exposure with the usual covariates, follow-up in days, and each disease's cases, onsets and exclusions."""
    table = pd.DataFrame(
        {"bmi": RNG.normal(27, 5, people), "age": RNG.normal(55, 10, people), "sex": RNG.random(people) < 0.5}
    )
    x = np.column_stack([RNG.normal(size=people), orthonormal(design_matrix(table, ["bmi", "age"]))])
    end, found = RNG.integers(100, 5000, people).astype(float), []
    for share in np.exp(RNG.uniform(np.log(120 / people), np.log(0.15), diseases)):
        onset = np.ceil(RNG.exponential(2500 / share / np.exp(x @ RNG.normal(0, 0.15, x.shape[1]))))
        excluded = RNG.random(people) < share
        found.append((cases := np.flatnonzero((onset <= end) & ~excluded), np.flatnonzero(excluded), onset[cases]))
    return x, end, found


def scan(x, end, diseases):
    def work():
        shared = DiseaseScan(x[:, :1], x[:, 1:], end)
        return np.array([fit.log_ratio[0] for fit in on_all_cores(lambda one: shared.fit(*one), diseases, None, "")])

    DiseaseScan(x[:, :1], x[:, 1:], end).fit(*diseases[0])  # compiles
    return timed(work)


def cox():
    x, end, diseases = phenome(50_000, 923)
    ours, betas = scan(x, end, diseases)
    times, events = np.repeat(end[:, None], 40, axis=1), np.zeros((len(end), 40))
    for at, (cases, excluded, onsets) in enumerate(diseases[:40]):
        times[cases, at], events[cases, at], times[excluded, at] = onsets, 1, 0

    def fit(at):
        table = pd.DataFrame(x).add_prefix("x").assign(t=times[:, at], e=events[:, at]).query("t > 0")
        return CoxPHFitter().fit(table, "t", "e").params_.iloc[0]

    (lifelines, _), (r, theirs) = loop(fit, range(6), 923), in_r("cox", x=x, times=times, events=events)
    show("Cox scan", ours, lifelines=lifelines, coxph_fit=r / 40 * 923 / CORES)
    print(f"  log ratios differ from R's by {np.abs(betas[:40] - theirs).max():.0e} at most")


def logistic():
    x, _, diseases = phenome(34_000, 1408)
    ours, betas = scan(x, None, diseases)

    def fit(disease):
        y, design = np.isin(np.arange(len(x)), disease[0]), sm.add_constant(x, prepend=False)
        result = sm.Logit(np.delete(y, disease[1]), np.delete(design, disease[1], axis=0)).fit(disp=0)
        return result.params[0] + 0 * result.pvalues[0]

    seconds, theirs = loop(fit, diseases[:40], 1408)
    show("Logistic scan", ours, statsmodels=seconds)
    print(f"  log ratios differ by {np.abs(betas[:40] - theirs).max():.0e} at most")


def bootstrap(people=38_000):
    risks = RNG.normal(size=people) + 0.3 * RNG.normal(size=(2, people))
    onset, end = np.ceil(RNG.exponential(15_000 / np.exp(0.5 * risks[1]))), RNG.integers(100, 5000, people)
    days, event = np.minimum(onset, end), onset <= end

    def ours(draws):
        return compare_risks(Outcomes(days, event, 1826), risks, np.empty(0), np.arange(people), draws, 0)

    ours(2)
    draws = RNG.integers(people, size=(4, people))
    seconds, _ = loop(lambda rows: [concordance_index(days[rows], -r[rows], event[rows]) for r in risks], draws, 1000)
    show("C of two models and the NRI, 1,000 resamples", timed(lambda: ours(1000))[0], lifelines_c_alone=seconds)


def stability():
    for people, features in ((8000, 168), (3000, 2919)):
        x = RNG.normal(size=(people, 30)) @ (RNG.normal(size=(30, features)) * (RNG.random((30, features)) < 0.1))
        x += 1.2 * RNG.normal(size=x.shape)
        x /= x.std(axis=0)
        signal, units = x[:, :25] @ RNG.normal(size=25), np.arange(people)
        y, inside = 0.45 * signal / signal.std() + 0.9 * RNG.normal(size=people), subsamples(units, 0.8, 1000, 0)
        choosing, alpha = timed(lambda x=x, y=y, units=units: one_standard_error_penalty(x, y, units, 0))
        ours, kept = timed(lambda a=(x, y, alpha, inside): selected(*a))
        sklearn, _ = loop(lambda rows, x=x, y=y, a=alpha: Lasso(a).fit(x[rows], y[rows]).coef_, inside[:20], 1000)
        r, theirs = in_r("stability", alpha, x=x, y=y, inside=inside[:20].T)
        show(f"Stability selection, {people:,} × {features:,}", ours, scikit_learn=sklearn, glmnet=r * 50 / CORES)
        print(
            f"  {(kept[:20].ravel() != theirs).mean():.2%} of choices differ from glmnet's; the penalty took "
            f"{choosing:.1f} s"
        )


def command(*words, folder):
    started = time.perf_counter()
    job = subprocess.Popen(list(map(str, words)), cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(job.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 2**20


def gwas(folder, *options):
    words = [DELTABMI, "evaluate", "data=folder", "data.root=.", "exposure=y", "analysis=gwas", "logger.mode=disabled"]
    return command(
        *words, *(f"analysis.gwas.{option}" for option in options), f"out=out{time.time_ns()}", folder=folder
    )


def mixed():
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("bed", "bim", "fam"):
            Path(folder, f"genotypes.{suffix}").symlink_to(Path(sys.argv[1], f"mouse_hs1940.{suffix}").absolute())
        traits = pd.read_csv(Path(sys.argv[1], "phenotypes.csv"))
        pd.DataFrame({"person_id": traits["IID"], "y": traits["cd8"]}).to_csv(Path(folder, "visits.csv"), index=False)
        options = ["adjust=[]", "components=0", "inverse_normal=false", "relationship=centred"]
        ours = min(gwas(folder, *options)[0] for _ in range(2))
        steps = (["-gk"], ["-k", "output/result.cXX.txt", "-lmm", "1"])
        show(
            "Mixed model, whole command",
            ours,
            gemma=sum(command("gemma", "-bfile", "genotypes", *s, folder=folder)[0] for s in steps),
        )


def linear():
    for missing in (0, 0.005):  # PLINK has a shortcut for variants without missing calls
        linear_with(missing)


def linear_with(missing, people=28_000, variants=100_000):
    with tempfile.TemporaryDirectory() as folder:
        dummy = ["--dummy", people, variants, missing, "acgt", "--make-bed", "--out", "genotypes"]
        command("plink2", *dummy, folder=folder)
        bim = pd.read_csv(Path(folder, "genotypes.bim"), sep="\t", header=None)
        bim[0], bim[3] = 1 + bim.index * 22 // variants, 1000 * (1 + bim.index % (variants // 20))
        bim.to_csv(Path(folder, "genotypes.bim"), sep="\t", header=False, index=False)
        ids = pd.read_csv(Path(folder, "genotypes.fam"), sep="\t", header=None)[1]
        table = pd.DataFrame(RNG.normal(size=(people, 15)).round(4), ids, ["y", *(f"c{n}" for n in range(14))])
        table.rename_axis("person_id").to_csv(Path(folder, "visits.csv"))
        table.rename_axis("#IID").to_csv(Path(folder, "table.txt"), sep="\t")
        options = [f"adjust=[{','.join(table.columns[1:])}]", "model=linear", "components=0"]
        ours, memory = min(gwas(folder, *options) for _ in range(2))
        files = ["--pheno", "table.txt", "--pheno-name", "y", "--covar", "table.txt", "--covar-name", "c0-c13"]
        plink = command(
            "plink2", "--bfile", "genotypes", *files, "--glm", "hide-covar", "--threads", CORES, folder=folder
        )
        show(f"Linear model, {missing:.1%} missing, whole command, {memory:.2f} GB", ours, plink2=plink[0])
        if missing:
            seconds, memory = gwas(folder, options[0])
            print(f"  the default, with 10 components and a sparse mixed model: {seconds:.0f} s, {memory:.2f} GB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {job.__name__: job for job in (cox, logistic, bootstrap, stability, mixed, linear)}
    for name in sys.argv[2:] or jobs:
        jobs[name]()
