"""Curves of risk models, with a panel for each outcome."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from deltabmi.plots.style import BLUE, FULL_WIDTH, GREY, ORANGE, new_figure, short, styled
from deltabmi.plots.survival import spaced_ticks
from deltabmi.privacy import is_small

COLUMNS = 4


@styled()
def decision_curves(curves: pd.DataFrame, exposure: str) -> Figure:
    figure, panels = _panels(curves, "Risk threshold", "Net benefit per 100")
    for axes, own in panels:
        lines = {
            "treat_all": ("Act on everyone", GREY),
            "base": ("Covariates", BLUE),
            "full": (f"With {exposure}", ORANGE),
        }
        for column, (label, colour) in lines.items():
            axes.plot(own["threshold"], 100 * own[column], color=colour, label=label)
        top = 110 * max(own[list(lines)].max().max(), 1e-3)
        axes.axhline(0, color="black", linewidth=0.7)
        axes.set_ylim(-0.12 * top, top)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0 if own["threshold"].max() > 0.05 else 1))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


@styled()
def ratio_curves(curves: pd.DataFrame, exposure: str) -> Figure:
    figure, panels = _panels(curves, exposure, "Hazard ratio")
    for axes, own in panels:
        axes.fill_between(own["exposure"], own["hr_low"], own["hr_high"], color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(own["exposure"], own["hr"], color=BLUE)
        axes.axhline(1, color=GREY, linewidth=0.8, linestyle="--")
        axes.set_yscale("log")
        ticks = spaced_ticks(*axes.get_ylim())
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.yaxis.set_minor_formatter(NullFormatter())
    return figure


@styled()
def calibration_plot(groups: pd.DataFrame) -> Figure:
    figure, panels = _panels(groups, "Predicted risk", "Observed risk")
    for axes, own in panels:
        own = own[~own["events"].map(is_small)]
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle="--")
        axes.vlines(own["predicted"], own["observed_low"], own["observed_high"], color=BLUE, linewidth=0.9)
        axes.plot(own["predicted"], own["observed"], "o", color=BLUE, markersize=3)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda value, _: f"{100 * value:.3g}%")
    return figure


def _panels(table: pd.DataFrame, across: str, up: str) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    parts = dict(list(table.groupby("outcome", sort=False)))
    columns = min(len(parts), COLUMNS)
    rows = -(-len(parts) // columns)
    figure, panels = new_figure(min(FULL_WIDTH, 2.2 + 2.2 * columns), 0.4 + 2.1 * rows, rows, columns)
    for number, (axes, title) in enumerate(zip(panels, parts, strict=False)):
        axes.set_title(short(title, 24), fontsize=7.5)
        axes.set(xlabel=across, ylabel=up * (number % columns == 0))
    for axes in panels[len(parts) :]:
        axes.remove()
    return figure, zip(panels, parts.values(), strict=False)
