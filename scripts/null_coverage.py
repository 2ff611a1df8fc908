"""Checks that a null cohort gives null results: python scripts/null_coverage.py [SEEDS]

Each seed simulates 2,000 people with effect=0 and takes them through the product's own correction and
prognosis. A cheap stand-in replaces the network: it sees adiposity through noise, and shrinks as networks do.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import trange

import deltabmi
from deltabmi.analyses.scored import MAIN, Scored, ScoredRun
from deltabmi.models.base import Inputs, Job
from deltabmi.models.regressor import Regressor

OUTCOMES = ["composite", "diabetes", "hypertension", "lipid_disorders"]


class StandIn(Regressor):
    def prepare(self, cohort, target, cache):
        return Inputs(cohort.visits.assign(measured=cohort.visits[target], content=""), cohort.problems, None)

    def learn(self, inputs, job):
        visits = inputs.visits
        self.seen = (
            visits.bmi + visits.hidden_adiposity + np.random.default_rng([job.seed, 1]).normal(0, 3, len(visits))
        )
        train = visits.split == "train"
        self.line = np.polyfit(self.seen[train], visits.measured[train], 1)

    def estimate(self, inputs, visits, trainer):
        return np.polyval(self.line, self.seen[visits.index])

    predict = describe = None


def one_seed(seed, simulator, source, analysis):
    with tempfile.TemporaryDirectory() as folder:
        replace(simulator, seed=seed).write(Path(folder) / "cohort")
        cohort = replace(source, root=f"{folder}/cohort", split_seed=seed).load(None)
    model = StandIn()
    inputs = model.prepare(cohort, "bmi", None)
    model.fit(inputs, "bmi", Job(seed, None, None))
    findings = analysis.run(Scored(cohort, {MAIN: ScoredRun(model, model.score(inputs, None), inputs, "", False)}))
    people, metrics = findings.private["people"], findings.metrics
    row = {"correlation of ΔBMI with BMI": people.delta.corr(people.bmi)}
    for outcome in OUTCOMES:
        for term in ("hr_per_sd", "hr_top_tertile"):
            low, high = (metrics[f"prognosis/{outcome}/{term}_{end}"] for end in ("low", "high"))
            row[f"{outcome}, {term}: covers 1"] = np.nan if np.isnan(low) else float(low < 1 < high)
    return row


if __name__ == "__main__":
    parts = (
        deltabmi.build("data", "simulated", effect=0, ecgs=False),
        deltabmi.build("data", "folder"),
        deltabmi.build("analysis", "prognosis", strata=[]),
    )
    rows = pd.DataFrame(one_seed(seed, *parts) for seed in trange(int((sys.argv[1:] or [200])[0]), disable=None))
    print("Simulated null cohorts", rows.agg(["mean", "count"]).T.round(3).to_string(), sep="\n")
    coverage = rows.filter(like="covers").stack().mean()
    print(f"All intervals: {coverage:.1%} cover 1")
    sys.exit(not (0.91 <= coverage <= 0.98 and abs(rows.iloc[:, 0].mean()) <= 0.02))
