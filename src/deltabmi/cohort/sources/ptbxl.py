"""data=ptbxl: PTB-XL in its own layout, any version, whole or in part."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from deltabmi.cohort.cohort import Cohort
from deltabmi.cohort.columns import Columns
from deltabmi.cohort.description import TableSpec
from deltabmi.cohort.problems import Problems
from deltabmi.cohort.tables import read_table
from deltabmi.cohort.visits import arrange_visits, bmi_of
from deltabmi.ecg.cache import Cache
from deltabmi.ecg.facts import PLAUSIBLE, PLAUSIBLE_BODY
from deltabmi.errors import DeltaBMIError

DOWNLOAD = (
    "Download PTB-XL (free, no account) from https://physionet.org/content/ptb-xl/, unzip it, and set "
    "data.root to the folder that holds ptbxl_database.csv."
)
SPLIT_OF_FOLD = dict.fromkeys(range(1, 8), "train") | {8: "val", 9: "test", 10: "test"}
# Recordings with height and weight that version 1.0.3 removed as copies, some of them across folds.
COPIES = ("139", "140", "3800", "3801", "15742", "18150")
AGE_OVER_89 = 300


@dataclass(frozen=True)
class Ptbxl:
    root: str | None
    rate: Literal[100, 500]
    require_bmi: bool

    def load(self, cache: Cache) -> Cohort:
        root = Path(self.root or ".").expanduser().absolute()
        if not (root / "ptbxl_database.csv").is_file():
            raise DeltaBMIError(f"{root} has no ptbxl_database.csv. {DOWNLOAD}")
        problems = Problems()
        visits = self._read(root / "ptbxl_database.csv")

        def drop(wrong: pd.Series, reason: str) -> pd.DataFrame:
            return problems.drop("visits", visits, wrong, f"left out: {reason}")

        visits = drop(visits["bmi"].isna() & self.require_bmi, "no height or weight")
        visits = drop(visits["visit_id"].isin(COPIES), "a copy of another recording")
        visits = drop(visits["age"] < 18, "under 18")
        for name, (low, high) in (PLAUSIBLE_BODY | {"bmi": PLAUSIBLE["bmi"]}).items():
            visits = drop((visits[name] < low) | (visits[name] > high), f"{name} outside {low} to {high}")
        visits = drop(~visits["ecg"].map(lambda name: (root / f"{name}.hea").is_file()), "waveform not downloaded")
        if visits.empty:
            raise DeltaBMIError(f"{root} has no usable record under records{self.rate}/. {DOWNLOAD}")

        visits = arrange_visits(visits, pd.DataFrame(), split_seed=0)
        visits["fold"] = visits.pop("strat_fold").astype(int)
        return Cohort("PTB-XL", root, visits, problems=problems.frame(), official_splits=True)

    def _read(self, path: Path) -> pd.DataFrame:
        ecg = "filename_lr" if self.rate == 100 else "filename_hr"
        text = ("ecg_id", "patient_id", "recording_date", "device", "site", ecg)
        table = Columns(read_table(path, TableSpec(), ["ecg_id"], text), TableSpec(), ())
        table.require(*text, "age", "sex", "height", "weight", "strat_fold")
        visits = pd.DataFrame(
            {
                "visit_id": table.identifiers("ecg_id"),
                "person_id": table.identifiers("patient_id"),
                "date": table.dates("recording_date"),
                "age": table.numbers("age").replace(AGE_OVER_89, 90),
                "sex": table.sexes("sex", {"male": ["0"], "female": ["1"]}),
                "height": table.numbers("height"),
                "weight": table.numbers("weight"),
                "ecg": table.text(ecg),
                "device": table.text("device").str.split().str.join(" "),
                "site": table.identifiers("site"),
                "strat_fold": table.numbers("strat_fold"),
            }
        )
        return visits.assign(bmi=bmi_of(visits), split=visits["strat_fold"].map(SPLIT_OF_FOLD))
