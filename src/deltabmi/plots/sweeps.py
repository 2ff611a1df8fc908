"""A sweep's results against its options."""

import pandas as pd
from matplotlib.figure import Figure

from deltabmi.plots.style import BLUE, FULL_WIDTH, ORANGE, new_figure, short, styled

COLUMNS, MANY_VALUES = 3, 6


@styled()
def by_option(options: pd.DataFrame, results: pd.Series, label: str) -> Figure:
    """A panel for each column of text. The first row is the winner."""
    count = options.shape[1]
    rows, columns = -(-count // COLUMNS), min(count, COLUMNS)
    figure, panels = new_figure(min(FULL_WIDTH, 1.6 + 2.4 * columns), 0.5 + 2 * rows, rows, columns, sharey=True)
    colours = [ORANGE] + [BLUE] * (len(results) - 1)
    for number, (axes, (name, values)) in enumerate(zip(panels, options.items(), strict=False)):
        numbers = pd.to_numeric(values, errors="coerce")
        if numbers.notna().all() and numbers.nunique() > MANY_VALUES:
            axes.set_xscale("log" if 0 < 10 * numbers.min() < numbers.max() else "linear")
        else:
            levels = list(values[numbers.sort_values(kind="stable").index].unique())
            numbers, long = values.map(levels.index), sum(map(len, levels)) > 24
            axes.set_xticks(
                range(len(levels)),
                [short(level, 22) for level in levels],
                rotation=35 * long,
                ha="right" if long else "center",
            )
            axes.set_xlim(-0.5, len(levels) - 0.5)
        axes.scatter(numbers[::-1], results[::-1], c=colours[::-1], s=22)
        axes.set(xlabel=short(str(name)), ylabel=label * (number % COLUMNS == 0))
    for axes in panels[count:]:
        axes.remove()
    return figure
