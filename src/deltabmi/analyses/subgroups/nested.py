"""Cox models with and without the profiles' log-ratios, for one outcome in one sex and cohort."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from deltabmi.analyses.disease.risk_models import RiskModels
from deltabmi.analyses.subgroups.allocated import Part
from deltabmi.cohort.outcomes import FollowUp
from deltabmi.models.subgroups.biomarkers import plain
from deltabmi.stats.cox_lasso import cox_lasso
from deltabmi.stats.design import design_matrix
from deltabmi.stats.efron import Derivatives, RiskSets
from deltabmi.stats.likelihood import Fit

CLIP, SHIFT = 1e-15, 0.1
Row = dict[str, object]


def log_ratios(p: np.ndarray) -> np.ndarray:
    """Probabilities are clipped first, as in the authors' code, so that no ratio passes e^34.5."""
    logs = np.log(p.clip(CLIP, 1 - CLIP))
    return logs[:, 1:] - logs[:, :1]


@dataclass(frozen=True, eq=False)
class Nested:
    part: Part
    outcome: FollowUp
    flags: pd.DataFrame  # diseases, medicines and any further covariates, as numbers
    derive: Callable[[pd.DataFrame], pd.DataFrame]  # the base model's terms

    @cached_property
    def people(self) -> pd.DataFrame:
        return self._frame(*self.part.values).set_axis(self.flags.index).combine_first(self.flags)

    @cached_property
    def ratios(self) -> np.ndarray:
        return log_ratios(self.part.p.to_numpy())

    @cached_property
    def models(self) -> RiskModels:
        return self.adjusted_for(self.derive(self.people), self.ratios / self.ratios.std(axis=0))

    @cached_property
    def fits(self) -> tuple[Fit, Fit]:
        """The base and the full model. Ask only once their likelihood ratio is known to exist."""
        base, full = self.models.fit(self.models.terms[:, :0]), self.models.fit(self.models.terms)
        assert base
        assert full
        return base, full

    def adjusted_for(self, covariates: pd.DataFrame, terms: np.ndarray, splines: tuple[str, ...] = ()) -> RiskModels:
        subjects = self.part.subjects
        own = replace(subjects, sample=replace(subjects.sample, covariates=covariates), splines=splines, basis=terms)
        return RiskModels(own, self.outcome)

    def beyond_splines(self) -> float:
        """Log-ratios are quadratic in the biomarkers, so they could be standing in for mere curvature."""
        covariates = self.derive(self.people).combine_first(self.people)
        curved = self.adjusted_for(covariates, self.models.subjects.terms, tuple(map(plain, self.part.model.markers)))
        test = None if curved.why_not(1) else curved.likelihood_ratio(curved.terms[:, :0], curved.terms)
        return test["p"] if test else np.nan

    def new_information(self, weights: np.ndarray) -> float:
        """The share of the full model's gain in log-likelihood that the base model lacks, among weighted people."""
        sets = RiskSets(self.models.time, self.models.event & (weights > 1e-9), weights.clip(min=1e-9))
        base, full = self.fits
        null, without, with_them = (
            Derivatives(sets, fit.last.x, beta).loglik
            for fit, beta in ((base, 0 * base.beta), (base, base.beta), (full, full.beta))
        )
        return 1 - (without - null) / (with_them - null) if with_them > null else np.nan

    def information_by_group(self) -> Iterator[Row]:
        base, models = self.fits[0], self.models
        thirds = pd.qcut(pd.Series(base.last.x @ base.beta).rank(method="first"), 3, ["low", "middle", "high"])
        groups = dict(self.part.p[models.rows].items()) | {
            f"{t} baseline risk": thirds == t for t in thirds.cat.categories
        }
        for name, members in groups.items():
            weights = members.to_numpy(float)
            share = self.new_information(weights) if weights @ models.event >= 20 else np.nan
            yield {
                "group": name,
                "n": round(weights.sum()),
                "events": round(weights @ models.event),
                "new_information": share,
            }

    def lasso(self) -> Iterator[Row]:
        models, count = self.models, self.ratios.shape[1]
        design = np.hstack([models.terms, self._design])
        beta = cox_lasso(models.time, models.event, design, self.part.subjects.folds[models.rows])
        plain = self.fits[1].beta[:count] * models.terms.std(axis=0)
        for name, shrunk, own in zip(self.part.p.columns[1:], beta, plain, strict=False):
            yield {"profile": name, "hr_per_sd": np.exp(own), "lasso_hr_per_sd": np.exp(shrunk), "kept": bool(shrunk)}

    def shifts(self, reference: dict[str, float]) -> Iterator[Row]:
        """Log hazard ratios for moving a tenth of the population's weight from the concordant profile to another."""
        own, full = self.part.parameters, self.fits[1]
        z = own.mixture.weights @ own.mixture.means + SHIFT * (own.mixture.means - own.mixture.means[0])
        usual = dict(zip(self.part.model.facts["covariates"], np.median(self.part.values[1], axis=0), strict=True))
        covariates = np.tile([reference.get(plain(name), value) for name, value in usual.items()], (len(z), 1))
        people = self._frame(own.residuals.expected(covariates) + z * own.residuals.spread, covariates)
        design = self.derive(people.reindex(columns=self.people.columns, fill_value=0.0)).to_numpy(float)
        # The models adjust for uncorrelated combinations of the design's columns.
        scale = self._design.std(axis=0).clip(min=1e-12)
        combinations = np.linalg.lstsq((self._design - self._design.mean(axis=0)) / scale, self.models.nuisance, 1e-7)[
            0
        ]
        ratios = log_ratios(np.exp(own.mixture.log_probabilities(z))) / self.ratios.std(axis=0)
        rows = np.hstack([ratios, (design - design[0]) / scale @ combinations])
        inflation = full.design_effect(slice(ratios.shape[1]), self.models.clusters).mean()
        for name, d in zip(own.names[1:], rows[1:] - rows[0], strict=True):
            yield {"profile": name, "effect": d @ full.beta, "se": np.sqrt(inflation * d @ full.variance @ d)}

    @cached_property
    def _design(self) -> np.ndarray:
        return design_matrix(self.models.subjects.sample.covariates[self.models.rows])

    def _frame(self, x: np.ndarray, covariates: np.ndarray) -> pd.DataFrame:
        model = self.part.model
        return pd.DataFrame(
            np.hstack([model.natural(x), covariates]), columns=[*map(plain, model.markers + model.facts["covariates"])]
        )
