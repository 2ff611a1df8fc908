"""How well risks foretell censored events: Harrell's C, net reclassification and net benefit.

Each takes a weight per person, so that a bootstrap resample needs no new sort.
"""

from typing import Any

import numba
import numpy as np

from deltabmi.cores import on_all_cores
from deltabmi.stats.accuracy import Estimate, percentile_estimate, resamples


class Outcomes:
    """People in order of time, with events before censoring at the same time."""

    def __init__(self, time: np.ndarray, event: np.ndarray, horizon: float) -> None:
        self.order = np.lexsort([~event, time])
        self.time, self.event, self.horizon = time[self.order].astype(float), event[self.order], horizon

    def ranks(self, risk: np.ndarray) -> np.ndarray:
        return np.unique(risk[self.order], return_inverse=True)[1].astype(np.int32)

    def levels(self, values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """How many of the cuts each value reaches."""
        return np.searchsorted(cuts, values[self.order], side="right").astype(np.int32)

    def concordance(self, ranks: np.ndarray, weights: np.ndarray) -> float:
        return _concordance(self.time, self.event, ranks, weights)

    def above(self, levels: np.ndarray, count: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each level from 0 to count − 1, the share of people who reach it, and their Kaplan–Meier risk."""
        return _above(self.time, self.event, levels, count, weights, self.horizon)

    def reclassification(self, moves: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        """The NRI of events and of non-events. `moves` is 0 for down, 1 for neither and 2 for up."""
        (_, _, up), (overall, _, risk_up) = self.above(moves, 3, weights)
        (_, _, down), (_, _, risk_down) = self.above(2 - moves, 3, weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            events = (risk_up * up - risk_down * down) / overall
            return events, ((1 - risk_down) * down - (1 - risk_up) * up) / (1 - overall)

    def net_benefit(self, levels: np.ndarray, thresholds: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of treating those at or above each threshold; and, as a second row, of treating everyone."""
        share, risk = self.above(levels, len(thresholds) + 1, weights)
        odds = thresholds / (1 - thresholds)
        return np.array([share[1:] * (risk[1:] - (1 - risk[1:]) * odds), risk[0] - (1 - risk[0]) * odds])


def compare_risks(
    outcomes: Outcomes, risks: np.ndarray, thresholds: np.ndarray, units: np.ndarray, draws: int, seed: int
) -> dict[str, list[Estimate]]:
    """A base and a full model's `risks`, as two rows, in the same bootstrap resamples. A curve is a list."""
    ranks, levels = [outcomes.ranks(risk) for risk in risks], [outcomes.levels(risk, thresholds) for risk in risks]
    moves = outcomes.levels(np.sign(risks[1] - risks[0]), np.array([0, 1]))
    units = np.unique(units, return_inverse=True)[1][outcomes.order]

    def measures(counts: np.ndarray) -> dict[str, Any]:
        weights = counts.astype(float)[units]
        base, full = (outcomes.concordance(own, weights) for own in ranks)
        events, others = outcomes.reclassification(moves, weights)
        found = {"c_base": base, "c_full": full, "c_change": full - base}
        found |= {"nri": events + others, "nri_events": events, "nri_non_events": others}
        if not len(thresholds):
            return found
        (base, everyone), (full, _) = (outcomes.net_benefit(own, thresholds, weights) for own in levels)
        return found | {"treat_all": everyone, "base": base, "full": full, "gain": full - base}

    blocks = resamples(units.max() + 1, draws, seed)
    drawn = [one for block in blocks for one in on_all_cores(measures, list(block), None, "Bootstrap")]
    return {
        name: list(map(percentile_estimate, np.ravel(value).tolist(), np.column_stack([one[name] for one in drawn])))
        for name, value in measures(np.ones(units.max() + 1)).items()
    }


@numba.njit(cache=True, nogil=True)
def _concordance(time: np.ndarray, event: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> float:
    """Backwards in time, with a Fenwick tree of the risks of all who are known to have lasted longer."""
    tree, at_rank = np.zeros(ranks.max() + 2), np.zeros(ranks.max() + 1)
    right = pairs = later = 0.0
    end = len(time)
    while end:
        start = end - 1
        while start and event[start - 1] and event[start] and time[start - 1] == time[start]:
            start -= 1
        for row in range(start, end):
            if event[row] and weights[row]:
                lower, node = 0.0, ranks[row]
                while node:
                    lower += tree[node]
                    node &= node - 1
                right += weights[row] * (lower + at_rank[ranks[row]] / 2)
                pairs += weights[row] * later
        for row in range(start, end):
            if weights[row]:
                later += weights[row]
                at_rank[ranks[row]] += weights[row]
                node = ranks[row] + 1
                while node < len(tree):
                    tree[node] += weights[row]
                    node += node & -node
        end = start
    return right / pairs if pairs else np.nan


@numba.njit(cache=True, nogil=True)
def _above(
    time: np.ndarray, event: np.ndarray, levels: np.ndarray, count: int, weights: np.ndarray, horizon: float
) -> tuple[np.ndarray, np.ndarray]:
    at_risk, failed, surviving = np.zeros(count), np.zeros(count), np.ones(count)
    for row in range(len(time)):
        at_risk[levels[row]] += weights[row]
    share = np.cumsum(at_risk[::-1])[::-1] / at_risk.sum()
    for row in range(np.searchsorted(time, horizon, side="right")):
        at_risk[levels[row]] -= weights[row]
        if event[row]:
            failed[levels[row]] += weights[row]
            if row + 1 == len(time) or time[row + 1] != time[row] or not event[row + 1]:
                gone = left = 0.0
                for level in range(count - 1, -1, -1):
                    gone += failed[level]
                    left += at_risk[level]
                    failed[level] = 0
                    if gone:
                        surviving[level] *= left / (left + gone)
    return share, 1 - surviving
