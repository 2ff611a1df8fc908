"""What an analysis returns, and the one writer that stores it.

`findings.json` is the only part that the report, W&B and export read. It is written with small counts masked
and without the private tables, so they cannot show more than it holds.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deltabmi.files import read_json, whole, write_csv, write_json
from deltabmi.privacy import MASK, is_count, is_small

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


TRAINING_RANK = 90


@dataclass(frozen=True)
class Table:
    """Name count columns n, events, n_* or events_*; name an estimate's interval NAME_low and NAME_high."""

    frame: "pd.DataFrame"
    caption: str


@dataclass(frozen=True)
class Plot:
    figure: "Figure"
    caption: str


@dataclass(frozen=True)
class Findings:
    title: str
    answer: list[str]  # sentences in plain words, for the top of the report
    methods: str
    metrics: Mapping[str, float] = field(default_factory=dict)
    tables: Mapping[str, Table] = field(default_factory=dict)
    figures: Mapping[str, Plot] = field(default_factory=dict)
    private: Mapping[str, "pd.DataFrame"] = field(default_factory=dict)  # per person; goes to disk only
    explorer: Mapping[str, Any] | None = None  # decoded beats, for runs/explorer.js
    rank: int = 0  # a report opens with the lowest, and tells the methods from the highest
    files: Mapping[str, Callable[[Path], object]] = field(default_factory=dict)  # writers by name; to disk only


def joined(title: str, parts: Sequence[Findings], rank: int, prefix: str = "") -> Findings:
    """One from several, in their order. `prefix` goes before the metrics' names."""
    tables, figures, private, files, metrics = (
        {name: value for part in parts for name, value in getattr(part, kind).items()}
        for kind in ("tables", "figures", "private", "files", "metrics")
    )
    answer, methods = [line for part in parts for line in part.answer], " ".join(p.methods for p in parts if p.methods)
    metrics = {prefix + name: value for name, value in metrics.items()}
    return Findings(title, answer, methods, metrics, tables, figures, private, rank=rank, files=files)


@dataclass(frozen=True)
class Section:
    """Stored findings: aggregates only."""

    folder: Path
    title: str
    answer: list[str]
    methods: str
    metrics: dict[str, float]
    tables: dict[str, dict[str, Any]]  # caption, columns, rows
    figures: dict[str, str]  # captions
    explorer: dict[str, Any] | None
    rank: int
    simulated: bool
    cohort_fingerprint: str
    key: str  # of the options and data that gave these findings

    @classmethod
    def read(cls, folder: Path) -> "Section":
        return cls(folder, **read_json(folder / "findings.json"))


def write_findings(folder: Path, findings: Findings, simulated: bool, cohort_fingerprint: str, key: str) -> Section:
    from deltabmi.plots.style import save_figure

    frames = {name: t.frame.assign(data="simulated") if simulated else t.frame for name, t in findings.tables.items()}
    with whole(folder) as partial:
        partial.mkdir()
        for name, frame in frames.items():
            write_csv(partial / f"{name}.csv", frame)
        for name, frame in findings.private.items():
            write_csv(partial / "private" / f"{name}.csv", frame)
        for name, write in findings.files.items():
            (partial / name).parent.mkdir(exist_ok=True)
            write(partial / name)
        for name, plot in findings.figures.items():
            save_figure(plot.figure, partial / name, "Simulated data" if simulated else "")
        shared = {
            "title": findings.title,
            "answer": findings.answer,
            "methods": findings.methods,
            "explorer": findings.explorer,
            "rank": findings.rank,
            "metrics": {
                name: int(value) if is_count(name) else float(value)
                for name, value in findings.metrics.items()
                if math.isfinite(value) and not (is_count(name) and is_small(value))
            },
            "tables": {
                name: {"caption": findings.tables[name].caption, **_masked(frame)} for name, frame in frames.items()
            },
            "figures": {name: plot.caption for name, plot in findings.figures.items()},
        }
        origin = {"simulated": simulated, "cohort_fingerprint": cohort_fingerprint, "key": key}
        write_json(partial / "findings.json", shared | origin)
    return Section.read(folder)


def _masked(frame: "pd.DataFrame") -> dict[str, list]:
    """A row with a small count also loses its estimates, from which the count could be worked out."""
    columns, rows = [str(name) for name in frame], []
    counts = [is_count(str(name)) and not any(isinstance(cell, str) for cell in cells) for name, cells in frame.items()]
    for values in frame.astype(object).where(frame.notna(), None).to_numpy().tolist():
        small = any(
            count and value is not None and is_small(value) for count, value in zip(counts, values, strict=True)
        )
        rows.append([_cell(value, count, small) for value, count in zip(values, counts, strict=True)])
    return {"columns": columns, "rows": rows}


def _cell(value: Any, count: bool, in_small_row: bool) -> Any:
    if count and value is not None:
        return MASK if is_small(value) else int(value)
    if isinstance(value, float) and (in_small_row or not math.isfinite(value)):
        return None
    return value
