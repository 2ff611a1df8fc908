"""Curves: over time, over removed analytes, and over a classifier's thresholds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deltabmi.plots.style import BLUE, FULL_WIDTH, GREY, new_figure, short, styled


@styled()
def removal_curve(table: pd.DataFrame, label: str) -> Figure:
    figure, (axes,) = new_figure(5.2, 3.2)
    axes.fill_between(table["step"], table["r2_low"], table["r2_high"], color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(table["step"], table["r2"], ".-", color=BLUE, markersize=4)
    first = "\n".join(f"{row.step}. {short(row.removed)}" for row in table[1:7].itertuples())
    axes.text(1.02, 1, first, transform=axes.transAxes, va="top", fontsize=7.5, color=GREY)
    axes.set(xlabel="Analytes removed", ylabel=label, ylim=(min(0, table["r2_low"].min()), None))
    axes.locator_params(axis="x", integer=True)
    return figure


@styled()
def roc_curves(curves: Mapping[str, tuple[np.ndarray, np.ndarray, float]]) -> Figure:
    figure, (axes,) = new_figure(4.2, 4)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
    for number, (name, (false, true, area)) in enumerate(curves.items()):
        axes.plot(false, true, color=f"C{2 * number % 7}", label=f"{short(name)}: {area:.2f}")
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1.01))
    axes.legend(loc="lower right", title="AUC", alignment="left", fontsize=7.5)
    return figure


@styled()
def trajectories(table: pd.DataFrame, label: str) -> Figure:
    """A panel for each group, and in it a line for each source: change with its interval, and no_change, by month."""
    sources, groups = list(table["source"].unique()), table.dropna(subset="change").groupby("group", sort=False)
    figure, panels = new_figure(min(FULL_WIDTH, 2.2 + 2 * len(groups)), 3, columns=len(groups), sharey=True)
    handles = {}
    for axes, (group, part) in zip(panels, groups, strict=True):
        axes.axhline(0, color=GREY, linewidth=0.6)
        for source, line in part.groupby("source", sort=False):
            colour = f"C{sources.index(source)}"
            axes.fill_between(
                line["month"], line["change_low"], line["change_high"], color=colour, alpha=0.12, linewidth=0
            )
            (handles[source],) = axes.plot(line["month"], line["change"], ".-", color=colour)
            axes.plot(line["month"], line["no_change"], "--", color=colour, linewidth=0.8)
        axes.set(
            title=f"{group.capitalize()}\n{part['n'].max():,} people", xlabel="Months", xticks=part["month"].unique()
        )
    panels[0].set_ylabel(label)
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=min(len(handles), 6))
    return figure
