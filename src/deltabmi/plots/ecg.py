"""Beats on ECG paper, at 25 mm/s and 10 mm/mV when printed at the figure's own size."""

from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from deltabmi.plots.style import BLUE, ORANGE, styled

MM_PER_SECOND, MM_PER_MV, MM_PER_INCH = 25, 10, 25.4
ROWS, PULSE_MM, CELL_MM, TITLE_MM, LEGEND_MM = 3, 10, 30, 7, 12
SHADES = mpl.colors.LinearSegmentedColormap.from_list("low to high", [BLUE, "#222222", ORANGE])


@styled()
def ecg_grid(beats: Mapping[str, np.ndarray], leads: Sequence[str], rate: float, title: str) -> Figure:
    """Overlays beats, each leads × samples in mV, coloured from the first to the last."""
    rows, columns = min(ROWS, len(leads)), max(4, -(-len(leads) // ROWS))
    cells = [(position % rows, position // rows) for position in range(len(leads))]
    stacked = np.stack(list(beats.values())) * MM_PER_MV
    baselines, height = _baselines([stacked[:, row::rows] for row in range(rows)])
    width, whole_height = PULSE_MM + columns * CELL_MM, height + TITLE_MM + LEGEND_MM
    figure = Figure(figsize=((width + 2) / MM_PER_INCH, whole_height / MM_PER_INCH))
    figure.set_layout_engine("none")
    axes = figure.add_axes((1 / (width + 2), LEGEND_MM / whole_height, width / (width + 2), height / whole_height))
    axes.set(xlim=(0, width), ylim=(0, height), title=title)
    axes.set_axis_off()
    for step, colour, line in ((1, "#FBE4E4", 0.3), (5, "#F0B4B4", 0.5)):
        lines = [[(x, 0), (x, height)] for x in range(0, width + 1, step)]
        lines += [[(0, y), (width, y)] for y in range(0, height + 1, step)]
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=line, zorder=0, clip_on=False))

    across = np.arange(stacked.shape[-1]) / rate * MM_PER_SECOND
    for shade, label, beat in zip(np.linspace(0, 1, len(beats)), beats, stacked, strict=True):
        traces = [
            np.column_stack([PULSE_MM + column * CELL_MM + 2 + across, baselines[row] + lead])
            for (row, column), lead in zip(cells, beat, strict=True)
        ]
        axes.add_collection(LineCollection(traces, colors=SHADES(shade), linewidths=0.7, label=label))
    for (row, column), lead in zip(cells, leads, strict=True):
        axes.text(PULSE_MM + column * CELL_MM + 1, baselines[row] + 6, lead, weight="bold", fontsize=8, zorder=1)
    for y in baselines:
        axes.plot([1, 2.5, 2.5, 7.5, 7.5, 9], y + MM_PER_MV * np.array([0, 0, 1, 1, 0, 0]), color="#222222", lw=0.7)
    axes.legend(
        loc="upper left",
        bbox_to_anchor=(0, 0),
        ncols=len(beats),
        fontsize=7.5,
        handlelength=1.2,
        columnspacing=1,
        borderaxespad=0.1,
    )
    figure.text(0.01, 0.01, f"{MM_PER_SECOND} mm/s, {MM_PER_MV} mm/mV", fontsize=7, va="bottom")
    return figure


def _baselines(rows: list[np.ndarray]) -> tuple[list[int], int]:
    """Heights on the bold lines, from the top row down, that keep the rows apart; and the height of the paper."""
    baselines, height = [], 0
    for traces in reversed(rows):
        baselines.append(height + 5 * int(np.ceil(max(1, -traces.min()) / 5)))
        height = baselines[-1] + 5 * int(np.ceil(max(MM_PER_MV + 1, traces.max()) / 5))
    return baselines[::-1], height
