"""Estimates and distributions of many things side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from deltabmi.plots.style import BLUE, FULL_WIDTH, GREY, ORANGE, new_figure, short, styled
from deltabmi.plots.survival import spaced_ticks
from deltabmi.privacy import SMALLEST_COUNT

MIN_FOR_BOX = 20  # of fewer people, a percentile is nearly one person's value


@styled()
def dots(
    table: pd.DataFrame,
    row: str,
    value: str,
    label: str,
    series: str | None = None,
    panel: str | None = None,
    zero: bool = True,
    line: float = 0,
) -> Figure:
    """`value` with its interval for each `row`, in a colour for each `series` and a plot for each `panel`."""
    rows, colours = list(table[row].unique()), list(table[series].unique()) if series else [""]
    parts = list(table.groupby(panel, sort=False)) if panel else [("", table)]
    height = 1 + 0.3 * (len(colours) > 1) + len(rows) * max(0.19, 0.07 * len(colours))
    figure, panels = new_figure(
        FULL_WIDTH if len(parts) > 1 else 5.6, height, columns=len(parts), sharey=True, sharex=True
    )
    handles = {}
    for axes, (title, part) in zip(panels, parts, strict=True):
        for number, name in enumerate(colours):
            own = part[part[series] == name] if series else part
            y = own[row].map(rows.index) + 0.75 * ((number + 0.5) / len(colours) - 0.5)
            axes.hlines(y, own[f"{value}_low"], own[f"{value}_high"], color=f"C{number}", linewidth=1)
            (handles[name],) = axes.plot(own[value], y, "o", color=f"C{number}", markersize=3.2)
        for stripe in range(0, len(rows), 2):
            axes.axhspan(stripe - 0.5, stripe + 0.5, color="#F3F4F6", linewidth=0, zorder=0)
        if zero:
            axes.axvline(line, color=GREY, linewidth=0.8, linestyle="--")
        axes.set(title=title, xlabel=label, ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), map(short, rows))
    if len(colours) > 1:
        figure.legend(
            handles.values(),
            handles,
            loc="outside upper center",
            ncols=2 if sum(map(len, colours)) > 50 and not panel else min(len(colours), 4),
        )
    return figure


@styled()
def ratio_dots(table: pd.DataFrame, row: str, value: str, label: str, series: str, panel: str | None = None) -> Figure:
    figure = dots(table, row, value, label, series, panel, line=1)
    for axes in figure.axes:
        axes.set_xscale("log")
        ticks = spaced_ticks(*axes.get_xlim())
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_xticks([], minor=True)
    return figure


@styled()
def boxes(
    panels: Mapping[str, Mapping[str, np.ndarray]], label: str, paired: bool = False, people: bool = True
) -> Figure:
    """`paired` alternates two colours. Whiskers end at people's 5th and 95th percentiles, or else the extremes."""
    names = list(dict.fromkeys(name for groups in panels.values() for name in groups))
    width = FULL_WIDTH if len(panels) > 1 else 5.2
    figure, plots = new_figure(width, 1 + 0.2 * len(names), columns=len(panels), sharey=True, sharex=True)
    for axes, (title, groups) in zip(plots, panels.items(), strict=True):
        axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
        for name, values in groups.items():
            y = names.index(name)
            if people and len(values) < MIN_FOR_BOX:
                continue
            low, first, middle, third, high = np.percentile(
                values, [5, 25, 50, 75, 95] if people else [0, 25, 50, 75, 100]
            )
            colour = ORANGE if (y % 2 if paired else middle > 0) else BLUE
            axes.hlines(y, low, high, color=colour, linewidth=0.9)
            axes.barh(y, third - first, 0.6, first, color=colour, alpha=0.45, edgecolor=colour)
            axes.vlines(middle, y - 0.3, y + 0.3, color=colour)
        axes.use_sticky_edges = False
        axes.set(title=short(title, max(12, 72 // len(panels))), xlabel=label, ylim=(len(names) - 0.4, -0.6))
        axes.set_yticks(range(len(names)), map(short, names))
    return figure


@styled()
def stacked_shares(table: pd.DataFrame, panel: str, row: str, shares: Sequence[str], label: str) -> Figure:
    """Each share has its count in n_SHARE, and is not drawn if that is small."""
    parts, rows = table.groupby(panel, sort=False), list(table[row].unique())
    columns = min(len(parts), 4)
    lines = -(-len(parts) // columns)
    figure, panels = new_figure(
        min(FULL_WIDTH, 2 + 2 * columns), 0.6 + 1.6 * lines, lines, columns, sharey=True, sharex=True
    )
    for axes, (title, part) in zip(panels, parts, strict=False):
        left = np.zeros(len(part))
        for share, colour in zip(shares, (ORANGE, BLUE), strict=True):
            widths = part[share].where(part[f"n_{share}"] >= SMALLEST_COUNT, 0).to_numpy()
            axes.barh(part[row].map(rows.index), widths, 0.65, left, color=colour, label=f"Inferred {share}")
            left = left + widths
        axes.set(title=short(title), xlabel=label, ylim=(len(rows) - 0.4, -0.6))
        axes.set_yticks(range(len(rows)), [name.capitalize() for name in rows])
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes in panels[len(parts) :]:
        axes.remove()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure
