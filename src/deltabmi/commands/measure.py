"""deltabmi measure"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.per_file import write_rows
from deltabmi.ecg.measurements import MEASUREMENTS, MedianBeats
from deltabmi.ecg.parallel import prepare_in_chunks, table_of
from deltabmi.ecg.record import chosen_leads
from deltabmi.options import parse


def measure(config: Config) -> pd.DataFrame:
    beats = MedianBeats(chosen_leads(parse(tuple[str, ...], config["leads"], "leads"), "leads"))

    def measured(files: Sequence[Path]) -> Iterator[pd.DataFrame]:
        for chunk in prepare_in_chunks(files, beats, building.cache_of(config).workers):
            yield table_of(chunk, lambda rows: {name: rows[name].astype(float) for name in MEASUREMENTS})

    return write_rows(config, MEASUREMENTS, measured, "Measured")
