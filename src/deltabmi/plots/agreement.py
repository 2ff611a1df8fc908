"""Predictions against measurements."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deltabmi.plots.style import FULL_WIDTH, GREY, ORANGE, cloud, new_figure, short, styled

TITLES = {"r2": "R²", "mae": "MAE", "kl": "KL (nats)", "error_uv": "Error (µV)"}


@styled()
def predicted_against_measured(measured: np.ndarray, predicted: np.ndarray, label: str, note: str) -> Figure:
    figure, (axes,) = new_figure(4.2, 3.7)
    cloud(axes, measured, predicted)
    low, high = min(measured.min(), predicted.min()), max(measured.max(), predicted.max())
    ends = np.array([np.floor(low), np.ceil(high)]) if high - low > 5 else np.array([low, high])
    axes.plot(ends, ends, color=GREY, linestyle="--", linewidth=0.9, label="Identity")
    axes.plot(ends, np.polyval(np.polyfit(measured, predicted, 1), ends), color=ORANGE, label="Least squares")
    axes.text(0.03, 0.97, note, transform=axes.transAxes, va="top")
    axes.set(xlabel=f"Measured {label}", ylabel=f"Predicted {label}")
    axes.legend(loc="lower right")
    return figure


@styled()
def bland_altman(measured: np.ndarray, predicted: np.ndarray, label: str, lines: dict[str, float]) -> Figure:
    figure, (axes,) = new_figure(4.2, 3.7)
    cloud(axes, (measured + predicted) / 2, predicted - measured)
    for name, level in lines.items():
        axes.axhline(level, color=ORANGE, linewidth=0.9, linestyle="-" if name == "Bias" else "--")
        axes.text(1.01, level, f"{name}\n{level:.2f}", transform=axes.get_yaxis_transform(), va="center", fontsize=7.5)
    axes.set(xlabel=f"Mean of predicted and measured {label}", ylabel="Predicted − measured")
    return figure


@styled()
def before_and_after(measured: np.ndarray, gaps: dict[str, np.ndarray], label: str, gap_label: str) -> Figure:
    figure, panels = new_figure(FULL_WIDTH, 3.1, columns=len(gaps), sharex=True, sharey=True)
    ends = np.quantile(measured, [0.01, 0.99])
    for axes, (title, gap) in zip(panels, gaps.items(), strict=True):
        cloud(axes, measured, gap)
        axes.axhline(0, color=GREY, linestyle="--", linewidth=0.9)
        axes.plot(ends, np.polyval(np.polyfit(measured, gap, 1), ends), color=ORANGE)
        axes.set(title=title, xlabel=f"Measured {label}")
    panels[0].set_ylabel(gap_label)
    return figure


@styled()
def learning_curves(curve: pd.DataFrame, kept: pd.Index) -> Figure:
    """A panel for each quantity, with its training and validation curves, and a ring round the `kept` rows."""
    logged = [name for name in curve if "/" in name]
    quantities = list(dict.fromkeys(name.partition("/")[2] for name in logged))
    figure, panels = new_figure(FULL_WIDTH, 2.4, columns=len(quantities))
    fits = [rows for _, rows in curve.groupby((curve["epoch"] == 1).cumsum())]
    for axes, quantity in zip(panels, quantities, strict=True):
        for split, label, colour in (("train", "Training", GREY), ("val", "Validation", "C0")):
            if f"{split}/{quantity}" in curve:
                lines = [axes.plot(fit["epoch"], fit[f"{split}/{quantity}"], ".-", color=colour)[0] for fit in fits]
                lines[0].set_label(label)
        axes.plot(
            *curve.loc[kept, ["epoch", f"val/{quantity}"]].T.to_numpy(), "o", color=ORANGE, mfc="none", label="Kept"
        )
        axes.set(title=TITLES.get(quantity, quantity.replace("_", " ").capitalize()), xlabel="Epoch")
        axes.locator_params(axis="x", integer=True)
    panels[0].legend()
    return figure


@styled()
def against_identity(panels: Mapping[str, pd.DataFrame]) -> Figure:
    """Each table's first column against its second."""
    columns = min(len(panels), 4)
    rows, side = -(-len(panels) // columns), min(3.2, FULL_WIDTH / columns)
    figure, plots = new_figure(side * columns, 0.2 + (side + 0.1) * rows, rows, columns)
    for axes, (title, table) in zip(plots, panels.items(), strict=False):
        (y, x), (y_name, x_name) = table.to_numpy().T, table.columns
        cloud(axes, x, y)
        axes.axline((x.mean(), x.mean()) if len(x) else (0, 0), slope=1, color=GREY, linestyle="--", linewidth=0.9)
        axes.set(title=short(title, 24), xlabel=x_name.capitalize(), ylabel=y_name.capitalize())
    for axes in plots[len(panels) :]:
        axes.remove()
    return figure


@styled()
def pair_grid(names: list[str], panels: Mapping[tuple[str, str], tuple[np.ndarray, str]]) -> Figure:
    """The lower triangle of all pairs. Each has its points, as two columns, and a note."""
    size = len(names) - 1
    side = min(FULL_WIDTH, 1.2 + 2.2 * size)
    figure, plots = new_figure(side, side, size, size, sharex="col", sharey="row")
    for (row, column), axes in zip(np.ndindex(size, size), plots, strict=True):
        if column > row:
            axes.remove()
            continue
        points, note = panels[names[column], names[row + 1]]
        cloud(axes, *points.T)
        axes.text(0.04, 0.98, note, transform=axes.transAxes, va="top", fontsize=7)
        axes.set(xlabel=short(names[column], 20) * (row == size - 1), ylabel=short(names[row + 1], 20) * (column == 0))
    return figure
