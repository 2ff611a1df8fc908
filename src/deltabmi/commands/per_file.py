"""What the commands that give a row for each ECG file share."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.ecg.formats.common import Declared
from deltabmi.ecg.parallel import Read, prepare_in_chunks
from deltabmi.ecg.reading import find_ecgs
from deltabmi.errors import DeltaBMIError
from deltabmi.files import require_own_csv, write_csv
from deltabmi.options import parse

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

Compute = Callable[[Read], Iterable["pd.DataFrame"]]


def rows_for(
    files: Sequence[Path], columns: Sequence[str], compute: Compute, config: Config, aside: bool = False
) -> "pd.DataFrame":
    """With each recording's `facts` in a last column."""
    declared, workers = parse(Declared, config.get("ecg", {}), "ecg."), building.cache_of(config).workers
    chunks = (
        compute(partial(prepare_in_chunks, files, workers=workers, declared=declared, aside=aside)) if files else ()
    )

    import pandas as pd

    rows = pd.concat(chunks, ignore_index=True) if files else pd.DataFrame()
    return rows.assign(file=[str(file) for file in files]).reindex(columns=["file", *columns, "problem", "facts"])


def files_to_write(config: Config, columns: Sequence[str]) -> list[Path]:
    require_own_csv(building.out_of(config), ["file", *columns, "problem"])
    return find_ecgs(Path(config["input"]).expanduser())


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
