"""R's answers, as the scripts here recorded them, and the tables that they made up."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

HERE = Path(__file__).parent
R = pd.concat(pd.read_csv(HERE / name) for name in ("survival.csv", "omics.csv", "subgroups.csv")).set_index("name")[
    "value"
]
ROWS = np.arange(1, 241)


def rotation(k, rows=ROWS):
    return (rows * np.sqrt(k)) % 1


def correlated_table():
    primes = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37]
    x = np.column_stack([norm.ppf(rotation(k)) + 0.7 * norm.ppf(rotation(41)) for k in primes])
    return x, x[:, 0] - 0.5 * x[:, 1] + 0.2 * x[:, 2] + norm.ppf(rotation(43))


def tied_table():
    i = np.arange(1, 301)

    def u(k):
        return (i * np.sqrt(k)) % 1

    table = pd.DataFrame({"x": u(2) * 4, "z": u(3) * 10, "w": 0.2 + 3 * u(5), "family": (i - 1) // 3})
    table["time"] = np.ceil(-8 * np.log(u(7)) / np.exp(0.3 * table.x + 0.02 * (table.z - 5) ** 2) * 2)
    table["status"] = np.where(u(11) < 0.65, 1, np.where(u(13) < 0.5, 2, 0))
    return table
