"""A Cox model with a LASSO penalty, chosen by cross-validated deviance as in glmnet."""

from collections.abc import Iterator

import numpy as np

from deltabmi.cores import on_all_cores
from deltabmi.stats.descent import descend
from deltabmi.stats.efron import Derivatives, RiskSets

PENALTIES, RANGE = 25, 300
MAX_STEPS, SETTLED = 30, 1e-3


def cox_path(sets: RiskSets, x: np.ndarray, penalties: np.ndarray) -> Iterator[np.ndarray]:
    """Maximises the log partial likelihood per person less penalty × ‖β‖₁, by Newton steps with a LASSO inside."""
    beta, n, columns = np.zeros(x.shape[1]), sets.weights.sum(), np.arange(x.shape[1])
    for penalty in penalties:
        for _ in range(MAX_STEPS):
            at = Derivatives(sets, x, beta)
            aim = descend(at.information() / n, at.score() / n, beta.copy(), columns, penalty[None], np.zeros(1), 1e-12)
            step = aim[0] - beta
            beta = beta + step / max(1, 2 * np.abs(step).max())
            if np.abs(step).max() < SETTLED:
                break
        yield beta


def cox_lasso(time: np.ndarray, event: np.ndarray, design: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Coefficients per SD of each column, at the penalty of least deviance."""
    x = np.asfortranarray((design - design.mean(axis=0)) / design.std(axis=0).clip(min=1e-12))
    everyone = RiskSets(time, event, np.ones(len(x)))
    highest = np.abs(Derivatives(everyone, x, np.zeros(x.shape[1])).score()).max() / len(x)
    penalties = np.geomspace(highest, highest / RANGE, PENALTIES)

    def held_out(fold: int) -> list[float]:
        sets = RiskSets(time, event & (folds != fold), (folds != fold).astype(float))
        return [
            Derivatives(everyone, x, b).loglik - Derivatives(sets, x, b).loglik for b in cox_path(sets, x, penalties)
        ]

    best = np.sum(on_all_cores(held_out, np.unique(folds).tolist(), None, "LASSO"), axis=0).argmax()
    return list(cox_path(everyone, x, penalties[: best + 1]))[-1]
