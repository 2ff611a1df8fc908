"""What the commands that give a row for each ECG file share."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.ecg.reading import find_ecgs
from deltabmi.errors import DeltaBMIError
from deltabmi.files import require_own_csv, write_csv

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

Compute = Callable[[Sequence[Path]], Iterable["pd.DataFrame"]]


def rows_for(files: Sequence[Path], columns: Sequence[str], compute: Compute) -> "pd.DataFrame":
    import pandas as pd

    rows = pd.concat(compute(files), ignore_index=True) if files else pd.DataFrame()
    return rows.assign(file=[str(file) for file in files]).reindex(columns=["file", *columns, "problem"])


def write_rows(config: Config, columns: Sequence[str], compute: Compute, verb: str) -> "pd.DataFrame":
    out = building.out_of(config)
    require_own_csv(out, ["file", *columns, "problem"])
    return save_rows(rows_for(find_ecgs(Path(config["input"]).expanduser()), columns, compute), out, verb, "ECG")


def save_rows(rows: "pd.DataFrame", out: Path, verb: str, noun: str) -> "pd.DataFrame":
    write_csv(out, rows.round(4))
    unusable = rows["problem"] != ""
    if unusable.all():
        raise DeltaBMIError(
            f"No {noun} could be used. {rows.iat[0, 0]}: {rows['problem'][0]}. All reasons are in {out}."
        )
    problems = f"; {unusable.sum():,} more have a problem instead of a number" if unusable.any() else ""
    log.info("%s %s %ss%s: %s", verb, f"{(~unusable).sum():,}", noun, problems, out)
    return rows
