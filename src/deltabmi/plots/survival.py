"""Cumulative-incidence curves and forest plots."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from deltabmi.plots.style import BLUE, FULL_WIDTH, GREY, new_figure, styled
from deltabmi.privacy import SMALLEST_COUNT, shown_count

RATIO_TICKS = np.array([0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2, 3, 5, 10])


@styled()
def incidence_curves(curves: pd.DataFrame, ticks: Sequence[float], title: str, legend_title: str) -> Figure:
    """`curves` has group, years, n_at_risk and incidence with its interval, on a grid that includes `ticks`."""
    groups = curves.groupby("group", sort=False)
    below = 0.2 * (len(groups) + 1)
    figure, (axes, counts) = new_figure(4.6, 3.0 + below, rows=2, height_ratios=[2.6, below], sharex=True)
    for row, (group, curve) in enumerate(groups):
        shown, colour = curve[curve["n_at_risk"] >= SMALLEST_COUNT], f"C{row}"
        axes.step(shown["years"], shown["incidence"], where="post", color=colour, label=group, rasterized=True)
        band = shown["years"], shown["incidence_low"], shown["incidence_high"]
        axes.fill_between(*band, step="post", color=colour, alpha=0.13, linewidth=0, rasterized=True)
        for tick, at_risk in curve.set_index("years")["n_at_risk"][list(ticks)].items():
            counts.text(tick, row, shown_count(at_risk), ha="center", va="center", color=colour, fontsize=8)
    end = curves["years"].max()
    axes.set(title=title, xlabel="Years from the index visit", ylabel="Cumulative incidence", xticks=ticks)
    axes.set(xlim=(-0.06 * end, 1.04 * end), ylim=(0, None))
    axes.tick_params(labelbottom=True)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.3g}%"))
    axes.legend(title=legend_title, loc="upper left", alignment="left")
    counts.set_yticks(range(len(groups)), list(curves["group"].unique()), fontsize=8)
    counts.set_ylim(len(groups) - 0.5, -0.5)
    counts.set_title("Number at risk", fontsize=8)
    counts.tick_params(length=0, labelbottom=False)
    counts.spines[:].set_visible(False)
    return figure


@styled()
def forest(rows: pd.DataFrame, axis_label: str) -> Figure:
    """`rows` has section, label, n, events, and hr with its interval; `linear_hr` is drawn hollow beside it."""
    lines = len(rows) + rows["section"].nunique() + 1
    figure, (left, axes, right) = new_figure(
        FULL_WIDTH, 0.9 + 0.19 * lines, columns=3, width_ratios=[3.4, 2.9, 1.3], sharey=True
    )
    left.text(1, 0, "Events / people", ha="right", va="center", weight="bold")
    right.text(0, 0, "HR (95% CI)", va="center", weight="bold")
    y = 0
    for section, members in rows.groupby("section", sort=False):
        y += 1
        left.text(0, y, section, va="center", weight="bold")
        for row in members.itertuples():
            y += 1
            left.text(0.03, y, row.label, va="center")
            left.text(1, y, f"{shown_count(row.events)} / {shown_count(row.n)}", ha="right", va="center")
            if np.isnan(row.hr):
                right.text(0, y, "not estimated", va="center", color=GREY)
                continue
            axes.plot([row.hr_low, row.hr_high], [y, y], color=BLUE, linewidth=1.1)
            axes.plot(row.linear_hr, y, "o", color=GREY, markerfacecolor="none", markersize=6.5, markeredgewidth=0.7)
            axes.plot(row.hr, y, "s", color=BLUE, markersize=3.6)
            right.text(0, y, f"{row.hr:.2f} ({row.hr_low:.2f}–{row.hr_high:.2f})", va="center")

    low, high = min(0.9, rows["hr_low"].min() / 1.05), max(1.1, rows["hr_high"].max() * 1.05)
    axes.axvline(1, color=GREY, linewidth=0.8, linestyle="--")
    axes.set(xscale="log", xlim=(low, high), ylim=(y + 0.7, -0.7), xlabel=axis_label, yticks=[])
    axes.xaxis.set_major_locator(FixedLocator(spaced_ticks(low, high)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.spines["left"].set_visible(False)
    left.set_axis_off()
    right.set_axis_off()
    return figure


def spaced_ticks(low: float, high: float) -> list[float]:
    """Round ratios, outwards from 1, far enough apart on a log axis to be read."""
    ticks, gap = [1.0], np.log(high / low) / 9
    for tick in sorted(RATIO_TICKS, key=lambda ratio: abs(np.log(ratio))):
        if np.abs(np.log(tick / np.array(ticks))).min() >= gap:
            ticks.append(float(tick))
    return sorted(tick for tick in ticks if low <= tick <= high)
