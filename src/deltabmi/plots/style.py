"""One look for every figure, sized for a journal's page."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#6B7280"  # Okabe and Ito's, safe for colour blindness
PALETTE = [BLUE, GREY, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
FULL_WIDTH = 7.2  # inches
DPI = 200
MANY_POINTS = 4000
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "figure.constrained_layout.use": True,
    "text.parse_math": False,  # a $ in a user's label is a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "deltabmi",
}


def styled() -> Any:
    """A context, or decorator, under which figures are drawn."""
    return mpl.rc_context(STYLE)


def new_figure(
    width: float, height: float, rows: int = 1, columns: int = 1, **options: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, height))
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def short(name: str, length: int = 38) -> str:
    """Analytes can have names as long as a line; tables hold them whole."""
    name = name.replace(">=", "≥")
    return name if len(name) <= length else f"{name[: length - 9]}…{name[-8:]}"


def cloud(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """A mark per person, as pixels or bins, so that no file holds a person's values."""
    if len(x) > MANY_POINTS:
        shades = mpl.colors.LinearSegmentedColormap.from_list("shades", ["#CFE5F3", BLUE, "#02253B"])
        axes.hexbin(x, y, gridsize=60, mincnt=1, cmap=shades, linewidths=0, rasterized=True)
    else:
        axes.scatter(x, y, s=7, color=BLUE, alpha=0.35, linewidths=0, rasterized=True)


@styled()
def save_figure(figure: Figure, stem: Path, stamp: str = "") -> None:
    """Write stem.png and stem.svg, with `stamp` under the figure."""
    if stamp:
        figure.supxlabel(stamp, x=0.995, ha="right", fontsize=7, color=ORANGE)
    figure.savefig(f"{stem}.png", dpi=DPI, metadata={"Software": None})
    figure.set_layout_engine("none")  # the layout is solved; once is enough
    figure.savefig(f"{stem}.svg", dpi=DPI, metadata={"Date": None, "Creator": None})
