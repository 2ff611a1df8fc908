"""The figures of an explanation, with their captions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deltabmi.analyses.explanation.features import Features, label_of
from deltabmi.analyses.explanation.traversals import (
    MIDDLE,
    ONE_SD,
    STEPS,
    Traversal,
    all_leads,
    largest_move,
    rhythm_strip,
)
from deltabmi.analyses.scored import with_unit
from deltabmi.ecg.beats import BEAT_RATE
from deltabmi.models.ecg.vae import RATE
from deltabmi.plots import attribution
from deltabmi.plots.ecg import ecg_grid
from deltabmi.privacy import shown_count
from deltabmi.runs.findings import Plot

RANKED, DEPENDENT, MAX_MEASUREMENTS = 12, 6, 20
STRIP_SECONDS = 4.6
GROUP_SHARE, MIN_GROUP = 0.1, 10  # a mean of fewer beats is too like a person's own


def traversal_figures(
    traversals: Sequence[Traversal], leads: tuple[str, ...], target: str, unit: str
) -> dict[str, Plot]:
    figures = {}
    for rank, traversal in enumerate(traversals, start=1):
        label, (low, *_, high) = label_of(traversal.feature), traversal.predictions
        title = f"{label}: predicted {target} {low:.1f} → {high:.1f} {unit}"
        caption = f"{label}, rank {rank}, decoded from −3 to +3 SD. It changes {traversal.changes}."
        if traversal.feature == RATE:  # a single beat hardly shows it
            figure = _rhythm_strips(traversal, leads, title)
        else:
            figure = _overlaid_beats(traversal, leads, title)
            if (move := largest_move(traversal.beats, leads)) not in caption:
                caption += f" The trace's largest move is {move} per SD."
        figures[f"traversal_{rank}"] = Plot(figure, caption)
    return figures


def _overlaid_beats(traversal: Traversal, leads: tuple[str, ...], title: str) -> Figure:
    beats, names = all_leads(traversal.beats[::ONE_SD], leads)
    steps = [f"{step:+.0f} SD".replace("-", "−") if step else "Mean" for step in STEPS[::ONE_SD]]
    return ecg_grid(dict(zip(steps, beats, strict=True)), names, BEAT_RATE, title)


def _rhythm_strips(traversal: Traversal, leads: tuple[str, ...], title: str) -> Figure:
    (beats, names), rates = all_leads(traversal.beats[::MIDDLE], leads), traversal.rates[::MIDDLE]
    lead = names.index("II") if "II" in names else 0
    strips = [rhythm_strip(beat[lead], rate, STRIP_SECONDS) for beat, rate in zip(beats, rates, strict=True)]
    legend = f"Lead {names[lead]} at −3 SD, the mean and +3 SD, in beats a minute"
    return ecg_grid({legend: np.stack(strips)}, [f"{rate:.0f}" for rate in rates], BEAT_RATE, title)


def attribution_figures(
    values: pd.DataFrame, shap: pd.DataFrame, ranking: pd.DataFrame, related: pd.DataFrame, unit: str
) -> dict[str, Plot]:
    top = list(ranking["feature"][:RANKED])
    values, shap = (table[top].rename(columns=label_of) for table in (values, shap))
    in_unit = with_unit("", unit)
    figures = {
        "shap": Plot(
            attribution.ranking_and_beeswarm(values, shap, ranking[:RANKED], in_unit),
            "The features that matter most. Left: mean |SHAP| with its 95% interval. Right: a mark for each person.",
        ),
        "dependence": Plot(
            attribution.dependence(
                values.rename(columns={"Heart rate": "Heart rate (bpm)"}), shap.iloc[:, :DEPENDENT], in_unit
            ),
            "What each of the top features adds to a person's prediction, against its value.",
        ),
    }
    r = related.pivot(index="x", columns="y", values="r").reindex(index=top, columns=related["y"].unique())
    r = r.astype(float).dropna(axis=1, how="all")
    if r.size:
        shown = r.columns[r.abs().max().rank(ascending=False, method="first") <= MAX_MEASUREMENTS]
        figures["correlations"] = Plot(
            attribution.correlation_map(r[shown].rename(index=label_of)),
            "Correlations of the top features with ECG measurements, written out from |r| = 0.2.",
        )
    return figures


def group_figures(features: Features, people: pd.DataFrame, target: str) -> dict[str, Plot]:
    figures, store = {}, features.run.inputs.data.open()["beat"]
    for column, label in {"predicted": f"predicted {target}", "delta": f"Δ{target}"}.items():
        rows = people.dropna(subset=column).sort_values(column)["cache_row"].to_numpy()
        size = max(MIN_GROUP, round(GROUP_SHARE * len(rows)))
        if len(rows) < 2 * size:
            continue
        means = np.stack([store[group].mean(axis=0, dtype=float) for group in (rows[:size], rows[-size:])])
        beats, names = all_leads(means, features.vae.leads)
        figures[f"mean_beats_{column}"] = Plot(
            ecg_grid(dict(zip(("Lowest", "Highest"), beats, strict=True)), names, BEAT_RATE, f"Mean beats by {label}"),
            f"Means of the median beats of the {shown_count(size)} held-out people with the lowest {label}, and of as "
            "many with the highest.",
        )
    return figures
