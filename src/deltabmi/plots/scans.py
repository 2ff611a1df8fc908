"""Many tests at once: Manhattan, QQ and volcano plots."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import beta

from deltabmi.plots.style import BLUE, FULL_WIDTH, GREY, ORANGE, PALETTE, new_figure, short, styled

HEIGHT = "−log₁₀ p"
MOST_LABELS, LINE = 10, 0.052  # a line of text as a share of the panel's height


def strength(p: pd.Series | np.ndarray) -> np.ndarray:
    return -np.log10(np.clip(np.asarray(p, float), 1e-300, 1))


@styled()
def disease_manhattan(table: pd.DataFrame, threshold: float) -> Figure:
    """`table` has name, group, p and `up`, in the order to draw."""
    figure, (axes,) = new_figure(FULL_WIDTH, 4.4)
    group = pd.factorize(table["group"])[0]
    x = pd.Series(np.arange(len(table)) + group * (1 + len(table) / 45), table.index)
    colours = np.array(PALETTE)[group % len(PALETTE)]
    for marker, rows in (("^", table["up"]), ("v", ~table["up"])):
        axes.scatter(x[rows], strength(table["p"][rows]), s=16, marker=marker, c=colours[rows], linewidths=0)
    centres = x.groupby(table["group"], sort=False).mean()
    axes.set_xticks(centres, centres.index, rotation=50, ha="right", rotation_mode="anchor")
    _finish(axes, x, table["p"], table["name"], threshold)
    return figure


@styled()
def genome_manhattan(table: pd.DataFrame, threshold: float, names: pd.Series) -> Figure:
    """`table` has chromosome, position and p; `names` label some of its rows."""
    figure, (axes,) = new_figure(FULL_WIDTH, 3)
    spans = table.groupby("chromosome")["position"].max()
    spans += 0.08 * spans.mean()
    x = table["position"] + table["chromosome"].map(spans.cumsum() - spans)
    # Of points that would land on one pixel, one is enough.
    pixels = (2000 * x / x.max()).round() * 1e5 + np.round(60 * strength(table["p"]))
    for odd, colour in ((0, BLUE), (1, GREY)):
        own = ~pixels.duplicated() & (table["chromosome"].map(dict(map(reversed, enumerate(spans.index)))) % 2 == odd)  # type: ignore[arg-type]
        axes.plot(
            x[own], strength(table["p"][own]), ".", color=colour, markersize=3, markeredgewidth=0, rasterized=True
        )
    hits = table["p"] < threshold
    axes.plot(x[hits], strength(table["p"][hits]), ".", color=ORANGE, markersize=6, markeredgewidth=0, rasterized=True)
    axes.set_xticks(spans.cumsum() - spans / 2, spans.index, fontsize=6.5)
    axes.set_xlabel("Chromosome")
    _finish(axes, x, table["p"], names, threshold)
    return figure


@styled()
def qq_plot(p: np.ndarray, note: str) -> Figure:
    figure, (axes,) = new_figure(3.3, 3.2)
    ranks = np.unique(np.r_[1 : min(len(p), 500) + 1, np.geomspace(1, len(p), 1000).round().astype(int)])
    expected = strength((ranks - 0.5) / len(p))
    high, low = (strength(beta.ppf(level, ranks, len(p) + 1 - ranks)) for level in (0.025, 0.975))
    axes.fill_between(expected, low, high, color=GREY, alpha=0.2, linewidth=0)
    axes.plot([0, expected[0]], [0, expected[0]], color=GREY, linewidth=0.8)
    axes.plot(expected, strength(np.sort(p)[ranks - 1]), ".", color=BLUE, markersize=3, rasterized=True)
    axes.text(0.04, 0.97, note, transform=axes.transAxes, va="top")
    axes.set(xlabel=f"Expected {HEIGHT}", ylabel=f"Observed {HEIGHT}")
    return figure


@styled()
def volcano(table: pd.DataFrame, threshold: float, label: str) -> Figure:
    """`table` has feature, effect and p."""
    figure, (axes,) = new_figure(5.2, 3.6)
    colours = np.select([table["p"] >= threshold, table["effect"] > 0], [GREY, ORANGE], BLUE)
    axes.scatter(table["effect"], strength(table["p"]), s=12, c=colours, linewidths=0)
    reach = 1.15 * table["effect"].abs().max()
    axes.set(xlabel=label, xlim=(-reach, reach))
    _finish(axes, table["effect"], table["p"], table["feature"], threshold)
    return figure


def _finish(axes: Axes, x: pd.Series, p: pd.Series, names: pd.Series, threshold: float) -> None:
    """The threshold, and labels for the strongest hits, moved apart where they would overlap."""
    top = 1.1 * max(strength(p).max(), 1.2 * strength(np.array(threshold)))
    axes.axhline(float(strength(np.array(threshold))), color=ORANGE, linewidth=0.8, linestyle="--")
    axes.set(ylabel=HEIGHT, ylim=(0, top))
    (left, right), taken = axes.get_xlim(), list[tuple[float, float, float]]()
    hits = p[names.index][p[names.index] < threshold].nsmallest(MOST_LABELS)
    for row, height in zip(hits.index, strength(hits), strict=True):
        text, at, level = short(str(names[row]), 30), (x[row] - left) / (right - left), height / top
        width = 0.06 * len(text) / axes.figure.get_figwidth()  # type: ignore[union-attr]
        start = at + 0.015 if at + width < 0.98 else at - 0.015 - width
        while any(start < end and begin < start + width and abs(level - y) < LINE for begin, end, y in taken):
            level -= LINE / 4
        if level > 0.04:
            taken.append((start, start + width, level))
            axes.annotate(
                text,
                (x[row], height),
                (start if start > at else start + width, level),
                textcoords="axes fraction",
                fontsize=7,
                va="center",
                ha="left" if start > at else "right",
                arrowprops={
                    "arrowstyle": "-",
                    "color": GREY,
                    "linewidth": 0.4,
                    "shrinkA": 0,
                    "relpos": (int(start < at), 0.5),
                },
            )
