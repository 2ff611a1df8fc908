"""Cox models with and without the exposure, for one outcome in one group of people."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from deltabmi.analyses.adjusted import Subjects
from deltabmi.cohort.outcomes import FollowUp
from deltabmi.stats.cox import why_no_model
from deltabmi.stats.design import design_matrix, orthonormal
from deltabmi.stats.efron import Derivatives, RiskSets
from deltabmi.stats.likelihood import Fit, chi_square_p, maximise

MIN_AT_HORIZON = 10
NO_FIT = "the fit did not converge, or a variable separates the events"


@dataclass(frozen=True, eq=False)
class RiskModels:
    subjects: Subjects
    outcome: FollowUp
    members: pd.Series | bool = True

    @cached_property
    def rows(self) -> np.ndarray:
        return ((self.outcome.table["excluded"] == "") & self.members).to_numpy()

    @cached_property
    def time(self) -> np.ndarray:
        return self.outcome.table["time"].to_numpy(float)[self.rows]

    @cached_property
    def event(self) -> np.ndarray:
        return self.outcome.table["event"].to_numpy(bool)[self.rows]

    @cached_property
    def terms(self) -> np.ndarray:
        return self.subjects.terms[self.rows]

    @cached_property
    def nuisance(self) -> np.ndarray:
        return orthonormal(design_matrix(self.subjects.sample.covariates[self.rows], self.subjects.splines))

    @property
    def clusters(self) -> np.ndarray | None:
        return None if self.subjects.clusters is None else self.subjects.units[self.rows]

    @property
    def counts(self) -> dict[str, object]:
        return {"n": len(self.time), "events": int(self.event.sum())}

    def why_not(self, min_events: int) -> str:
        if self.event.sum() < min_events:
            return f"fewer than {min_events} events"
        sample, exposure = self.subjects.sample, self.subjects.exposure
        values = sample.exposure if exposure.sd else exposure.groups
        return why_no_model(self.event, values[self.rows], sample.covariates[self.rows], self.terms, self.nuisance)

    def fit(self, terms: np.ndarray, sets: RiskSets | None = None) -> Fit | None:
        """The coefficients of `terms` come first."""
        x = np.asfortranarray(np.hstack([terms - terms.mean(axis=0), self.nuisance]))
        sets = sets or RiskSets(self.time, self.event, np.ones(len(x)))
        return maximise(partial(Derivatives, sets, x), np.zeros(x.shape[1]))

    def likelihood_ratio(self, smaller: np.ndarray, added: np.ndarray) -> dict[str, float] | None:
        """With relatives, the statistic is divided by their design effect."""
        base, full = self.fit(smaller), self.fit(np.hstack([added, smaller]))
        if not (base and full):
            return None
        degrees = added.shape[1]
        statistic = 2 * (full.loglik - base.loglik) / full.design_effect(slice(degrees), self.clusters).mean()
        return {"chi_square": max(statistic, 0.0), "degrees": degrees, "p": chi_square_p(statistic, degrees)}

    def why_no_risks(self, horizon: float) -> str:
        if min((self.time > horizon).sum(), (self.event & (self.time <= horizon)).sum()) < MIN_AT_HORIZON:
            return f"fewer than {MIN_AT_HORIZON} people have the event by {horizon:g} years, or are followed that long"
        return ""

    def risks(self, terms: np.ndarray, horizon: float) -> np.ndarray | None:
        """Each person's risk by the horizon, from a model of the other folds."""
        folds, risks = self.subjects.folds[self.rows], np.empty(len(self.time))
        for fold in np.unique(folds):
            held = folds == fold
            if not (fit := self.fit(terms, RiskSets(self.time, self.event & ~held, 1.0 - held))):
                return None
            risks[held] = fit.last.risk_by(horizon, fit.last.x[held])
        return risks
