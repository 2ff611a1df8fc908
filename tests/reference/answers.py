"""R's answers, as survival.R recorded them, and the table that it made up."""

from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
R = pd.read_csv(HERE / "survival.csv").set_index("name")["value"]


def tied_table():
    i = np.arange(1, 301)

    def u(k):
        return (i * np.sqrt(k)) % 1

    table = pd.DataFrame({"x": u(2) * 4, "z": u(3) * 10, "w": 0.2 + 3 * u(5), "family": (i - 1) // 3})
    table["time"] = np.ceil(-8 * np.log(u(7)) / np.exp(0.3 * table.x + 0.02 * (table.z - 5) ** 2) * 2)
    table["status"] = np.where(u(11) < 0.65, 1, np.where(u(13) < 0.5, 2, 0))
    return table
