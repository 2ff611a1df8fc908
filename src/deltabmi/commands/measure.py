"""deltabmi measure"""

from collections.abc import Iterator

import pandas as pd

from deltabmi.commands import building
from deltabmi.commands.catalogue import Config
from deltabmi.commands.per_file import files_to_write, rows_for, save_rows
from deltabmi.ecg.measurements import MEASUREMENTS, MedianBeats
from deltabmi.ecg.parallel import Read, table_of
from deltabmi.ecg.record import chosen_leads
from deltabmi.options import parse


def measure(config: Config) -> pd.DataFrame:
    beats = MedianBeats(chosen_leads(parse(tuple[str, ...], config["leads"], "leads"), "leads"), for_model=False)

    def measured(read: Read) -> Iterator[pd.DataFrame]:
        for chunk in read(beats):
            yield table_of(chunk, lambda rows: {name: rows[name].astype(float) for name in MEASUREMENTS})

    rows = rows_for(files_to_write(config, MEASUREMENTS), MEASUREMENTS, measured, config)
    return save_rows(rows.drop(columns="facts"), building.out_of(config), "Measured", "ECG")
