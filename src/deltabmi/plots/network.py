"""Pairs of analytes as chords of a circle."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from deltabmi.plots.style import BLUE, GREY, ORANGE, new_figure, short, styled


@styled()
def chords(edges: pd.DataFrame) -> Figure:
    """`edges` has a, b, effect, and `marked` for those that are drawn solid."""
    names = sorted({*edges["a"], *edges["b"]})
    angles = np.pi / 2 - 2 * np.pi * (np.arange(len(names)) + 0.5) / len(names)
    places = dict(zip(names, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    size = min(6, 3.2 + 0.08 * len(names))
    figure, (axes,) = new_figure(size, size)
    for edge in edges.itertuples():
        path = Path([places[edge.a], (0, 0), places[edge.b]], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        width, style = 0.5 + 2 * abs(edge.effect) / edges["effect"].abs().max(), "-" if edge.marked else (0, (3, 1))
        axes.add_patch(
            PathPatch(path, fill=False, color=ORANGE if edge.effect > 0 else BLUE, linewidth=width, linestyle=style)
        )
    for (name, (x, y)), angle in zip(places.items(), np.degrees(angles), strict=True):
        turn, side = (angle, "left") if x >= 0 else (angle + 180, "right")
        axes.plot(x, y, "o", color=GREY, markersize=4)
        axes.text(
            1.06 * x,
            1.06 * y,
            short(name, 22),
            rotation=turn,
            rotation_mode="anchor",
            ha=side,
            va="center",
            fontsize=7.5,
        )
    axes.set(xlim=(-1.7, 1.7), ylim=(-1.7, 1.7), aspect="equal")
    axes.set_axis_off()
    return figure
