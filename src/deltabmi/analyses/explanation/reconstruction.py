"""analysis=reconstruction: how well a VAE rebuilds held-out beats, beside PCA of the same size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deltabmi.analyses.scored import Scored
from deltabmi.errors import Unavailable
from deltabmi.models.ecg.vae import BeatVae
from deltabmi.options import Draws, Seed
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Table
from deltabmi.stats.accuracy import Estimate, bootstrap_means, median

MIN_PEOPLE = 10
PCA_BEATS, BEATS_AT_ONCE = 20_000, 2048


@dataclass(frozen=True)
class Reconstruction:
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        run, vae = scored.main, scored.main.model
        if not isinstance(vae, BeatVae):
            raise Unavailable("Only model=vae rebuilds beats. Give one as run=RUN.")
        visits = run.scores.merge(run.inputs.visits[["visit_id", "unit", "cache_row"]])
        train, test = visits[visits["split"] == "train"], visits[visits["split"] == "test"].drop_duplicates("person_id")
        size, store = len(vae.active), run.inputs.data.open()["beat"]
        if len(test) < MIN_PEOPLE or not 0 < size < len(train):
            raise Unavailable(
                f"It needs {MIN_PEOPLE} test people, an active factor, and more training beats than factors."
            )

        from sklearn.decomposition import PCA

        def beats(rows: pd.DataFrame) -> np.ndarray:
            return store[rows["cache_row"]].astype(np.float32).reshape(len(rows), -1)

        pca = PCA(size, random_state=self.seed).fit(beats(train[:: 1 + len(train) // PCA_BEATS]))
        found = {
            "VAE": self._score(test, beats, lambda rows: vae.decode(rows).reshape(len(rows), -1)),
            "PCA": self._score(test, beats, lambda rows: pca.inverse_transform(pca.transform(beats(rows)))),
        }
        ours, theirs = found.values()
        metrics = {f"test/{name}": value for name, value in ours.items()} | {"test/n_beats": len(test)}
        metrics |= {f"test/baseline_pca/{name}": theirs[name] for name in ("error_uv", "median_r")}
        table = pd.DataFrame({"model": name, "dimensions": size, "n": len(test), **row} for name, row in found.items())
        return Findings(
            title="Rebuilding beats",
            answer=[
                f"In {shown_count(len(test))} test people, the VAE rebuilt the median beat with an error of "
                f"{ours['error_uv']:.1f} µV and a median correlation of {ours['median_r']:.3f}. PCA with as many "
                f"components as it has active factors ({size}) gave {theirs['error_uv']:.1f} µV and "
                f"{theirs['median_r']:.3f}."
            ],
            methods=(
                "The first beat of each test person was decoded from its posterior means and heart rate. The error "
                f"is the root mean square over all samples of {len(vae.leads)} leads, with a 95% interval from "
                f"{self.draws:,} bootstrap resamples; the median correlation has an order-statistic interval. PCA was "
                "fitted on the training people of the same cohort, and is not told the heart rate."
            ),
            metrics=metrics,
            tables={"reconstruction": Table(table, "Error in µV, and correlation with the true beat.")},
            rank=30,
        )

    def _score(
        self,
        test: pd.DataFrame,
        true: Callable[[pd.DataFrame], np.ndarray],
        rebuilt: Callable[[pd.DataFrame], np.ndarray],
    ) -> dict[str, float]:
        from scipy.stats import pearsonr

        squared, r = [], []
        for start in range(0, len(test), BEATS_AT_ONCE):
            rows = test[start : start + BEATS_AT_ONCE]
            x, y = true(rows), rebuilt(rows)
            squared.append(np.square(x - y).mean(axis=1, keepdims=True))
            r.append(pearsonr(x, y, axis=1).statistic)
        (mean,) = bootstrap_means(np.concatenate(squared), pd.factorize(test["unit"])[0], self.draws, self.seed)
        error = Estimate(*(1000 * value**0.5 for value in (mean.value, mean.low, mean.high)))
        return error.columns("error_uv") | median(np.concatenate(r)).columns("median_r")
