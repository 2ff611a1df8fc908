"""The measures of a response score over repeats, with intervals from resampling people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltabmi.models.response.nested import HeldOut, Trial, auc_terms
from deltabmi.stats.accuracy import Estimate, bootstrap_means, bootstrap_sums, percentile_estimate, proportion

Scores = Sequence[np.ndarray]  # for each repeat, with NaN for a row that has none
FEWEST_CALLS = 5
DENOMINATORS = {"ppv": slice(2), "npv": slice(2, 4), "sensitivity": slice(0, 4, 2), "specificity": slice(1, 4, 2)}
# Each person is both tested and learned from. Without signal that doubles the variance, which resampling cannot see.
CROSS_VALIDATED = 2**0.5


@dataclass(frozen=True)
class Measures:
    trial: Trial
    repeats: Sequence[HeldOut]
    draws: int
    seed: int
    widening: float = CROSS_VALIDATED

    def terms(self, scores: Scores) -> np.ndarray:
        return auc_terms(self.trial.y, self.repeats, scores)

    def row(self, scores: Scores) -> dict:
        """The gain is over the baseline, on the same rows and folds."""
        given = np.isfinite(scores)
        baseline = [np.where(own, repeat.scores[0], np.nan) for own, repeat in zip(given, self.repeats, strict=True)]
        own, counts = self.terms(scores), given.mean(axis=0)
        row = {"n": round(counts.sum()), "events": round(counts @ self.trial.y), "coverage": counts.mean()}
        if min(row["events"], row["n"] - row["events"]) < FEWEST_CALLS:
            return row
        area, gain = bootstrap_means(
            np.column_stack([own, own - self.terms(baseline)]), self.trial.units, self.draws, self.seed
        )
        area, gain = self._widened(area, 0), self._widened(gain, -1)
        each = [
            auc_terms(self.trial.y, [repeat], [one]).mean() for repeat, one in zip(self.repeats, scores, strict=True)
        ]
        at_half = {
            name: value for name, value in _rates(self._cells(scores, 0.5).sum(axis=0)).items() if "pv" not in name
        }
        return row | area.columns("auc") | gain.columns("gain") | {"sd_of_repeats": np.nanstd(each)} | at_half

    def at(self, scores: Scores, threshold: float) -> dict[str, float]:
        cells = self._cells(scores, threshold)
        sums, drawn = cells.sum(axis=0), _rates(bootstrap_sums(cells, self.trial.units, self.draws, self.seed).T)
        row = {"threshold": threshold, "share_called": sums[:2].sum() / sums.sum()}
        for name, value in _rates(sums).items():
            n = sums[DENOMINATORS.get(name, slice(None))].sum()
            found = percentile_estimate(float(value) if n >= FEWEST_CALLS else np.nan, drawn[name])
            if name in DENOMINATORS and n >= FEWEST_CALLS:  # resamples of calls that are all right are all alike
                wilson = proportion(float(value), n)
                found = Estimate(wilson.value, np.fmin(found.low, wilson.low), np.fmax(found.high, wilson.high))
            row |= self._widened(found, -1 if name == "mcc" else 0).columns(name)
        return row

    def _widened(self, found: Estimate, lowest: float) -> Estimate:
        ends = found.value + self.widening * (np.array([found.low, found.high]) - found.value)
        return Estimate(found.value, *ends.clip(lowest, 1).tolist())

    def _cells(self, scores: Scores, threshold: float) -> np.ndarray:
        """Each row's share of the repeats as a true and a false positive, and a false and a true negative."""
        up, down, y = (
            (np.array(scores) >= threshold).mean(axis=0),
            (np.array(scores) < threshold).mean(axis=0),
            self.trial.y,
        )
        return np.column_stack([up * y, up * (1 - y), down * y, down * (1 - y)])


def _rates(cells: np.ndarray) -> dict[str, np.ndarray]:
    tp, fp, fn, tn = cells
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = {
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (tn + fp),
            "ppv": tp / (tp + fp),
            "npv": tn / (tn + fn),
        }
        return rates | {"mcc": (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))}
