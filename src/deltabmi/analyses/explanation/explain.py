"""analysis=explain: which features of the heartbeat push the network's prediction up or down?"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import Interval

from deltabmi.analyses.explanation.features import Features, features_of, in_sds, label_of, measurements_of
from deltabmi.analyses.explanation.figures import attribution_figures, group_figures, traversal_figures
from deltabmi.analyses.explanation.traversals import (
    NOTABLE_SDS,
    STEPS,
    Traversal,
    decode_along,
    explorer_data,
    largest_move,
    moved_measurements,
)
from deltabmi.analyses.scored import Scored, amount, with_unit
from deltabmi.cohort.names import name_and_unit
from deltabmi.errors import Unavailable
from deltabmi.models.ecg.vae import RATE
from deltabmi.options import Count, Draws, Positive, Seed
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Findings, Table
from deltabmi.stats.accuracy import bootstrap_accuracy, bootstrap_means
from deltabmi.stats.correlation import adjusted_slopes, correlations
from deltabmi.stats.surrogate import Surrogate, fit_surrogate

MAX_EXPLAINED, MAX_AVERAGED = 3000, 300  # people, for SHAP and for partial dependence
TOLD = 3
PAIR = {"x": "feature", "y": "measurement"}


@dataclass(frozen=True)
class Explain:
    """The options are explained in configs/analysis/explain.yaml."""

    traversals: Count
    measurements: str | None
    depth: Annotated[int, Interval(ge=1, le=12)]
    learning_rate: Positive
    draws: Draws
    seed: Seed

    def run(self, scored: Scored) -> Findings:
        features = features_of(scored)
        target, unit = name_and_unit(scored.main.model.target)
        people = features.split("test").drop_duplicates("person_id")
        # What a factor means owes nothing to the network or its target, so everyone can tell it.
        everyone = features.visits.drop_duplicates("person_id")
        measured, units = measurements_of(scored, features, everyone, self.measurements)
        related = correlations(everyone[features.names], measured)
        slopes = adjusted_slopes(in_sds(features.vae, everyone[features.names]), measured)

        surrogate, fit = self._fit(features, features.names)
        if not fit["r2_low"] > 0:
            raise Unavailable(
                "The beat's factors do not reproduce this model's predictions, so they cannot explain it."
            )
        fits: list[dict[str, Any]] = [{"features": "factors and heart rate", **fit}]
        if features.vae.active:
            fits.append({"features": "factors alone", **self._fit(features, features.vae.active)[1]})
        explained = people.sample(min(len(people), MAX_EXPLAINED), random_state=self.seed)
        values = explained[features.names]
        shap = pd.DataFrame(surrogate.shap_values(values.to_numpy()), values.index, values.columns)
        ranking = self._ranking(shap, explained["unit"])

        def traverse(name: str) -> Traversal:
            beats, rates = decode_along(features.vae, name)
            others, along = values.to_numpy()[:MAX_AVERAGED], features.vae.value_at(name, STEPS)
            predictions = surrogate.partial_dependence(others, features.names.index(name), along)
            moved = moved_measurements(slopes[slopes["x"] == name], units) or largest_move(beats, features.vae.leads)
            changes = f"{moved} per SD"
            if name == RATE:
                changes = f"the heart rate from {rates[0]:.0f} to {rates[-1]:.0f} bpm over ±3 SD"
            return Traversal(name, beats, rates, predictions, changes)

        traversals = [traverse(name) for name in ranking["feature"]]
        ranking = ranking.assign(rise=[t.rise for t in traversals], changes=[t.changes for t in traversals])
        metrics = {
            f"explain/surrogate_{name}{end}": fit[name + end] for name in ("r", "r2") for end in ("", "_low", "_high")
        }
        metrics |= {"explain/n": fit["n"], "explain/surrogate_r2_without_heart_rate": fits[-1]["r2"]}
        metrics |= {f"explain/mean_abs_shap/{row.feature}": row.mean_abs_shap for row in ranking.itertuples()}
        return Findings(
            title="What the network sees",
            answer=_answer(fit, traversals, target, unit),
            methods=self._methods(scored, features, surrogate, len(explained)),
            metrics=metrics,
            tables={
                "surrogate": Table(
                    pd.DataFrame(fits), f"How well XGBoost reproduces the predicted {target} of held-out people."
                ),
                "shap": Table(
                    ranking,
                    f"Features by their effect on the {with_unit(f'predicted {target}', unit)}. Rise is its mean "
                    f"change from −1 to +1 SD; {RATE} is the heart rate.",
                ),
                "correlations": Table(related.rename(columns=PAIR), "Each feature against each ECG measurement."),
                "changes": Table(
                    slopes.rename(columns=PAIR), "Change in each measurement for one SD of a feature, the others fixed."
                ),
            },
            figures=traversal_figures(traversals[: self.traversals], features.vae.leads, target, unit)
            | attribution_figures(values, shap, ranking, related, unit)
            | group_figures(features, people, target),
            private={"shap": explained[["person_id", "visit_id"]].join(shap)},
            explorer=explorer_data(traversals, features.vae.leads, f"predicted {target}", unit),
            rank=20,
        )

    def _fit(self, features: Features, names: list[str]) -> tuple[Surrogate, dict[str, float]]:
        train, val, test = (
            (rows[names].to_numpy(), rows["predicted"].to_numpy())
            for rows in map(features.split, ("train", "val", "test"))
        )
        surrogate, rows = fit_surrogate(train, val, self.depth, self.learning_rate, self.seed), features.split("test")
        found = bootstrap_accuracy(
            surrogate.predict(test[0]), test[1], pd.factorize(rows["unit"])[0], self.draws, self.seed
        )
        counts = {"n": rows["person_id"].nunique(), "n_visits": len(rows)}
        return surrogate, counts | found["r"].columns("r") | found["r2"].columns("r2")

    def _ranking(self, shap: pd.DataFrame, units: pd.Series) -> pd.DataFrame:
        sizes = bootstrap_means(np.abs(shap.to_numpy()), pd.factorize(units)[0], self.draws, self.seed)
        ranking = pd.DataFrame(
            {"feature": name, "n": len(shap), **size.columns("mean_abs_shap")}
            for name, size in zip(shap, sizes, strict=True)
        )
        return ranking.sort_values("mean_abs_shap", ascending=False, kind="stable", ignore_index=True)

    def _methods(self, scored: Scored, features: Features, surrogate: Surrogate, explained: int) -> str:
        train, val, test = (shown_count(features.split(s)["person_id"].nunique()) for s in ("train", "val", "test"))
        source = f"the block {self.measurements}" if self.measurements else "those of the median beat"
        return ("The external cohort was split anew by person. " if scored.main.external else "") + (
            f"XGBoost ({surrogate.booster.num_boosted_rounds()} trees of depth {self.depth}, learning rate "
            f"{self.learning_rate:g}) was fitted from {len(features.vae.active)} active VAE factors and the heart "
            f"rate to the network's prediction in {train} people, stopped early on {val}, and scored on {test} "
            f"others, with 95% intervals from {self.draws:,} bootstrap resamples of people. Features were ranked by "
            f"mean |SHAP| (TreeSHAP) at the first visit of {shown_count(explained)} held-out people. Each was decoded "
            "from −3 to +3 SD with the others at their means; the prediction beside it is the surrogate's partial "
            f"dependence. For the captions, ECG measurements ({source}) were regressed on all features in all "
            f"people. A caption names up to three that move by {NOTABLE_SDS} of their SD or more with Holm's p < "
            "0.05, or else where the decoded beat moves most. Factors differ between VAE runs, and describe the "
            "network, not causes."
        )


def _answer(fit: dict[str, float], traversals: list[Traversal], target: str, unit: str) -> list[str]:
    return [
        f"Features of the median beat reproduce the predicted {target} of {shown_count(fit['n'])} held-out people "
        f"with R² {fit['r2']:.2f} (95% CI {fit['r2_low']:.2f} to {fit['r2_high']:.2f}). From 1 SD below the mean to 1 "
        "SD above, those that matter most do this:",
        *(
            f"{label_of(t.feature)} {'raises' if t.rise > 0 else 'lowers'} it by {amount(abs(t.rise), unit)}. "
            f"It changes {t.changes}."
            for t in traversals[:TOLD]
        ),
    ]
