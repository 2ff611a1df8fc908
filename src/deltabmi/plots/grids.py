"""Grids of small plots: maps of people, curves and histograms; and plain bars."""

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from deltabmi.plots.attribution import DIVERGING
from deltabmi.plots.style import FULL_WIDTH, PALETTE, new_figure, short, styled

PALE = "#B8BEC7"
COLOURS = [PALE, *PALETTE[:1], *PALETTE[2:]]
NAMED = 45  # more names than this cannot be read


@styled()
def people_maps(panels: Mapping[str, tuple[np.ndarray, pd.Series | None]], columns: int = 4) -> Figure:
    """Each panel has places, and perhaps a group for each. The largest group is pale."""
    groups = [labels for _, labels in panels.values() if labels is not None]
    levels = list(pd.concat(groups).value_counts().index) if groups else []
    figure, plots = _grid(list(panels), columns)
    handles = {}
    for axes, (places, labels) in zip(plots, panels.values(), strict=True):
        size = float(np.clip(4000 / len(places), 0.5, 5))
        for number, level in enumerate([None] if labels is None else levels):
            own = places if labels is None else places[(labels == level).to_numpy()]
            colour = COLOURS[number % len(COLOURS)]
            handles[level] = axes.scatter(own[:, 0], own[:, 1], s=size, color=colour, linewidths=0, rasterized=True)
        axes.set(xticks=[], yticks=[])
    if len(levels) > 1:
        legend = figure.legend(
            [handles[level] for level in levels], map(short, levels), loc="outside upper center", ncols=5
        )
        for handle in legend.legend_handles:
            handle.set_sizes([25])  # type: ignore[union-attr]
    return figure


@styled()
def rate_maps(panels: Mapping[str, pd.DataFrame], label: str) -> Figure:
    """Each table has x, y and `ratio`: that of the region in which the person lies."""
    figure, plots = _grid(list(panels), 4)
    for axes, own in zip(plots, panels.values(), strict=True):
        marks = axes.scatter(
            own["x"],
            own["y"],
            3,
            np.log2(own["ratio"]),
            cmap=DIVERGING,
            vmin=-1.5,
            vmax=1.5,
            linewidths=0,
            rasterized=True,
        )
        axes.set(xticks=[], yticks=[], facecolor="#E5E7EB")
    figure.colorbar(marks, ax=plots, label=label, ticks=[-1, 0, 1], aspect=30).set_ticklabels(["0.5", "1", "2"])
    return figure


@styled()
def small_curves(
    table: pd.DataFrame, panel: str, x: str, y: str, series: str | None, labels: Sequence[str], columns: int = 4
) -> Figure:
    """A plot for each `panel`, and in it a line for each `series`. `labels` are those of the two axes."""
    parts = dict(list(table.groupby(panel, sort=False)))
    names, handles = list(table[series].unique()) if series else [""], {}
    figure, plots = _grid(list(parts), columns)
    for number, (axes, part) in enumerate(zip(plots, parts.values(), strict=True)):
        for colour, name in enumerate(names):
            own = part[part[series] == name] if series else part
            (handles[name],) = axes.plot(own[x], own[y], color=f"C{colour}", rasterized=len(own) > 60)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=pd.api.types.is_integer_dtype(part[x])))
        axes.set(xlabel=labels[0], ylabel=labels[1] * (number % columns == 0))
    if len(names) > 1:
        figure.legend(
            handles.values(), handles, loc="outside upper center", ncols=4 if sum(map(len, names)) < 80 else 2
        )
    return figure


@styled()
def blocked_correlations(r: pd.DataFrame, sizes: Mapping[str, int]) -> Figure:
    """`r` is in the order of the categories."""
    figure, (axes,) = new_figure(FULL_WIDTH, 6)
    figure.colorbar(axes.imshow(r, cmap=DIVERGING, vmin=-1, vmax=1), label="Spearman's r", aspect=35)
    edges = np.cumsum([0, *sizes.values()]) - 0.5
    axes.hlines(edges, edges[0], edges[-1], color="black", linewidth=0.5)
    axes.vlines(edges, edges[0], edges[-1], color="black", linewidth=0.5)
    axes.set_xticks((edges[1:] + edges[:-1]) / 2, list(sizes), rotation=90 * (len(sizes) > 12))
    axes.set_yticks(*((range(len(r)), map(short, r.index)) if len(r) <= NAMED else ([], [])), fontsize=7)
    return figure


@styled()
def bars(values: pd.Series, label: str) -> Figure:
    figure, (axes,) = new_figure(5.2, 0.9 + 0.22 * len(values))
    axes.barh(range(len(values)), values, 0.65)
    axes.set_yticks(range(len(values)), map(short, values.index))
    axes.set(xlabel=label, ylim=(len(values) - 0.4, -0.6))
    return figure


@styled()
def null_histograms(nulls: Mapping[str, np.ndarray], observed: float, label: str) -> Figure:
    figure, plots = _grid([f"Shuffled {name}" for name in nulls], 4)
    edges = np.histogram_bin_edges([observed, *np.concatenate(list(nulls.values()))], 25)
    for axes, values in zip(plots, nulls.values(), strict=True):
        axes.hist(values, list(edges), color=PALE)
        axes.axvline(observed, color=PALETTE[2])
        axes.set(xlabel=label)
    return figure


def _grid(titles: list[str], most: int) -> tuple[Figure, list[Axes]]:
    columns = min(len(titles), most)
    rows, side = -(-len(titles) // columns), min(3.0, FULL_WIDTH / columns)
    figure, plots = new_figure(max(4.6, side * columns), 0.4 + (side + 0.1) * rows, rows, columns)
    for axes, title in zip(plots, titles, strict=False):
        axes.set_title(fill(title, int(13 * side)), fontsize=7.5)
    for axes in plots[len(titles) :]:
        axes.remove()
    return figure, plots[: len(titles)]
