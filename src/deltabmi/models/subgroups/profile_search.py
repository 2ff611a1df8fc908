"""Finds one sex's profiles, and puts each to three tests: replication, null data and resampling."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.cores import in_processes
from deltabmi.models.subgroups.base import STABLE, SubgroupModel, some_rows
from deltabmi.models.subgroups.parameters import Residuals
from deltabmi.stats.subgroups import separation
from deltabmi.stats.subgroups.communities import discover
from deltabmi.stats.subgroups.maps import standardised
from deltabmi.stats.subgroups.mixtures import Mixture

SUBGROUP, TAIL = "subgroup", "tail"
ROWS_FOR_PROCESSES = 20_000
FEWEST_IN_CORE = 5


@dataclass(frozen=True)
class ProfileSearch:
    model: SubgroupModel
    certainty: float
    least_residual: float
    seed: int
    threads: int | None

    def run(self, cohorts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[Residuals, Mixture, pd.DataFrame]:
        """`cohorts` are biomarkers and covariates, the discovery's first. The table has a row per community."""
        lines = [Residuals.fit(*cohort) for cohort in cohorts]
        residuals = [own.z(*cohort) for own, cohort in zip(lines, cohorts, strict=True)]
        (found, *others), z = self._discover(residuals), residuals[0]
        cores = np.exp(found.log_probabilities(z)).T[1:] >= self.certainty
        elsewhere = [
            np.exp(other.log_probabilities(standardised(own.z(*cohorts[0]))))[:, 1:]
            for other, own in zip(others, lines[1:], strict=True)
        ]
        table = pd.DataFrame({"weight": found.weights[1:], "n_certain": cores.sum(axis=1)}, range(1, len(found)))
        table["replication"] = [
            min(np.median(p[core], axis=0).max(initial=0) for p in elsewhere)
            if core.sum() >= FEWEST_IN_CORE
            else np.nan
            for core in cores
        ]
        table[["stability", "gaussian_p", "valley", "skewed_p"]] = np.nan
        table["verdict"] = np.where(table["replication"] >= self.certainty, "", "not replicated")
        if (table["verdict"] == "").any():
            self._test(z, found, table)
        return lines[0], found, table

    def _test(self, everyone: np.ndarray, found: Mixture, table: pd.DataFrame) -> None:
        model, rng = self.model, np.random.default_rng(self.seed)
        z = everyone[some_rows(len(everyone), model.check_people, rng)]
        labels, size = found.labels(z), min(len(z), int(0.8 * len(everyone)))
        gains = [max(map(separation.gain, *null), default=-np.inf) for null in self._nulls(z, rng, skewed=False)]
        # From the outside in: beside an outlying group, any cut through the rest would seem a gain.
        left = np.ones(len(z), bool)
        for k in sorted(table.index, key=lambda k: -np.linalg.norm(found.means[k])):
            gain = separation.gain(z[left], labels[left] == k)
            table.loc[k, "gaussian_p"] = p = separation.null_p(gain, np.array(gains))
            if gain > 0 and p <= model.alpha:
                left &= labels != k
            elif not table.loc[k, "verdict"]:
                table.loc[k, "verdict"] = "as in one Gaussian"
        if not len(candidates := table.index[table["verdict"] == ""]):
            return
        again = self._discover([everyone[some_rows(len(everyone), size, rng)] for _ in range(model.resamples)])
        valleys = [
            max((separation.valley(x, own, ~own) for x, own in zip(*null, strict=True)), default=0)
            for null in self._nulls(z, rng, skewed=True)
        ]
        for k in candidates:
            stability = np.mean([separation.best_overlap(labels == k, other.labels(z)) for other in again])
            valley = separation.valley(z, labels == k, labels != k)
            p = separation.null_p(valley, np.array(valleys))
            apart = valley >= separation.LEAST_VALLEY and p <= model.alpha
            outlying = np.abs(found.means[k]).max() >= self.least_residual
            verdict = (
                "unstable" if stability < STABLE else SUBGROUP if apart else TAIL if outlying else "near the centre"
            )
            table.loc[k, ["stability", "valley", "skewed_p", "verdict"]] = stability, valley, p, verdict

    def _nulls(self, z: np.ndarray, rng: np.random.Generator, skewed: bool) -> list[tuple[list, list]]:
        """For each null data set, itself once for each of its communities, and their members."""
        drawn = [
            standardised(separation.copula_like(z, rng, one_peak=True) if skewed else separation.gaussian_like(z, rng))
            for _ in range(self.model.nulls)
        ]
        labels = [found.labels(x) for found, x in zip(self._discover(drawn), drawn, strict=True)]
        return [
            ([x] * own.max(), [own == k + 1 for k in range(own.max())]) for x, own in zip(drawn, labels, strict=True)
        ]

    def _discover(self, matrices: list[np.ndarray]) -> list[Mixture]:
        workers = self.threads if sum(map(len, matrices)) > ROWS_FOR_PROCESSES else 1
        return in_processes(discover, [(z, self.seed + n) for n, z in enumerate(matrices)], workers, "Communities")
