"""One exposure against many diseases, by logistic or Cox regression on one shared design."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from deltabmi.stats.design import orthonormal
from deltabmi.stats.efron import Derivatives, RiskSets
from deltabmi.stats.likelihood import Likelihood, chi_square_p, maximise
from deltabmi.stats.logistic import Logistic

MOST_VARIANCE = 4  # per SD of a term; beyond it, a rare level has no cases and its coefficient has run off


@dataclass(frozen=True)
class Association:
    """A log ratio for each term of the exposure, and one p-value for them all."""

    n: int
    events: int
    log_ratio: np.ndarray = field(default_factory=lambda: np.empty(0))
    se: np.ndarray = field(default_factory=lambda: np.empty(0))
    p: float = np.nan
    firth: bool = False
    reason: str = ""
    recall: np.ndarray = field(default_factory=lambda: np.empty(0))  # each term's mean among the cases


class DiseaseScan:
    """With `time`, each person's follow-up if free of the disease, the models are Cox's."""

    def __init__(
        self,
        terms: np.ndarray,
        covariates: np.ndarray,
        time: np.ndarray | None = None,
        clusters: np.ndarray | None = None,
        firth_below: int = 0,
    ) -> None:
        # People are sorted by time once, so that no disease needs a sort of its own.
        order = np.arange(len(terms)) if time is None else np.argsort(time, kind="stable")
        self.place, self.firth_below = np.argsort(order), firth_below
        self.time = None if time is None else time[order].astype(float)
        self.clusters = None if clusters is None else np.unique(clusters, return_inverse=True)[1][order]
        nuisance = orthonormal(covariates)
        # Only the part that the covariates leave counts, and its coefficient is the same.
        own = terms - terms.mean(axis=0) - nuisance @ (nuisance.T @ terms) / len(terms)
        self.varies = bool(np.linalg.matrix_rank(own, 1e-6 * np.sqrt(len(own))) == own.shape[1])
        self.scale, self.terms = own.std(axis=0).clip(min=1e-12), slice(terms.shape[1])
        intercept = [np.ones(len(terms))] if time is None else []
        self.x = np.asfortranarray(np.column_stack([own / self.scale, nuisance, *intercept])[order], np.float32)

    def fit(self, cases: np.ndarray, excluded: np.ndarray, onsets: np.ndarray | None = None) -> Association:
        """`cases` and `excluded` are row numbers, each at most once; `onsets` are the cases' times."""
        cases, weights = self.place[cases], np.ones(len(self.x), self.x.dtype)
        weights[self.place[excluded]] = 0
        n, start = len(weights) - len(excluded), np.zeros(self.x.shape[1])
        if not self.varies:
            return Association(n, len(cases), reason="the exposure does not vary once the covariates are fixed")
        likelihood: Likelihood
        if self.time is None:
            if len(cases) == n:
                return Association(n, len(cases), reason="there are no controls")
            observed, share = self.x[cases].sum(axis=0, dtype=float), len(cases) / n
            likelihood = partial(Logistic, cases, observed, weights, self.x)
            # A discriminant's coefficients are nearly the answer, and cost nothing.
            start[:-1] = (observed[:-1] / len(cases)).clip(-1, 1) / (1 - share / 2)
            start[-1] = np.log(share / (1 - share)) - (0.5 - share) * start @ start
        else:
            time, event = self.time.copy(), np.zeros(len(self.x), bool)
            time[cases], event[cases] = onsets, True
            likelihood = partial(Derivatives, RiskSets(time, event, weights), self.x)
            start = self.x[cases].mean(axis=0).clip(-1, 1)

        plain = maximise(likelihood, start) if len(cases) >= self.firth_below else None
        if plain and np.diag(plain.variance)[self.terms].max() > MOST_VARIANCE:
            plain = None
        if fit := plain:
            statistic = fit.wald(self.terms)
        else:
            start[: len(start) - (self.time is None)] = 0
            fit = maximise(likelihood, start, firth=True)
            null = fit and maximise(
                likelihood, np.r_[start[self.terms], fit.beta[self.terms.stop :]], True, self.terms.stop
            )
            if not (fit and null):
                return Association(n, len(cases), firth=True, reason="the fit did not converge")
            statistic = 2 * (fit.loglik - null.loglik)
        inflation = fit.design_effect(self.terms, self.clusters)
        se = np.sqrt(np.diag(fit.variance)[self.terms] * inflation)
        if not plain and len(se) == 1 and statistic > 1:  # so that the interval claims no more than the test does
            se = np.maximum(se, np.abs(fit.beta[:1]) * np.sqrt(inflation / statistic))
        p = chi_square_p(statistic / inflation.mean(), self.terms.stop)
        return Association(n, len(cases), fit.beta[self.terms] / self.scale, se / self.scale, p, firth=not plain)
