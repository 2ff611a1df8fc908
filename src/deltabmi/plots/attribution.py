"""What features contribute to a prediction, and what they correlate with."""

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deltabmi.plots.style import BLUE, FULL_WIDTH, GREY, ORANGE, cloud, new_figure, short, styled

DIVERGING = mpl.colors.LinearSegmentedColormap.from_list("diverging", [BLUE, "#F3F3F3", ORANGE])
DOTS = mpl.colors.LinearSegmentedColormap.from_list("dots", [BLUE, "#B8B8B8", ORANGE])
SWARM_BINS = 80


@styled()
def ranking_and_beeswarm(values: pd.DataFrame, shap: pd.DataFrame, ranking: pd.DataFrame, unit: str) -> Figure:
    """`ranking` has, for each column of the others, mean_abs_shap with its interval."""
    figure, (bars, swarm) = new_figure(
        FULL_WIDTH, 0.9 + 0.27 * shap.shape[1], columns=2, sharey=True, width_ratios=[1, 2.2]
    )
    size, positions = ranking["mean_abs_shap"], np.arange(shap.shape[1])
    reach = [size - ranking["mean_abs_shap_low"], ranking["mean_abs_shap_high"] - size]
    bars.barh(positions, size, 0.6, xerr=np.clip(reach, 0, None), color=BLUE, error_kw={"linewidth": 0.8})
    bars.set_yticks(positions, map(short, shap))
    bars.set(xlabel=f"Mean |SHAP|{unit}", ylim=(len(positions) - 0.4, -0.6))
    swarm.axvline(0, color=GREY, linewidth=0.7)
    for position, name in enumerate(shap):
        y, ranks = position + _swarm(shap[name].to_numpy()), values[name].rank(pct=True)
        dots = swarm.scatter(shap[name], y, s=4, c=ranks, cmap=DOTS, vmin=0, vmax=1, linewidths=0, rasterized=True)
    swarm.set_xlabel(f"SHAP value{unit}")
    swarm.tick_params(left=False)
    scale = figure.colorbar(dots, ax=swarm, ticks=[0, 1], aspect=40, label="Value of the feature")
    scale.set_ticklabels(["Low", "High"])
    return figure


@styled()
def dependence(values: pd.DataFrame, shap: pd.DataFrame, unit: str) -> Figure:
    rows = -(-shap.shape[1] // 3)
    figure, panels = new_figure(FULL_WIDTH, 2.1 * rows, rows=rows, columns=3, sharey=True)
    for axes, name, label in zip(panels, shap, values, strict=False):
        axes.axhline(0, color=GREY, linewidth=0.7)
        cloud(axes, values[label].to_numpy(), shap[name].to_numpy())
        axes.set_xlabel(label)
    for axes in panels[::3]:
        axes.set_ylabel(f"SHAP value{unit}")
    for axes in panels[shap.shape[1] :]:
        axes.remove()
    return figure


@styled()
def correlation_map(r: pd.DataFrame, label: str = "Pearson's r", limit: float = 1) -> Figure:
    figure, (axes,) = new_figure(FULL_WIDTH, 1.4 + 0.24 * len(r))
    cells = axes.imshow(r, cmap=DIVERGING, vmin=-limit, vmax=limit, aspect="auto")
    axes.set_xticks(range(r.shape[1]), map(short, r), rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(r)), map(short, r.index))
    for (row, column), value in np.ndenumerate(r.to_numpy()):
        if abs(value) >= 0.2:
            axes.text(column, row, f"{value:.2f}".replace("-", "−"), ha="center", va="center", fontsize=7)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(cells, ax=axes, aspect=30, label=label)
    return figure


def _swarm(x: np.ndarray) -> np.ndarray:
    """Offsets that stack marks of nearly one value to either side of their row."""
    bins = pd.Series(np.round(SWARM_BINS * (x - x.min()) / (np.ptp(x) or 1)))
    place = bins.groupby(bins).cumcount().to_numpy()
    return 0.8 * np.ceil(place / 2) * (-1) ** place / (place.max() + 1)
