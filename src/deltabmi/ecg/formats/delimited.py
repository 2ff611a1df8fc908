"""CSV and other delimited text, with a column for each lead."""

import csv
import io
import re
from dataclasses import dataclass

import numpy as np

from deltabmi.ecg.formats.common import Request, from_array, millivolts_per
from deltabmi.ecg.record import STANDARD_LEADS, Ecg, lead_name
from deltabmi.errors import EcgError

HEAD_BYTES = 8192
NUMBERS = re.compile(r"(?=.*\d)(?:[-+\d.,;|\"\s]|(?<=\d)e|nan|na)+", re.I)
WITH_UNIT = re.compile(r"(.+?)(?:[\s_]*[(\[](.*)[)\]]|[\s_]+(\w?v|m?s|sec|seconds))?", re.I)
MOST_EMPTY_ROWS = 5
SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3}


@dataclass(frozen=True)
class Layout:
    first_row: int
    separator: str
    decimal: str
    columns: list[tuple[str, str]]  # names and units; none without a header


def layout_of(head: bytes) -> Layout | None:
    """None if the text is no ECG: it must name a lead, or hold nothing but numbers."""
    lines = head[:HEAD_BYTES].decode("utf-8-sig", "replace").splitlines()
    first = next((number for number, line in enumerate(lines) if NUMBERS.fullmatch(line)), None)
    if first is None:
        return None
    separator = next((mark for mark in ";\t|," if mark in lines[first]), " ")
    commas = re.search(r'"-?\d+,\d+"' if separator == "," else r"\d,\d", "\n".join(lines[first:]))
    above = [line for line in lines[:first] if line.strip(f"{separator} ")]
    for cells in csv.reader(reversed(above), delimiter=separator, skipinitialspace=True):
        parts = [WITH_UNIT.fullmatch(cell.strip(" '") or "?") for cell in cells]
        columns = [(lead_name(part[1]), part[2] or part[3] or "") for part in parts if part]
        if any(name in STANDARD_LEADS for name, _ in columns):
            return Layout(first, separator, "," if commas else ".", columns)
    return None if above else Layout(first, separator, "," if commas else ".", [])


def read(request: Request) -> Ecg:
    import pandas as pd

    layout = layout_of(content := request.content())
    assert layout
    table = pd.read_csv(
        io.BytesIO(content),
        sep=r"\s+" if layout.separator == " " else layout.separator,
        decimal=layout.decimal,
        header=None,
        skiprows=layout.first_row,
        skipinitialspace=True,
        encoding="utf-8-sig",
        encoding_errors="replace",
        dtype=float,
    ).to_numpy()
    table = _without_empty_rows(table)
    if not layout.columns:
        if table.shape[1] == len(request.declared.names or ()) + 1 and np.isnan(table[:, -1]).all():
            table = table[:, :-1]  # each line ends in a separator
        return from_array(table, request.declared)
    leads = {at: column for at, column in enumerate(layout.columns) if column[0] in STANDARD_LEADS}
    if len(units := {unit for _, unit in leads.values() if millivolts_per(unit)}) > 1:
        raise EcgError("leads in different units")
    if table.shape[1] > len(layout.columns) and not np.isnan(table[:, len(layout.columns) :]).all():
        raise EcgError("rows with more cells than the header")
    names, unit = [name for name, _ in leads.values()], next(iter(units), None)
    return from_array(table[:, list(leads)], request.declared, fs=_rate(table, layout), unit=unit, leads=names)


def _without_empty_rows(table: np.ndarray) -> np.ndarray:
    """A spreadsheet leaves a few, but a longer stretch within the samples is a gap in the recording."""
    filled = np.flatnonzero(~np.isnan(table).all(axis=1))
    return table[filled[0] : filled[-1] + 1] if (np.diff(filled) > MOST_EMPTY_ROWS + 1).any() else table[filled]


def _rate(table: np.ndarray, layout: Layout) -> float | None:
    """From a time column that states its unit."""
    for at, (name, unit) in enumerate(layout.columns):
        if name.lower() in ("t", "time", "elapsed time") and unit.lower() in SECONDS:
            times = table[:, at] * SECONDS[unit.lower()]
            step = (times[-1] - times[0]) / (len(times) - 1)
            if not np.abs(times - times[0] - step * np.arange(len(times))).max() <= max(0.4 * step, 0.0006):
                raise EcgError("uneven times", "rows are missing or out of order")
            return round(1 / step, 1)
    return None
