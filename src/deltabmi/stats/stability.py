"""LASSO stability selection: how often each feature is chosen when the people are subsampled."""

import numpy as np

from deltabmi.cores import on_all_cores
from deltabmi.stats.descent import Moments, Problem

PENALTIES, SMALLEST, FOLDS = 50, 0.01, 10
PATIENCE = 5  # penalties past the best one
TOLERANCE = 1e-9


def one_standard_error_penalty(x: np.ndarray, y: np.ndarray, units: np.ndarray, seed: int) -> float:
    """The largest penalty whose cross-validated error is within a standard error of the least."""
    folds = np.random.default_rng(seed).permutation(units.max() + 1)[units] % FOLDS
    alphas = np.abs((y - y.mean()) @ x).max() / len(y) * np.geomspace(1, SMALLEST, PENALTIES)
    whole, held = Moments.of(x, y), [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    parts = [(x[rows], y[rows]) for rows in held]
    problems = on_all_cores(lambda part: Problem(whole - Moments.of(*part), 1.0), parts, None, "Folds")
    betas, errors = np.zeros((len(held), x.shape[1])), list[list[float]]()
    for alpha in alphas:
        errors.append([])
        for beta, problem, (own_x, own_y) in zip(betas, problems, parts, strict=True):
            beta[:] = problem.path(alpha[None], beta, TOLERANCE)[0]
            errors[-1].append(np.mean((own_y - own_x[:, beta != 0] @ beta[beta != 0] - problem.intercept(beta)) ** 2))
        if len(errors) - np.mean(errors, axis=1).argmin() > PATIENCE:
            break
    means = np.mean(errors, axis=1)
    reach = means.min() + np.std(errors[means.argmin()], ddof=1) / np.sqrt(len(held))
    return float(alphas[np.argmax(means <= reach)])


def subsamples(units: np.ndarray, share: float, draws: int, seed: int) -> np.ndarray:
    """Draws × people: who is in each. Relatives go together."""
    rng, count = np.random.default_rng(seed), units.max() + 1
    return np.array([rng.permutation(count)[units] < round(share * count) for _ in range(draws)])


def selected(x: np.ndarray, y: np.ndarray, alpha: float, inside: np.ndarray) -> np.ndarray:
    """Draws × features: which ones the LASSO keeps in each subsample.

    Each fit sees only a working set. One product then checks, for all draws at once, that no other would enter.
    """
    x, y = x - x.mean(axis=0), y - y.mean()
    working = np.flatnonzero(np.abs(y @ x) / len(y) > alpha)
    everyone, start = np.ones((1, len(y)), bool), np.zeros((1, x.shape[1]))
    start, pull = _solved(x, y, alpha, everyone, start, working)
    working = np.flatnonzero(np.abs(pull[0]) > (1 - 2.5 * _wobble(x, y, alpha, inside, start[0])) * alpha)
    return _solved(x, y, alpha, inside, start.repeat(len(inside), axis=0), working)[0] != 0


def _wobble(x: np.ndarray, y: np.ndarray, alpha: float, inside: np.ndarray, beta: np.ndarray) -> float:
    """The SD of a feature's pull between subsamples, as a share of the penalty."""
    return float((y - x @ beta).std() * x.std() * np.sqrt((1 / inside.mean() - 1) / len(y)) / alpha)


def _solved(
    x: np.ndarray, y: np.ndarray, alpha: float, inside: np.ndarray, betas: np.ndarray, working: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    pull, due, single = np.zeros(betas.shape), np.arange(len(inside)), x.astype(np.float32)
    while len(due):
        part = np.ascontiguousarray(x[:, working])
        whole = Moments.of(part, y)

        def fit(
            draw: int, part: np.ndarray = part, whole: Moments = whole, working: np.ndarray = working
        ) -> np.ndarray:
            problem = Problem(whole - Moments.of(part[~inside[draw]], y[~inside[draw]]), 1.0)
            return problem.path(np.array([alpha]), betas[draw, working], TOLERANCE)[0]

        betas[np.ix_(due, working)] = on_all_cores(fit, due.tolist(), None, "Subsamples")
        residuals, sizes = (y - betas[np.ix_(due, working)] @ part.T) * inside[due], inside[due].sum(axis=1)[:, None]
        residuals -= residuals.sum(axis=1, keepdims=True) / sizes * inside[due]
        pull[due] = residuals.astype(np.float32) @ single / sizes
        entering = np.abs(pull) > alpha
        entering[:, working] = False
        due, working = np.flatnonzero(entering.any(axis=1)), np.union1d(working, np.flatnonzero(entering.any(axis=0)))
    return betas, pull
